"""What `fhgraph-evaluate` reports: which threads count, and their scores and curves."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fhgraph.errors import InputError
from fhgraph.evaluation import curves
from fhgraph.evaluation.intervals import scores_with_intervals
from fhgraph.labels import ANNOTATIONS, TASKS, class_numbers, in_task, plain
from fhgraph.labels.positive import says_whether_fake
from fhgraph.splits.leakage import Seen, testable
from fhgraph.thread import Thread, content_key


def threads_to_score(
    threads: Sequence[Thread], seen: Seen, task: str
) -> tuple[list[Thread], dict[str, int]]:
    """The threads to score, under the labels of the model's task, and counts of the others."""
    kept, left_out = testable(threads, seen)
    if task not in TASKS:
        return kept, left_out
    if odd := next(filter(says_whether_fake, kept), None):
        raise InputError(
            f"the labels under {odd.label_header} are not those of the {task} task; "
            "rename them with --label-names OLD=NEW"
        )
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

    def scores(rows: Any) -> dict[str, Any]:
        tested = probabilities[rows], truth[rows], weights[rows]
        return scores_with_intervals(*tested, labels, positive, threshold)

    events, named = [], np.array([thread.event for thread in threads], object)
    for event, _ in sorted(Counter(filter(None, named)).most_common(50)):
        found = scores(named == event)
        own = found["classes"][labels[positive]]
        owners = {"macro_f1": found, "precision": own, "recall": own}
        events.append(
            {"event": event, "threads": found["threads"]}
            | {name: owner[name] for name, owner in owners.items()}
            | {"intervals": {name: owner["intervals"][name] for name, owner in owners.items()}}
        )
    ranking = curves.curves(probabilities[:, positive], truth == positive)
    return scores(slice(None)) | ranking | {"events": events}
