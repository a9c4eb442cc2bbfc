"""What a paper needs: folds, another test set, the field's scores, and LaTeX."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fakes import ENCODER, event
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score

import fhgraph
from fhgraph.comparison import protocols
from fhgraph.comparison.scores import run_scores
from fhgraph.labels import count_labels


@given(st.integers(20, 90))
def test_every_thread_is_in_one_fold(count):
    threads = event(count)
    splits = protocols.divide(threads, "kfold", None, None).splits
    ids = sorted(thread.id for thread in threads)
    assert sorted(thread.id for parts in splits for thread in parts.test) == ids
    assert all(sorted(t.id for part in parts for t in part) == ids for parts in splits)
    assert np.ptp([count_labels(parts.test)["rumour"] for parts in splits]) <= 1


@given(st.integers(0, 99))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, counts = np.arange(40) % 3, rng.integers(1, 4, (40, 3)) + np.array([0.1, 0.01, 0])
    probabilities = counts / counts.sum(1, keepdims=True)
    found = run_scores(probabilities, truth, ["a", "b", "c"], "a", 2)
    assert found["auc"][0] == pytest.approx(roc_auc_score(truth, probabilities, multi_class="ovr"))
    expected = f1_score(truth, 1 + probabilities[:, 1:].argmax(1), average=None)
    assert [found[f"f1({label})"][0] for label in "abc"] == pytest.approx(expected)


def test_another_dataset_less_the_overlap(run):
    names = ("fake", r"50% \input{x}_$")
    other = [replace(t, id=f"0-{i}") for i, t in enumerate(event(30, 1))] + event(60)[40:]
    fhgraph.save(event(60, labels=names), "a.jsonl")
    fhgraph.save(other, "b.jsonl")
    compare = "compare", "a.jsonl", "--test", "b.jsonl", "--methods", "svm", "--out", "c"
    compare += ("--encoder", ENCODER)
    summary = json.loads(run(*compare, "--seeds", 2, "--json"))
    assert summary["splits"][0]["copies"] == 20
    assert summary["splits"][0]["test"] == dict.fromkeys(names, 15)
    assert summary["results"][0]["f1"].keys() == set(names)
    tables = Path("c/results.tex").read_text("utf-8")
    assert r"F1, 50\% \textbackslash{}input\{x\}\_\$ & F1, fake \\" in tables
    assert all(line.startswith("%") for line in tables.splitlines() if r"\input" in line)
    assert "not two of them" in run(*compare, "--protocol", "kfold", status=2)
