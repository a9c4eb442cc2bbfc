"""The reasons for a score. Effects are in log-odds, which unlike probabilities never saturate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fhgraph.encoding.encoder import not_cached
from fhgraph.evidence.phrases import phrase_effects
from fhgraph.evidence.replies import reply_effects
from fhgraph.methods.base import Inspection
from fhgraph.model.trained import TrainedModel
from fhgraph.runtime import progress
from fhgraph.thread import Thread

FIELDS = ("replies", "nearest", "source_score", "phrases", "stance")
_SUREST = 100  # log-odds, for a method that gives a class no chance at all
_MOST_WORDS = 512  # of a source, for a method that sets no limit


def explanations(
    model: TrainedModel,
    threads: Sequence[Thread],
    found: Inspection,
    is_read: np.ndarray,
    brief: bool,
) -> list[dict[str, Any]]:
    """The `FIELDS` of each thread. If `brief`, those that cost more encodings are left empty."""
    method, positive = model.method, model.decision.positive
    read = [method.posts_read(thread) for thread in threads]
    scores = log_odds(found.logits, positive)
    sizes = np.where(is_read, [*map(len, read)], 1)
    replies = reply_effects(sizes, scores, lambda *which: log_odds(found.without(*which), positive))
    sources = [replace(thread, posts=thread.posts[:1]) for thread in threads]
    alone = model.probabilities(method.score(sources), method.reads(sources))[:, positive]
    nearest = [
        None
        if found.nearest is None or not is_read[i]
        else [
            {"id": model.trained_on[n], "label": "", "similarity": 0.0}
            for n in found.nearest[i].tolist()
            if n >= 0
        ]
        for i in range(len(threads))
    ]
    phrases: list[list[dict[str, Any]]] = [[] for _ in threads]
    if not brief:
        is_flagged = (
            model.probabilities(found.logits, is_read)[:, positive] >= model.decision.threshold
        )
        trimmed = [replace(t, posts=posts) for t, posts in zip(threads, read, strict=True)]
        phrases = _phrases(model, trimmed, scores, np.where(is_flagged, 1, -1) * is_read)
    return [
        {
            "replies": [{"id": read[i][n].id, "effect": effect} for n, effect in replies[i]],
            "nearest": nearest[i],
            "source_score": float(alone[i]),
            "phrases": phrases[i],
            "stance": None,
        }
        for i in range(len(threads))
    ]


def log_odds(logits: np.ndarray, positive: int) -> np.ndarray:
    """[threads]: of the positive class against all the others. A base rate only adds a constant."""
    logits = np.asarray(logits, float)
    others = np.logaddexp.reduce(np.delete(logits, positive, 1), 1)
    return (logits[:, positive] - others).clip(-_SUREST, _SUREST)


def _phrases(
    model: TrainedModel, threads: Sequence[Thread], scores: np.ndarray, signs: np.ndarray
) -> list[list[dict[str, Any]]]:
    def score(edited: Sequence[Thread]) -> np.ndarray:
        return log_odds(model.method.score(edited), model.decision.positive)

    most_words = min(_MOST_WORDS, getattr(model.method.settings, "max_tokens", _MOST_WORDS))
    with not_cached(), progress.hidden(True):
        return phrase_effects(threads, scores, signs, score, most_words)
