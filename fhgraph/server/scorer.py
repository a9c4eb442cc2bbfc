"""The one thread that scores. Requests that wait for it together are scored as one batch."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from fhgraph.runtime.progress import hidden

# Items in a batch. More gain little speed, and keep a small request waiting behind a large one.
BATCH = 64
_PATIENCE, _LONGEST_WAIT = 0.1, 0.02  # a share of the last batch's time, and seconds

Work = Callable[[Sequence[Any]], Sequence[Any]]  # a result for each item


class _Job(NamedTuple):
    work: Work
    items: Sequence[Any]
    future: Future


class Scorer:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._idle_since: float | None = 0
        self._thread = threading.Thread(target=self._serve, name="scorer", daemon=True)
        self._thread.start()

    def submit(self, work: Work, items: Sequence[Any]) -> Future:
        """Of `work(items)`. Jobs whose `work` is equal may share one call."""
        self._jobs.put(job := _Job(work, items, Future()))
        return job.future

    def idle_for(self) -> float:
        """Seconds since its last batch."""
        return 0 if (since := self._idle_since) is None else time.monotonic() - since

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join()

    def _serve(self) -> None:
        expected, deadline = 0, 0.0
        with hidden(True):
            while jobs := self._gather(expected, deadline):
                start, alike = time.monotonic(), dict[Work, list[_Job]]()
                self._idle_since = None
                for job in jobs:
                    if job.future.set_running_or_notify_cancel():
                        alike.setdefault(job.work, []).append(job)
                waiting = sum(map(self._finish, alike.values()))
                # Clients that have just been answered tend to come straight back. Without a short
                # wait for them, the first would be scored alone.
                end, expected = time.monotonic(), len(jobs) + waiting
                deadline = end + min(_PATIENCE * (end - start), _LONGEST_WAIT)
                self._idle_since = end

    def _gather(self, expected: int, deadline: float) -> list[_Job]:
        """Empty once closed."""
        jobs, size = [], 0
        with suppress(Empty):
            job = self._jobs.get()
            while job:
                jobs.append(job)
                if (size := size + len(job.items)) >= BATCH:
                    return jobs
                patience = deadline - time.monotonic() if len(jobs) < expected else 0
                job = self._jobs.get(timeout=max(0, patience))
            self._jobs.put(None)  # for the next call
        return jobs

    def _finish(self, jobs: list[_Job]) -> int:
        """Gives how many other jobs were waiting before these were answered."""
        try:
            results = jobs[0].work([item for job in jobs for item in job.items])
        except Exception as error:
            if len(jobs) == 1:
                jobs[0].future.set_exception(error)
                return 0
            return max(self._finish([job]) for job in jobs)  # so that only the cause fails
        waiting, start = self._jobs.qsize(), 0
        for job in jobs:
            job.future.set_result(results[start : (start := start + len(job.items))])
        return waiting
