"""Encoding raw posts with an empty cache, against sentence-transformers' defaults, in one run.

python benchmarks/encoding.py DATA [--encoder NAME] [--posts 3000] [--device cuda]
"""

import argparse
import os
import random
import tempfile
import time
from collections.abc import Callable

from common import hardware, print_table
from sentence_transformers import SentenceTransformer

import fhgraph
from fhgraph.methods import METHODS


def rate(encode: Callable[[list[str]], object], posts: list[str]) -> float:
    encode(["A first call loads the model."])
    start = time.perf_counter()
    encode(posts)
    return len(posts) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--encoder", default=METHODS["fhgraph"].encoder)
    parser.add_argument("--posts", type=int, default=3000)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    posts = [post.text for thread in fhgraph.load(args.data) for post in thread.posts]
    posts = random.Random(0).sample(posts, min(args.posts, len(posts)))
    with tempfile.TemporaryDirectory() as cache:
        os.environ["FHGRAPH_CACHE"] = cache
        ours = fhgraph.TextEncoder(args.encoder, device=args.device)
        peer = SentenceTransformer(args.encoder, device=args.device)
        rates = {
            "sentence-transformers": rate(lambda t: peer.encode(t, prompt=ours.prefix), posts),
            "fhgraph": rate(ours.encode, posts),
            "fhgraph, cached": rate(ours.encode, posts),
        }
    print(hardware(args.device))
    base = rates["sentence-transformers"]
    rows = [[name, f"{value:.0f}", f"{value / base:.1f}x"] for name, value in rates.items()]
    print_table(["", "Posts a second", "Speed-up"], rows)


if __name__ == "__main__":
    main()
