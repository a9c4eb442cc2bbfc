"""What the page is told of a thread: a row for the list, and the details for when it is open."""

from contextlib import suppress
from typing import Any

from fhgraph.errors import InputError
from fhgraph.evaluation.scoring import threads_to_score
from fhgraph.labels import class_numbers
from fhgraph.model.trained import TrainedModel
from fhgraph.report.predictions import Prediction
from fhgraph.thread import Thread, parents_of, pruned

POSTS_SHOWN = 100  # the first, and besides them any reply that the evidence names
CHARACTERS = 2000  # of a post
_EXCERPT = 500  # of a source in the list; enough for --labels to know it by

Entry = dict[str, Any]


def row(model: TrainedModel, thread: Thread, story: str | None) -> Entry:
    """What is listed and filtered on, apart from the score."""
    found = {
        "id": thread.id,
        "excerpt": clipped(thread.source.text, _EXCERPT),
        "size": len(thread.posts),
        "event": thread.event,
        "story": story,
        "label": thread.label,
        "truth": _class_tested(model, thread),
        "seen": thread in model.seen,
        "sourceMissing": thread.source_missing,
        # For a post with its subgraph: the place in it of its thread's source.
        "sourcePlace": thread.within and thread.within.source,
    }
    return _given(found)


def details(model: TrainedModel, thread: Thread, prediction: Prediction) -> Entry:
    """The score, the posts and the evidence. A post is [its parent's place, text, effect]."""
    effects = {reply["id"]: reply["effect"] for reply in prediction["replies"]}
    stance = prediction.get("stance")
    named = {
        *effects,
        *(r["id"] for r in (stance["denials"] + stance["questions"] if stance else ())),
    }
    kept = {i for i, post in enumerate(thread.posts) if i < POSTS_SHOWN or post.id in named}
    shown = pruned(thread.posts, kept)
    place = {post.id: i for i, post in enumerate(shown)}
    read = {post.id for post in model.method.posts_read(thread)}
    labels, probabilities = model.method.labels, prediction["probabilities"]
    found = {
        "score": probabilities[labels[model.decision.positive]],
        "said": labels.index(prediction["label"]),
        "probabilities": [round(probabilities[label], 4) for label in labels],
        "unfamiliar": prediction["unfamiliar"],
        "unreadable": prediction["unreadable"],
        "repliesRead": prediction["replies_read"],
        "unread": [i for i, post in enumerate(shown) if post.id not in read],
        "posts": [
            [parent, clipped(post.text), round(effects.get(post.id, 0), 4)]
            for parent, post in zip(parents_of(shown), shown, strict=True)
        ],
        "isCut": len(shown) < len(thread.posts) or any(len(p.text) > CHARACTERS for p in shown),
        "sourceScore": prediction.get("source_score"),
        "phrases": prediction.get("phrases", []),
        "nearest": prediction["nearest"],
        "factChecks": prediction.get("fact_checks"),
        "stance": stance
        and stance
        | {
            kind: [[place[reply["id"]], round(reply["probability"], 4)] for reply in stance[kind]]
            for kind in ("denials", "questions")
        },
    }
    return _given(found)


def texts(thread: Thread, most: int) -> tuple[list[str], bool]:
    """The first texts that `details` shows, up to `most` characters; and whether there is more."""
    found: list[str] = []
    is_cut = len(thread.posts) > POSTS_SHOWN
    for post in thread.posts[:POSTS_SHOWN]:
        if most <= 0:
            return found, True
        found.append(clipped(post.text, min(most, CHARACTERS)))
        most, is_cut = most - len(found[-1]), is_cut or found[-1] != post.text
    return found, is_cut


def clipped(text: str, most: int = CHARACTERS) -> str:
    return text if len(text) <= most else text[:most] + "…"


def _given(fields: Entry) -> Entry:
    return {name: v for name, v in fields.items() if v is not None and v is not False}


def _class_tested(model: TrainedModel, thread: Thread) -> int | None:
    """Its row in the confusion matrix; None for a thread that an evaluation would not count."""
    if thread.label is not None:
        with suppress(InputError):  # scoring, unlike evaluating, takes labels of any kind
            kept, _ = threads_to_score([thread], model.seen, model.summary()["task"])
            return next(iter(class_numbers(kept, model.method.labels)), None)
    return None
