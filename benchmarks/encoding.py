"""Encoding posts with an empty cache, against ONNX Runtime and sentence-transformers, in one run.

    python benchmarks/encoding.py DATA [--encoder NAME | --untrained] [--posts 3000] [--device cuda]

All get the same distinct cleaned texts. The error is a vector's mean distance from ours in float32,
as a share of its distance from the posts' centre. Too few posts are made up with their own words.
"""

import argparse
import os
import random
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import hardware, print_table, seconds_taken
from numpy.linalg import norm
from sentence_transformers import SentenceTransformer
from stand_ins import random_encoder

import fhgraph
from fhgraph.methods import METHODS
from fhgraph.runtime.hardware import fast_precision
from fhgraph.text import normalise

TURNS = 3  # so that a busy machine slows all alike


def some_posts(data: str, count: int) -> list[str]:
    rng = random.Random(0)
    posts = sorted({normalise(post.text) for thread in fhgraph.load(data) for post in thread.posts})
    words = " ".join(posts).split()
    posts += [" ".join(rng.choices(words, k=rng.randint(3, 30))) for _ in range(len(posts), count)]
    return rng.sample(posts, count)


def encoders(name: str, device: str, folder: Path) -> dict[str, Callable[[list[str]], np.ndarray]]:
    """Ours in float32 comes first."""
    precisions = dict.fromkeys(["float32", fast_precision(torch.device(device))])
    ours = [fhgraph.TextEncoder(name, device=device, precision=p) for p in precisions]
    found = {f"fhgraph, {encoder.precision}": encoder.encode for encoder in ours}
    prefix, limit = ours[0].prefix, ours[0].max_tokens
    for precision in precisions:
        peer = SentenceTransformer(name, device=device, model_kwargs={"dtype": precision})
        peer.max_seq_length = limit
        pooled = SentenceTransformer(modules=list(peer)[:2], device=device)  # not normalised
        found[f"sentence-transformers, {precision}"] = partial(pooled.encode, prompt=prefix)
    if device == "cpu":
        from onnx_reference import OnnxEncoder, export

        for precision, path in export(name, folder).items():
            found[f"ONNX Runtime, {precision}"] = OnnxEncoder(name, path, prefix, limit).encode
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--encoder", default=METHODS["fhgraph"].settings.encoder)
    parser.add_argument("--untrained", action="store_true", help="an encoder made on the spot")
    parser.add_argument("--posts", type=int, default=3000)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    posts = some_posts(args.data, args.posts)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["FHGRAPH_CACHE"] = cache
        name = random_encoder(Path(cache, "encoder"), posts) if args.untrained else args.encoder
        sides = encoders(name, args.device, Path(cache))
        turns = [[f"A first call loads model {i}." for i in range(64)]]
        turns += [posts[turn::TURNS] for turn in range(TURNS)]
        taken = [[seconds_taken(partial(e, some)) for e in sides.values()] for some in turns]
        vectors = [encode(posts[:200]) for encode in sides.values()]
    seconds, exact = [sum(each) for each in zip(*taken[1:], strict=True)], vectors[0]
    errors = [
        (norm(v - exact, axis=1) / norm(exact - exact.mean(0), axis=1)).mean() for v in vectors
    ]
    rows = [
        [name, f"{len(posts) / own:.0f}", f"{seconds[-1] / own:.2f}x", f"{error:.1%}"]
        for name, own, error in zip(sides, seconds, errors, strict=True)
    ]
    print(hardware(args.device))
    print_table(["", "Posts a second", "Against the last", "Error"], rows)


if __name__ == "__main__":
    main()
