"""Which phrases of a source moved its thread's score, measured by scoring it again without each."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

import numpy as np

from fhgraph.evidence.replies import LEAST, NAMED
from fhgraph.thread import Thread, in_batches

TRIED = 8  # phrases of a source at most; each costs one more encoding
_LONGEST = 20  # characters in a word, on average, so that no phrase is huge
_WORDS = 3  # in a phrase, on average, unless the source is too long for that

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese
# Those scripts go two letters at a time, each with its marks, and then any punctuation.
_WORD = re.compile(
    rf"(?:[{_UNSPACED}][\u0e31\u0e33-\u0e3a\u0e47-\u0e4e]*){{1,2}}[^\w\s]*|[^\s{_UNSPACED}]+"
)
_CLAUSE_END = re.compile(r"[.,:;!?…|\u3001\u3002\uff01\uff0c\uff1a\uff1b\uff1f][\"'”\u2019)]*\Z")
_ASIDE = re.compile(r"[#@]|https?:")  # a hashtag, a handle or a link
_SHORT = 3  # letters; such a word tends to belong to the next, as "the" and "of" do

Span = tuple[int, int]


def phrase_effects(
    threads: Sequence[Thread],
    scores: np.ndarray,
    signs: np.ndarray,
    score: Callable[[Sequence[Thread]], np.ndarray],
    most_words: int,
) -> list[list[dict[str, Any]]]:
    """For each thread, the phrases that most push its log-odds the way of its sign; none for 0.

    `score` gives any threads' log-odds. Only a source's first `most_words` words are tried.
    """
    trials = [
        (i, span)
        for i in np.flatnonzero(signs).tolist()
        for span in phrases(threads[i].source.text, most_words)
    ]
    edited = (without(threads[i], [span]) for i, span in trials)
    found = (value for batch in in_batches(edited) for value in score(batch).tolist())
    effects: list[list[dict[str, Any]]] = [[] for _ in threads]
    for (i, (start, end)), value in zip(trials, found, strict=True):
        if (effect := float(scores[i]) - value) * signs[i] >= LEAST:
            text = threads[i].source.text[start:end]
            effects[i].append({"text": text, "start": start, "end": end, "effect": effect})
    tried = Counter(i for i, _ in trials)
    return [  # about a third of a source at most: to mark all of it would say nothing
        sorted(some, key=lambda phrase: -abs(phrase["effect"]))[
            : min(NAMED, (tried[i] + 1) // 3 or 1)
        ]
        for i, some in enumerate(effects)
    ]


def words(text: str, most: int | None = None) -> list[Span]:
    return [word.span() for word in islice(_WORD.finditer(text), most)]


def phrases(text: str, most_words: int) -> list[Span]:
    """Cut a text into runs of words of like length, at its punctuation where that can be done."""
    spans = words(text[: _LONGEST * most_words], most_words)
    count = min(TRIED, max(2, round(len(spans) / _WORDS)))
    # What it costs, in words, to join two neighbours.
    gaps = [
        _gap(text[start:end], text[end:after], text[after:last])
        for (start, end), (after, last) in pairwise(spans)
    ]
    sizes = [1] * len(spans)
    while len(spans) > count:
        i = min(range(len(gaps)), key=lambda i: sizes[i] + sizes[i + 1] + gaps[i])
        spans[i : i + 2] = [(spans[i][0], spans[i + 1][1])]
        sizes[i : i + 2] = [sizes[i] + sizes[i + 1]]
        del gaps[i]
    return spans


def without(thread: Thread, spans: Iterable[Span]) -> Thread:
    text = thread.source.text
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + text[end:]
    return replace(thread, posts=[replace(thread.source, text=text), *thread.posts[1:]])


def _gap(word: str, space: str, following: str) -> float:
    if _CLAUSE_END.search(word) or "\n" in space:
        return 4
    if bool(_ASIDE.match(word)) != bool(_ASIDE.match(following)):
        return 2
    return -1.5 if len(word) <= _SHORT else 0.5 if len(following) <= _SHORT else 0
