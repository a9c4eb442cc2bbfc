"""Score threads: a JSON line or a CSV row for each. Threads on standard input are answered as
they arrive."""

import argparse
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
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
    add("--explain", action="store_true", help="add telling replies and nearest training threads")
    add("--ranked", action="store_true", help="highest score first, once all are scored")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--csv", action="store_true", help="write CSV")
    add("--json", action="store_true", help="write JSON Lines, the default")
    return parser.run(run, argv, is_shared=True)


def run(args: argparse.Namespace) -> None:
    check_outputs(args, args.out, args.report)
    from fhgraph.report import page, predictions

    detector, entries = common.load_detector(args), []
    is_csv = args.csv or (not args.json and Path(args.out or "").suffix.lower() == ".csv")
    batches = stream(args.data, **common.reading(args))
    found = detector.stream(batches, explain=args.explain or bool(args.report))
    if not args.is_first:
        deque(found, maxlen=0)  # it does its share, and writes nothing
        return

    def scored() -> Iterator[tuple[float, bytes]]:
        for thread, record in found:
            if args.report:
                entries.append(page.entry(detector.model, thread, record))
                if not args.explain:
                    del record["replies"], record["nearest"]
            line = predictions.csv_row(record, thread) if is_csv else json_line(record)
            yield record["probabilities"][detector.positive], line

    lines: Iterable[tuple[float, bytes]] = progress(
        "Scoring", scored(), unit=" threads", disable=args.data == "-"
    )
    if args.ranked:
        lines = sorted(lines, key=lambda pair: -pair[0])
    with replacing(args.out) if args.out else nullcontext(sys.stdout.buffer) as file:
        if is_csv:
            file.write(predictions.csv_header(detector.labels, args.explain))
        for _, line in lines:
            file.write(line)
            file.flush()
        if args.report:
            page.write(args.report, detector.model, entries)
