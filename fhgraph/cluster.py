"""Sharing work among the processes that torchrun starts, on one machine or several.

Every process runs the same program on the same input. At a shared step each does a part, and all
get the whole result. Outside `distributed`, a process is alone and does everything itself.
"""

import atexit
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from fhgraph.errors import InputError, OutageError
from fhgraph.files import digest

Job = TypeVar("Job")
_PATIENCE = timedelta(days=30)  # one turn may be a whole training run; a dead process is noticed
_ASIDE = "\0aside"  # stands for an array in a message's JSON
_is_shared = ContextVar("is_shared", default=False)


def place() -> tuple[int, int]:
    """This process's rank and the number of processes. Other launchers set these names too."""
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def is_first() -> bool:
    return place()[0] == 0


def is_shared() -> bool:
    return _is_shared.get()


def is_writer() -> bool:
    """Of processes that share a result, only the first writes it."""
    return is_first() or not is_shared()


@contextmanager
def distributed() -> Iterator[bool]:
    """Under torchrun, share encoding, scoring and comparisons. Gives whether this process is first.

    Inside, every process must make the same calls with the same threads.
    """
    if place()[1] > 1:
        _group()
    with _sharing(place()[1] > 1):
        yield is_first()


def deal(work: Callable[[Job], Any], jobs: Iterable[Job]) -> Iterator[tuple[Job, Any]]:
    """Each job with its result, in order. A result is made of JSON values, arrays and tensors."""
    if not is_shared():
        yield from ((job, work(job)) for job in jobs)
        return
    (rank, size), jobs = place(), iter(jobs)
    while turn := list(islice(jobs, size)):
        try:
            with _sharing(False):
                own = {"result": work(turn[rank]) if rank < len(turn) else None}
        except (InputError, OutageError) as error:
            own = {"error": str(error), "is_outage": isinstance(error, OutageError)}
        for job, outcome in zip(turn, everyone(own), strict=False):
            if "error" in outcome:
                raise (OutageError if outcome["is_outage"] else InputError)(outcome["error"])
            yield job, outcome["result"]


def from_first(work: Callable[[], Any]) -> Any:
    """The result of work that only the first process does."""
    [(_, result)] = deal(lambda _: work(), [None])
    return result


def agree(what: str, describe: Callable[[], Any]) -> None:
    """Parts of different work must never be joined into one result."""
    if is_shared() and len(set(everyone(digest(describe())))) > 1:
        raise InputError(f"the processes differ in their {what}; give each the same")


def everyone(value: Any) -> list[Any]:
    """Every process's value, by rank."""
    if not is_shared():
        return [value]
    import torch
    import torch.distributed as dist

    own, (rank, size) = torch.frombuffer(bytearray(_packed(value)), dtype=torch.uint8), place()
    lengths, values = torch.eye(size, dtype=torch.int64)[rank] * len(own), []
    try:
        dist.all_reduce(lengths, group=_group())
        for sender, length in enumerate(lengths.tolist()):
            message = own if sender == rank else own.new_empty(length)
            dist.broadcast(message, sender, group=_group())
            values.append(_unpacked(message.numpy().tobytes()))
    except RuntimeError as error:
        raise OutageError("another process stopped, or cannot be reached; see its log") from error
    return values


@contextmanager
def _sharing(is_on: bool) -> Iterator[None]:
    token = _is_shared.set(is_on)
    try:
        yield
    finally:
        _is_shared.reset(token)


@cache
def _group() -> Any:
    """A gloo group of our own, since only bytes on the host are sent. Each process takes a GPU."""
    import torch
    import torch.distributed as dist

    if not dist.is_initialized():
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        dist.init_process_group("gloo")
        atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
    return dist.new_group(backend="gloo", timeout=_PATIENCE)


def _packed(value: Any) -> bytes:
    """JSON and safetensors, where torch's own object messages would unpickle what a peer sent."""
    import safetensors.torch
    import torch

    tensors: dict[str, torch.Tensor] = {}

    def set_aside(array: Any) -> dict[str, Any]:
        name = str(len(tensors))
        tensors[name] = torch.as_tensor(array).cpu().contiguous().clone()
        return {_ASIDE: [name, torch.is_tensor(array)]}

    text = bytearray(json.dumps(value, default=set_aside).encode())
    return safetensors.torch.save(tensors | {"json": torch.frombuffer(text, dtype=torch.uint8)})


def _unpacked(message: bytes) -> Any:
    import safetensors.torch

    tensors = safetensors.torch.load(message)

    def put_back(found: dict[str, Any]) -> Any:
        if _ASIDE not in found:
            return found
        name, is_tensor = found[_ASIDE]
        return tensors[name] if is_tensor else tensors[name].numpy()

    return json.loads(tensors["json"].numpy().tobytes(), object_hook=put_back)
