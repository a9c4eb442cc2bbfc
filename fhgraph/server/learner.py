"""The thread that learns verdicts, while the scorer goes on answering with the model before."""

import logging
import threading
import time
from collections.abc import Callable

from fhgraph.errors import InputError, first_line
from fhgraph.runtime.progress import hidden

log = logging.getLogger(__name__)

_SHARE = 0.05  # of the time that learning may take from a busy scorer
_GLANCE = 0.1  # seconds without a request, after which the scorer counts as idle


class Learner:
    """Calls `learn` after `wake`. Verdicts that come meanwhile are learnt together next time."""

    def __init__(self, learn: Callable[[], None], idle_for: Callable[[], float]) -> None:
        self._learn, self._idle_for = learn, idle_for
        self._change = threading.Condition()
        self._asked = self._done = self._hurried = 0
        self._is_closed = False
        self.error: str | None = None  # why the last try failed; the next verdict tries again
        self._thread = threading.Thread(target=self._serve, name="learner", daemon=True)
        self._thread.start()

    @property
    def is_busy(self) -> bool:
        return self._done < self._asked

    def wake(self) -> None:
        with self._change:
            self._asked += 1
            self._change.notify_all()

    def catch_up(self) -> None:
        """Return once all that was asked so far has been tried."""
        with self._change:
            self._hurried = asked = self._asked
            self._change.notify_all()
            self._change.wait_for(lambda: self._done >= asked or self._is_closed)

    def close(self) -> None:
        with self._change:
            self._is_closed = True
            self._change.notify_all()
        self._thread.join()

    def _serve(self) -> None:
        rested = 0.0
        while asked := self._turn(rested):
            start = time.monotonic()
            try:
                with hidden(True):
                    self._learn()
                self.error = None
            except Exception as error:
                self.error, is_bug = first_line(error), not isinstance(error, InputError)
                log.error("Verdicts are kept, but not learnt: %s", self.error, exc_info=is_bug)
            rested = start + (time.monotonic() - start) / _SHARE
            with self._change:
                self._done = asked
                self._change.notify_all()

    def _turn(self, rested: float) -> int:
        """Waits for work and its time. Gives the number of the last `wake`, or 0 once closed."""
        with self._change:
            self._change.wait_for(lambda: self.is_busy or self._is_closed)
            while time.monotonic() < rested and self._idle_for() < _GLANCE:
                if self._is_closed or self._hurried > self._done:
                    break
                self._change.wait(_GLANCE)
            return 0 if self._is_closed else self._asked
