"""Score a model on labelled threads, leaving out those that it was trained or validated on."""

import argparse
import os
from collections.abc import Sequence

from fhgraph.cli import common, printing
from fhgraph.cli.outputs import check_outputs
from fhgraph.labels import TASKS


def main(argv: Sequence[str] | None = None) -> int:
    shared = ("model", *common.DATA_OPTIONS, "--device", "--encoder", "--report", "--json")
    parser = common.Parser("evaluate", __doc__, *shared, *common.GOAL_OPTIONS)
    parser.add_argument("--fact-checks", metavar="FILE", help="show matching claims in the report")
    return parser.run(run, argv, is_shared=True)


def run(args: argparse.Namespace) -> None:
    check_outputs(args, args.report)
    detector = common.load_detector(args)
    if detector.task in TASKS:  # it puts the labels as published into its own task
        args.task = args.task or "custom"
    report = args.report and (args.report if args.is_first else os.devnull)
    scores = detector.evaluate(common.load(args), report or None, fact_checks=args.fact_checks)
    result, summary = printing.describe(detector)
    printing.show(result | scores, [summary, *printing.score_lines(scores)], args.json)
