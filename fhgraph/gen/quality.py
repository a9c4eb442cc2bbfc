"""How synthetic threads compare with real ones of the same classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import ks_2samp
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from fhgraph.errors import InputError
from fhgraph.evaluation.duplicates import has_near_copy, word_pairs
from fhgraph.gen.statistics import statistics
from fhgraph.gen.trees import Tree, canonical
from fhgraph.text import normalise, words
from fhgraph.thread import Thread

SHAPE_MEASURES = ("nodes", "depth", "root_degree", "leaves")
_MOST_POSTS = 5000  # of each side, where text is compared


def quality_report(
    synthetic: Sequence[Thread], train: Sequence[Thread], held_out: Sequence[Thread]
) -> dict[str, Any]:
    """Real `held_out` threads show what novelty and copying look like in new, natural data."""
    if not synthetic or not all(thread.synthetic for thread in synthetic):
        raise InputError("the report needs a file of synthetic threads, as fhgraph-generate writes")
    held_out, known = classmates(held_out, synthetic), classmates(train, synthetic)
    real = [*known, *held_out]
    if not known or not held_out:
        raise InputError("the real data lacks the synthetic threads' labels; check --task")
    made, natural = _trees(synthetic), _trees(real)
    sides = {"synthetic": synthetic, "real": held_out}
    training_posts = _posts(train)
    return {
        "threads": {"synthetic": len(synthetic), "real": len(real), "held_out": len(held_out)},
        "shape": {
            name: {"synthetic": float(a.mean()), "real": float(b.mean()), "ks": ks_distance(a, b)}
            for name, a, b in zip(
                SHAPE_MEASURES, measures(made).T, measures(natural).T, strict=True
            )
        },
        "novel_trees": {side: novelty(_trees(t), _trees(known)) for side, t in sides.items()},
        "near_copies": {side: _near_copies(_posts(t), training_posts) for side, t in sides.items()},
        "distinct_word_pairs": _diversity(_posts(synthetic), _posts(real)),
        "told_apart_auc": _told_apart(synthetic, real),
    }


def classmates(threads: Sequence[Thread], of: Sequence[Thread]) -> list[Thread]:
    """The real threads to compare synthetic ones with."""
    labels, real = {thread.label for thread in of}, [t for t in threads if not t.synthetic]
    same = [thread for thread in real if thread.label in labels]
    if not all(map(_is_new, of)):
        return same
    # New stories are short on purpose, and described classes need not be the data's.
    most = max(len(thread.posts) for thread in of)
    return [replace(thread, posts=thread.posts[:most]) for thread in same or real]


def _is_new(thread: Thread) -> bool:
    return thread.synthetic is not None and thread.synthetic.strategy == "new"


def _story(thread: Thread) -> str | None:
    """What a thread has in common with others: a new one's topic, or the thread that is retold."""
    if _is_new(thread):
        return thread.event
    return (*thread.synthetic.derived_from, thread.id)[0] if thread.synthetic else thread.id


def measures(trees: Sequence[Tree]) -> np.ndarray:
    """[trees, SHAPE_MEASURES]"""
    return np.array([[getattr(s, name) for name in SHAPE_MEASURES] for s in map(statistics, trees)])


def ks_distance(a: np.ndarray, b: np.ndarray) -> float:
    return float(ks_2samp(a, b, method="asymp").statistic)


def novelty(trees: Sequence[Tree], known: Sequence[Tree]) -> float:
    """The share of trees isomorphic to no known tree."""
    sizes = {len(tree) for tree in trees} & {len(tree) for tree in known}
    forms = {canonical(tree) for tree in known if len(tree) in sizes}
    return float(np.mean([len(t) not in sizes or canonical(t) not in forms for t in trees]))


def _trees(threads: Sequence[Thread]) -> list[list[int]]:
    return [thread.parents() for thread in threads]


def _posts(threads: Sequence[Thread]) -> list[list[str]]:
    return [words(normalise(post.text)) for thread in threads for post in thread.posts]


def _some(items: list[Any], count: int = _MOST_POSTS) -> list[Any]:
    return [items[i] for i in np.random.default_rng(0).permutation(len(items))[:count]]


def _near_copies(posts: list[list[str]], training: list[list[str]]) -> float | None:
    """The share of posts, of five words or more, that nearly repeat a training post."""
    posts = _some([post for post in posts if len(post) >= 5])
    return float(has_near_copy(posts, training).mean()) if posts else None


def _diversity(synthetic: list[list[str]], real: list[list[str]]) -> dict[str, float | None]:
    """The share of distinct word pairs, among equally many from each side."""
    sides = {"synthetic": synthetic, "real": real}
    pairs = {
        side: [p for post in _some(posts) for p in word_pairs(post)]
        for side, posts in sides.items()
    }
    count = min(map(len, pairs.values()))
    return {
        side: len(set(found[:count])) / count if count else None for side, found in pairs.items()
    }


def _told_apart(synthetic: Sequence[Thread], real: Sequence[Thread]) -> dict[str, float | None]:
    """Cross-validated AUC: 0.5 if synthetic cannot be told from real, and 1 if it always can."""

    def auc(model: Any, examples: Any) -> float | None:
        # A thread shares a fold with others of its story, or their likeness would mislead.
        rows = [
            (x, bool(t.synthetic), _story(t) or t.id)
            for side in (synthetic, real)
            for x, t in _some([(x, thread) for thread in side for x in examples(thread)])
        ]
        if min(len({group for _, y, group in rows if y == side}) for side in (True, False)) < 6:
            return None
        x, y, groups = zip(*rows, strict=True)
        folds = StratifiedGroupKFold(3, shuffle=True, random_state=0)
        return float(
            np.nanmean(cross_val_score(model, x, y, groups=groups, cv=folds, scoring="roc_auc"))
        )

    text = make_pipeline(
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True),
        LogisticRegression(class_weight="balanced"),
    )
    forest = RandomForestClassifier(min_samples_leaf=5, class_weight="balanced", random_state=0)
    return {
        "shape": auc(forest, lambda thread: [statistics(thread.parents())]),
        "sources": auc(text, lambda thread: [normalise(thread.source.text)]),
        "replies": auc(text, lambda thread: [normalise(post.text) for post in thread.posts[1:]]),
    }
