"""What the commands share: options, loading, and turning a user's mistake into one line."""

import argparse
import gc
import io
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import Any, NoReturn

import fhgraph
from fhgraph.cli.printing import printable
from fhgraph.datasets import FORMATS
from fhgraph.datasets.columns import NAMES
from fhgraph.errors import InputError, OutageError, first_line, is_exhaustion
from fhgraph.labels import TASKS
from fhgraph.runtime.torchrun import distributed, rank_and_size

log = logging.getLogger("fhgraph")


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise ValueError(text)
    return int(text)


def mapping(text: str) -> dict[str, str]:
    """As in `id=Post,text=Message, in full`: a comma counts only before the next field."""
    pairs = (pair.split("=", 1) for pair in re.split(r",\s*(?=\w+\s*=)", text))
    return {field.strip().lower(): header.strip() for field, header in pairs}


def renaming(text: str) -> dict[str, str]:
    """As in `1=rumour,0=non-rumour`."""
    return dict(pair.split("=") for pair in text.split(","))


_SHARED: dict[str, dict[str, Any]] = {
    "model": {"metavar": "MODEL", "help": "a folder that fhgraph-train wrote, or starter"},
    "data": {
        "metavar": "DATA",
        "help": "a folder, an archive or a file; - for standard input; "
        "or sample, pheme5, pheme9 or rumoureval2019",
    },
    "--format": {
        "metavar": "NAME",
        "help": f"{', '.join(FORMATS)} or an installed one; by default it is recognised",
    },
    "--columns": {
        "type": mapping,
        "metavar": "FIELD=HEADER,...",
        "help": f"a table's columns, where they are not recognised: {', '.join(NAMES)}",
    },
    "--encoding": {"metavar": "NAME", "help": "of files that are not UTF-8, such as cp1252"},
    "--label-names": {
        "type": renaming,
        "metavar": "OLD=NEW,...",
        "help": "rename or merge labels, as in 1=rumour,0=non-rumour",
    },
    "--labels": {
        "action": "append",
        "metavar": "FILE",
        "help": "a table of id and label, joined to DATA; may be repeated",
    },
    "--classes": {"metavar": "FILE", "help": "TOML descriptions of the classes"},
    "--llm-base-url": {"metavar": "URL", "help": "or FHGRAPH_LLM_BASE_URL"},
    "--llm-model": {"metavar": "NAME", "help": "or FHGRAPH_LLM_MODEL"},
    "--batch": {"metavar": "FOLDER", "help": "ask and answer by files, in place of an endpoint"},
    "--token-budget": {"type": int, "metavar": "N", "help": "stop before this run spends more"},
    "--positive": {
        "metavar": "LABEL",
        "help": "the class to flag, where its name does not show it",
    },
    "--report": {"metavar": "FILE.html", "help": "also write a page of ranked, explained threads"},
    "--task": {"choices": TASKS, "help": "by default the dataset's own, as detection for PHEME"},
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
DATA_OPTIONS = (
    "data",
    "--format",
    "--columns",
    "--encoding",
    "--labels",
    "--label-names",
    "--task",
)
SPLIT_OPTIONS = (*DATA_OPTIONS, "--split-seed", "--resplit")
LLM_OPTIONS = ("--classes", "--llm-base-url", "--llm-model", "--batch", "--token-budget")
PENDING = 3  # the exit status while batch files wait for answers


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str | None, *shared: str) -> None:
        super().__init__(f"fhgraph-{command}", description=description)
        self.add_argument("--version", action="version", version=f"fhgraph {fhgraph.__version__}")
        self.share(self, *shared)

    @staticmethod
    def share(group: Any, *names: str, **changes: Any) -> None:
        """Add options that several commands have."""
        for name in names:
            group.add_argument(name, **_SHARED[name] | changes)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")

    def run(
        self,
        command: Callable[[argparse.Namespace], int | None],
        argv: Sequence[str] | None,
        *,
        is_shared: bool = False,
    ) -> int:
        """Under torchrun, a command that `is_shared` runs in every process; others in the first."""
        args, (rank, size) = self.parse_args(argv), rank_and_size()
        args.is_first = rank == 0  # the others neither print nor write
        if not is_shared and not args.is_first:
            return 0
        out = sys.stdout if args.is_first else io.TextIOWrapper(io.BytesIO())
        handler, level = logging.StreamHandler(), log.level
        log.addHandler(handler)
        log.setLevel(logging.INFO if args.is_first else logging.ERROR)
        # Posts and imports make millions of lasting objects, which the collector keeps visiting.
        thresholds = gc.get_threshold()
        gc.set_threshold(200_000)
        try:
            with distributed() if is_shared else nullcontext(), redirect_stdout(out):
                if is_shared and size > 1 and "-" in listed(args.data):
                    raise InputError("processes cannot share standard input; give a file")
                return command(args) or 0
        except BrokenPipeError:  # as in `| head`; Python would complain again when it flushes
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (InputError, OSError) as error:
            print(f"{self.prog}: {printable(str(error))}", file=sys.stderr)
            return 1 if is_exhaustion(error) or isinstance(error, OutageError) else 2
        except (MemoryError, RuntimeError) as error:
            if not is_exhaustion(error):
                raise
            print(f"{self.prog}: out of memory ({first_line(error)[:200]})", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            print(f"\n{self.prog}: interrupted; the cache keeps finished work", file=sys.stderr)
            return 130
        finally:
            gc.set_threshold(*thresholds)
            log.removeHandler(handler)
            log.setLevel(level)


@contextmanager
def quiet(*modules: str) -> Iterator[None]:
    """Only these modules' warnings, where their notes would be repeated many times."""
    loggers = list(map(logging.getLogger, modules))
    for logger in loggers:
        logger.setLevel(max(logging.WARNING, log.level))
    try:
        yield
    finally:
        for logger in loggers:
            logger.setLevel(logging.NOTSET)


def load(args: argparse.Namespace) -> list[fhgraph.Thread]:
    return fhgraph.load(args.data, **reading(args))


def reading(args: argparse.Namespace) -> dict[str, Any]:
    """The options that say how to read DATA."""
    return given(args, "task", "format", "columns", "encoding", "label_names", "labels")


def load_split(args: argparse.Namespace) -> fhgraph.Split:
    return fhgraph.split(load(args), args.split_seed, resplit=args.resplit)


def load_detector(args: argparse.Namespace) -> "fhgraph.Detector":
    return adjusted(
        fhgraph.Detector.load(args.model, device=args.device, encoder=args.encoder), args
    )


def adjusted(detector: "fhgraph.Detector", args: argparse.Namespace) -> "fhgraph.Detector":
    goal = given(args, "precision", "recall", "base_rate")
    return detector.adjust(**goal) if goal else detector


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of the named options that the user set."""
    return {name: getattr(args, name) for name in names if getattr(args, name, None) is not None}
