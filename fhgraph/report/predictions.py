"""One record for each scored thread, with the evidence that was asked for."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fhgraph.evidence.explanations import explanations
from fhgraph.evidence.fact_checks import FactCheckIndex
from fhgraph.model.trained import TrainedModel
from fhgraph.report import columns
from fhgraph.runtime import parallel
from fhgraph.runtime.progress import progress
from fhgraph.thread import Thread, fingerprint

Prediction = dict[str, Any]


class Predictions(list[Prediction]):
    """The records of `fhgraph-predict`, one for each thread."""

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each thread, and a `p(LABEL)` column for each class."""
        return columns.frame(self)


def predict(
    model: TrainedModel,
    batches: Iterable[Sequence[Thread]],
    explain: bool = False,
    brief: bool = False,
    fact_checks: FactCheckIndex | None = None,
) -> Iterator[tuple[Thread, Prediction]]:
    def work(threads: Sequence[Thread]) -> list[Prediction]:
        records = _records(model, threads, explain, brief)
        if fact_checks is not None:
            matches = fact_checks.match([thread.source.text for thread in threads])
            for record, found in zip(records, matches, strict=True):
                record["fact_checks"] = found
        return records

    parallel.check_same("model", model.summary)
    for threads, records in parallel.map_jobs(work, filter(None, batches), threads=fingerprint):
        yield from zip(threads, records, strict=True)


def with_stories(
    model: TrainedModel, scored: Iterable[tuple[Thread, Prediction]]
) -> Iterator[tuple[Thread, Prediction]]:
    """Nothing comes until all are scored, since the last thread may join any story."""
    pairs = list(progress("Scoring", scored, unit=" threads"))
    names = stories_of(model, [thread for thread, _ in pairs])
    for (thread, record), name in zip(pairs, names, strict=True):
        yield thread, record | {"story": name}


def stories_of(model: TrainedModel, threads: Sequence[Thread]) -> list[str]:
    from fhgraph.evidence.stories import stories  # needs SciPy, which is slow to import

    return stories(model.method, [t.id for t in threads], [t.source.text for t in threads])


def _records(
    model: TrainedModel, threads: Sequence[Thread], explain: bool, brief: bool
) -> list[Prediction]:
    method, task = model.method, model.summary()["task"]
    found, is_read = method.inspect(threads), method.reads(threads)
    probabilities = model.probabilities(found.logits, is_read)
    records: list[Prediction] = [
        {
            "id": thread.id,
            "label": label,
            "probabilities": dict(zip(method.labels, probabilities[i].tolist(), strict=True)),
            "task": task,
            "unfamiliar": None if found.unfamiliar is None else bool(found.unfamiliar[i]),
            "source_missing": thread.source_missing,
            "unreadable": not is_read[i],
            "replies_read": len(method.posts_read(thread)) - 1,
        }
        for i, (thread, label) in enumerate(zip(threads, model.decide(probabilities), strict=True))
    ]
    if not explain:
        return records
    reasons = explanations(model, threads, found, is_read, brief)
    return [record | more for record, more in zip(records, reasons, strict=True)]
