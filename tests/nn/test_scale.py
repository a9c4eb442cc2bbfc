"""What large inputs switch on, tried on small ones by lowering the limits."""

from collections import namedtuple

import numpy as np
import pytest
import torch
from fakes import ENCODER, settings_for, trees
from hypothesis import given
from hypothesis import strategies as st

from fhgraph import Detector, TextEncoder
from fhgraph.datasets.graphs import GraphDataset
from fhgraph.evaluation.duplicates import has_near_copy, word_pairs
from fhgraph.methods import ridge
from fhgraph.methods.baselines.classical import KernelSVM


def test_mapped_features_train_the_same_model_and_leave_no_file(sample, monkeypatch, empty_cache):
    def trained():
        return Detector(encoder=ENCODER, epochs=2).fit(*sample[:2]).predict_proba(sample.test)

    in_memory = trained()
    monkeypatch.setattr("fhgraph.runtime.memory_map.MAPPED_FROM", 0)
    assert isinstance(TextEncoder(ENCODER).encode_distinct(["a"]).vectors.base.base, np.memmap)
    np.testing.assert_array_equal(trained(), in_memory)
    assert {file.suffix for file in empty_cache.iterdir()} == {".sqlite"}

    monkeypatch.setattr("shutil.disk_usage", lambda folder: namedtuple("Usage", "free")(10))
    with pytest.raises(OSError, match="GB free in"):
        trained()


def test_features_that_do_not_fit_stay_behind_and_batches_are_sent(monkeypatch):
    monkeypatch.setattr("fhgraph.datasets.graphs.has_room", lambda device, features: False)
    graphs = GraphDataset([[-1, 0], [-1]], torch.ones(3, 2), device=torch.device("meta"))
    assert graphs.features.is_cpu
    assert graphs.batch(np.array([1, 0])).x.is_meta and graphs.sources().is_meta


@pytest.mark.parametrize("method", ["fhgraph", "rbf", "igcl", "g2gnn"])
def test_no_method_compares_more_threads_than_a_partition_holds(
    method, sample, monkeypatch, tmp_path
):
    monkeypatch.setattr("fhgraph.nn.partitions.LARGEST", 30)
    detector = Detector(method, **settings_for(method, epochs=2, pretraining=1)).fit(*sample[:2])
    weights = detector.model.method.network.state_dict()
    assert [len(cuts) for name, cuts in weights.items() if name.endswith("planes")] == [3]
    detector.save(tmp_path)
    loaded, found = Detector.load(tmp_path), detector.predict_proba(sample.test)
    alone = np.concatenate([loaded.predict_proba([thread]) for thread in sample.test])
    np.testing.assert_allclose(alone, found, atol=1e-4)


def test_machines_in_partitions_classify_even_where_one_has_one_class(monkeypatch):
    monkeypatch.setattr("fhgraph.nn.partitions.LARGEST", 50)
    torch.manual_seed(0)
    x, machine = torch.randn(500, 1) + 0.1 * torch.randn(500, 3), KernelSVM()
    labels = (x[:, 0] > -0.5).long() + (x[:, 0] > 0.8)
    [machine] = machine.fits(x[:400], labels[:400], [10], "balanced")
    assert (machine(x[400:]).argmax(1) == labels[400:]).float().mean() > 0.9


def test_the_inverse_by_halves():
    torch.manual_seed(0)
    lower = torch.randn(301, 301).tril() / 20 + torch.eye(301)
    ridge._invert_triangle(inverse := lower.clone())
    torch.testing.assert_close(inverse @ lower, torch.eye(301))


posts = st.lists(st.sampled_from("abcde"), max_size=25)


@given(st.lists(posts, min_size=1, max_size=8), st.lists(posts, max_size=4), st.integers(0, 3))
def test_looking_only_at_rare_pairs_misses_no_near_copy(known, others, cut):
    def cosine(*two):
        a, b = (set(word_pairs(post) or post) for post in two)
        return len(a & b) / max(1, len(a) * len(b)) ** 0.5

    asked = [*others, *(post[cut:] + ["z"] * (cut % 2) for post in known)]
    nearest = np.array([max(cosine(post, other) for other in known) for post in asked])
    is_clear = abs(nearest - 0.8) > 1e-9
    assert (has_near_copy(asked, known) == (nearest > 0.8))[is_clear].all()


@given(trees.filter(lambda tree: len(tree) > 1), st.integers(0, 100))
def test_a_thread_without_one_reply(tree, draw):
    reply = 1 + draw % (len(tree) - 1)
    graphs = GraphDataset([[-1, 0], tree], torch.arange(-2.0, len(tree))[:, None])
    batch = graphs.without(np.array([0, 1]), np.array([1, reply])).batch(np.array([1]))
    kept = [post for post in range(len(tree)) if post != reply]
    above = [tree[reply] if tree[post] == reply else tree[post] for post in kept[1:]]
    assert batch.x[:, 0].tolist() == kept
    assert batch.parents.tolist() == [-1, *map(kept.index, above)]
