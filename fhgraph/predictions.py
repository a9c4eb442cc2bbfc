"""One record for each scored thread, and its forms in JSON Lines and CSV."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fhgraph import cluster, sheets
from fhgraph.explain import reply_effects
from fhgraph.thread import Thread, fingerprint, in_batches

if TYPE_CHECKING:
    from fhgraph.detector import Detector

Prediction = dict[str, Any]


def predict(
    detector: "Detector", batches: Iterable[Sequence[Thread]], explain: bool
) -> Iterator[tuple[Thread, Prediction]]:
    for threads, records in _shared(detector, batches, lambda b: _records(detector, b, explain)):
        yield from zip(threads, records, strict=True)


def probabilities(detector: "Detector", threads: Sequence[Thread]) -> np.ndarray:
    def scored(batch: Sequence[Thread]) -> np.ndarray:
        found = detector.assess(detector.encode(batch)).probabilities
        return detector.without_confidence(found, detector.unreadable(batch))

    found = _shared(detector, in_batches(threads), scored)
    return np.concatenate([np.empty((0, len(detector.labels))), *(rows for _, rows in found)])


def _shared(
    detector: "Detector",
    batches: Iterable[Sequence[Thread]],
    work: Callable[[Sequence[Thread]], Any],
) -> Iterator[tuple[Sequence[Thread], Any]]:
    """Each batch with its result. Under torchrun, the processes take the batches in turn."""
    if cluster.is_shared():
        batches = list(batches)
        cluster.agree("model", lambda: [detector.threshold, detector.base_rate])
        cluster.agree("threads", lambda: [fingerprint(batch) for batch in batches])
    return cluster.deal(work, filter(None, batches))


def _records(detector: "Detector", threads: Sequence[Thread], explain: bool) -> list[Prediction]:
    forest, labels = detector.encode(threads), detector.labels
    found, positive = detector.assess(forest), labels.index(detector.positive)
    unreadable = detector.unreadable(threads)
    shares = detector.without_confidence(found.probabilities, unreadable)
    decided = detector.decide(shares)
    records: list[Prediction] = [
        {
            "id": thread.id,
            "label": decided[i],
            "probabilities": dict(zip(labels, shares[i].tolist(), strict=True)),
            "task": detector.task,
            "unfamiliar": None if found.unfamiliar is None else bool(found.unfamiliar[i]),
            "source_missing": thread.source_missing,
            "unreadable": bool(unreadable[i]),
        }
        for i, thread in enumerate(threads)
    ]
    if explain:
        effects = reply_effects(
            forest,
            found.probabilities[:, positive],
            lambda changed: detector.assess(changed).probabilities[:, positive],
        )
        for i, (record, thread) in enumerate(zip(records, threads, strict=True)):
            record["replies"] = [{"id": thread.posts[n].id, "effect": e} for n, e in effects[i]]
            record["nearest"] = found.nearest[i] if found.nearest else None
            if unreadable[i]:
                record |= {"replies": [], "nearest": None}
    return records


def csv_header(labels: Sequence[str], explain: bool) -> bytes:
    shares = [f"p({label})" for label in labels]
    names = ["id", "label", *shares, "task", "unfamiliar", "source_missing", "text"]
    return sheets.START + sheets.csv_line([*names, *["replies", "nearest"] * explain, "unreadable"])


def csv_row(record: Prediction, thread: Thread) -> bytes:
    cells = [
        record["id"],
        record["label"],
        *(round(share, 6) for share in record["probabilities"].values()),
        *(record[name] for name in ("task", "unfamiliar", "source_missing")),
        thread.source.text[:1000],
    ]
    if "replies" in record:
        cells.append("; ".join(f"{r['id']} ({r['effect']:+.3f})" for r in record["replies"]))
        cells.append("; ".join(record["nearest"] or []))
    return sheets.csv_line([*cells, record["unreadable"]])
