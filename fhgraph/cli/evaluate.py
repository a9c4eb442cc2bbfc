"""Score a model on labelled threads, leaving out those that it was trained or validated on."""

import argparse
from collections.abc import Sequence

from fhgraph.cli import common
from fhgraph.labels import TASKS
from fhgraph.splits import testable


def main(argv: Sequence[str] | None = None) -> int:
    shared = ("model", *common.DATA_OPTIONS, "--device", "--encoder", "--report", "--json")
    return common.Parser("evaluate", __doc__, *shared, *common.GOAL_OPTIONS).run(run, argv)


def run(args: argparse.Namespace) -> None:
    common.check_outputs(args, args.report)
    detector = common.load_detector(args)
    args.task = args.task or (detector.task if detector.task in TASKS else None)
    threads = common.load(args)
    scores = detector.evaluate(threads)
    if args.report:
        detector.report(testable(threads, detector.seen)[0], args.report, scores)
    result, summary = common.describe(detector)
    left_out = {why.replace("_", " "): n for why, n in scores["left_out"].items() if n}
    lines = [summary, f"Left out: {common.counted(left_out)}", *common.score_lines(scores)]
    common.show(result | scores, lines, args.json)
