"""Giving each core a piece of work of its own, which beats sharing every product among them."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import torch

_MOST = 8  # workers; more would queue for the interpreter, so each then takes several cores


def workers() -> int:
    return max(count for count in range(1, _MOST + 1) if torch.get_num_threads() % count == 0)


def map_on_cores[Part, Result](
    work: Callable[[Part], Result], parts: Iterable[Part]
) -> list[Result]:
    return list(_pool(torch.get_num_threads(), os.getpid()).map(work, parts))


@contextmanager
def without_spinning() -> Iterator[None]:
    """Inside, a core that waits for another sleeps, which matters when a third program runs.

    GNU OpenMP spins for milliseconds unless it has more threads than cores (see GOMP_SPINCOUNT), so
    an idle team is kept. OMP_WAIT_POLICY would do the same only if set before torch is imported.
    """
    with ThreadPoolExecutor(1) as idle:
        idle.submit(torch.ones, 1 << 17).result()
        yield


@cache
def _pool(cores: int, process: int) -> ThreadPoolExecutor:
    """By process, since a forked child inherits no threads."""
    count = workers()
    default = _in_new_thread(torch.get_num_threads)
    pool, barrier = ThreadPoolExecutor(count), threading.Barrier(count)

    def settle(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would reset its count
        torch.set_num_threads(cores // count)
        barrier.wait()

    list(pool.map(settle, range(count)))
    # The last call also decides for threads started later, so their default is put back.
    _in_new_thread(lambda: torch.set_num_threads(default))
    return pool


def _in_new_thread[Result](work: Callable[[], Result]) -> Result:
    with ThreadPoolExecutor(1) as single:
        return single.submit(work).result()
