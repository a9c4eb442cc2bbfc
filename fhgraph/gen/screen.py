"""Deciding whether a model's text may stand as a post."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher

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
_PLACEHOLDER = re.compile(
    r"\[[^\]]*\](?!\()|<[^<>]*\w>|[{}]|lorem ipsum|^/\S*$|\b[pe]\d+\s*[:(]|\breply to [pe]\d"
    r"|^\W*(?:[pe]\d+|n/a|null|none|todo|string|placeholder.*"
    r"|(?:your |the |a )?(?:reply|post|text|comment)(?: text| here| goes here| ?#?\d+)?)\W*$",
    re.I,
)
_ABOUT_THE_TASK = re.compile(
    r"\bhere(?: is|'s| are) (?:a|an|the|my|your) [\w ,]{0,30}(?:reply|post|version|response)"
    r"|\b(?:rewritten|rewrite|(?:source|original) post|misinformation detector|unverified claim)",
    re.I,
)


def tidy(text: str) -> str:
    """A post without the preamble, name or quotation marks that models wrap around it."""
    text = _WRAPPING.sub("", text.strip()).strip()
    if len(text) > 1 and text[0] in '"“' and text[-1] in '"”':
        text = text[1:-1]
    return normalise(text)


class Screen:
    """Its phrase lists are English; the other checks work in any language."""

    def __init__(self, real_posts: Iterable[str], instructions: Iterable[str]) -> None:
        self._real = {hash(tuple(words(normalise(post)))) for post in real_posts}
        self._instructions = {run for text in instructions for run in _runs(words(text))}

    def problem(self, post: str, shown: Iterable[str], taken: set[tuple[str, ...]]) -> str | None:
        """`shown` are the posts in its prompt, and `taken` the word lists it must not repeat."""
        own, post = words(post), post.replace("\u2019", "'")
        if set(own) <= {"http", "user"}:  # nothing, or only links and handles
            return "empty"
        if _REFUSAL.search(post):
            return "refusal"
        if _PLACEHOLDER.search(post):
            return "placeholder"
        if _ABOUT_THE_TASK.search(post) or self._instructions.intersection(_runs(own)):
            return "leaked instructions"
        if len(post) > _LONGEST:
            return "too long"
        if tuple(own) in taken:
            return "duplicate"
        if len(own) > _COMMONPLACE and hash(tuple(own)) in self._real:
            return "copy"
        return "copy" if any(_is_copy(own, words(other)) for other in shown) else None


def _is_copy(own: list[str], other: list[str]) -> bool:
    """Nearly the same words in the same order; or nothing but words lifted from the other."""
    blocks = SequenceMatcher(None, own, other, autojunk=False).get_matching_blocks()
    shared = sum(block.size for block in blocks)
    return 2 * shared >= 0.9 * (len(own) + len(other)) or shared == len(own) > _COMMONPLACE


def _runs(text: list[str]) -> list[tuple[str, ...]]:
    return [tuple(text[i : i + 5]) for i in range(len(text) - 4)]
