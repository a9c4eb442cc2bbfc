"""Keeping a command from writing over what it reads."""

import argparse
from pathlib import Path

from fhgraph.datasets.data_files import may_be_data
from fhgraph.errors import InputError
from fhgraph.runtime.files import MODEL_SUFFIXES

_INPUTS = ("data", "model", "encoder", "prompts", "synthetic", "classes", "topics", "fact_checks")


def check_outputs(args: argparse.Namespace, *outputs: str | None) -> None:
    """Refuse at once an output file that is a folder, another output, or part of an input."""
    inputs = [Path(found).expanduser() for name in _INPUTS if (found := getattr(args, name, None))]
    inputs += [Path(file).expanduser() for file in getattr(args, "labels", None) or ()]
    inputs += [Path("/dev/stdin")] * (args.data == "-")  # which may be a redirected file
    paths = [Path(out).resolve() for out in outputs if out]
    if len(set(paths)) < len(paths):
        raise InputError(f"{outputs[0]} is named for two outputs; give each its own file")
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder; an output needs the name of a file")
        for source in inputs:
            if path.is_file() and source.exists() and _is_read(path, source, args):
                raise InputError(f"{path} is an input of this command; write somewhere else")


def _is_read(file: Path, source: Path, args: argparse.Namespace) -> bool:
    if not source.is_dir():
        return source.samefile(file)
    data = [Path(name).expanduser() for name in (args.data, getattr(args, "topics", None)) if name]
    is_read = may_be_data(file.name) if source in data else file.suffix.lower() in MODEL_SUFFIXES
    return is_read and file.is_relative_to(source.resolve())
