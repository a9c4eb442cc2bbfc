"""Finding and loading Hugging Face models, by name or folder, without running their code."""

from pathlib import Path
from typing import Any

import torch

from fhgraph.errors import InputError, first_line
from fhgraph.files import MODEL_SUFFIXES, digest, file_digest


def find_revision(name: str) -> str:
    """What a name stands for today: the hub's commit, or a digest of the folder's files."""
    folder = Path(name)
    if (folder / "config.json").is_file():
        files = sorted(file for file in folder.iterdir() if file.suffix in MODEL_SUFFIXES)
        return digest([(file.name, file_digest(file)) for file in files])
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json")).parent.name
    except Exception as error:  # the hub's errors share no base class
        raise _unavailable(name, error) from error


def load_pretrained(
    kind: str, name: str, revision: str, precision: str, device: torch.device
) -> tuple[Any, Any]:
    """The tokenizer and the model, as the transformers auto class `kind` loads it."""
    import transformers  # seconds to import, and not needed when the cache has every answer

    options = {"revision": revision, "trust_remote_code": False}
    library_log = transformers.utils.logging
    verbosity = library_log.get_verbosity()
    library_log.set_verbosity_error()  # unused task heads are expected, and reported at length
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        # Newer releases would otherwise fetch compiled kernels from the hub, and run them.
        options |= {"dtype": precision, "use_kernels": False}
        model = getattr(transformers, kind).from_pretrained(name, **options)
    except Exception as error:
        raise _unavailable(name, error) from error
    finally:
        library_log.set_verbosity(verbosity)
    return tokenizer, model.to(device).eval()


def _unavailable(name: str, error: Exception) -> InputError:
    return InputError(
        f"cannot load the model {name!r} ({first_line(error)}); "
        "give the name of a Hugging Face model or a folder that holds one"
    )
