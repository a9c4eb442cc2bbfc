"""Score threads: a JSON line or a CSV row for each. Threads on standard input are answered as
they arrive."""

import argparse
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from fhgraph.cli import common
from fhgraph.cli.outputs import check_outputs
from fhgraph.datasets.streaming import stream
from fhgraph.runtime.files import json_line, replacing
from fhgraph.runtime.progress import progress


def main(argv: Sequence[str] | None = None) -> int:
    shared = (
        "model",
        "data",
        "--format",
        "--columns",
        "--encoding",
        "--device",
        "--encoder",
        "--report",
    )
    parser = common.Parser("predict", __doc__, *shared, *common.GOAL_OPTIONS)
    add = parser.add_argument
    add("--out", metavar="FILE", help="instead of standard output; CSV if it is named .csv")
    add("--explain", action="store_true", help="add the reasons for each score")
    add("--fact-checks", metavar="FILE", help="add the fact-checked claims that a source matches")
    add("--stories", action="store_true", help="add each thread's story, once all are scored")
    add("--ranked", action="store_true", help="highest score first, once all are scored")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--csv", action="store_true", help="write CSV")
    add("--json", action="store_true", help="write JSON Lines, the default")
    return parser.run(run, argv, is_shared=True)


def run(args: argparse.Namespace) -> None:
    check_outputs(args, args.out, args.report)
    from fhgraph.evidence.explanations import FIELDS
    from fhgraph.report import columns
    from fhgraph.report.collected import Report
    from fhgraph.report.predictions import with_stories

    detector = common.load_detector(args)
    report = Report(detector.model, is_full=args.explain)
    is_csv = args.csv or (not args.json and Path(args.out or "").suffix.lower() == ".csv")
    batches = stream(args.data, **common.reading(args))
    found = detector.stream(
        batches,
        explain=args.explain or bool(args.report),
        brief=not args.explain,
        fact_checks=args.fact_checks,
    )
    if args.stories:
        if not args.report:  # every thread now waits in memory, and its replies are done with
            found = ((replace(t, posts=t.posts[:1]), record) for t, record in found)
        found = with_stories(detector.model, found)
    if not args.is_first:
        deque(found, maxlen=0)  # it does its share, and writes nothing
        return

    def scored() -> Iterator[tuple[float, bytes]]:
        for thread, record in found:
            if args.report:
                report.add(thread, record)
            if not args.explain:
                record = {name: value for name, value in record.items() if name not in FIELDS}
            line = columns.csv_row(record, thread) if is_csv else json_line(record)
            yield record["probabilities"][detector.positive], line

    lines: Iterable[tuple[float, bytes]] = progress(
        "Scoring", scored(), unit=" threads", disable=args.data == "-" or args.stories
    )
    if args.ranked:
        lines = sorted(lines, key=lambda pair: -pair[0])
    with replacing(args.out) if args.out else nullcontext(sys.stdout.buffer) as file:
        if is_csv:
            asked = args.explain, args.fact_checks is not None, args.stories
            file.write(columns.csv_header(detector.labels, *asked))
        for _, line in lines:
            file.write(line)
            file.flush()
        if args.report:
            report.write(args.report)
