"""Scoring a Reddit dump that is larger than memory, with a thin untrained encoder.

    python benchmarks/dump.py [--posts 1000000 10000000]

The posts are made up, and come in random order. Threads have 20 on average, with a heavy tail.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

import numpy as np
from common import command_cost, hardware, print_table

import fhgraph

ENCODER = Path(__file__).resolve().parents[1] / "tests/stored/encoder"


def write_dump(path: Path, count: int) -> int:
    """Gives the number of threads."""
    rng = np.random.default_rng(0)
    sizes = np.minimum(1 + 5 * rng.pareto(1.2, count // 5), 50_000).astype(np.int64)
    starts = (sizes.cumsum() - sizes)[sizes.cumsum() - sizes < count]
    source = starts[np.searchsorted(starts, np.arange(count), "right") - 1]
    parent = source + ((np.arange(count) - source) * rng.random(count) ** 3).astype(np.int64)
    texts = [post.text for thread in fhgraph.load("sample") for post in thread.posts]
    with path.open("w") as file:
        for n in map(int, rng.permutation(count)):
            text = f"{texts[n % len(texts)]} {n}"
            record = {"id": f"n{n:x}", "subreddit": "news", "author": "a", "created_utc": 10**9 + n}
            if n == source[n]:
                record |= {"title": text, "selftext": ""}
            else:
                above = f"{'t3' if parent[n] == source[n] else 't1'}_n{parent[n]:x}"
                record |= {"body": text, "link_id": f"t3_n{source[n]:x}", "parent_id": above}
            file.write(json.dumps(record) + "\n")
    return len(starts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--posts", type=int, nargs="+", default=[10**6, 10**7])
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        dump, model, out = (Path(folder, name) for name in ("dump", "model", "out"))
        os.environ["FHGRAPH_CACHE"] = folder
        command_cost("train", "sample", "--encoder", ENCODER, "--out", model)
        for count in parser.parse_args().posts:
            threads = write_dump(dump, count)
            cost = command_cost("predict", model, dump, "--out", out)
            assert out.read_bytes().count(b"\n") == threads
            each = f"{1e6 * cost.seconds / count:.0f}"
            rows.append(
                [f"{count:,}", f"{threads:,}", f"{dump.stat().st_size / 1e9:.1f}", cost, each]
            )
    print(hardware())
    print_table(["Posts", "Threads", "File, GB", "Time and memory", "µs a post"], rows)


if __name__ == "__main__":
    main()
