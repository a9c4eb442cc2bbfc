"""Posts to vectors with any Hugging Face encoder. No post is encoded twice."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fhgraph.encoding.batches import encode_tokens
from fhgraph.encoding.bert import Bert, is_plain_bert
from fhgraph.encoding.identity import has_revision, is_commit, model_digest
from fhgraph.encoding.pooling import MEAN, Pooling
from fhgraph.encoding.readability import Vocabulary
from fhgraph.encoding.sentence_model import E5_PASSAGE_PREFIX, E5_PREFIX, own_pooling, own_prompt
from fhgraph.encoding.tokenizer import AnyTokenizer, open_tokenizer
from fhgraph.encoding.transformer import Transformer, padded
from fhgraph.errors import InputError
from fhgraph.runtime import parallel
from fhgraph.runtime.cache_limit import keep_within_limit
from fhgraph.runtime.files import digest
from fhgraph.runtime.hardware import fast_precision, pick_device
from fhgraph.runtime.hub import ModelFiles
from fhgraph.runtime.memory_map import new_matrix
from fhgraph.runtime.progress import progress
from fhgraph.runtime.settings import checked
from fhgraph.runtime.store import Store
from fhgraph.text import normalise

_CORE_TEXTS, _GPU_TEXTS = 768, 8192  # encoded and stored at a time
_TOKENIZED = 8192  # texts at a time, which bounds memory
_LONGEST_TOKEN = 20  # characters; no more of a huge post is worth cleaning
_LAST, _INNER = "", "inner "  # what a key in the cache starts with

# On a GPU a vector's rounding depends on its batch, so Python threads take turns and share one.
_ENCODING = threading.RLock()

_Wanted = tuple[str, str]  # the layers, and a prepared text
_is_kept = ContextVar("is_kept", default=True)


@contextmanager
def not_cached() -> Iterator[None]:
    """For texts that will not come again: the cache is read, and nothing is added to it."""
    token = _is_kept.set(False)
    try:
        yield
    finally:
        _is_kept.reset(token)


class Encoded(NamedTuple):
    vectors: np.ndarray  # [distinct texts, width]
    rows: np.ndarray  # [texts], each one's row in `vectors`
    inner: np.ndarray  # [inner texts, width]


class TextEncoder:
    """An encoder's last layer, pooled over a post's first `max_tokens` tokens.

    The pooling and the prefix are the model's own, unless `pooling="mean"` or `prefix` is given.
    With another's `pinned` as keywords, it gives the same vectors or is refused. Where there is a
    `revision` but no `fingerprint`, `origin` names the hub model to check a local copy against.

    Args:
        name: A Hugging Face model, or a folder that holds one.
        max_tokens: How many of a post's tokens are read.
        device: `auto`, `cpu` or `cuda`.
        precision: `float32` or `bfloat16`. By default the faster one where that moves no score
            by 0.01, which is for BERT-like models on a CPU; else `float32`.
        rounded: Give a BERT-like model the weights that it has in bfloat16 in any precision, so
            that machines agree more closely.
        tokens_only: For `token_ids` alone, so that the pooling and the weights do not matter.
    """

    def __init__(
        self,
        name: str,
        *,
        revision: str | None = None,
        fingerprint: str | None = None,
        origin: str | None = None,
        max_tokens: int = 128,
        prefix: str | None = None,
        pooling: str | None = None,
        device: str = "auto",
        precision: str | None = None,
        rounded: bool = False,
        tokens_only: bool = False,
    ) -> None:
        name, pooling = checked("the encoder", name, str), MEAN.name if tokens_only else pooling
        may_be_there = revision and is_commit(revision) and not Path(name).is_dir()
        self._files = ModelFiles(name, revision)
        if not (may_be_there and self._files.path("config.json")):
            self._files = ModelFiles.find(name)
        self.name = self._files.name
        is_same = self._has_identity(revision, fingerprint, origin)
        self._pooling = MEAN if pooling == MEAN.name else own_pooling(self._files)
        if not is_same or pooling not in (None, self._pooling.name):
            raise InputError(
                f"{name} is not the encoder that was trained with; "
                "name that one, or restore its weights, tokenizer and pooling"
            )
        self.revision = self._files.commit or revision or self.fingerprint
        self._is_pinned_by_revision = bool((revision or tokens_only) and not fingerprint)
        self.prefix = own_prompt(self._files) if prefix is None else prefix
        self.max_tokens, self.device = max_tokens, pick_device(device)
        has_onednn = self.device.type == "cpu" and torch.backends.mkldnn.is_available()
        self._is_bert = has_onednn and is_plain_bert(self._files)
        self._is_rounded = rounded and is_plain_bert(self._files)
        self.precision = precision or (fast_precision(self.device) if self._is_bert else "float32")
        self._kept: dict[str, np.ndarray] = {}
        self.vocabulary = Vocabulary(self._files)

    def __repr__(self) -> str:
        return f"TextEncoder({self.name!r}, max_tokens={self.max_tokens})"

    def __getstate__(self) -> dict[str, Any]:
        """A copy loads its weights again."""
        return {k: v for k, v in vars(self).items() if k not in ("_network", "embeddings", "model")}

    @cached_property
    def fingerprint(self) -> str:
        """The same for every copy of these weights with this tokenizer and pooling."""
        return digest([model_digest(self._files), own_pooling(self._files).name])

    @property
    def pinned(self) -> dict[str, Any]:
        """What a saved model keeps of its encoder."""
        pinned = {"revision": self.revision, "prefix": self.prefix, "pooling": self._pooling.name}
        # What never depended on the model's own pooling must not come to depend on it.
        return pinned if self._is_pinned_by_revision else pinned | {"fingerprint": self.fingerprint}

    def matches(self, pinned: dict[str, Any]) -> bool:
        """Whether it gives the vectors of the encoder that had this `pinned`."""
        now = {"prefix": self.prefix, "pooling": self._pooling.name}
        then = {"prefix": self.prefix, "pooling": MEAN.name} | pinned
        is_same = self._has_identity(then["revision"], then.get("fingerprint"), self.name)
        return is_same and all(then[key] == now[key] for key in now)

    def reads(self, texts: Sequence[str]) -> np.ndarray:
        """For each text, whether there is something in it that the encoder can read."""
        posts = [normalise(text) for text in texts]
        # Kept, since a large vocabulary takes seconds to load and to look through.
        store = Store(f"readable-{digest(self.revision)}", is_durable=False)
        keys = [digest(post) for post in posts]
        known = dict(zip(keys, store.get(keys), strict=True))
        lacking = {key: post for key, post in zip(keys, posts, strict=True) if known[key] is None}
        if new := {key: bytes([self.vocabulary.reads(post)]) for key, post in lacking.items()}:
            store.put(new.items())
            keep_within_limit()
            known.update(new)
        return np.array([known[key] == b"\1" for key in keys], bool)

    def encode(self, texts: Sequence[str], *, passages: bool = False) -> np.ndarray:
        """One float32 row for each text: [texts, width].

        `passages` are texts to be searched, for which an E5 model expects another prefix.
        """
        if isinstance(texts, str):
            raise InputError("expected a list of texts, not one string")
        texts = [checked("a text", text, str) for text in texts]
        vectors, rows, _ = self.encode_distinct(texts, passages=passages)
        return vectors[rows]

    def encode_distinct(
        self, texts: Sequence[str], inner: Sequence[str] = (), *, passages: bool = False
    ) -> Encoded:
        """Also the inner-layer mean of each text in `inner`, which holds less of its topic."""
        row_of: dict[_Wanted, int] = {}

        def numbered(layers: str, texts: Sequence[str]) -> np.ndarray:
            prepared = (self._prepared(text, passages) for text in texts)
            rows = (row_of.setdefault((layers, text), len(row_of)) for text in prepared)
            return np.fromiter(rows, np.int64)

        # With no text at all, still learn the width.
        rows = numbered(_LAST, texts if len(texts) else [""])[: len(texts)]
        distinct, inner_rows = len(row_of), numbered(_INNER, inner)
        table = np.empty((0, 0))
        with _ENCODING:
            for row, vector in self._vectors(list(row_of)):
                if not table.size:
                    table = new_matrix(len(row_of), len(vector))
                table[row] = vector
        return Encoded(table[:distinct], rows, table[inner_rows])

    def token_ids(self, texts: Sequence[str]) -> Tensor:
        """[texts, max_tokens], padded with -1, for the methods that read tokens themselves."""
        tokens = self._tokenize([self._prepared(text) for text in texts])
        return torch.from_numpy(padded(tokens, self.max_tokens))

    def own_tokens(self, texts: Sequence[str], keep: bool = False) -> list[np.ndarray]:
        """Each text's rows of `embeddings`, with no prefix or special token.

        With `keep`, later calls find them ready. They are never on disk, since they spell the text.
        """

        def tokenize(some: list[str]) -> list[np.ndarray]:
            cleaned = [normalise(text[: _LONGEST_TOKEN * self.max_tokens]) for text in some]
            tokens = self._tokenizer(cleaned, self.max_tokens, special=False)
            return [np.fromiter(chain(*tokens), np.int32), np.cumsum([*map(len, tokens)])]

        new = [text for text in dict.fromkeys(texts) if text not in self._kept]
        found = self._kept if keep else {}
        for some, (ids, ends) in parallel.map_jobs(tokenize, parallel.jobs_of(new, _TOKENIZED)):
            found.update(zip(some, np.split(ids, ends[:-1]), strict=True))
        return [found[text] if text in found else self._kept[text] for text in texts]

    @cached_property
    def embeddings(self) -> Tensor:
        """The model's input embeddings, on the CPU: [vocabulary, their own width]."""
        return self._network.embeddings.cpu()

    @cached_property
    def model(self) -> Any:
        """The transformers module, for the methods that train its weights."""
        return Transformer(self._files, "float32", self.device).model

    def _has_identity(
        self, revision: str | None, fingerprint: str | None, origin: str | None
    ) -> bool:
        if revision and revision == self._files.commit:
            if fingerprint:  # spares reading the weights
                self.fingerprint = fingerprint
            return True
        if fingerprint:
            return fingerprint == self.fingerprint
        if not revision or has_revision(self._files, revision, origin):
            return True
        return not is_commit(revision) and revision == self.fingerprint

    def _prepared(self, text: str, is_passage: bool = False) -> str:
        is_e5_passage = is_passage and self.prefix == E5_PREFIX
        return (E5_PASSAGE_PREFIX if is_e5_passage else self.prefix) + normalise(text)

    def _vectors(self, wanted: list[_Wanted]) -> Iterator[tuple[int, np.ndarray]]:
        """Each one's position and vector: first those in the cache, then the rest as computed."""
        settings = [self.revision, self.max_tokens, self.precision]
        if self._pooling != MEAN:  # a text alone does not say where its prompt ends
            settings += [self._pooling.name, self.prefix]
        if self._is_bert and self.precision == "bfloat16":  # closer to float32 than transformers'
            settings += ["products only"]
        elif self._is_rounded:
            settings += ["rounded"]
        name = "embeddings-" + digest(settings)
        store = Store(name, is_durable=False)
        keys = [layers + digest(text) for layers, text in wanted]
        parallel.check_same("posts, encoder or precision", lambda: [name, keys])
        lacking = []
        for row, stored in enumerate(store.get(keys)):
            if stored is None:
                lacking.append(row)
            else:
                yield row, np.frombuffer(stored, np.float32)
        missing: dict[str, list[int]] = {}  # one pass gives both kinds of vector
        for row in sorted(set().union(*parallel.all_gather(lacking))):
            missing.setdefault(wanted[row][1], []).append(row)

        def forward(texts: list[str]) -> list[np.ndarray]:
            inner = any(wanted[row][0] == _INNER for text in texts for row in missing[text])
            return encode_tokens(self._network, self._tokenize(texts), inner, self._head)

        size = _GPU_TEXTS if self.device.type == "cuda" else _CORE_TEXTS * torch.get_num_threads()
        jobs = parallel.jobs_of(sorted(missing, key=len), size)
        with progress("Encoding", total=len(missing), unit=" posts") as bar:
            for texts, found in parallel.map_jobs(forward, jobs):
                new = {
                    row: found[wanted[row][0] == _INNER][place]
                    for place, text in enumerate(texts)
                    for row in missing[text]
                }
                if _is_kept.get():
                    store.put((keys[row], vector.tobytes()) for row, vector in new.items())
                    keep_within_limit()
                yield from new.items()
                bar.update(len(texts))

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        # A tokenizer that adds no special tokens leaves an empty post without any.
        return [tokens or [0] for tokens in self._tokenizer(texts, self.max_tokens)]

    @cached_property
    def _tokenizer(self) -> AnyTokenizer:
        return open_tokenizer(self._files)

    @cached_property
    def _network(self) -> Bert | Transformer:
        with suppress(KeyError):  # transformers then reads older names, or says what is wrong
            if self._is_bert:
                bert = Bert(
                    self._files, self.precision, self._is_rounded and self.precision == "float32"
                )
                if len(self._tokenizer) <= len(bert.embeddings):
                    return bert
        return Transformer(self._files, self.precision, self.device, self._is_rounded)

    @cached_property
    def _head(self) -> Pooling:
        skips = self.prefix and not self._pooling.include_prompt
        skipped = self._tokenizer.prompt_length(self.prefix) if skips else 0
        return replace(self._pooling, head=self._pooling.head.to(self.device), skipped=skipped)


class InMemoryEncoder(TextEncoder):
    """For many runs on the same posts, where reading the cache again would be most of the work."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self._prepared = cache(self._prepared)  # type: ignore[method-assign]
        self._known: dict[_Wanted, np.ndarray] = {}

    def _vectors(self, wanted: list[_Wanted]) -> Iterator[tuple[int, np.ndarray]]:
        new = [each for each in wanted if each not in self._known]
        self._known.update((new[row], vector) for row, vector in super()._vectors(new))
        return enumerate(self._known[each] for each in wanted)
