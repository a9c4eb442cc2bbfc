"""Posts to vectors with any Hugging Face encoder. No post is encoded twice."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fhgraph import cluster
from fhgraph.errors import InputError
from fhgraph.files import digest
from fhgraph.hardware import fast_precision, keep_freed_memory, pick_device, store_by_columns
from fhgraph.hub import find_revision, load_pretrained
from fhgraph.pooling import encode_tokens
from fhgraph.progress import progress
from fhgraph.store import Store
from fhgraph.tables import new_table
from fhgraph.text import normalise

# Tokens a batch. A core's activations should stay in its cache; a GPU wants to be filled.
_CORE_TOKENS, _GPU_TOKENS = 640, 16384
_CHUNK = 16384  # texts tokenized at a time, which bounds memory
_LAST, _INNER = "", "inner "  # what a key in the cache starts with

_Wanted = tuple[str, str]  # the layers, and a prepared text


class Encoded(NamedTuple):
    vectors: np.ndarray  # [distinct texts, width]
    rows: np.ndarray  # [texts], each one's row in `vectors`
    wording: np.ndarray  # [worded texts, width]


class TextEncoder:
    """The mean of an encoder's last layer over a post's first `max_tokens` tokens."""

    def __init__(
        self,
        name: str,
        *,
        revision: str | None = None,
        max_tokens: int = 128,
        prefix: str | None = None,
        device: str = "auto",
        precision: str | None = None,
    ) -> None:
        is_folder = Path(name).is_dir()
        self.name = str(Path(name).resolve()) if is_folder else name
        self.revision = find_revision(name) if is_folder or not revision else revision
        if is_folder and revision not in (None, self.revision):
            raise InputError(f"{name} is not the encoder that was trained with; restore its files")
        if prefix is None:  # the E5 models were trained to expect this one
            prefix = "query: " if re.search(r"\be5-", Path(name).name) else ""
        self.prefix, self.max_tokens = prefix, max_tokens
        self.device = pick_device(device)
        self.precision = precision or fast_precision(self.device)

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """One float32 row for each text: [texts, width]."""
        vectors, rows, _ = self.encode_distinct(texts)
        return vectors[rows]

    def encode_distinct(self, texts: Sequence[str], worded: Sequence[str] = ()) -> Encoded:
        """Wording is the mean of the inner layers, which hold less of the topic than the last."""
        row_of: dict[_Wanted, int] = {}

        def numbered(layers: str, texts: Sequence[str]) -> np.ndarray:
            rows = (row_of.setdefault((layers, self._prepared(t)), len(row_of)) for t in texts)
            return np.fromiter(rows, np.int64)

        # With no text at all, still learn the width.
        rows = numbered(_LAST, texts if len(texts) else [""])[: len(texts)]
        distinct, worded_rows = len(row_of), numbered(_INNER, worded)
        table = np.empty((0, 0))
        for row, vector in self._vectors(list(row_of)):
            if not table.size:
                table = new_table(len(row_of), len(vector))
            table[row] = vector
        return Encoded(table[:distinct], rows, table[worded_rows])

    def token_ids(self, texts: Sequence[str]) -> Tensor:
        """[texts, max_tokens], padded with -1, for the methods that read tokens themselves."""
        ids = np.full((len(texts), self.max_tokens), -1)
        for row, tokens in enumerate(self._tokenize([self._prepared(text) for text in texts])):
            ids[row, : len(tokens)] = tokens
        return torch.from_numpy(ids)

    def _prepared(self, text: str) -> str:
        return self.prefix + normalise(text)

    def _vectors(self, wanted: list[_Wanted]) -> Iterator[tuple[int, np.ndarray]]:
        """Each one's position and vector: first those in the cache, then the rest as computed."""
        name = "embeddings-" + digest([self.revision, self.max_tokens, self.precision])
        store = Store(name, is_precious=False)
        keys = [layers + digest(text) for layers, text in wanted]
        cluster.agree("posts, encoder or precision", lambda: [name, keys])
        lacking = []
        for row, stored in enumerate(store.get(keys)):
            if stored is None:
                lacking.append(row)
            else:
                yield row, np.frombuffer(stored, np.float32)
        missing: dict[str, list[int]] = {}  # one pass gives both kinds of vector
        for row in sorted(set().union(*cluster.everyone(lacking))):
            missing.setdefault(wanted[row][1], []).append(row)

        def forward(batch: dict[str, list[int]]) -> list[np.ndarray]:
            inner = any(wanted[row][0] == _INNER for text in batch for row in missing[text])
            return encode_tokens(self.model, list(batch.values()), inner=inner)

        with progress("Encoding", total=len(missing), unit=" posts") as bar:
            for batch, found in cluster.deal(forward, self._batches(list(missing))):
                new = {
                    row: found[wanted[row][0] == _INNER][place]
                    for place, text in enumerate(batch)
                    for row in missing[text]
                }
                store.put((keys[row], vector.tobytes()) for row, vector in new.items())
                yield from new.items()
                bar.update(len(batch))

    def _batches(self, texts: list[str]) -> Iterator[dict[str, list[int]]]:
        """Texts of like length with their tokens, so that next to no work goes into padding."""
        own = _GPU_TOKENS if self.device.type == "cuda" else _CORE_TOKENS * torch.get_num_threads()
        budget = min(cluster.everyone(own))
        for start in range(0, len(texts), _CHUNK):
            chunk = texts[start : start + _CHUNK]
            tokens = dict(zip(chunk, self._tokenize(chunk), strict=True))
            chunk.sort(key=lambda text: len(tokens[text]))
            while chunk:
                size = max(1, budget // len(tokens[chunk[-1]]))
                yield {text: tokens[text] for text in chunk[-size:]}
                del chunk[-size:]

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        tokenizer, _ = self._loaded
        limit = min(self.max_tokens, tokenizer.model_max_length)
        only_ids = {"return_attention_mask": False, "return_token_type_ids": False}
        found = tokenizer(texts, truncation=True, max_length=limit, **only_ids).input_ids
        # A tokenizer that adds no special tokens leaves an empty post without any.
        return [tokens or [0] for tokens in found]

    @property
    def model(self) -> Any:
        _, model = self._loaded
        return model.get_encoder() if model.config.is_encoder_decoder else model

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        keep_freed_memory()
        found = load_pretrained("AutoModel", self.name, self.revision, self.precision, self.device)
        if (self.device.type, self.precision) == ("cpu", "float32"):
            for layer in found[1].modules():
                if type(layer) is torch.nn.Linear:
                    store_by_columns(layer)
        return found


class RememberingEncoder(TextEncoder):
    """For many runs on the same posts, where reading the cache again would be most of the work."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self._prepared = cache(self._prepared)  # type: ignore[method-assign]
        self._known: dict[_Wanted, np.ndarray] = {}

    def _vectors(self, wanted: list[_Wanted]) -> Iterator[tuple[int, np.ndarray]]:
        new = [each for each in wanted if each not in self._known]
        self._known.update((new[row], vector) for row, vector in super()._vectors(new))
        return enumerate(self._known[each] for each in wanted)
