"""The time and peak memory of every command and Python call, each in a new process.

    python benchmarks/commands.py SMALL LARGE

Each dataset starts with an empty cache, which the steps then share in the order printed. A
command's time includes starting Python and reading the data; a call's time is its own.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from common import Cost, call_cost, command_cost, hardware, print_table

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from fakes import Server

COMMANDS = {
    "`fhgraph-train --help`": "train --help",
    "`fhgraph-data`, first read": "data DATA",
    "`fhgraph-data`, second read": "data DATA",
    "`fhgraph-train`, no post cached": "train DATA --out model",
    "`fhgraph-train`": "train DATA --out model",
    "`fhgraph-predict`": "predict model DATA --out scores.jsonl",
    "`fhgraph-evaluate`": "evaluate model DATA",
    "`fhgraph-compare --methods fhgraph,rbf --seeds 1`": (
        "compare DATA --out command --methods fhgraph,rbf --seeds 1"
    ),
    "`fhgraph-generate --writer recombine`, fine-tuning": (
        "generate DATA --out recombined.jsonl --writer recombine"
    ),
    "`fhgraph-generate`, an endpoint that answers at once": (
        "generate DATA --out written.jsonl --llm-base-url URL"
    ),
    "`fhgraph-quality`": "quality DATA recombined.jsonl",
}

IMPORTED = "import fhgraph\n"
LOADED = IMPORTED + "threads = fhgraph.load(DATA)\n"
SPLIT = LOADED + "split = fhgraph.split(threads)\n"
DETECTOR = SPLIT + "detector = fhgraph.Detector.load('model')\n"
GENERATOR = SPLIT + "generator = fhgraph.ThreadGenerator(writer='recombine')\n"
# Threads cut to 15 posts, and a cache that has none of them. The first call loads the encoder.
NEW = DETECTOR + (
    "import dataclasses, os, random\n"
    "new = [dataclasses.replace(t, posts=t.posts[:15]) for t in threads if len(t.posts) >= 15]\n"
    "random.Random(0).shuffle(new)\n"
    "os.environ['FHGRAPH_CACHE'] = f'empty-{os.getpid()}'\n"
)
CALLS = {
    "`import fhgraph`": ("", "import fhgraph"),
    "`load` or `read`, second read": (IMPORTED, "fhgraph.load(DATA)"),
    "`save`": (LOADED, "fhgraph.save(threads, 'threads.jsonl')"),
    "`load` of that JSON Lines file": (IMPORTED, "fhgraph.load('threads.jsonl')"),
    "`split`": (LOADED, "fhgraph.split(threads)"),
    "`TextEncoder.encode`, the sources": (
        DETECTOR,
        "detector.encoder.encode([thread.source.text for thread in threads])",
    ),
    "`Detector.fit`": (SPLIT + "detector = fhgraph.Detector()", "detector.fit(*split[:2])"),
    "`Detector.save`": (DETECTOR, "detector.save('copy')"),
    "`Detector.load`": (IMPORTED + "fhgraph.Detector", "fhgraph.Detector.load('model')"),
    "`adjust`": (DETECTOR, "detector.adjust(recall=0.9)"),
    "`predict` or `predict_proba`": (DETECTOR, "detector.predict(threads)"),
    "`evaluate`, the test part": (DETECTOR, "detector.evaluate(split.test)"),
    "`compare`, as above": (
        LOADED + "fhgraph.compare",
        "fhgraph.compare(threads, 'call', ['fhgraph', 'rbf'], seeds=1)",
    ),
    "`ThreadGenerator.fit` and `estimate`": (GENERATOR, "generator.fit(split.train).estimate()"),
    "`sample`, recombining": (GENERATOR + "generator.fit(split.train)", "generator.sample()"),
    "`predict`, a first new thread": (NEW, "detector.predict(new[:1])"),
}
NEW_THREADS = 100


def costs(data: Path, url: str) -> Iterator[tuple[str, Cost]]:
    for name, line in COMMANDS.items():
        yield name, command_cost(*({"DATA": data, "URL": url}.get(w, w) for w in line.split()))
    for name, (setup, call) in CALLS.items():
        yield name, call_cost(f"DATA = {str(data)!r}\n{setup}", call)
    setup = f"DATA = {str(data)!r}\n{NEW}detector.predict([new.pop()])"
    each = call_cost(setup, f"for i in range({NEW_THREADS}): detector.predict([new[i]])")
    yield "`predict`, each later new thread", each._replace(seconds=each.seconds / NEW_THREADS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+", type=lambda name: Path(name).resolve())
    inputs, rows = parser.parse_args().data, {}
    for data in inputs:
        with Server() as server, tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ["FHGRAPH_CACHE"] = "cache"
            for name, cost in costs(data, server.url):
                print(f"{data.name}: {name}: {cost}", file=sys.stderr)
                rows.setdefault(name, [name]).append(cost)
    print(hardware())
    print_table(["Step", *(data.name for data in inputs)], rows.values())


if __name__ == "__main__":
    main()
