"""What `fhgraph-evaluate` reports: which threads count, and their scores and curves."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fhgraph.evaluation import curves
from fhgraph.evaluation.intervals import scores_with_intervals
from fhgraph.labels import ANNOTATIONS, TASKS, class_numbers, in_task, plain
from fhgraph.splits.leakage import Seen, testable
from fhgraph.thread import Thread, content_key


def threads_to_score(
    threads: Sequence[Thread], seen: Seen, task: str
) -> tuple[list[Thread], dict[str, int]]:
    """The threads to score, under the labels of the model's task, and counts of the others."""
    kept, left_out = testable(threads, seen)
    if task not in TASKS:
        return kept, left_out
    kept, others = in_task(kept, task)
    # Another task's label is passed over. An unknown one stays, and is refused by name.
    unknown = [thread for thread in others if plain(thread.label or "") not in ANNOTATIONS]
    if passed := len(others) - len(unknown):
        left_out["labelled_for_another_task"] = passed
    return kept + unknown, left_out


def evaluate(
    threads: Sequence[Thread],
    probabilities: np.ndarray,
    labels: list[str],
    positive: int,
    threshold: float,
) -> dict[str, Any]:
    truth, keys = np.array(class_numbers(threads, labels)), list(map(content_key, threads))
    copies = Counter(keys)
    weights = np.array([1 / copies[key] for key in keys])
    tested = (probabilities, truth, weights, labels, positive, threshold)
    events = curves.by_event([thread.event for thread in threads], *tested)
    ranking = curves.curves(probabilities[:, positive], truth == positive)
    return scores_with_intervals(*tested) | ranking | {"events": events}
