"""The one normal form of a post, so that handles and links tell no real post from a synthetic."""

import heapq
import re
import unicodedata
import zlib
from collections.abc import Iterable
from functools import lru_cache

_LINK = re.compile(r"\b(?:https?://|www\.|pic\.twitter\.com/)[^\s)\]]*", re.IGNORECASE)
# Twitter, Reddit, Bluesky (@a.b.c) and Mastodon (@a@b.c) names, and e-mail addresses.
_HANDLE = re.compile(
    r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|@\w+(?:(?:@[\w-]+)?(?:\.[\w-]+)+(?<=[a-z]{2}))?"
    r"|(?<![\w/])/?u/[\w-]+",
    re.ASCII,
)
_ADDRESSEES = re.compile(r"^[.\s]*(?:@user\b[\s:,]*)+")
_MARKS = re.compile(r"^RT @user\b|@user\b|\b(?:http|URL)\b")  # URL is some datasets' mask
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|\w+")


def normalise(text: str) -> str:
    """Drop leading mentions, and turn other handles into `@user` and links into `http`."""
    text = text.encode(errors="ignore").decode()  # tokenizers refuse half an emoji
    masked = [  # the patterns are slow, and few words could match one
        _HANDLE.sub("@user", _LINK.sub("http", word))
        if "@" in word or "/" in word or "." in word
        else word
        for word in text.replace("\uff20", "@").split()
    ]
    return _ADDRESSEES.sub("", " ".join(masked))


def text_sample(texts: Iterable[str], count: int) -> list[str]:
    """Up to `count` distinct texts, chosen by their content so that their order does not matter."""
    return heapq.nsmallest(count, set(texts), lambda t: (zlib.crc32(t.encode(errors="ignore")), t))


def words(text: str) -> list[str]:
    """Lower-case words, for comparing posts. Chinese, Japanese and Thai count by the character."""
    return _WORD.findall(text.casefold())


@lru_cache(1 << 14)  # each leak check asks about the same sources
def content_words(text: str) -> tuple[str, ...]:
    """A raw post's words, less its links and handles, which differ between copies of it."""
    return tuple(words(_MARKS.sub(" ", normalise(unicodedata.normalize("NFKC", text)))))
