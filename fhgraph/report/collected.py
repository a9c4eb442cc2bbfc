"""Collecting a report. What is dear to find is found only for the top of its ranking."""

import heapq
from collections.abc import Iterable
from itertools import batched
from typing import Any

from fhgraph.evidence.explanations import costly_fields
from fhgraph.model.trained import TrainedModel
from fhgraph.report import page
from fhgraph.report.predictions import Prediction
from fhgraph.runtime import parallel
from fhgraph.runtime.files import StrPath
from fhgraph.runtime.progress import progress
from fhgraph.thread import Thread

IN_FULL = 100  # threads, the highest scored, that get phrases and stance
_TOGETHER = 20  # of those, so that the bar moves


class Report:
    """Takes records with brief explanations; or with `is_full`, records that need nothing more."""

    def __init__(
        self,
        model: TrainedModel,
        scored: Iterable[tuple[Thread, Prediction]] = (),
        *,
        is_full: bool = False,
    ) -> None:
        self.model, self._wanted = model, 0 if is_full else IN_FULL
        self._entries: list[dict[str, Any]] = []
        self._sources: list[str] = []
        self._stories: list[str | None] = []
        self._top: list[tuple[float, int, Thread, Prediction]] = []  # a heap; positions negated
        for pair in scored:
            self.add(*pair)

    def add(self, thread: Thread, record: Prediction) -> None:
        score = record["probabilities"][self.model.method.labels[self.model.decision.positive]]
        keep = heapq.heappush if len(self._top) < self._wanted else heapq.heappushpop
        keep(self._top, (score, -len(self._entries), thread, record))
        self._entries.append(page.entry(self.model, thread, record) | {"isBrief": self._wanted > 0})
        self._sources.append(thread.source.text)
        self._stories.append(record.get("story"))

    def write(self, path: StrPath, evaluation: dict[str, Any] | None = None) -> None:
        from fhgraph.evidence.stories import stories  # needs SciPy, which is slow to import

        with parallel.shared_by(None):  # other processes may have no report to write
            self._explain_top()
            names = self._stories
            if None in names:
                ids = [entry["id"] for entry in self._entries]
                names = [*stories(self.model.method, ids, self._sources)]
        for entry, name in zip(self._entries, names, strict=True):
            entry["story"] = name
        page.write(path, self.model, self._entries, evaluation)

    def _explain_top(self) -> None:
        model, top = self.model, self._top
        found = (
            fields
            for batch in batched((thread for _, _, thread, _ in top), _TOGETHER)
            for fields in costly_fields(
                model, batch, model.method.inspect(batch), model.method.reads(batch)
            )
        )
        bar = progress("Explaining", found, total=len(top), unit=" threads")
        for (_, position, thread, record), fields in zip(top, bar, strict=True):
            self._entries[-position] = page.entry(model, thread, record | fields)
