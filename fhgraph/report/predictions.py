"""One record for each scored thread, and its forms in JSON Lines, CSV and a DataFrame."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fhgraph.errors import InputError
from fhgraph.evidence.replies import reply_effects
from fhgraph.model.trained import TrainedModel
from fhgraph.runtime import parallel, tabular
from fhgraph.thread import Thread, fingerprint

Prediction = dict[str, Any]


class Predictions(list[Prediction]):
    """The records of `fhgraph-predict`, one for each thread."""

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each thread, and a `p(LABEL)` column for each class."""
        try:
            import pandas
        except ImportError:
            raise InputError("a DataFrame needs pandas: pip install pandas") from None
        return pandas.json_normalize(self, max_level=1).rename(
            columns=lambda name: re.sub(r"(?s)^probabilities\.(.*)", r"p(\1)", name)
        )


def predict(
    model: TrainedModel, batches: Iterable[Sequence[Thread]], explain: bool = False
) -> Iterator[tuple[Thread, Prediction]]:
    parallel.check_same("model", model.summary)
    scored = parallel.map_jobs(
        lambda batch: _records(model, batch, explain), filter(None, batches), threads=fingerprint
    )
    for threads, records in scored:
        yield from zip(threads, records, strict=True)


def _records(model: TrainedModel, threads: Sequence[Thread], explain: bool) -> list[Prediction]:
    method, task, positive = model.method, model.summary()["task"], model.decision.positive
    found, is_read = method.inspect(threads), method.reads(threads)
    probabilities = model.probabilities(found.logits, is_read)
    read = [method.posts_read(thread) for thread in threads]
    records: list[Prediction] = [
        {
            "id": thread.id,
            "label": label,
            "probabilities": dict(zip(method.labels, probabilities[i].tolist(), strict=True)),
            "task": task,
            "unfamiliar": None if found.unfamiliar is None else bool(found.unfamiliar[i]),
            "source_missing": thread.source_missing,
            "unreadable": not is_read[i],
            "replies_read": len(read[i]) - 1,
        }
        for i, (thread, label) in enumerate(zip(threads, model.decide(probabilities), strict=True))
    ]
    if not explain:
        return records

    def without(numbers: np.ndarray, replies: np.ndarray) -> np.ndarray:
        return model.probabilities(found.without(numbers, replies), is_read[numbers])[:, positive]

    effects = reply_effects(np.array([*map(len, read)]), probabilities[:, positive], without)
    nearest = model.nearest(threads, found)
    for i, record in enumerate(records):
        record["replies"] = [{"id": read[i][n].id, "effect": e} for n, e in effects[i]]
        record["nearest"] = nearest[i] and [n["id"] for n in nearest[i]] if is_read[i] else None
    return records


def csv_header(labels: Sequence[str], explain: bool) -> bytes:
    shares = [f"p({label})" for label in labels]
    names = ["id", "label", *shares, "task", "unfamiliar", "source_missing", "text"]
    return tabular.START + tabular.csv_line(
        [*names, *["replies", "nearest"] * explain, "unreadable", "replies_read"]
    )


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
    return tabular.csv_line([*cells, record["unreadable"], record["replies_read"]])
