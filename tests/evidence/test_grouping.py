import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from fhgraph import Detector, Post, Thread
from fhgraph.evidence import stories

TEXTS = {
    "moon": "The moon will turn green for ninety minutes in April",
    "bees": "Mayor Okafor has banned beekeeping across the county",
    "moon2": "Don't miss it: in April the moon turns GREEN! https://a.test/1",
    "salt": "Gargling with salt water cures measles, my aunt says",
    "bees2": "No more hives: #beekeeping is now banned by Mayor Okafor",
    "wow": "Wow https://a.test/2",
    "wow2": "Wow https://a.test/3",
    "empty": "",
    "dam": "听说青山大坝已经垮了",
    "tea": "喝茶能治百病是真的吗",
    "dam2": "青山大坝已经垮了快跑",
}


@pytest.fixture(scope="module")
def starter():
    return Detector.load("starter")


def named(detector, names):
    threads = [Thread(name, [Post("1", None, TEXTS[name])]) for name in names]
    return {r["id"]: r["story"] for r in detector.predictions(threads, stories=True)}


def test_retellings_share_the_first_ones_id_and_all_else_stands_alone(starter):
    retold = {"moon2": "moon", "bees2": "bees", "dam2": "dam"}
    assert named(starter, TEXTS) == {name: retold.get(name, name) for name in TEXTS}


@pytest.mark.parametrize(
    ("names", "count"),
    [([], 0), (["moon"], 1), (["moon", "moon2"], 1), (["moon", "salt"], 2), (["dam", "tea"], 2)],
)
def test_few_threads(starter, names, count):
    assert len(set(named(starter, names).values())) == count


@settings(max_examples=10)
@given(st.permutations(list(TEXTS)))
def test_the_order_of_threads_changes_only_names(detector, names):
    usual, found = named(detector, TEXTS), named(detector, names)
    assert adjusted_rand_score(list(usual.values()), [found[name] for name in usual]) == 1


def planted(sizes):
    """Texts that have half of their words, and of their vector, from their story."""
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    own = rng.integers(10**8, size=(len(sizes), 8))
    words = [(*rng.permutation(own[n])[:5], *rng.integers(10**8, size=4), "the") for n in truth]
    vectors = rng.normal(size=(len(sizes), 128))[truth] + rng.normal(size=(len(truth), 128))
    words = [tuple(map(str, some)) for some in words]
    return truth, (words, vectors.astype(np.float32), np.ones(len(truth), bool), len(truth))


def test_blocks_find_the_stories_even_one_too_large_for_a_block(monkeypatch):
    truth, texts = planted([100, *[1, 2, 3, 9] * 60])
    exact, sizes, clustered = stories.groups(*texts), [], stories._clustered
    monkeypatch.setattr(stories, "BLOCK", 32)
    monkeypatch.setattr(stories, "_clustered", lambda p, r: sizes.append(len(r)) or clustered(p, r))
    found = stories.groups(*texts)
    assert min(adjusted_rand_score(truth, some) for some in (exact, found)) > 0.97
    assert max(sizes) <= 32 and sum(sizes) < 2 * len(truth)


def test_many_texts_with_no_word_in_common(monkeypatch):
    monkeypatch.setattr(stories, "BLOCK", 4)
    words, vectors = [(letter * 5,) for letter in "abcdefgh"], np.eye(8, dtype=np.float32)
    assert len(set(stories.groups(words, vectors, np.ones(8, bool), 8))) == 8
