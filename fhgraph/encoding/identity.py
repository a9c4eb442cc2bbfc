"""Whether two encoders are the same, wherever each is kept and whatever lies beside it."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import combinations, islice
from pathlib import Path
from typing import Any

import torch

from fhgraph.errors import OutageError
from fhgraph.runtime.files import digest, file_digest
from fhgraph.runtime.hub import VOCABULARIES, ModelFiles, file_digests

_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json")
_BESIDE_VOCABULARY = ("merges.txt", "bpe.codes", "added_tokens.json")  # without a tokenizer.json
# What saving a model again adds or rewrites, with no effect on a vector.
_BOOKKEEPING = {
    *("_name_or_path", "architectures", "transformers_version", "dtype", "torch_dtype"),
    *("gradient_checkpointing", "tie_word_embeddings", "use_cache"),
    *("name_or_path", "special_tokens_map_file", "tokenizer_file", "backend", "is_local"),
    *("local_files_only", "truncation", "padding"),
}
_DEFAULTS = [("is_decoder", False), ("add_cross_attention", False)]
_MOST_GUESSES = 5000
# The default encoder's `model_digest` by its commit, so that checking a copy needs no hub.
_KNOWN = {"ffb93f3bd4047442299a41ebb6fa998a38507c52": "92b320812f6d6e522ec85ced6630544d"}


def is_commit(revision: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{40}", revision))


def model_digest(files: ModelFiles) -> str:
    """Of the weights, the configuration and the tokenizer, by their values and not their bytes.

    Saved models hold it, as part of the fingerprint, so what goes into it must not change.
    """
    if files.commit in _KNOWN:
        return _KNOWN[files.commit]
    settings: dict[str, Any] = {}
    for file in _TOKENIZER_SETTINGS:
        with suppress(OutageError):  # transformers then does without it too
            settings |= files.json(file)
    vocabulary = files.path(*VOCABULARIES)
    if vocabulary and vocabulary.name == "tokenizer.json":
        tokens: Any = _essential(files.json(vocabulary.name))
    else:
        paths = (vocabulary, *map(files.path, _BESIDE_VOCABULARY))
        tokens = [file_digest(path) for path in paths if path]
    config = _essential(files.json("config.json"))
    return digest([weights_digest(files), config, _essential(settings), tokens])


def weights_digest(files: ModelFiles) -> str:
    states = (path.stat() for path in files.weights())
    return _weights_digest(files, tuple((s.st_ino, s.st_size, s.st_ctime_ns) for s in states))


@lru_cache(maxsize=8)
def _weights_digest(files: ModelFiles, state: object) -> str:
    """`state` changes when a file does."""
    return tensors_digest(files.tensors())


def tensors_digest(tensors: Iterable[tuple[str, torch.Tensor]]) -> str:
    return digest(
        {
            key: hashlib.sha256(tensor.flatten().view(torch.uint8).numpy().data).hexdigest()
            for key, tensor in tensors
            if not key.endswith("position_ids")  # a count, which only older libraries saved
        }
    )


def _essential(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value.get("content", value) if isinstance(value, dict) else value
        for key, value in settings.items()
        if value is not None and key not in _BOOKKEEPING and (key, value) not in _DEFAULTS
    }


def has_revision(files: ModelFiles, revision: str, origin: str | None) -> bool:
    """For a saved model without a fingerprint. `origin` is the name that it was trained with."""
    if not is_commit(revision):
        return files.commit is None and _had_digest(files, revision)
    if revision in _KNOWN:
        return model_digest(files) == _KNOWN[revision]
    origin = _cached_name(revision) or origin
    if origin is None:
        return False
    original = ModelFiles(origin, revision)
    return bool(original.path("config.json")) and model_digest(files) == model_digest(original)


def _cached_name(commit: str) -> str | None:
    from huggingface_hub.constants import HF_HUB_CACHE

    for path in Path(HF_HUB_CACHE).glob(f"models--*/snapshots/{commit}/config.json"):
        return path.parents[2].name.removeprefix("models--").replace("--", "/")
    return None


def _had_digest(files: ModelFiles, revision: str) -> bool:
    """That digest took in stray files too, and which of them were there then is not recorded."""
    found = file_digests(Path(files.name))
    read = {"config.json", *VOCABULARIES, *_TOKENIZER_SETTINGS, *_BESIDE_VOCABULARY}
    read |= {path.name for path in files.weights()}
    strays = [name for name, _ in found if name not in read]
    counts = sorted(range(len(strays) + 1), key=lambda count: min(count, len(strays) - count))
    guesses = (added for count in counts for added in combinations(strays, count))
    return any(
        digest([file for file in found if file[0] not in added]) == revision
        for added in islice(guesses, _MOST_GUESSES)
    )
