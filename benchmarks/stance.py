"""The stance model on RumourEval 2019, subtask A, and what it costs.

    python benchmarks/stance.py scores RUMOUREVAL2019 [--inner]
    python benchmarks/stance.py folds RUMOUREVAL2019
    python benchmarks/stance.py hops RUMOUREVAL2019
    python benchmarks/stance.py cost PHEME5 [--threads N]

`scores` tests the shipped model; with --inner, on the development part. `folds` cross-validates
by event without the test part. `hops` gives the default method's mean average precision on the
development part, for subgraphs of each size. `cost` times `stances` with an empty cache, and again
with a full one.
"""

import argparse
import os
import tempfile
from dataclasses import replace

import numpy as np
from common import hardware, print_table, seconds_taken

import fhgraph
from fhgraph.evaluation.metrics import confusion, from_confusion, mean_average_precision
from fhgraph.evidence.stance import SHIPPED, stances
from fhgraph.labels.posts import subgraphs
from fhgraph.splits.posts import by_thread

LABELS = ["comment", "deny", "query", "support"]
LARGE_EVENTS = ["sydneysiege", "ferguson", "charliehebdo", "ottawashooting"]
DRAWS = 4000


def row(posts: list, said: dict[str, str]) -> list[str]:
    """Macro-F1 with a bootstrap's interval over whole threads, and each class's F1 and size."""
    counts = np.array(
        [
            confusion(*np.array([[LABELS.index(x) for x in (p.label, said[p.id])] for p in g]).T, 4)
            for g in by_thread(posts).values()
        ]
    )
    drawn = counts[np.random.default_rng(0).integers(len(counts), size=(DRAWS, len(counts)))]
    low, high = np.nanquantile(from_confusion(drawn.sum(1))["macro_f1"], [0.025, 0.975])
    found, sizes = from_confusion(counts.sum(0)), counts.sum((0, 2))
    each = [f"{f1:.2f} ({size:,})" for f1, size in zip(found["f1"], sizes, strict=True)]
    return [f"{found['macro_f1']:.3f} [{low:.3f}, {high:.3f}]", *each]


def decided(detector: fhgraph.Detector, posts: list) -> dict[str, str]:
    return {record["id"]: record["label"] for record in detector.predictions(posts)}


def alone(threads: list) -> list:
    return [replace(post, posts=post.posts[:1]) for post in subgraphs(threads)]


def scores(args: argparse.Namespace) -> None:
    part = "validation" if args.inner else "test"
    threads = [thread for thread in fhgraph.load(args.data) if thread.split == part]
    said = decided(fhgraph.Detector.load(SHIPPED), posts := subgraphs(threads))
    groups = {
        "All": posts,
        "Replies": [post for post in posts if post.within.depth],
        "Twitter": [post for post in posts if post.source.id.isdecimal()],
        "Reddit": [post for post in posts if not post.source.id.isdecimal()],
    }
    print_table(["Posts", "Macro-F1", *LABELS], ([n, *row(g, said)] for n, g in groups.items()))

    found, rows = stances(threads), []
    truth = {post.id: post.label for post in posts}
    for name, label in {"denials": "deny", "questions": "query"}.items():
        named = [
            (truth[f"{thread.id}/{one['id']}"] == label, place, one["probability"])
            for thread, own in zip(threads, found, strict=True)
            for place, one in enumerate(own[name] if own else [])
        ]
        right, places, chances = np.array(named).T
        cells = [f"{r.mean():.0%} of {len(r)}" for r in (right, right[places == 0])]
        share = np.mean([post.label == label for post in groups["Replies"]])
        rows.append([name, *cells, f"{chances.mean():.2f}", f"{share:.0%}"])
    print_table(["Named", "Right", "A thread's first", "Mean probability", "Of all replies"], rows)
    print(f"Threads given no stances: {found.count(None)} of {len(threads)}")


def folds(args: argparse.Namespace) -> None:
    """Each large event is a fold, and the others are the fifth. Reddit's threads are dealt out."""
    threads = [replace(t, split=None) for t in fhgraph.load(args.data) if t.split != "test"]
    fold = {
        t.id: [*LARGE_EVENTS, t.event].index(t.event) if t.event else number % 5
        for number, t in enumerate(threads)
    }
    variants = {"The post alone": alone(threads), "Its subgraph": subgraphs(threads)}
    rows = []
    for name, posts in variants.items():
        said = {}
        for held in range(5):
            detector = fhgraph.Detector("stance")
            detector.fit(post for post in posts if fold[post.within.thread] != held)
            said |= decided(detector, [p for p in posts if fold[p.within.thread] == held])
        rows.append([name, *row(posts, said)])
    print_table(["", "Macro-F1", *LABELS], rows)


def hops(args: argparse.Namespace) -> None:
    """The default method's ranking, which no threshold or leaning can blur."""
    threads, rows = fhgraph.load(args.data), []
    train, held = ([t for t in threads if t.split == part] for part in ("train", "validation"))
    for count in (0, 1, 2):
        parts = [alone(part) if not count else subgraphs(part, count) for part in (train, held)]
        truth, cells = np.array([LABELS.index(post.label) for post in parts[1]]), []
        for contrast in (False, True):
            detector = fhgraph.Detector(contrast=contrast).fit(*parts)
            cells.append(f"{mean_average_precision(detector.predict_proba(parts[1]), truth):.3f}")
        rows.append([count, *cells])
    print_table(["Hops", "Without the contrast", "With it"], rows)


def cost(args: argparse.Namespace) -> None:
    threads = fhgraph.load(args.data)
    threads = threads[:: max(1, len(threads) // args.threads)][: args.threads]
    replies = sum(len(thread.posts) - 1 for thread in threads)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FHGRAPH_CACHE"] = folder
        seconds = [seconds_taken(lambda: stances(threads, "cpu")) for _ in range(2)]
    print(f"{len(threads):,} threads, {replies:,} replies; {hardware()}")
    names = ["Empty cache, with loading", "Full cache"]
    rows = [[n, f"{s:.1f}", f"{replies / s:,.0f}"] for n, s in zip(names, seconds, strict=True)]
    print_table(["", "Seconds", "Replies a second"], rows)


if __name__ == "__main__":
    jobs = {"scores": scores, "folds": folds, "hops": hops, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("data")
    parser.add_argument("--inner", action="store_true")
    parser.add_argument("--threads", type=int, default=500)
    args = parser.parse_args()
    jobs[args.job](args)
