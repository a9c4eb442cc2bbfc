"""A model on disk: `model.json`, and the safetensors file that it names. Neither holds code."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from fhgraph.errors import InputError, first_line
from fhgraph.model.migration import migrated
from fhgraph.runtime.files import StrPath, locked, replacing

FORMAT_VERSION = 7
STARTER = Path(__file__).with_name("starter")  # a model of your own under that name goes first


def check_writable(folder: StrPath) -> None:
    """Refuse a place where a model would replace something that is not one of ours."""
    description = Path(folder) / "model.json"
    for path in description.parents:
        if path.is_file():
            raise InputError(f"{path} is a file; a model needs a folder")
    if description.exists() and b'"fhgraph_format"' not in description.read_bytes():
        raise InputError(f"{description} is not an fhgraph model; choose another folder")


def write(folder: StrPath, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    check_writable(folder)
    folder = Path(folder)
    try:
        weights = safetensors.numpy.save({n: np.asarray(a, order="C") for n, a in arrays.items()})
        name = _weights_name(weights)
        header = {"fhgraph_format": FORMAT_VERSION, "weights": name}
        text = json.dumps(header | description, indent=1)
    except (TypeError, safetensors.SafetensorError) as error:
        raise InputError(
            f"a method's settings and state must be JSON values and arrays of numbers ({error})"
        ) from error
    with locked(folder / "model.json", wait=True):
        with replacing(folder / name) as file:
            file.write(weights)
        # New weights never overwrite old ones, so this one rename swaps the whole model.
        with replacing(folder / "model.json") as file:
            file.write(text.encode())
        for old in folder.glob(f"weights-{'[0-9a-f]' * 16}.safetensors"):
            if old.name != name:
                old.unlink()


def read(folder: StrPath) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    is_starter = str(folder) == "starter" and not Path(folder, "model.json").exists()
    folder = STARTER if is_starter else Path(folder)
    if not (folder / "model.json").is_file():
        raise InputError(
            f"{folder} holds no model; give a folder that fhgraph-train wrote, or starter"
        )
    try:
        description, weights = _read_files(folder)
        if weights is not None:
            if _weights_name(weights) != description["weights"]:
                raise ValueError("the weights do not match their checksum")
            return migrated(description, safetensors.numpy.load(weights))
    except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
        raise damaged(folder, error) from error
    raise InputError(f"{folder} was saved by a newer fhgraph; upgrade to open it")


def _read_files(folder: Path) -> tuple[dict[str, Any], bytes | None]:
    """No weights if the format is newer. It takes no lock, since the folder may be read-only."""
    path = folder / "model.json"
    while True:
        with path.open("rb") as file:  # while it is open, no later file can take its identity
            description = json.load(file)
            if description["fhgraph_format"] > FORMAT_VERSION:
                return description, None
            try:
                return description, (folder / Path(description["weights"]).name).read_bytes()
            except FileNotFoundError:
                if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    raise  # else a save has just replaced the model


def damaged(folder: StrPath, error: Exception) -> InputError:
    return InputError(
        f"the model in {folder} is damaged ({first_line(error)}); copy or train it again"
    )


def _weights_name(weights: bytes) -> str:
    return f"weights-{hashlib.sha256(weights).hexdigest()[:16]}.safetensors"
