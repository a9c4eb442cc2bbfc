"""Training on a dataset and on ten times as much: the time, encoding aside, and the peak memory.

    python benchmarks/scale.py PHEME5 [--methods fhgraph,fhgraph-paper] [--times 10]

Every copy's posts differ, so none shares a vector. A thin, untrained encoder of the method's width
fills the cache first. Methods that stop early get three epochs, so that both sizes do like work.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from common import Cost, call_cost, command_cost, hardware, print_table
from stand_ins import random_encoder, thin

import fhgraph
from fhgraph.methods import METHODS


def copies(threads: list[fhgraph.Thread], count: int) -> Iterator[fhgraph.Thread]:
    for copy in range(count):
        for thread in threads:
            posts = [replace(post, text=f"{post.text} {copy}") for post in thread.posts]
            yield replace(thread, id=f"{copy}-{thread.id}", posts=posts)


def fit_costs(method: str, files: list[Path], encoder: Path) -> tuple[Cost, Cost]:
    """The small fit is short enough for a machine's drift to matter, so it runs on both sides."""
    setup = (
        "import fhgraph, torch._dynamo, sklearn.metrics\n"  # what `fit` would import
        f"d = fhgraph.Detector({method!r}, encoder={str(encoder)!r}, epochs={epochs(method)})\n"
    )
    before, large, after = (
        call_cost(f"{setup}s = fhgraph.split(fhgraph.load({str(file)!r}))", "d.fit(*s[:2])")
        for file in (*files, files[0])
    )
    return after._replace(seconds=(before.seconds + after.seconds) / 2), large


def epochs(method: str) -> int:
    return METHODS[method].settings.epochs if method == "fhgraph" else 3


def rows(method: str, files: list[Path], texts: list[str], work: Path) -> Iterator[list[object]]:
    width = 768 if "bert-base" in METHODS[method].settings.encoder else 384
    encoder = work / f"encoder-{width}"
    if not encoder.exists():
        random_encoder(encoder, texts, thin(width))
    options = ["--out", work / "model", "--method", method, "--encoder", encoder]
    options += ["--epochs", epochs(method)]
    cold = [command_cost("train", file, *options) for file in files]
    yield [method, "`fhgraph-train`, empty cache", *(f"{c.gigabytes:.1f} GB" for c in cold), ""]
    timed = {
        "`fhgraph-train`": [command_cost("train", file, *options) for file in files],
        "`Detector.fit`": fit_costs(method, files, encoder),
    }
    for name, (small, large) in timed.items():
        yield [method, name, small, large, f"{large.seconds / small.seconds:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--methods", default="fhgraph,fhgraph-paper")
    parser.add_argument("--times", type=int, default=10)
    args = parser.parse_args()
    threads = fhgraph.load(args.data)
    texts = [post.text for thread in threads for post in thread.posts]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FHGRAPH_CACHE"], work = folder, Path(folder)
        files = {count: work / f"{count}.jsonl" for count in (1, args.times)}
        for count, file in files.items():
            fhgraph.save(copies(threads, count), file)
        sizes = [f"{n * len(threads):,} threads, {n * len(texts):,} posts" for n in files]
        print(hardware())
        methods = args.methods.split(",")
        found = (row for name in methods for row in rows(name, [*files.values()], texts, work))
        print_table(["Method", "Step", *sizes, "Time"], found)


if __name__ == "__main__":
    main()
