import random
from collections import defaultdict
from itertools import product

import networkx as nx
import numpy as np
import pytest
import torch
from fakes import trees
from hypothesis import given
from hypothesis import strategies as st

from fhgraph import InputError
from fhgraph.gen import shapes
from fhgraph.gen.diffusion import signal_schedule
from fhgraph.gen.growth import Growth
from fhgraph.gen.pretrain import random_tree
from fhgraph.gen.quality import measures
from fhgraph.gen.statistics import statistics
from fhgraph.gen.structure import Schedule, TreeModel
from fhgraph.gen.trees import canonical
from fhgraph.gen.vae import LATENT


def graph(tree):
    result = nx.DiGraph((parent, node) for node, parent in enumerate(tree) if node)
    result.add_node(0)
    return result


@pytest.fixture(scope="module")
def model():
    return TreeModel.pretrained(torch.device("cpu"))


@given(trees)
def test_statistics_match_networkx(tree):
    directed, g = graph(tree), graph(tree).to_undirected()
    degrees, replies = [d for _, d in g.degree], [d for _, d in directed.out_degree]
    assert statistics(tree)._asdict() == pytest.approx(
        {
            "nodes": g.number_of_nodes(),
            "edges": g.number_of_edges(),
            "density": nx.density(g),
            "max_degree": max(degrees),
            "min_degree": min(degrees),
            "mean_degree": np.mean(degrees),
            "assortativity": nx.degree_assortativity_coefficient(g) if len(g) > 2 else 0,
            "clustering": nx.average_clustering(g),
            "max_core": max(nx.core_number(g).values()),
            "diameter": nx.diameter(g),
            "depth": nx.eccentricity(g, 0),
            "root_degree": g.degree[0],
            "branching": np.mean([d for d in replies if d] or 0),
            "leaves": replies.count(0),
        },
        abs=1e-9,
    )


def every_tree(size):
    return [(-1, *parents) for parents in product(*map(range, range(1, size)))]


def test_canonical_forms_count_the_rooted_trees():
    assert [len(set(map(canonical, every_tree(n)))) for n in range(1, 9)] == [
        *(1, 1, 2, 4, 9, 20, 48, 115)  # OEIS A000081
    ]


@given(trees)
def test_the_decoder_can_reach_any_tree(tree):
    assert nx.is_isomorphic(graph(canonical(tree)), graph(tree))
    growth = Growth(len(tree))
    for parent in canonical(tree)[1:]:
        assert parent in growth.candidates()
        growth.attach(parent)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.sampled_from([1, 100]))
def test_any_latent_decodes_to_a_tree_of_the_size_asked(model, sizes, scale):
    torch.manual_seed(sum(sizes))
    for vae in (model.vae, TreeModel().vae):
        decoded = vae.decode(scale * torch.randn(len(sizes), LATENT), sizes)
        assert [len(tree) for tree in decoded] == sizes
        assert all(nx.is_arborescence(graph(tree)) for tree in decoded)


def test_diffusion_ends_in_noise():
    signal = signal_schedule()
    assert signal[0] == 1 and signal[-1].sqrt() < 0.01 and (signal.diff() < 0).all()


def test_the_shipped_weights_obey_their_conditions(model):
    rng = random.Random(99)
    wanted = [t for t in (random_tree(rng) for _ in range(300)) if 20 <= len(t) <= 128]
    conditions = [statistics(tree)._asdict() for tree in wanted]
    made = model.sample(conditions, seed=0)
    assert (np.abs(measures(made) / measures(wanted) - 1).mean(0) < 0.12).all()
    assert made == model.sample(conditions, seed=0) != model.sample(conditions, seed=1)


@pytest.mark.parametrize("tree", [[-1] + [0] * 11, [-1, *range(11)]], ids=["star", "chain"])
def test_fitting_moves_samples_to_the_data(tree):
    model = TreeModel.pretrained(torch.device("cpu"))

    def matches():
        return model.sample([{"nodes": 12}] * 50, seed=0).count(tree)

    before = matches()
    model.fit([tree] * 64, Schedule(1e-3, 20, 150, 1000), seed=0)
    assert before < 25 < 40 < matches()


def test_a_requested_shape(model):
    made = shapes.draw(model, [[-1]] * 10, {"posts": 30, "depth": 5}, 128, seed=0)
    assert measures(made)[:, :2].tolist() == [[30, 5]] * 10


def test_possible_sizes_are_those_that_exist():
    sizes = defaultdict(set)
    for size, *values in measures([t for n in range(1, 8) for t in every_tree(n)]).tolist():
        for asked in product(*([value, None] for value in values)):
            sizes[asked].add(size)
    for asked in product([None, *range(8)], repeat=3):
        shape = {k: v for k, v in zip(shapes.MEASURES[1:], asked, strict=True) if v is not None}
        if sizes[asked]:
            assert set(shapes.possible_sizes(shape, 7)) == sizes[asked], shape
        else:
            with pytest.raises(InputError, match="no tree"):
                shapes.possible_sizes(shape, 7)
