"""What the commands share: options, output, and turning a user's mistake into one line."""

import argparse
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

import fhgraph
from fhgraph.datasets import FORMATS
from fhgraph.datasets.columns import NAMES
from fhgraph.datasets.loose import DATA_SUFFIXES
from fhgraph.errors import InputError
from fhgraph.files import json_line
from fhgraph.labels import TASKS

log = logging.getLogger("fhgraph")

MODEL_SUFFIXES = (".json", ".safetensors", ".txt", ".model", ".bin")


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise ValueError(text)
    return int(text)


def mapping(text: str) -> dict[str, str]:
    """As in `id=Post,text=Message, in full`: a comma counts only before the next field."""
    pairs = (pair.split("=", 1) for pair in re.split(r",\s*(?=\w+\s*=)", text))
    return {field.strip().lower(): header.strip() for field, header in pairs}


_SHARED: dict[str, dict[str, Any]] = {
    "model": {"metavar": "MODEL", "help": "the folder that fhgraph-train wrote"},
    "data": {
        "metavar": "DATA",
        "help": "a folder, an archive or a file; - for standard input; "
        "or sample, pheme5, pheme9 or rumoureval2019",
    },
    "--format": {"choices": FORMATS, "help": "by default, recognised from the content"},
    "--columns": {
        "type": mapping,
        "metavar": "FIELD=HEADER,...",
        "help": f"a table's columns, where they are not recognised: {', '.join(NAMES)}",
    },
    "--report": {"metavar": "FILE.html", "help": "also write a page of ranked, explained threads"},
    "--task": {"choices": TASKS, "help": "by default detection for PHEME, veracity for RumourEval"},
    "--split-seed": {"type": seed, "default": 0, "metavar": "N", "help": "of the 8:1:1 split"},
    "--resplit": {"action": "store_true", "help": "ignore the split that the data gives"},
    "--seed": {"type": seed, "default": 0, "metavar": "N", "help": "of everything but the split"},
    "--device": {"choices": ("auto", "cpu", "cuda"), "default": "auto"},
    "--encoder": {"metavar": "NAME_OR_FOLDER", "help": "where the model's encoder has moved to"},
    "--precision": {"type": float, "metavar": "P", "help": "flag as many as keeps this precision"},
    "--recall": {"type": float, "metavar": "R", "help": "flag as few as reaches this recall"},
    "--base-rate": {"type": float, "metavar": "SHARE", "help": "of the flagged class, in live use"},
    "--json": {"action": "store_true", "help": "print the result as JSON"},
}
GOAL_OPTIONS = ("--precision", "--recall", "--base-rate")
DATA_OPTIONS = ("data", "--format", "--columns", "--task")
SPLIT_OPTIONS = (*DATA_OPTIONS, "--split-seed", "--resplit")


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None, *shared: str) -> None:
        super().__init__(f"fhgraph-{command}", description=description)
        for name in shared:
            self.add_argument(name, **_SHARED[name])

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")

    def run(
        self, command: Callable[[argparse.Namespace], int | None], argv: Sequence[str] | None
    ) -> int:
        args = self.parse_args(argv)
        handler = logging.StreamHandler()
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        try:
            return command(args) or 0
        except BrokenPipeError:  # as in `| head`; Python would complain again when it flushes
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (InputError, OSError) as error:
            print(f"{self.prog}: {printable(str(error))}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            print(f"\n{self.prog}: interrupted; the cache keeps finished work", file=sys.stderr)
            return 130
        finally:
            log.removeHandler(handler)


@contextmanager
def quiet(*modules: str) -> Iterator[None]:
    """Only these modules' warnings, where their notes would be repeated many times."""
    loggers = list(map(logging.getLogger, modules))
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        for logger in loggers:
            logger.setLevel(logging.NOTSET)


def load(args: argparse.Namespace) -> list[fhgraph.Thread]:
    return fhgraph.load(args.data, task=args.task, format=args.format, columns=args.columns)


def load_split(args: argparse.Namespace) -> fhgraph.Split:
    return fhgraph.split(load(args), args.split_seed, resplit=args.resplit)


def load_detector(args: argparse.Namespace) -> "fhgraph.Detector":
    return adjusted(
        fhgraph.Detector.load(args.model, device=args.device, encoder=args.encoder), args
    )


def adjusted(detector: "fhgraph.Detector", args: argparse.Namespace) -> "fhgraph.Detector":
    goal = given(args, "precision", "recall", "base_rate")
    return detector.adjust(**goal) if goal else detector


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the named options that the user set."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def check_outputs(args: argparse.Namespace, *outputs: str | None) -> None:
    """Refuse at once an output file that is a folder, another output, or part of an input."""
    names = ("data", "model", "encoder", "prompts", "synthetic")
    inputs = [Path(found).expanduser() for name in names if (found := getattr(args, name, None))]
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
    suffixes = DATA_SUFFIXES if source == Path(args.data).expanduser() else MODEL_SUFFIXES
    return file.is_relative_to(source.resolve()) and file.suffix.lower() in suffixes


def show(result: Mapping[str, Any], lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.write(json_line(result))
    else:
        print("\n".join(map(printable, lines)))
    sys.stdout.flush()


def printable(text: str) -> str:
    """Labels and ids come from users' files, and must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"


def score_lines(scores: Mapping[str, Any]) -> list[str]:
    width = max(len("label"), *map(len, scores["classes"]))
    return [
        f"{scores['threads']:,} threads: macro-F1 {scores['macro_f1']:.3f}, "
        f"micro-F1 {scores['micro_f1']:.3f}",
        f"  {'label':{width}}  precision  recall     F1  threads",
        *(
            f"  {label:{width}}  {c['precision']:9.3f}  {c['recall']:6.3f}  {c['f1']:5.3f}"
            f"  {c['threads']:7,}"
            for label, c in scores["classes"].items()
        ),
    ]


def describe(detector: "fhgraph.Detector") -> tuple[dict[str, Any], str]:
    names = ("method", "task", "labels", "positive", "threshold", "base_rate")
    line = (
        f"Task: {detector.task}. Method {detector.method} flags {detector.positive} "
        f"from probability {detector.threshold:.3f}"
        + (f", at a base rate of {detector.base_rate:g}." if detector.base_rate else ".")
    )
    return {name: getattr(detector, name) for name in names}, line
