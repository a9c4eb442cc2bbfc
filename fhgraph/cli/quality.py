"""Compare a file of synthetic threads with real ones. The test part is not looked at."""

import argparse
from collections.abc import Sequence
from typing import Any

import fhgraph
from fhgraph.cli import common, printing
from fhgraph.cli.outputs import check_outputs
from fhgraph.splits.leakage import refuse_leaks


def main(argv: Sequence[str] | None = None) -> int:
    parser = common.Parser("quality", __doc__, *common.SPLIT_OPTIONS, "--json")
    parser.add_argument("synthetic", metavar="SYNTHETIC", help="a file from fhgraph-generate")
    parser.add_argument("--picture", metavar="FILE", help="draw trees to a .png, .svg or .pdf")
    return parser.run(run, argv)


def run(args: argparse.Namespace) -> None:
    from fhgraph.gen.picture import save_picture
    from fhgraph.gen.quality import classmates, quality_report

    check_outputs(args, args.picture)
    synthetic, split = fhgraph.load(args.synthetic, format="jsonl"), common.load_split(args)
    refuse_leaks([*split.train, *synthetic], split.validation)
    report = quality_report(synthetic, split.train, split.validation)
    if args.picture:
        real = [thread.parents() for thread in classmates(split.train, synthetic)]
        save_picture(real, [thread.parents() for thread in synthetic], args.picture)

    def row(name: str, *values: Any) -> str:
        return f"{name:28}" + "".join(f"{'-' if v is None else f'{v:.2f}':>11}" for v in values)

    shares = ("novel_trees", "near_copies", "distinct_word_pairs")
    lines = [
        f"Threads: {printing.counted(report['threads']).replace('held_out', 'of them held out')}",
        f"{'':28}{'synthetic':>11}{'real':>11}{'KS':>11}",
        *(row(f"mean {n.replace('_', ' ')}", *v.values()) for n, v in report["shape"].items()),
        *(row(f"share of {n.replace('_', ' ')}", *report[n].values()) for n in shares),
        "Told from real (AUC: 0.5 is never, 1 always)",
        *(row(f"  by {name}", auc) for name, auc in report["told_apart_auc"].items()),
    ]
    printing.show(report, lines, args.json)
