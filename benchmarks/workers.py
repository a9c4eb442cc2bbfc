"""How generation scales with workers, against a loopback server that takes 200 ms to answer.

python benchmarks/workers.py [--threads 256]
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from common import hardware, print_table

import fhgraph
from fhgraph.llm import Endpoint

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from fakes import Server, good_completion


def slow_completion(body: dict) -> tuple:
    time.sleep(0.2)
    return good_completion(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=256)
    args = parser.parse_args()
    train, rows = fhgraph.split(fhgraph.load("sample")).train, []
    with Server() as server, tempfile.TemporaryDirectory() as cache:
        os.environ["FHGRAPH_CACHE"], server.respond = cache, slow_completion
        fhgraph.ThreadGenerator(writer="recombine").fit(train).sample(1)  # fine-tunes, once
        for workers in (1, 4, 16):
            llm = Endpoint(server.url, f"model-{workers}")  # a new name, so nothing is cached
            llm.check()
            generator = fhgraph.ThreadGenerator(llm, strategy="mix", workers=workers).fit(train)
            start = time.perf_counter()
            generator.sample(args.threads, out=Path(cache, f"{workers}.jsonl"))
            rows.append((workers, generator.outcome.usage.requests, time.perf_counter() - start))
    print(hardware())
    print_table(
        ["Workers", "Requests", "Seconds", "Speed-up"],
        [[w, n, f"{s:.1f}", f"{rows[0][2] / s:.1f}x"] for w, n, s in rows],
    )


if __name__ == "__main__":
    main()
