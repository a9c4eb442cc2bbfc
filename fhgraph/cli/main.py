"""Find rumours and fake news in reply threads. Each command also runs as fhgraph-COMMAND."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from fhgraph import __version__

COMMANDS = {
    "data": "count a dataset's threads, and convert it",
    "generate": "write synthetic threads",
    "quality": "compare synthetic threads with real ones",
    "train": "train a detector",
    "label": "choose threads to label, for a reviewer or an LLM",
    "predict": "score threads",
    "evaluate": "score a model on labelled threads",
    "compare": "compare methods on the same splits",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that `argv`, by default the command line, names. Gives its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] in COMMANDS:
        return import_module(f"fhgraph.cli.{argv[0]}").main(argv[1:])
    parser = argparse.ArgumentParser("fhgraph", description=__doc__)
    parser.add_argument("--version", action="version", version=f"fhgraph {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, job in COMMANDS.items():
        commands.add_parser(name, help=job)
    parser.parse_args(argv)
    parser.print_help()
    return 0
