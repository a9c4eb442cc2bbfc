"""Posts to vectors with any Hugging Face encoder. No post is encoded twice."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fhgraph.errors import InputError
from fhgraph.files import digest
from fhgraph.hardware import fast_precision, pick_device
from fhgraph.hub import find_revision, load_pretrained
from fhgraph.progress import progress
from fhgraph.store import Store
from fhgraph.text import normalise

# Tokens a batch. On a CPU the activations should stay in its cache; a GPU wants to be filled.
_BATCH_TOKENS = {"cpu": 1536, "cuda": 32768}
_CHUNK = 32768  # texts tokenized at a time, which bounds memory
_LAST, _INNER = "", "inner "  # what a key in the cache starts with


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
        vectors, rows = self.encode_distinct(texts)
        return vectors[rows]

    def wording(self, texts: Sequence[str]) -> np.ndarray:
        """The mean of the inner layers, which hold less of a post's topic than the last does."""
        vectors, rows = self.encode_distinct(texts, _INNER)
        return vectors[rows]

    def encode_distinct(
        self, texts: Sequence[str], layers: str = _LAST
    ) -> tuple[np.ndarray, np.ndarray]:
        """One vector for each distinct text [distinct, width], and each text's row [texts]."""
        row_of: dict[str, int] = {}
        rows = [row_of.setdefault(self._prepared(text), len(row_of)) for text in texts]
        distinct = list(row_of) or [self.prefix]  # with no text at all, still learn the width
        vectors = np.empty((0, 0), np.float32)
        for row, vector in self._vectors(distinct, layers):
            if not vectors.size:
                vectors = np.empty((len(distinct), len(vector)), np.float32)
            vectors[row] = vector
        return vectors, np.array(rows, np.int64)

    def token_ids(self, texts: Sequence[str]) -> Tensor:
        """[texts, max_tokens], padded with -1, for the methods that read tokens themselves."""
        ids = _padded(self._tokenize([self._prepared(text) for text in texts]))
        return F.pad(ids, (0, self.max_tokens - ids.shape[1]), value=-1)

    def _prepared(self, text: str) -> str:
        return self.prefix + normalise(text)

    def _vectors(self, texts: list[str], layers: str) -> Iterator[tuple[int, np.ndarray]]:
        """Each text's position and vector: first those in the cache, then the rest as computed."""
        store = Store("embeddings-" + digest([self.revision, self.max_tokens, self.precision]))
        keys = [digest(text) for text in texts]
        missing = []
        for row, stored in enumerate(store.get([layers + key for key in keys])):
            if stored is None:
                missing.append(row)
            else:
                yield row, np.frombuffer(stored, np.float32)
        with progress("Encoding", total=len(missing), unit=" posts") as bar:
            for rows, tokens in self._batches(texts, missing):
                found = self._forward(tokens, layers)
                store.put(
                    (kind + keys[row], vector.tobytes())
                    for kind, vectors in found.items()
                    for row, vector in zip(rows, vectors, strict=True)
                )
                yield from zip(rows, found[layers], strict=True)
                bar.update(len(rows))

    def _batches(
        self, texts: list[str], rows: list[int]
    ) -> Iterator[tuple[list[int], list[list[int]]]]:
        """Batches of like token length, so that next to no work goes into padding."""
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            tokens = dict(zip(chunk, self._tokenize([texts[i] for i in chunk]), strict=True))
            chunk.sort(key=lambda row: len(tokens[row]))
            while chunk:
                size = max(1, _BATCH_TOKENS[self.device.type] // len(tokens[chunk[-1]]))
                batch = chunk[-size:]
                del chunk[-size:]
                yield batch, [tokens[row] for row in batch]

    def _tokenize(self, texts: list[str]) -> list[list[int]]:
        tokenizer, _ = self._loaded
        limit = min(self.max_tokens, tokenizer.model_max_length)
        found = tokenizer(texts, truncation=True, max_length=limit).input_ids
        # A tokenizer that adds no special tokens leaves an empty post without any.
        return [tokens or [0] for tokens in found]

    @torch.inference_mode()
    def _forward(self, tokens: list[list[int]], layers: str) -> dict[str, np.ndarray]:
        found = mean_of_tokens(self.model, _padded(tokens).to(self.device), inner=layers == _INNER)
        return {
            kind: means.cpu().numpy() for kind, means in zip((_LAST, _INNER), found, strict=False)
        }

    @property
    def model(self) -> Any:
        _, model = self._loaded
        return model.get_encoder() if model.config.is_encoder_decoder else model

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        return load_pretrained("AutoModel", self.name, self.revision, self.precision, self.device)


class RememberingEncoder(TextEncoder):
    """For many runs on the same posts, where reading the cache again would be most of the work."""

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self._prepared = cache(self._prepared)  # type: ignore[method-assign]
        self._known: dict[str, dict[str, np.ndarray]] = {_LAST: {}, _INNER: {}}

    def _vectors(self, texts: list[str], layers: str) -> Iterator[tuple[int, np.ndarray]]:
        known = self._known[layers]
        new = [text for text in texts if text not in known]
        known.update((new[row], vector) for row, vector in super()._vectors(new, layers))
        return enumerate(known[text] for text in texts)


def mean_of_tokens(model: Any, ids: Tensor, *, inner: bool = False) -> list[Tensor]:
    """From ids [posts, tokens], padded with -1: the last layer's mean, and the inner layers'."""
    mask = ids >= 0
    output = model(
        input_ids=ids.clamp(min=0), attention_mask=mask.long(), output_hidden_states=inner
    )
    layers = [output.last_hidden_state.float()]
    if inner:
        between = output.hidden_states[1:-1] or output.hidden_states[:1]
        layers.append(torch.stack(between).float().mean(0))
    return [(layer * mask[..., None]).sum(1) / mask.sum(1, keepdim=True) for layer in layers]


def _padded(tokens: list[list[int]]) -> Tensor:
    return pad_sequence([torch.tensor(post) for post in tokens], True, -1)
