"""Score a model on labelled threads, leaving out those that it was trained or validated on."""

import argparse
from collections.abc import Sequence

from fhgraph.cli import common, printing
from fhgraph.cli.outputs import check_outputs
from fhgraph.labels import TASKS
from fhgraph.splits import testable


def main(argv: Sequence[str] | None = None) -> int:
    shared = ("model", *common.DATA_OPTIONS, "--device", "--encoder", "--report", "--json")
    return common.Parser("evaluate", __doc__, *shared, *common.GOAL_OPTIONS).run(
        run, argv, is_shared=True
    )


def run(args: argparse.Namespace) -> None:
    check_outputs(args, args.report)
    detector = common.load_detector(args)
    args.task = args.task or (detector.task if detector.task in TASKS else None)
    threads = common.load(args)
    scores = detector.evaluate(threads)
    if args.report:
        detector.report(testable(threads, detector.seen)[0], args.report, scores)
    result, summary = printing.describe(detector)
    left_out = {why.replace("_", " "): n for why, n in scores["left_out"].items() if n}
    lines = [summary, f"Left out: {printing.counted(left_out)}", *printing.score_lines(scores)]
    printing.show(result | scores, lines, args.json)
