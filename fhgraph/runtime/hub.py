"""Finding and loading Hugging Face models, by name or folder, without running their code."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import constants

from fhgraph.errors import InputError, OutageError, first_line, is_exhaustion
from fhgraph.runtime.files import MODEL_SUFFIXES, digest, file_digest
from fhgraph.runtime.hardware import seeded
from fhgraph.runtime.progress import can_redraw
from fhgraph.runtime.store import Store

# Each in the order in which transformers prefers them.
WEIGHTS = (
    *("model.safetensors", "model.safetensors.index.json"),
    *("pytorch_model.bin", "pytorch_model.bin.index.json"),
)
VOCABULARIES = (
    *("tokenizer.json", "vocab.txt", "vocab.json"),
    *("spiece.model", "sentencepiece.bpe.model", "spm.model", "tokenizer.model"),
)
_UNUSED = re.compile(r"pooler\.|decoder\.")  # of a bare model's weights, those that we never run
_FEWEST_TOKENS = 10  # without its files, a tokenizer is made up of its special tokens and a few

# A setting that means "never time out" overflows the client's wait for a connection.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)


@dataclass(frozen=True)
class ModelFiles:
    """The files of a folder, or of a hub model at a commit, each fetched when it is asked for."""

    name: str
    commit: str | None = None

    @classmethod
    def find(cls, name: str) -> "ModelFiles":
        """What a name stands for today."""
        if Path(name).is_dir():
            if not (Path(name) / "config.json").is_file():
                raise _unusable(name, "it has no config.json")
            return cls(str(Path(name).resolve()))
        from huggingface_hub import hf_hub_download

        with loading(name):
            return cls(name, Path(hf_hub_download(name, "config.json")).parent.name)

    def path(self, *files: str) -> Path | None:
        """The first of these files that the model has. A cached one goes before a download."""
        if self.commit is None:
            return next(filter(Path.is_file, (Path(self.name, file) for file in files)), None)
        from huggingface_hub import try_to_load_from_cache

        with loading(self.name):
            cached = {f: try_to_load_from_cache(self.name, f, revision=self.commit) for f in files}
            found = next((Path(path) for path in cached.values() if isinstance(path, str)), None)
            unknown = (file for file, path in cached.items() if path is None)
            return found or next(filter(None, map(self._download, unknown)), None)

    def json(self, file: str) -> Any:
        """The file's value, or {} where there is no such file."""
        path = self.path(file)
        with loading(self.name):
            return json.loads(path.read_bytes()) if path else {}

    def weights(self, folder: str = "") -> list[Path]:
        path = self.path(*(Path(folder, file).as_posix() for file in WEIGHTS))
        found = [path]
        if path and path.suffix == ".json":
            with loading(self.name):
                shards = sorted(set(self.json(path.name)["weight_map"].values()))
            found = [self.path(shard) for shard in shards]
        if not all(found):
            raise _unusable(self.name, f"it lacks the weights, {Path(folder, WEIGHTS[0])}")
        return list(filter(None, found))

    def tensors(self, folder: str = "") -> Iterator[tuple[str, torch.Tensor]]:
        from safetensors import safe_open

        for path in self.weights(folder):
            with loading(self.name):
                if path.suffix == ".bin":  # as transformers does, this runs no code from the file
                    yield from torch.load(path, map_location="cpu", weights_only=True).items()
                    continue
                with safe_open(path, "pt") as file:
                    yield from ((key, file.get_tensor(key)) for key in file.keys())  # noqa: SIM118

    def _download(self, file: str) -> Path | None:
        from huggingface_hub import hf_hub_download

        # The hub's own cache does not learn from a mirror that a file is absent.
        absent, key = Store("absent-files", is_durable=False), f"{self.name}/{self.commit}/{file}"
        if any(list(absent.get([key]))):
            return None
        try:
            return Path(hf_hub_download(self.name, file, revision=self.commit))
        except Exception as error:
            if _status(error) != 404:
                raise
        if file != "config.json":  # then it is the model that is absent, and it may come back
            absent.put([(key, b"1")])
        return None


def find_revision(name: str) -> str:
    """What a name stands for today: the hub's commit, or a digest of the folder's files."""
    return ModelFiles.find(name).commit or digest(file_digests(Path(name)))


def file_digests(folder: Path) -> list[tuple[str, str]]:
    files = sorted(file for file in folder.iterdir() if file.suffix in MODEL_SUFFIXES)
    return [(file.name, file_digest(file)) for file in files if file.is_file()]


def load_tokenizer(files: ModelFiles) -> Any:
    import transformers  # seconds to import, and not needed when the cache has every answer

    # Asked first, since transformers takes a file that it cannot fetch for one that is absent.
    has_vocabulary = files.path(*VOCABULARIES)
    lacking = _unusable(files.name, "it lacks its tokenizer's files, such as tokenizer.json")
    try:
        with loading(files.name):
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                files.name, revision=files.commit, trust_remote_code=False
            )
    except InputError as error:
        if has_vocabulary:
            raise
        raise lacking from error
    if len(tokenizer) - len(tokenizer.added_tokens_decoder) < _FEWEST_TOKENS:
        raise lacking
    return tokenizer


def load_pretrained(
    kind: str, name: str, revision: str | None, precision: str, device: torch.device
) -> tuple[Any, Any]:
    """The tokenizer and the model, as the transformers auto class `kind` loads it."""
    import transformers

    files = ModelFiles(name, None if Path(name).is_dir() else revision)
    library_log = transformers.utils.logging
    verbosity = library_log.get_verbosity()
    library_log.set_verbosity_error()  # unused task heads are expected, and reported at length
    had_bars = library_log.is_progress_bar_enabled()
    if had_bars and not can_redraw():
        library_log.disable_progress_bar()
    try:
        tokenizer = load_tokenizer(files)
        files.weights()  # tells an outage from a model without weights
        with loading(name), seeded(0, torch.device("cpu")):  # an unused layer may draw its weights
            model, report = getattr(transformers, kind).from_pretrained(
                name,
                revision=files.commit,
                trust_remote_code=False,
                dtype=precision,
                use_kernels=False,  # or newer releases fetch compiled kernels, and run them
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # so that the report names them
            )
    finally:
        library_log.set_verbosity(verbosity)
        if had_bars and not can_redraw():
            library_log.enable_progress_bar()
    _check_match(name, tokenizer, model, report)
    return tokenizer, model.to(device).eval()


def _check_match(name: str, tokenizer: Any, model: Any, report: dict[str, Any]) -> None:
    """Transformers fills in at random the weights that it cannot place."""
    resized = [key for key, *_ in report["mismatched_keys"]]
    for fault, keys in ("missing", report["missing_keys"]), ("of another size", resized):
        if used := sorted(key for key in keys if not _UNUSED.match(key)):
            cause = f"its weights do not match config.json: {len(used)} {fault}, such as {used[0]}"
            raise _unusable(name, cause)
    # Sound models do list special tokens that they have no row for, and never use.
    plain = set(tokenizer.get_vocab().values()) - set(tokenizer.all_special_ids)
    needed = 1 + max([*plain, *tokenizer("").input_ids])
    rows = getattr(model.config, "vocab_size", needed)
    if needed > rows:
        raise _unusable(name, f"its tokenizer has {needed} tokens, but its weights embed {rows}")


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Tells whose fault a failure is. The libraries' errors share no base class."""
    try:
        yield
    except (InputError, OutageError):
        raise
    except Exception as error:
        if exhausted := next(filter(is_exhaustion, _causes(error)), None):
            raise exhausted from None
        if _is_outage(error):
            raise OutageError(
                f"cannot fetch the model {name!r} from the hub ({first_line(_causes(error)[-1])}); "
                "try again later, or give a folder that holds it"
            ) from error
        raise _unusable(name, first_line(error)) from error


def _causes(error: BaseException) -> list[BaseException]:
    """The libraries wrap what went wrong, in several layers."""
    return [error, *_causes(error.__cause__)] if error.__cause__ else [error]


def _status(error: BaseException) -> int | None:
    responses = (getattr(cause, "response", None) for cause in _causes(error))
    return next((response.status_code for response in responses if response is not None), None)


def _is_outage(error: BaseException) -> bool:
    if status := _status(error):
        return status >= 500 or status in (408, 429)
    # By name, since the hub's client has changed its HTTP library between versions.
    kinds = {kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__}
    return bool(
        kinds & {"ConnectionError", "TimeoutError", "TransportError", "LocalEntryNotFoundError"}
    )


def _unusable(name: str, cause: str) -> InputError:
    return InputError(
        f"cannot load the model {name!r} ({cause}); "
        "give the name of a Hugging Face model or a folder that holds a whole one"
    )
