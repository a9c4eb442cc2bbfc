"""A trained model: a fitted method, its threshold, and the threads that it has seen."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from fhgraph.errors import InputError
from fhgraph.evaluation import metrics
from fhgraph.evaluation.decision import Decision
from fhgraph.labels import plain, task_of
from fhgraph.methods import METHODS
from fhgraph.methods.base import UPDATED, Inspection, Method
from fhgraph.nn.training import History
from fhgraph.runtime.settings import overridden
from fhgraph.splits.leakage import Seen
from fhgraph.splits.training_set import TrainingSet
from fhgraph.thread import Thread

Stored = tuple[dict[str, Any], dict[str, np.ndarray]]  # JSON values, and arrays
_NEAR = 0.5  # cosine: 19 in 20 threads have a neighbour this near in their own event
_NAMED = 3


class Taught(NamedTuple):
    """A label that an update has learnt."""

    id: str
    key: str  # the thread's `content_key`
    number: int  # the class's
    confidence: float | None  # an LLM's; None for a person's label


@dataclass
class TrainedModel:
    name: str  # the method's, in the registry
    method: Method
    decision: Decision
    seen: Seen
    trained_on: list[str]  # ids, as the method numbers its training threads
    trained_classes: list[int] | None  # theirs, or -1; a model from before format 7 has none
    taught: Sequence[Taught] = ()  # as the method numbers the threads of its updates

    @classmethod
    def fitted(cls, name: str, method: Method, data: TrainingSet) -> Self:
        method.labels = data.labels
        method.fit(data)
        logits, truth = method.held_out or (method.score(data.validation), data.validation_classes)
        decision = Decision(data.positive, as_probabilities(method, logits, len(truth)), truth)
        ids = [thread.id for thread in data.threads]
        return cls(name, method, decision.chosen(), data.seen, ids, data.classes.tolist())

    def stored(self) -> Stored:
        method, decision, state = self.method, self.decision, self.method.state()
        arrays: dict[str, Any] = {
            f"state.{n}": v for n, v in state.items() if isinstance(v, np.ndarray | np.generic)
        }
        settings = asdict(method.settings)
        if method.has_encoder:
            settings["encoder"] = method.encoder.name  # a folder's whole path
        description = self.summary() | {
            "seed": method.seed,
            "settings": settings,
            "encoder": method.encoder.pinned if method.has_encoder else {},
            "goal": decision.goal,
            "history": method.history and method.history._asdict(),
            "seen": sorted(self.seen.ids),
            "seen_content": sorted(self.seen.content),
            "trained_on": self.trained_on,
            "trained_classes": self.trained_classes,
            "taught": [label._asdict() for label in self.taught],
            "state": {name: v for name, v in state.items() if f"state.{name}" not in arrays},
        }
        held = {"held_probabilities": decision.probabilities, "held_truth": decision.truth}
        return description, arrays | {name: a for name, a in held.items() if a is not None}

    @classmethod
    def restored(cls, stored: Stored, device: str, **moved: str) -> Self:
        """`moved` may give the `encoder`'s new place."""
        saved, arrays = stored
        kind = METHODS.find(name := saved["method"])
        settings = overridden(kind.settings, saved["settings"] | moved, name)
        pinned = saved["encoder"] | {"origin": saved["settings"].get("encoder")}
        method = kind(settings, saved["seed"], device, pinned=pinned)
        method.labels = saved["labels"]
        method.history = saved["history"] and History(**saved["history"])
        decision = Decision(
            method.labels.index(saved["positive"]),
            arrays.pop("held_probabilities"),
            arrays.pop("held_truth", None),
            float(saved["threshold"]),
            saved["goal"] and tuple(saved["goal"]),
            saved["base_rate"],
        )
        method.restore(saved["state"] | {n.removeprefix("state."): a for n, a in arrays.items()})
        seen = Seen(frozenset(saved["seen_content"]), frozenset(saved["seen"]))
        trained, taught = (saved["trained_on"], saved["trained_classes"]), saved["taught"]
        return cls(name, method, decision, seen, *trained, [Taught(**label) for label in taught])

    def probabilities(self, logits: np.ndarray, is_read: np.ndarray) -> np.ndarray:
        """[threads, classes], at the base rate. A thread that was not read is never flagged."""
        found = self.decision.at_base_rate(as_probabilities(self.method, logits, len(is_read)))
        return (
            found
            if is_read.all()
            else np.where(is_read[:, None], found, self.decision.uninformed())
        )

    def decide(self, probabilities: np.ndarray) -> list[str]:
        numbers = metrics.decide(probabilities, self.decision.positive, self.decision.threshold)
        return [self.method.labels[number] for number in numbers]

    def nearest(self, threads: Sequence[Thread], found: Inspection) -> list[Any]:
        """For each thread, the other threads near it that the model has learnt from, or None."""
        if found.nearest is None or found.similarities is None:
            return [None] * len(threads)
        lists = []
        for thread, *near in zip(threads, found.nearest, found.similarities, strict=True):
            others = [
                self._neighbour(*pair) for pair in zip(*near, strict=True) if pair[1] >= _NEAR
            ]
            if others and thread in self.seen:  # perhaps under another id
                others = [n for n in others if n["id"] != thread.id and n["similarity"] < 0.999]
            lists.append(others[:_NAMED])
        return lists

    def _neighbour(self, number: int, cosine: float) -> dict[str, Any]:
        if number >= UPDATED:
            name, _, own, *_ = self.taught[number - UPDATED]
        else:
            name, classes = self.trained_on[number], self.trained_classes
            own = classes[number] if classes else -1
        label = self.method.labels[own] if own >= 0 else None
        return {"id": name, "label": label, "similarity": round(float(cosine), 4)}

    def summary(self) -> dict[str, Any]:
        labels, decision = self.method.labels, self.decision
        task, positive = task_of(labels), labels[decision.positive]
        # Where true is flagged, it is a boolean that marks a fake, and no verdict.
        task = "custom" if (task, plain(positive)) == ("true-false", "true") else task
        found = {"method": self.name, "task": task, "labels": labels, "positive": positive}
        return found | {"threshold": decision.threshold, "base_rate": decision.base_rate}


def as_probabilities(method: Method, logits: np.ndarray, threads: int) -> np.ndarray:
    logits, shape = np.asarray(logits), (threads, len(method.labels))
    if logits.shape != shape or not np.isfinite(logits.max(1)).all():
        raise InputError(f"{type(method).__name__} must give finite scores, in the shape {shape}")
    return np.exp(metrics.log_softmax(logits))
