"""Count a dataset's threads, list what was repaired, and convert it to JSON Lines."""

import argparse
from collections import Counter
from collections.abc import Sequence

import fhgraph
from fhgraph.cli.common import DATA_OPTIONS, Parser, reading
from fhgraph.cli.outputs import check_outputs
from fhgraph.cli.printing import counted, show
from fhgraph.labels import count_labels, count_post_labels


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("data", __doc__, *DATA_OPTIONS, "--json")
    parser.add_argument("--out", metavar="FILE", help="write the threads here, as JSON Lines")
    return parser.run(run, argv)


def run(args: argparse.Namespace) -> None:
    check_outputs(args, args.out)
    dataset = fhgraph.read(args.data, **reading(args))
    threads, report = dataset.threads, dataset.report
    if args.out:
        fhgraph.save(threads, args.out)
    posts, labels = sum(len(thread.posts) for thread in threads), count_labels(threads)
    # A subgraph's other posts are counted where they are its root, or else as skipped.
    posts, unit = (len(threads), "Labelled posts") if args.task == "stance" else (posts, "Threads")
    details = {
        "annotations": dataset.annotations,
        "post_labels": count_post_labels(threads),
        "splits": Counter(thread.split for thread in threads if thread.split),
        "repairs": report.repairs,
        "skipped_posts": report.skipped_posts,
        "skipped_threads": report.skipped_threads,
        "ignored_files": report.ignored_files,
    }
    details = {name: dict(sorted(counts.items())) for name, counts in details.items()}
    result = {
        "format": dataset.format,
        "task": dataset.task,
        "threads": len(threads),
        "posts": posts,
        "posts_found": report.posts_found,
        "labels": labels,
        "unlabelled": len(threads) - sum(labels.values()),
    }
    lines = [
        f"Format: {dataset.format}. Task: {dataset.task}.",
        f"{unit}: {len(threads):,} ({counted(labels)})",
        f"Posts: {posts:,} kept of {report.posts_found:,} found",
    ]
    if result["unlabelled"]:
        lines.append(f"Unlabelled threads: {result['unlabelled']:,}")
    for name, counts in details.items():
        if counts and counts != labels:
            lines.append(f"{name.replace('_', ' ').capitalize()}:")
            lines += [f"{count:9,}  {what}" for what, count in counts.items()]
    show(result | details, lines, args.json)
