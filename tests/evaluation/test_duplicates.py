import random

import numpy as np
import pytest

from fhgraph.evaluation import duplicates
from fhgraph.evaluation.duplicates import has_near_copy, word_pairs

TEMPLATES = [
    "win a free {} today click {} to claim your prize {}",
    "win {} free {} today {} click {} to {} claim {} now",
    "{} {} {} {} {}",
]


def templated(template, count, vocabulary, rng, cuts=(0,)):
    def post():
        words = template.format(*(f"{slot}{rng.randrange(vocabulary)}" for slot in "abcdef"))
        return words.split()[rng.choice(cuts) :]

    return [post() for _ in range(count)]


@pytest.mark.parametrize("vocabulary", [2, 6, 20, 1000])
@pytest.mark.parametrize("template", TEMPLATES)
def test_a_search_within_a_search_agrees_with_comparing_all(template, vocabulary, monkeypatch):
    monkeypatch.setattr(duplicates, "_FEW", 8)
    monkeypatch.setattr(duplicates, "_BLOCK", 16)
    rng = random.Random(0)
    posts, known = (templated(template, 300, vocabulary, rng, (0, 0, 1, 2, 5)) for _ in range(2))
    own, others = ([set(word_pairs(p) or p) for p in side] for side in (posts, known))
    expected = [any(25 * len(a & b) ** 2 >= 16 * len(a) * len(b) > 0 for b in others) for a in own]
    assert has_near_copy(posts, known).tolist() == expected


@pytest.mark.parametrize("vocabulary", [3, 30, 300, 10**6])
def test_templated_posts_take_a_bounded_number_of_comparisons_each(vocabulary, monkeypatch):
    needed, counts = duplicates._needed, []

    def counted(*sizes):
        counts.append(np.broadcast(*sizes).size)
        return needed(*sizes)

    monkeypatch.setattr(duplicates, "_needed", counted)
    rng = random.Random(0)
    has_near_copy(*(templated(TEMPLATES[0], 20_000, vocabulary, rng) for _ in range(2)))
    assert 0 < sum(counts) < 500 * 20_000


def test_nothing_is_a_copy_of_nothing():
    assert not has_near_copy([], [["a"]]).size
    for known in ([], [[]], [["b"]]):
        assert has_near_copy([[], ["a"]], known).tolist() == [False, False]
