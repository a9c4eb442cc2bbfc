"""The contract that every method must meet, for its author's own tests."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from fhgraph.detector import Detector
from fhgraph.splits import split
from fhgraph.thread import Post, Thread

_SHAPES = [[], [0], [0, 0, 1], [0, 1, 2, 0]]  # the replies' parents
_CLASSES = {  # each one's words, and its number of threads
    "other": ("we all had a dull walk", 70),
    "joke": ("mum is in my mini minimum inn", 60),
    "fake": ("crazy toxic fizzy oxy zzz: expert proxy exposes zoo jazz", 50),
}


def check_method(name: str, **settings: Any) -> None:
    """Train a registered method on three easy classes, with these settings, and check it.

    Raises:
        AssertionError: If it does not learn, a seed does not repeat it, a score depends on its
            batch, or its saved model scores differently or holds a post.
    """
    train, validation, test = split(
        _thread(f"{label}{i}", label, f"{words} {i}", _SHAPES[i % len(_SHAPES)])
        for label, (words, count) in _CLASSES.items()
        for i in range(count)
    )
    first, second = (Detector(name, device="cpu", **settings).fit(train, validation) for _ in "ab")
    expected = first.predict_proba(test)
    _check(first.evaluate(test)["macro_f1"] > 0.7, "it does not learn three easy classes")
    _check((second.predict_proba(test) == expected).all(), "its seed does not repeat a fit")
    alone = np.concatenate([first.predict_proba([thread]) for thread in test])
    _check(abs(alone - expected).max() < 1e-3, "a thread's score depends on its batch")
    with tempfile.TemporaryDirectory() as folder:
        first.save(folder)
        saved = b"".join(file.read_bytes() for file in Path(folder).iterdir())
        loaded = Detector.load(folder, device="cpu")
    _check(not any(t.source.text.encode() in saved for t in train), "its state holds a post")
    _check(loaded.explain(test) == first.explain(test), "it scores differently once it is loaded")


def _thread(name: str, label: str, text: str, parents: list[int]) -> Thread:
    replies = [Post(str(i), str(up), f"{text} {i}") for i, up in enumerate(parents, 1)]
    return Thread(name, [Post("0", None, text), *replies], label)


def _check(holds: Any, fault: str) -> None:
    if not holds:
        raise AssertionError(f"the method breaks its contract: {fault}")
