"""Matching on CheckThat! 2020 task 2: MAP@5, and what the cut keeps in files of several sizes.

    python benchmarks/fact_checks.py FOLDER [--part tuning] [--posts DATA ...] [--encoder NAME]

FOLDER holds the task's `v3.0` and `test`. With `--posts`, their posts fill a file of 100,000.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from common import print_table

import fhgraph
from fhgraph.datasets.fact_checks import FactCheck
from fhgraph.encoding import E5
from fhgraph.encoding.encoder import InMemoryEncoder
from fhgraph.evidence import similarity
from fhgraph.evidence.fact_checks import CUT, SHOWN, FactCheckIndex
from fhgraph.text import content_words, text_sample, words

PARTS = {"tuning": ["v3.0/train", "v3.0/dev"], "dev": ["v3.0/dev"], "test": ["test"]}
LARGE, CLOSEST, DRAWN = 100_000, 20, 2000


class Tweet(NamedTuple):
    text: str
    right: set[str]  # its claims' ids
    twins: set[str]  # those, and the claims that differ from them only in punctuation


class Screened:
    """Encodes the filling posts that could matter, and gives each other a random one's vector."""

    def __init__(self, encoder: Any, posts: list[str], tweets: Sequence[Tweet]) -> None:
        texts = [*(tweet.text for tweet in tweets), *posts]
        grams = similarity.gram_counts(*similarity.term_counts([*map(similarity.terms, texts)]))
        grams = similarity.tfidf(grams, similarity.idf(grams))
        columns = grams[len(tweets) :].T.tocsr()
        rows = ((grams[i] @ columns).toarray()[0] for i in range(len(tweets)))
        closest = {posts[i] for row in rows for i in np.argpartition(-row, CLOSEST)[:CLOSEST]}
        others = [post for post in posts if post not in closest]  # in no order: see `text_sample`
        self.stand_in = {f"{post} ": others[i % DRAWN] for i, post in enumerate(others)}
        self.encoder, self.reads = encoder, encoder.reads
        print(f"Encoding {len(closest) + DRAWN:,} of {len(posts):,} filling posts\n")

    def encode(self, texts: Sequence[str], **options: bool) -> np.ndarray:
        return self.encoder.encode([self.stand_in.get(text, text) for text in texts], **options)


def rows_of(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t"))


def tweets_of(folder: Path, checks: Sequence[FactCheck]) -> Iterator[Tweet]:
    texts, right = dict(rows_of(folder / "tweets.queries.tsv")), defaultdict(set)
    for tweet, _, claim, _ in rows_of(folder / "tweet-vclaim-pairs.qrels"):
        right[tweet].add(claim)
    alike, twins = defaultdict(set), {}
    for check in checks:
        twins[check.id] = alike[tuple(words(check.claim))]
        twins[check.id].add(check.id)
    for tweet, claims in right.items():
        yield Tweet(texts[tweet], claims, set().union(*map(twins.get, claims)))


def measured(index: FactCheckIndex, tweets: Sequence[Tweet]) -> Iterator[list[float]]:
    """Each tweet's AP@5; its right claim's margin; and the best with it, or its twins too, gone."""
    ids = np.array([check.id for check in index.checks])
    for tweet, scores in zip(tweets, index.scores([t.text for t in tweets]), strict=True):
        found = index.ranking(scores)
        is_right = np.isin(ids[found.numbers], list(tweet.right))
        hits = np.flatnonzero(is_right[:5])
        row = [((1 + np.arange(len(hits))) / (1 + hits)).sum() / len(tweet.right)]
        row.append(found.margins[:SHOWN][is_right[:SHOWN]].max(initial=-1))
        for gone in (tweet.right, tweet.twins):
            scores[np.flatnonzero(np.isin(ids, list(gone)))] = -1
            row.append(index.ranking(scores).margins.max(initial=-1))
        yield row


def small_files(
    checks: Sequence[FactCheck], tweets: Sequence[Tweet], size: int, encoder: Any
) -> Iterator[list[float]]:
    """Each file has the claims of a few tweets, and others drawn at random."""
    rng = np.random.default_rng(0)
    for some in np.array_split(rng.permutation(len(tweets)), -(-2 * len(tweets) // size)):
        right = set().union(*(tweets[i].right for i in some))
        shuffled = (checks[i] for i in rng.permutation(len(checks)))
        kept = sorted(shuffled, key=lambda check: check.id not in right)[:size]
        yield from measured(FactCheckIndex(kept, encoder), [tweets[i] for i in some])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=PARTS, default="test")
    parser.add_argument("--posts", nargs="+", default=[], metavar="DATA")
    parser.add_argument("--screen", action="store_true", help="encode only those that may matter")
    parser.add_argument("--ordinary", metavar="DATA", help="count its non-rumours that match")
    parser.add_argument("--encoder", default=E5)
    parser.add_argument("--cuts", type=float, nargs="+", default=[CUT])
    args = parser.parse_args()
    checks = [FactCheck(*r) for r in rows_of(args.folder / "v3.0/verified_claims.docs.tsv")[1:]]
    tweets = [t for part in PARTS[args.part] for t in tweets_of(args.folder / part, checks)]
    encoder = InMemoryEncoder(args.encoder, rounded=True)
    found = {size: [*small_files(checks, tweets, size, encoder)] for size in (10, 100, 1000)}
    found[len(checks)] = [*measured(index := FactCheckIndex(checks, encoder), tweets)]
    if args.ordinary:
        texts = [t.source.text for t in fhgraph.load(args.ordinary) if t.label == "non-rumour"]
        print(f"{sum(map(bool, index.match(texts)))} of {len(texts)} non-rumours get a match\n")
    if args.posts:
        texts = (p.text for data in args.posts for t in fhgraph.load(data) for p in t.posts)
        posts = text_sample((t for t in texts if len(content_words(t)) > 5), LARGE - len(checks))
        checks += [FactCheck(f"post{i}", post) for i, post in enumerate(posts)]
        large = Screened(encoder, posts, tweets) if args.screen else encoder
        found[len(checks)] = [*measured(FactCheckIndex(checks, large), tweets)]
    header = ["Claims", "Cut", "MAP@5", "Keep their match", "Match without it", "And its twins"]
    print_table(
        header,
        (
            [
                size,
                cut,
                f"{rows[:, 0].mean():.3f}",
                *(f"{s:.1%}" for s in (rows[:, 1:] >= cut).mean(0)),
            ]
            for cut in args.cuts
            for size, rows in zip(found, map(np.array, found.values()), strict=True)
        ),
    )


if __name__ == "__main__":
    main()
