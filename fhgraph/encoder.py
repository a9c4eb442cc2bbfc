"""Posts to vectors with any Hugging Face encoder. No post is encoded twice."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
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

    def encode_distinct(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """One vector for each distinct text [distinct, width], and each text's row [texts]."""
        row_of: dict[str, int] = {}
        rows = [row_of.setdefault(self.prefix + normalise(text), len(row_of)) for text in texts]
        distinct = list(row_of) or [self.prefix]  # with no text at all, still learn the width
        vectors = np.empty((0, 0), np.float32)
        for row, vector in self._vectors(distinct):
            if not vectors.size:
                vectors = np.empty((len(distinct), len(vector)), np.float32)
            vectors[row] = vector
        return vectors, np.array(rows, np.int64)

    def _vectors(self, texts: list[str]) -> Iterator[tuple[int, np.ndarray]]:
        """Each text's position and vector: first those in the cache, then the rest as computed."""
        store = Store("embeddings-" + digest([self.revision, self.max_tokens, self.precision]))
        keys = [digest(text) for text in texts]
        missing = []
        for row, stored in enumerate(store.get(keys)):
            if stored is None:
                missing.append(row)
            else:
                yield row, np.frombuffer(stored, np.float32)
        with progress("Encoding", total=len(missing), unit=" posts") as bar:
            for rows, tokens in self._batches(texts, missing):
                vectors = self._forward(tokens)
                store.put((keys[r], v.tobytes()) for r, v in zip(rows, vectors, strict=True))
                yield from zip(rows, vectors, strict=True)
                bar.update(len(rows))

    def _batches(
        self, texts: list[str], rows: list[int]
    ) -> Iterator[tuple[list[int], list[list[int]]]]:
        """Batches of like token length, so that next to no work goes into padding."""
        for start in range(0, len(rows), _CHUNK):
            tokenizer, _ = self._model
            chunk = rows[start : start + _CHUNK]
            limit = min(self.max_tokens, tokenizer.model_max_length)
            ids = tokenizer([texts[i] for i in chunk], truncation=True, max_length=limit).input_ids
            # A tokenizer that adds no special tokens leaves an empty post without any.
            tokens = {row: found or [0] for row, found in zip(chunk, ids, strict=True)}
            chunk.sort(key=lambda row: len(tokens[row]))
            while chunk:
                size = max(1, _BATCH_TOKENS[self.device.type] // len(tokens[chunk[-1]]))
                batch = chunk[-size:]
                del chunk[-size:]
                yield batch, [tokens[row] for row in batch]

    @torch.inference_mode()
    def _forward(self, tokens: list[list[int]]) -> np.ndarray:
        _, model = self._model
        if model.config.is_encoder_decoder:
            model = model.get_encoder()
        ids = pad_sequence([torch.tensor(post) for post in tokens], True, -1).to(self.device)
        mask = ids >= 0  # [posts, tokens]
        hidden = model(input_ids=ids.clamp(min=0), attention_mask=mask.long()).last_hidden_state
        total = (hidden.float() * mask[..., None]).sum(1)  # [posts, width]
        return (total / mask.sum(1, keepdim=True)).cpu().numpy()

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        return load_pretrained("AutoModel", self.name, self.revision, self.precision, self.device)
