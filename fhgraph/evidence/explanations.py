"""The reasons for a score. Effects are in log-odds, which unlike probabilities never saturate."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from fhgraph.encoding.encoder import not_cached
from fhgraph.errors import OutageError
from fhgraph.evidence.phrases import phrase_effects
from fhgraph.evidence.replies import reply_effects
from fhgraph.evidence.stance import stances
from fhgraph.methods.base import Inspection
from fhgraph.model.trained import TrainedModel
from fhgraph.runtime import progress
from fhgraph.thread import Thread

log = logging.getLogger(__name__)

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
    nearest = model.nearest(threads, found)
    empty: list[dict[str, Any]] = [{"phrases": [], "stance": None} for _ in threads]
    return [
        {
            "replies": [{"id": read[i][n].id, "effect": effect} for n, effect in replies[i]],
            "nearest": nearest[i] if is_read[i] else None,
            "source_score": float(alone[i]),
        }
        | more
        for i, more in enumerate(empty if brief else costly_fields(model, threads, found, is_read))
    ]


def costly_fields(
    model: TrainedModel, threads: Sequence[Thread], found: Inspection, is_read: np.ndarray
) -> list[dict[str, Any]]:
    """Those that need more posts encoded."""
    stance = _stances(threads, str(model.method.device))
    pairs = zip(source_phrases(model, threads, found, is_read), stance, strict=True)
    return [{"phrases": phrases, "stance": own} for phrases, own in pairs]


def log_odds(logits: np.ndarray, positive: int) -> np.ndarray:
    """[threads]: of the positive class against all the others. A base rate only adds a constant."""
    logits = np.asarray(logits, float)
    others = np.logaddexp.reduce(np.delete(logits, positive, 1), 1)
    return np.nan_to_num(logits[:, positive] - others, posinf=_SUREST, neginf=-_SUREST)


def source_phrases(
    model: TrainedModel, threads: Sequence[Thread], found: Inspection, is_read: np.ndarray
) -> list[list[dict[str, Any]]]:
    """Those that raise the score of a flagged thread, or lower that of any other."""
    method, positive = model.method, model.decision.positive

    def score(edited: Sequence[Thread]) -> np.ndarray:
        return log_odds(method.score(edited), positive)

    is_flagged = model.probabilities(found.logits, is_read)[:, positive] >= model.decision.threshold
    signs = np.where(is_flagged, 1, -1) * is_read
    trimmed = [replace(thread, posts=method.posts_read(thread)) for thread in threads]
    most_words = min(_MOST_WORDS, getattr(method.settings, "max_tokens", _MOST_WORDS))
    with not_cached(), progress.hidden(True):
        return phrase_effects(trimmed, log_odds(found.logits, positive), signs, score, most_words)


def _stances(threads: Sequence[Thread], device: str) -> Sequence[dict[str, Any] | None]:
    try:
        with progress.hidden(True):
            return stances(threads, device)
    except OutageError as error:  # a machine without a network may have only the detector's encoder
        _warn_once(f"No stance is given, since its encoder cannot be had: {error}")
        return [None] * len(threads)


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)
