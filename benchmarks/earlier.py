"""From raw posts to scores: this tree against an earlier commit and ONNX Runtime, in one run.

    python benchmarks/earlier.py DATA [--commit f79d9e0]

Every command starts with an empty cache, and each tree scores with the model that it trained.
ONNX Runtime's time is for encoding the distinct cleaned posts alone, with its model loaded.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import onnx_reference
from common import BIN, call_cost, hardware, print_table

import fhgraph
from fhgraph.encoding import E5
from fhgraph.text import normalise

COMMAND = "import subprocess, sys; subprocess.run([sys.executable, *{}], check=True, stdout=-3)"
ONE_THREAD = """
import dataclasses, fhgraph
threads = fhgraph.load('threads.jsonl')
new = [dataclasses.replace(t, posts=t.posts[:15]) for t in threads if len(t.posts) >= 15]
detector = fhgraph.Detector.load('model')
detector.encoder.precision = 'float32'
for _ in range(10): detector.predict([new.pop()])
"""
THREADS = 100


def seconds(tree: Path, data: Path) -> Iterator[float]:
    os.environ["PYTHONPATH"] = str(tree)
    commands = [
        [f"{tree}/bin/fhgraph-train", str(data), "--out", "model"],
        [f"{tree}/bin/fhgraph-predict", "model", "threads.jsonl", "--out", "scores.jsonl"],
    ]
    calls = [("", COMMAND.format(command), 1) for command in commands]
    calls += [(ONE_THREAD, f"for i in range({THREADS}): detector.predict([new[i]])", THREADS)]
    for setup, call, count in calls:
        os.environ["FHGRAPH_CACHE"] = tempfile.mkdtemp(dir=".")
        yield call_cost(setup, call).seconds / count


def onnx_seconds(threads: list[fhgraph.Thread]) -> float:
    peer = onnx_reference.OnnxEncoder(E5, onnx_reference.export(E5, Path())["int8"], "query: ", 128)
    texts = list({normalise(post.text) for thread in threads for post in thread.posts})
    start = time.perf_counter()
    peer.encode(texts)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=lambda name: Path(name).resolve())
    parser.add_argument("--commit", default="f79d9e0")
    args = parser.parse_args()
    threads = fhgraph.load(args.data)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        subprocess.run(["git", "clone", "--quiet", BIN.parent, "earlier"], check=True)
        subprocess.run(["git", "-C", "earlier", "checkout", "--quiet", args.commit], check=True)
        fhgraph.save(threads, "threads.jsonl")
        now, then = (
            list(seconds(tree, args.data)) for tree in (BIN.parent, Path(folder, "earlier"))
        )
        peer = onnx_seconds(threads)
    steps = ["`fhgraph-train`", "`fhgraph-predict`", "One new 15-post thread, float32"]
    found = [*zip(steps, [args.commit] * 3, then, now, strict=True)]
    found += [(steps[1], "ONNX Runtime, int8", peer, now[1])]
    rows = [
        [s, name, f"{old:.3g}", f"{new:.3g}", f"{old / new:.1f}x"] for s, name, old, new in found
    ]
    print(f"{hardware()}; {len(threads)} threads")
    print_table(["Step", "Against", "Its seconds", "Ours", "Speed-up"], rows)


if __name__ == "__main__":
    main()
