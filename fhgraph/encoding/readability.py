"""Which posts an encoder can read, judged by its tokenizer alone, and which encoder to use."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from fhgraph.encoding.tokenizer import from_file
from fhgraph.runtime.hub import ModelFiles, load_tokenizer
from fhgraph.text import content_words, normalise, text_sample
from fhgraph.thread import Post

log = logging.getLogger(__name__)

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# docs/encoders.md has the measurements behind these.
_FEWEST_PIECES = 100  # of several letters, in a script that a vocabulary does more than spell out
_FEWEST_CHARACTERS = 1500  # the same for Chinese and Korean, where one can be a word
_MOST_SPLIT = 0.4  # of a post's plain words, in a language that the vocabulary was made for
_FEWEST_WORDS = 4  # to tell that by
_MOST_FOREIGN = 0.1  # of the posts
_SAMPLE = 500
_CHARACTERS, _REPLIES = 2000, 100  # that are looked at, of a post and of a thread

_MASKS = re.compile(r"@user\b|\bhttp\b", re.ASCII)  # what `normalise` leaves of handles and links


class Vocabulary:
    def __init__(self, files: ModelFiles) -> None:
        self.files = files

    def reads(self, text: str) -> bool:
        """Whether half of a normalised post comes through the tokenizer, in a script it knows."""
        text, masks = _MASKS.subn(" ", text)
        kept = self._tokenizer.decode(self._ids(text), skip_special_tokens=True)
        kept = unicodedata.normalize("NFKC", kept)
        if letters := _letters(text):
            found = _letters(kept).items()
            known = sum(n for script, n in found if script == "LATIN" or script in self._scripts)
            return 2 * known >= letters.total()
        # Punctuation around a link or a handle belongs to it.
        ignored = "ZCMP" if masks else "ZCM"
        had, has = (sum(unicodedata.category(c)[0] not in ignored for c in t) for t in (text, kept))
        return 2 * has >= had > 0

    def splits(self, text: str) -> bool:
        """Whether a post's words fall into fragments. Names and hashtags do in any language."""
        words = (word.strip(".,:;!?¿¡\"'()") for word in _MASKS.sub(" ", text).split())
        plain = [word for word in words if len(word) > 2 and word.isalpha() and word.islower()]
        # A vocabulary of single letters splits every language alike.
        if len(plain) < _FEWEST_WORDS or not self._scripts:
            return False
        return sum(len(self._ids(f" {word}")) > 1 for word in plain) > _MOST_SPLIT * len(plain)

    def _ids(self, text: str) -> list[int]:
        found = self._tokenizer.encode(text, add_special_tokens=False)
        return getattr(found, "ids", found)

    @cached_property
    def _scripts(self) -> set[str]:
        """Those in which the vocabulary has words."""
        tokens = {self._tokenizer.decode([i]) for i in self._tokenizer.get_vocab().values()}
        pieces = {"".join(filter(str.isalpha, token)) for token in tokens} - {""}
        counts = Counter((_script(piece[0]), len(piece) > 1) for piece in pieces)
        return {
            script
            for (script, is_long), count in counts.items()
            if count >= (_FEWEST_PIECES if is_long else _FEWEST_CHARACTERS)
        }

    @cached_property
    def _tokenizer(self) -> Any:
        return from_file(self.files) or load_tokenizer(self.files)


def choose_encoder(default: str, texts: Sequence[str]) -> str:
    """`default` if it reads these posts well, or else a multilingual encoder."""
    sample = text_sample(texts, _SAMPLE)
    # A post without words is in no language.
    posts = [text for text in map(normalise, sample) if _letters(_MASKS.sub("", text))]
    if not posts or default == MULTILINGUAL:
        return default
    vocabulary = Vocabulary(ModelFiles.find(default))
    is_foreign = [not vocabulary.reads(post) or vocabulary.splits(post) for post in posts]
    is_kept = np.mean(is_foreign) <= _MOST_FOREIGN
    name, level = (default, logging.INFO) if is_kept else (MULTILINGUAL, logging.WARNING)
    log.log(level, "Encoder: %s, chosen for the training posts' language", name)
    return name


def readable(
    threads: Sequence[Sequence[Post]], reads: Callable[[Sequence[str]], np.ndarray]
) -> np.ndarray:
    """[threads]: the source decides. Where it has no word, as a picture, any reply will do."""
    found = reads([posts[0].text[:_CHARACTERS] for posts in threads])
    for i in np.flatnonzero(~found).tolist():
        source, *replies = threads[i]
        if not content_words(source.text):
            found[i] = reads([reply.text[:_CHARACTERS] for reply in replies[:_REPLIES]]).any()
    return found


def _letters(text: str) -> Counter[str]:
    """How much of a text is in each script. A Chinese character says as much as three letters."""
    found: Counter[str] = Counter()
    for letter, count in Counter(filter(str.isalpha, text)).items():
        found[_script(letter)] += count * (3 if unicodedata.east_asian_width(letter) == "W" else 1)
    return found


@cache
def _script(letter: str) -> str:
    return re.split("[ -]", unicodedata.name(letter, ""))[0]
