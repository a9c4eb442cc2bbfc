"""Score a model on labelled threads, leaving out those that it was trained or validated on."""

import argparse
from collections.abc import Sequence

import fhgraph
from fhgraph.cli.common import Parser, counted, describe, score_lines, show
from fhgraph.labels import TASKS


def main(argv: Sequence[str] | None = None) -> int:
    shared = ("model", "data", "--format", "--task", "--device", "--encoder", "--json")
    return Parser("evaluate", __doc__, *shared).run(run, argv)


def run(args: argparse.Namespace) -> None:
    detector = fhgraph.Detector.load(args.model, device=args.device, encoder=args.encoder)
    task = args.task or (detector.task if detector.task in TASKS else None)
    scores = detector.evaluate(fhgraph.load(args.data, task=task, format=args.format))
    result, summary = describe(detector)
    left_out = {why.replace("_", " "): n for why, n in scores["left_out"].items() if n}
    show(
        result | scores,
        [summary, f"Left out: {counted(left_out)}", *score_lines(scores)],
        args.json,
    )
