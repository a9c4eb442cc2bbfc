"""fhgraph-serve's memory over many requests from wrk, with a thin untrained encoder.

    python benchmarks/serving_memory.py [--requests 100000]

Every request has a thread of its own, in which no post has been seen before.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from itertools import count, cycle, islice

from common import command_cost, hardware, print_table
from dump import ENCODER
from load import serving, wrk

import fhgraph

SECONDS, ENOUGH = 4, 20_000  # a round, and threads for it


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=100_000)
    wanted = parser.parse_args().requests
    threads = (
        fhgraph.Thread(str(n), [replace(post, text=f"{n} {post.text}") for post in thread.posts])
        for n, thread in zip(count(), cycle(fhgraph.load("sample")))
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FHGRAPH_CACHE"] = folder
        command_cost("train", "sample", "--encoder", ENCODER, "--out", model := f"{folder}/model")
        with serving(model) as server:
            sent, failed, rows = 0, 0, [["0", f"{server.megabytes():.1f}", 0]]
            while sent < wanted:
                load = wrk(server, islice(threads, ENOUGH), 16, SECONDS)
                sent, failed = sent + load.requests, failed + load.failed
                if sent >= wanted * len(rows) / 5:
                    rows.append([f"{sent:,}", f"{server.megabytes():.1f}", failed])
    print(hardware())
    print_table(["Requests", "Resident memory, MB", "Failed"], rows)


if __name__ == "__main__":
    main()
