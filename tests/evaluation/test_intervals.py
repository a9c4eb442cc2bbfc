"""Test scores come with intervals, and only where they are defined and supported."""

import json

import numpy as np
import pytest
from fakes import ENCODER, thread
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import fhgraph
from fhgraph.cli.printing import score_lines
from fhgraph.evaluation import metrics
from fhgraph.evaluation.intervals import scores_with_intervals


def scored(truth, said, weight=1.0):
    truth, weights = np.array(truth), np.full(len(truth), weight)
    return scores_with_intervals(np.eye(2)[said], truth, weights, ["real", "fake"], 1, 0.5)


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), max_size=30))
def test_scores_match_scikit_learn(pairs):
    truth, said = np.array([(0, 0), (1, 2), (2, 2), *pairs]).T
    found = metrics.measure(np.eye(3)[said], truth, "abc", 0, 0.5)
    for kind in ("macro", "micro"):
        assert found[f"{kind}_f1"] == pytest.approx(f1_score(truth, said, average=kind))


def test_a_perfect_small_test_has_a_wide_interval_and_copies_do_not_narrow_it():
    truth = [0] * 10 + [1] * 5
    once, tenfold, copied = scored(truth, truth), *(scored(*[truth * 10] * 2, w) for w in (1, 0.1))
    low, high = once["intervals"]["macro_f1"]
    assert once["macro_f1"] == high == 1 and low < 0.8 < tenfold["intervals"]["macro_f1"][0]
    assert copied["intervals"]["macro_f1"] == pytest.approx([low, high], abs=0.01)
    assert f"macro-F1 1.000 [{low:.3f}, 1.000]" in "".join(score_lines(once | {"left_out": {}}))


def test_intervals_cover_the_true_score():
    rng, chances = np.random.default_rng(0), np.array([0.72, 0.08, 0.06, 0.14])
    true, hits = metrics.from_confusion(chances.reshape(2, 2))["macro_f1"], []
    for _ in range(200):
        low, high = scored(*np.divmod(rng.choice(4, 100, p=chances), 2))["intervals"]["macro_f1"]
        hits.append(low <= true <= high)
    assert 0.91 <= np.mean(hits) <= 0.99


def test_what_is_undefined_is_none():
    absent, silent = scored([1] * 20, [1] * 20), scored([0, 1] * 10, [0] * 20)
    assert absent["macro_f1"] is absent["average_precision"] is None
    assert absent["classes"]["real"]["recall"] is None
    assert (silent["classes"]["fake"]["precision"], silent["classes"]["fake"]["f1"]) == (None, 0)


def test_three_positives_give_no_figure(run):
    threads = [thread(str(i), "real", text=f"all is calm on day {i}") for i in range(50)]
    threads += [thread(f"f{i}", "fake", text=f"zzz zzz zzz zzz {i}") for i in range(3)]
    fhgraph.save(threads, "t.jsonl")
    arguments = ("train", "t.jsonl", "--out", "m", "--encoder", ENCODER, "--epochs", 1)
    printed = run(*arguments).partition("Test part")[2]
    assert "6 threads: macro-F1 -, micro-F1 -" in printed and "1.000" not in printed
    assert json.loads(run(*arguments, "--json"))["test"]["macro_f1"] is None
