"""What the default learns from new stories, beside real threads or alone."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fakes import ENCODER, thread

import fhgraph
from fhgraph import Detector, Provenance
from fhgraph.methods.synthetic import Mixture
from fhgraph.splits.training_set import TrainingSet

LETTERS = {"fake": "aaabbbcccmmnnoo", "real": "aabbccmmmnnnooo"}


def threads(count, seed, origin=None, letters=LETTERS):
    rng = np.random.default_rng(seed)
    return [
        thread(
            f"{seed}{label}{i}",
            label,
            text="".join(rng.choice(list(own), 40)),
            synthetic=origin,
            event=f"{seed} {i}",
        )
        for label, own in letters.items()
        for i in range(count)
    ]


def new(derived_from=()):
    return Provenance("new", "writer", 0, derived_from, "", frozenset(), False, frozenset())


def fitted(train, **settings):
    return Detector(encoder=ENCODER, **settings).fit(train, threads(10, 1))


def test_a_good_writer_helps_both_heads_and_a_backward_one_gets_no_weight():
    real, test = threads(3, 0), threads(200, 2)
    backward = dict(zip(LETTERS, reversed(LETTERS.values()), strict=True))
    good, bad = (threads(150, 3, new(), letters) for letters in (LETTERS, backward))
    for heads in ("near", "far"):
        alone, helped = (
            fitted(real + more, heads=heads, synthetic_weight=1) for more in ([], good)
        )
        scores = [d.evaluate(test)["average_precision"] for d in (alone, helped)]
        assert scores[1] > scores[0] + 0.01
    real = threads(40, 0)
    misled = fitted(real + bad)
    assert misled.history[3:] == (0, 0)
    np.testing.assert_allclose(
        misled.predict_proba(test), fitted(real).predict_proba(test), atol=1e-3
    )


def test_synthetic_threads_weigh_no_more_than_the_rarest_class():
    origins = np.array([*range(48), *[-1] * 200])
    mixture = Mixture(np.array([1] * 8 + [0] * 40 + [0, 1] * 100), origins, np.arange(248))
    assert mixture.weights(1) == [0, 0.012, 0.04]


def test_an_event_is_left_out_with_its_retellings():
    origins = np.array([0, 1, 2, 3, 4, 1, -1])
    mixture = Mixture(np.zeros(7, int), origins, np.array([0, 1, 2, 3, 4, 1, 6]))
    groups = mixture.by_event(np.array([0, 0, 1, 2, -1, 0, 0])).groups
    assert groups[0] == groups[1] == groups[5] and len(set(groups)) == 5
    assert mixture.by_event(np.array([0, 0, 1, 1, -1, 0, 7])) is mixture


def test_a_story_that_imitates_one_example_counts_as_its_retelling():
    real = threads(3, 0)
    saw = {"fitted_on": frozenset(t.id for t in real), "fitted_content": None}
    shown = [("0fake1",), ("0fake1", "0real0"), ()]
    made = [
        thread(f"s{i}", "fake", synthetic=replace(new(ids), **saw)) for i, ids in enumerate(shown)
    ]
    assert TrainingSet(real + made, threads(3, 1), (), None, 0).origins()[6:] == [1, -1, -1]


def test_synthetic_threads_alone_train_a_detector_and_get_no_test_score(run):
    made = threads(100, 3, new())
    data = TrainingSet(made, None, (), None, 0)
    assert not {t.event for t in data.threads} & {t.event for t in data.validation}
    fhgraph.save(made, "made.jsonl")
    result = json.loads(run("train", "made.jsonl", "--out", "m", "--encoder", ENCODER, "--json"))
    assert result["test"] is None
    assert Detector.load(Path("m")).evaluate(threads(50, 2))["average_precision"] > 0.8
    with pytest.raises(fhgraph.InputError, match="nothing to evaluate"):
        Detector.load("m").evaluate(made)
