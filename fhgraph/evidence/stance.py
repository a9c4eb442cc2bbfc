"""Who denies a thread's source and who questions it, by the stance model that ships with us."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import numpy as np

from fhgraph.encoding.readability import Vocabulary
from fhgraph.labels import TASKS
from fhgraph.labels.posts import Neighbourhoods
from fhgraph.methods.stance import Stance
from fhgraph.model import folder
from fhgraph.model.trained import TrainedModel
from fhgraph.text import content_words, normalise
from fhgraph.thread import Thread, in_batches, spread

SHIPPED = Path(folder.__file__).with_name("stance")
READ = 100  # replies, across a thread's whole length; each is encoded, and so is its parent
NAMED = 3
CLEAR = 0.3  # the probability from which, in cross-validation, half of the denials were right
_CHARACTERS, _SAMPLE = 500, 20  # that tell a thread's language: of a post, and posts
_MOST_FOREIGN = 1 / 3  # of those. A short post never counts as foreign


def stances(threads: Sequence[Thread], device: str = "auto") -> list[dict[str, Any] | None]:
    """For each thread, its replies' stances, counted; and its clearest denials and questions.

    None where its replies are not in English, or where it is one post's subgraph.
    """
    if not any(len(thread.posts) > 1 and not thread.within for thread in threads):
        return [None if thread.within else _summary([]) for thread in threads]
    model = _shipped(str(device))
    method = cast(Stance, model.method)
    chosen = [_to_read(thread, method.encoder.vocabulary) for thread in threads]
    subgraphs = (
        subgraph
        for thread, positions in zip(threads, chosen, strict=True)
        if positions
        for subgraph in map(Neighbourhoods(thread).around, positions)
    )
    found = []
    for batch in in_batches(subgraphs):
        logs = method.log_probabilities(batch)
        labels = model.decide(np.exp(method.leaning(logs)))
        for subgraph, label, row in zip(batch, labels, np.exp(logs).tolist(), strict=True):
            found.append((subgraph.source.id, label, row[method.labels.index(label)]))
    replies = iter(found)
    return [None if own is None else _summary(list(islice(replies, len(own)))) for own in chosen]


@cache
def _shipped(device: str) -> TrainedModel:
    return TrainedModel.restored(folder.read(SHIPPED), device)


def _to_read(thread: Thread, vocabulary: Vocabulary) -> list[int] | None:
    """The positions of the replies to classify. A deleted one, or a bare link, is not read."""
    if thread.within:
        return None
    positions = spread(len(thread.posts) - 1, READ)
    texts = [normalise(thread.posts[i].text[:_CHARACTERS]) for i in [0, *positions]]
    is_read = list(map(vocabulary.reads, texts))
    worded = [
        (text, read) for text, read in zip(texts, is_read, strict=True) if content_words(text)
    ]
    foreign = [not read or vocabulary.splits(text) for text, read in worded[:_SAMPLE]]
    if positions and sum(foreign) > _MOST_FOREIGN * len(foreign):
        return None
    return [position for position, read in zip(positions, is_read[1:], strict=True) if read]


def _summary(replies: list[tuple[str, str, float]]) -> dict[str, Any]:
    """From each reply's id, its stance and the probability of that."""

    def clearest(stance: str) -> list[dict[str, Any]]:
        own = [
            {"id": name, "probability": p}
            for name, label, p in replies
            if label == stance and p >= CLEAR
        ]
        return sorted(own, key=itemgetter("probability"), reverse=True)[:NAMED]

    counts = {name: sum(label == name for _, label, _ in replies) for name in TASKS["stance"]}
    return {"counts": counts, "denials": clearest("deny"), "questions": clearest("query")}
