"""Stories against the events of Twitter15 and Twitter16 (Wu and Hooi 2022), beside TF-IDF.

    python benchmarks/stories.py SOURCES EVENTS [--encoder NAME] [--among MODEL DATA ...]

SOURCES holds `twitter15` and `twitter16`, and EVENTS `Twitter15` and `Twitter16`. Cuts are chosen
on Twitter15. All sources are grouped, but only rumours are scored: a non-rumour's event is just
its account. `--among` also hides Twitter16 among 100,000 posts.
"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from common import print_table
from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

import fhgraph
from fhgraph.encoding import E5
from fhgraph.evidence import stories
from fhgraph.evidence.similarity import background, terms
from fhgraph.text import content_words, text_sample

CUTS = np.arange(0.08, 0.37, 0.02).round(2).tolist()
BASELINES = {
    "TF-IDF, words": {"stop_words": "english"},
    "TF-IDF, character 4-grams": {"analyzer": "char_wb", "ngram_range": (4, 4)},
}


class Sources(NamedTuple):
    texts: list[str]
    events: np.ndarray
    is_rumour: np.ndarray


def read(sources: Path, events: Path, year: int) -> Sources:
    def rows(path: Path) -> list[list[str]]:
        return [line.split("\t") for line in path.read_text("utf-8").split("\n") if line]

    texts = dict(rows(sources / f"twitter{year}/source_tweets.txt"))
    labels, names, ids, *_ = zip(
        *rows(events / f"Twitter{year}/Twitter{year}_label_All.txt"), strict=True
    )
    return Sources([texts[i] for i in ids], np.array(names), np.array(labels) != "non-rumor")


def scores(events: np.ndarray, found: np.ndarray) -> list[float]:
    """B-cubed F1, precision and recall, and the adjusted Rand index."""
    table = contingency_matrix(events, found)
    precision, recall = (
        (table**2 / table.sum(a, keepdims=True)).sum() / len(found) for a in (0, 1)
    )
    f1 = 2 * precision * recall / (precision + recall)
    return [f1, precision, recall, adjusted_rand_score(events, found)]


def baseline(**options: object) -> Callable[[list[str], float], np.ndarray]:
    def group(texts: list[str], cut: float) -> np.ndarray:
        cleaned = [" ".join(terms(text)) for text in texts]
        x = TfidfVectorizer(sublinear_tf=True, **options).fit_transform(cleaned)
        return AgglomerativeClustering(
            None, metric="precomputed", linkage="average", distance_threshold=1 - cut
        ).fit_predict(1 - (x @ x.T).toarray())

    return group


def filling(model: str, data: Sequence[str], count: int) -> tuple[list[str], np.ndarray]:
    """Real posts, with the vectors that a default model estimates for replies: a cheap stand-in."""
    texts = (post.text for name in data for thread in fhgraph.load(name) for post in thread.posts)
    posts = text_sample((text for text in texts if len(content_words(text)) > 3), count)
    method = fhgraph.Detector.load(model).model.method
    vectors = torch.empty(len(posts), len(method.centre))
    method.projection(method.encoder.embeddings, method.encoder.own_tokens(posts), vectors)
    return posts, (vectors / method.scale + method.centre).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path)
    parser.add_argument("events", type=Path)
    parser.add_argument("--encoder", default=E5)
    parser.add_argument("--among", nargs="+", metavar="MODEL_THEN_DATA")
    parser.add_argument("--tune", action="store_true", help="only try each cut on Twitter15")
    args = parser.parse_args()
    tuning, test = (read(args.sources, args.events, year) for year in (15, 16))
    method = fhgraph.Detector("logistic", encoder=args.encoder)._method
    method.encoder = fhgraph.TextEncoder(args.encoder, rounded=True)

    def ours(texts: list[str], cut: float = stories.CUT, block: int = stories.BLOCK) -> np.ndarray:
        with patch.multiple(stories, CUT=cut, BLOCK=block):
            return np.array(stories.stories(method, [*map(str, range(len(texts)))], texts))

    def tuned(group: Callable[[list[str], float], np.ndarray], cut: float) -> list[float]:
        return scores(tuning.events[tuning.is_rumour], group(tuning.texts, cut)[tuning.is_rumour])

    if args.tune:
        rows = ([cut, *np.round(tuned(ours, cut), 3)] for cut in CUTS[6:])
        return print_table(["Cut", "F1", "Precision", "Recall", "ARI"], rows)
    found = {f"fhgraph, at {stories.CUT}": ours(test.texts)}
    found["The same, in blocks of 64"] = ours(test.texts, block=64)
    for name, options in BASELINES.items():
        group = baseline(**options)
        cut = max(CUTS[:8], key=lambda cut: tuned(group, cut)[0])
        found[f"{name}, at {cut}"] = group(test.texts, cut)
    if args.among:
        posts, vectors = filling(args.among[0], args.among[1:], 100_000 - len(test.texts))
        own, usual = map(method.encoder.encode, (test.texts, background()))
        words = [*map(terms, [*test.texts, *posts, *background()])]
        vectors = np.concatenate([own, vectors, usual])
        groups = stories.groups(words, vectors, np.ones(len(words), bool), len(own) + len(posts))
        found[f"fhgraph, among {len(groups):,}"] = groups[: len(own)]
    is_new = test.is_rumour & ~np.isin(test.events, tuning.events)
    for kept, what in ((is_new, "of events not in Twitter15"), (test.is_rumour, "in all")):
        print(f"Twitter16's {kept.sum()} rumours {what}: {len(set(test.events[kept]))} events\n")
        rows = ([n, *np.round(scores(test.events[kept], f[kept]), 3)] for n, f in found.items())
        print_table(["", "F1", "Precision", "Recall", "ARI"], rows)


if __name__ == "__main__":
    main()
