"""fhgraph-serve under wrk, against fhgraph-predict on the same threads.

    python benchmarks/serving.py MODEL DATA [--threads 3000]

Every run starts with an empty cache, and sees each thread once. No start-up is counted. DATA needs
the model's labels, for the verdicts: one a second, on threads that are not otherwise sent.
"""

import argparse
import json
import os
import random
import resource
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

import requests
from common import command_cost, hardware, print_table
from load import Server, serving, wrk

import fhgraph
from fhgraph.datasets.jsonl import to_line

SPARE = 100  # threads, for the verdicts
FEW = 16  # threads, whose time is taken to be the start-up's


def predict(model: str, threads: Sequence[fhgraph.Thread]) -> tuple[float, float]:
    """Seconds, by the clock and of the processors."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FHGRAPH_CACHE"] = folder
        fhgraph.save(threads, data := Path(folder, "threads.jsonl"))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        seconds = command_cost("predict", model, data, "--out", os.devnull).seconds
        return seconds, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def judge(server: Server, threads: Sequence[fhgraph.Thread], stop: threading.Event) -> None:
    for thread in threads:
        verdict = {"thread": json.loads(to_line(thread, set())), "label": thread.label}
        requests.post(f"{server.url}/verdicts", json={"verdicts": [verdict]}).raise_for_status()
        if stop.wait(1):
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--threads", type=int, default=3000)
    args = parser.parse_args()
    threads = fhgraph.load(args.data)
    random.Random(0).shuffle(threads)
    spare, threads = threads[:SPARE], threads[SPARE : SPARE + args.threads]

    starts = [predict(args.model, threads[:FEW]) for _ in range(3)]
    seconds, cpu = predict(args.model, threads)
    seconds, cpu = seconds - min(s for s, _ in starts), cpu - min(c for _, c in starts)
    peer, each = (len(threads) - FEW) / seconds, 1e3 * cpu / (len(threads) - FEW)
    rows = [["`fhgraph-predict`", f"{peer:.0f}", "100%", f"{each:.1f}", *"----"]]

    for clients, share, verdicts in ((16, 0.75, []), (16, 0.75, spare), (1, 0.25, [])):
        with serving(args.model) as server:
            stop, before = threading.Event(), server.cpu_seconds()
            (judging := threading.Thread(target=judge, args=(server, verdicts, stop))).start()
            load = wrk(server, threads, clients, max(1, int(share * seconds)))
            each = 1e3 * (server.cpu_seconds() - before) / load.requests
            health = requests.get(f"{server.url}/health").json()
            stop.set()
            judging.join()
        assert health["error"] is None and bool(health["version"]) == bool(verdicts), health
        name = f"{clients} client{'s' * (clients > 1)}{', a verdict a second' * bool(verdicts)}"
        rate = load.requests / load.seconds
        speeds = [f"{rate:.0f}", f"{rate / peer:.0%}", f"{each:.1f}"]
        waits = [f"{load.median:.0f}", f"{load.slowest:.0f}"]
        rows.append([name, *speeds, *waits, load.failed, health["version"]])
    print(hardware())
    speeds = ["Threads a second", "Share", "CPU ms a thread"]
    print_table(["", *speeds, "Median, ms", "99th percentile, ms", "Failed", "Updates"], rows)


if __name__ == "__main__":
    main()
