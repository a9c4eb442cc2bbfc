"""Encoding posts with an empty cache, against sentence-transformers, in one run.

    python benchmarks/encoding.py DATA [--encoder NAME | --untrained] [--posts 3000] [--device cuda]

The peer runs twice: with its defaults on the raw posts, and in our precision on the distinct
cleaned texts that we encode. Data with too few posts is made up with posts of its own words.
"""

import argparse
import os
import random
import tempfile
from functools import partial
from pathlib import Path

from common import hardware, print_table, seconds_taken
from sentence_transformers import SentenceTransformer
from stand_ins import random_encoder

import fhgraph
from fhgraph.methods import METHODS
from fhgraph.text import normalise

TURNS = 3  # so that a busy machine slows all alike


def some_posts(data: str, count: int) -> list[str]:
    rng = random.Random(0)
    posts = [post.text for thread in fhgraph.load(data) for post in thread.posts]
    words = " ".join(posts).split()
    posts += [" ".join(rng.choices(words, k=rng.randint(3, 30))) for _ in range(len(posts), count)]
    return rng.sample(posts, count)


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
        ours = fhgraph.TextEncoder(name, device=args.device)
        peer = partial(SentenceTransformer, name, device=args.device)
        plain, matched = peer(), peer(model_kwargs={"dtype": ours.precision})
        matched.max_seq_length = ours.max_tokens
        cleaned = {post: normalise(post) for post in posts}
        encoders = {
            "sentence-transformers": lambda some: plain.encode(some, prompt=ours.prefix),
            f"The same, in {ours.precision} on cleaned text": lambda some: matched.encode(
                list({cleaned.get(post, post) for post in some}), prompt=ours.prefix
            ),
            "fhgraph": ours.encode,
            "fhgraph, cached": ours.encode,
        }
        turns = [[f"A first call loads model {i}." for i in range(64)]]
        turns += [posts[turn::TURNS] for turn in range(TURNS)]
        taken = [[seconds_taken(partial(e, some)) for e in encoders.values()] for some in turns]
    seconds = [sum(each) for each in zip(*taken[1:], strict=True)]
    rows = [
        [name, f"{len(posts) / own:.0f}", *(f"{peer / own:.2f}x" for peer in seconds[:2])]
        for name, own in zip(encoders, seconds, strict=True)
    ]
    print(hardware(args.device))
    print_table(["", "Posts a second", "Against the first", "Against the second"], rows)


if __name__ == "__main__":
    main()
