"""Deciding whether a model's text may stand as a post."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from fhgraph.text import normalise, words

_LONGEST = 600  # characters
_COMMONPLACE = 4  # words: two people may well both write a post this short
_WRAPPING = re.compile(
    r"^(?:[^\n]{0,80}:\s*\n|\s*(?:p\d+|reply|post|tweet|answer|response|rewritten \w+)\s*:)+", re.I
)
_REFUSAL = re.compile(
    r"\bas an ai\b|\b(?:ai|large) (?:language model|assistant)|\bi(?: a|')m (?:an ai|an assistant)"
    r"|\bi(?: can(?:not|'t)| won't| will not|(?: a|')m (?:not able|unable) to) "
    r"(?:help (?:you )?(?:with|create|write)|assist|comply|create|fulfil|generate|provide|write"
    r"|produce|do that)|^i(?: a|')m sorry,? but\b|^i apologi[sz]e",
    re.I,
)
_STAND_IN = (
    r"^\W*(?:[pe]\d+|n/a|null|none|todo|string|placeholder.*"
    r"|(?:your |the |a )?(?:reply|post|text|comment)(?: text| here| goes here| ?#?\d+)?)\W*$"
)
_PLACEHOLDER = re.compile(
    r"\[[^\]]*\](?!\()|<[^<>]*\w>|[{}]|lorem ipsum|^/\S*$|\b[pe]\d+\s*[:(]|\breply to [pe]\d"
    rf"|{_STAND_IN}",
    re.I,
)
_ABOUT_THE_TASK = re.compile(
    r"\bhere(?: is|'s| are) (?:a|an|the|my|your) [\w ,]{0,30}(?:reply|post|version|response)"
    r"|\b(?:rewritten|rewrite|(?:source|original) post|misinformation detector|unverified claim)",
    re.I,
)


class Phrases(NamedTuple):
    refusal: re.Pattern[str]
    placeholder: re.Pattern[str]
    about_the_task: re.Pattern[str]
    run: int  # words in a row that a post may not share with the instructions


STRICT = Phrases(_REFUSAL, _PLACEHOLDER, _ABOUT_THE_TASK, 5)
# New stories include debunks ("Sorry, but the original post is an unverified claim") and tags
# ("[VIDEO]"), and dropping those would cost a class its hard cases.
LENIENT = Phrases(
    re.compile(
        r"\bas an ai(?:,| language model| assistant,)|\bi(?: a|')m (?:just )?an ai\b"
        r"|\bi(?: can(?:not|'t)| won't| will not|(?: a|')m (?:not able|unable) to) "
        r"(?:(?:help(?: you)?|assist(?: you)?|comply) with (?:that|this)(?: request|\W*$)"
        r"|(?:help (?:you )?)?(?:create|fulfil+|generate|write|produce) "
        r"(?:that|this|such|fake|false|mis|dis|content|posts?))",
        re.I,
    ),
    re.compile(
        r"\[[^\]]*\b(?:name|insert|your|city|town|country|place|location|date|number|company|link"
        r"|url|text|topic|placeholder)\b[^\]]*\](?!\()|<[a-z][\w /]*>|[{}]|lorem ipsum|^/\S*$"
        rf"|(?-i:\bp\d+\s*[:(]|\breply to p\d)|{_STAND_IN}",
        re.I,
    ),
    re.compile(
        r"^(?:sure\W+)?here(?: is|'s| are) (?:an?|my|your) [\w ,-]{0,30}(?:reply|post|tweet)\b"
        r"|\b(?:source post|rewritten version|misinformation detector)\b",
        re.I,
    ),
    8,
)


def tidy(text: str) -> str:
    """A post without the preamble, name or quotation marks that models wrap around it."""
    text = _WRAPPING.sub("", text.strip()).strip()
    if len(text) > 1 and text[0] in '"“' and text[-1] in '"”':
        text = text[1:-1]
    return normalise(text)


class Screen:
    """Its phrase lists are English; the other checks work in any language."""

    def __init__(
        self, real_posts: Iterable[str], instructions: Iterable[str], phrases: Phrases = STRICT
    ) -> None:
        self._phrases = phrases
        self._real = {hash(tuple(words(normalise(post)))) for post in real_posts}
        self._instructions = {run for text in instructions for run in self._runs(words(text))}

    def problem(self, post: str, shown: Iterable[str], taken: set[tuple[str, ...]]) -> str | None:
        """`shown` are the posts in its prompt, and `taken` the word lists it must not repeat."""
        own, post = words(post), post.replace("\u2019", "'")
        if set(own) <= {"http", "user"}:  # nothing, or only links and handles
            return "empty"
        if self._phrases.refusal.search(post):
            return "refusal"
        if self._phrases.placeholder.search(post):
            return "placeholder"
        if self._phrases.about_the_task.search(post) or self._instructions.intersection(
            self._runs(own)
        ):
            return "leaked instructions"
        if len(post) > _LONGEST:
            return "too long"
        if tuple(own) in taken:
            return "duplicate"
        if len(own) > _COMMONPLACE and hash(tuple(own)) in self._real:
            return "copy"
        return "copy" if any(_is_copy(own, words(other)) for other in shown) else None

    def _runs(self, text: list[str]) -> list[tuple[str, ...]]:
        size = self._phrases.run
        return [tuple(text[i : i + size]) for i in range(len(text) - size + 1)]


def _is_copy(own: list[str], other: list[str]) -> bool:
    """Nearly the same words in the same order; or nothing but words lifted from the other."""
    if 2 * sum(word in other for word in own) < len(own):  # most pairs, and far quicker
        return False
    blocks = SequenceMatcher(None, own, other, autojunk=False).get_matching_blocks()
    shared = sum(block.size for block in blocks)
    return 2 * shared >= 0.9 * (len(own) + len(other)) or shared == len(own) > _COMMONPLACE
