"""How alike two texts are: in meaning, by an encoder, and in spelling, by TF-IDF."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from fhgraph.encoding import BERT, E5
from fhgraph.encoding.encoder import TextEncoder
from fhgraph.encoding.readability import choose_encoder
from fhgraph.methods.base import Method
from fhgraph.text import content_words


def encoder_for(method: Method, texts: Sequence[str]) -> TextEncoder:
    """The detector's own, which has the sources in its cache; or else one that reads `texts`."""
    # Plain BERT was never taught that like vectors mean like things.
    if method.has_encoder and not method.needs_only_tokens and method.encoder.name != BERT:
        return method.encoder
    return TextEncoder(choose_encoder(E5, texts), device=str(method.device), rounded=True)


def vectorizer() -> Any:
    return TfidfVectorizer(
        analyzer="char_wb",
        ngram_range=(4, 4),
        preprocessor=lambda t: " ".join(content_words(t)) or "_",
        sublinear_tf=True,
        dtype=np.float32,
    )


def vectors(encoder: TextEncoder, texts: Sequence[str], passages: bool = False) -> np.ndarray:
    return normalize(encoder.encode(texts, passages=passages), copy=False)
