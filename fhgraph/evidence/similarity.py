"""How alike two texts are: in meaning, by an encoder, and in spelling, by TF-IDF."""

import re
import zlib
from collections.abc import Sequence
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from fhgraph import datasets
from fhgraph.encoding import BERT, E5
from fhgraph.encoding.encoder import TextEncoder
from fhgraph.encoding.readability import choose_encoder
from fhgraph.methods.base import Method
from fhgraph.text import content_words

_SAMPLE = Path(datasets.__file__).with_name("sample.jsonl")  # a path would win over its name
_CHARACTERS = 1000  # of a text, which is about what the encoder reads
_GRAM, _BUCKETS = 4, 1 << 20
_TAG = re.compile(r"(?<![\w/])[#@](\w+)")
_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|_")


def encoder_for(method: Method, texts: Sequence[str]) -> TextEncoder:
    """The detector's own, which has the sources in its cache; or else one that reads `texts`."""
    # Plain BERT was never taught to give like texts like vectors.
    if method.has_encoder and not method.needs_only_tokens and method.encoder.name != BERT:
        return method.encoder
    return TextEncoder(choose_encoder(E5, texts), device=str(method.device), rounded=True)


@cache
def background() -> tuple[str, ...]:
    """Invented posts that show what unrelated texts look like, however few the user's are."""
    return tuple(thread.source.text for thread in datasets.load(_SAMPLE))


def readable(encoder: TextEncoder, texts: Sequence[str]) -> np.ndarray:
    """To an encoder, all that it cannot read means the same. Only their spelling tells of those."""
    return encoder.reads([text[:_CHARACTERS] for text in texts])


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scales the rows in place."""
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None].clip(1e-12)
    return vectors


def terms(text: str) -> tuple[str, ...]:
    """A text's words, with those inside its hashtags and handles, which often name the subject.

    In a script without spaces, each letter goes with the next.
    """
    found = content_words(_TAG.sub(lambda tag: " " + _JOINT.sub(" ", tag[1]), text[:_CHARACTERS]))
    if text.isascii():
        return found
    pairs = pairwise([*found, ""])
    return tuple(a + b if len(a) == len(b) == 1 and min(a, b) >= "\u0e00" else a for a, b in pairs)


def term_counts(texts: Sequence[Sequence[str]]) -> tuple[Any, list[str]]:
    """From each text's `terms`: sparse counts [texts, vocabulary], and the vocabulary."""
    numbers: dict[str, int] = {}
    columns = np.fromiter((numbers.setdefault(t, len(numbers)) for t in chain(*texts)), np.int32)
    return _counts(columns, [*map(len, texts)], len(numbers)), list(numbers)


def gram_counts(counts: Any, vocabulary: Sequence[str]) -> Any:
    """From `term_counts`: hashed character 4-grams [texts, buckets], as 1 + log(count)."""
    padded = [f" {term} " for term in vocabulary]
    sizes = [max(1, len(term) - _GRAM + 1) for term in padded]
    grams = (t[i : i + _GRAM] for t, size in zip(padded, sizes, strict=True) for i in range(size))
    columns = np.fromiter((zlib.crc32(gram.encode()) % _BUCKETS for gram in grams), np.int32)
    found = counts @ _counts(columns, sizes, _BUCKETS)
    found.data = 1 + np.log(found.data)
    return found


def idf(grams: Any) -> np.ndarray:
    """[buckets]. One that no text has is the rarest, so that a query's other words still count."""
    holders = np.bincount(grams.indices, minlength=grams.shape[1])
    return (1 + np.log((1 + grams.shape[0]) / (1 + holders))).astype(np.float32)


def tfidf(grams: Any, weights: np.ndarray) -> Any:
    """Weights `gram_counts` in place, and scales each row to unit length."""
    grams.data *= weights[grams.indices]
    lengths = np.sqrt(grams.power(2) @ np.ones_like(weights))
    grams.data /= np.repeat(lengths, np.diff(grams.indptr))
    return grams


def _counts(columns: np.ndarray, sizes: Sequence[int], width: int) -> Any:
    from scipy.sparse import csr_matrix  # slow to import, and plain scoring needs none of SciPy

    ones, starts = np.ones(len(columns), np.float32), np.cumsum([0, *sizes])
    counts = csr_matrix((ones, columns, starts), (len(sizes), width))
    counts.sum_duplicates()
    return counts
