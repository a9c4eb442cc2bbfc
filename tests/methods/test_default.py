"""The default method's heads, its calibration and its thresholds."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from fakes import ENCODER, STORED, thread
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, roc_auc_score

import fhgraph
from fhgraph import Detector, InputError
from fhgraph.evaluation import calibration, curves
from fhgraph.evaluation.decision import Decision
from fhgraph.methods import ridge
from fhgraph.methods.synthetic import Mixture


def points(count, width=6, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return F.normalize(torch.randn(count, width, generator=generator))


def test_leaving_out_a_thread_with_its_copies_and_retellings_equals_fitting_without_them():
    x, targets = points(30), points(30, 2)
    origins = np.array([*range(24), 0, 0, 3, 5, -1, 5])
    groups = np.array([0, 1, 1, *range(3, 24), 0, 0, 3, 5, 28, 5])  # 2 is a copy of 1
    head = ridge.KernelRidge()
    found, weights = head.fit(x, targets, origins, groups, 0.3), np.repeat([1, 0.3], [24, 6])

    def refitted(kept, at):
        peer = KernelRidge(alpha=0.15, kernel="rbf", gamma=1)
        return peer.fit(x[kept].numpy(), targets[kept].numpy(), weights[kept]).predict(at.numpy())

    for i in (0, 1, 5):
        np.testing.assert_allclose(found.scores[i], refitted(groups != i, x[[i]])[0], atol=1e-4)
    np.testing.assert_allclose(head(x).scores, refitted(origins > -2, x), atol=1e-4)
    assert head(x).nearest[:24, 0].tolist() == list(range(24)) and head(x).nearest.min() >= 0


@pytest.mark.parametrize("copies", [1, 3, 9])  # the last is more than the width
def test_the_linear_heads_left_out_scores(copies):
    x, targets = 9 * points(20), points(20, 2)
    groups = np.where(np.arange(20) < copies, 0, np.arange(20))
    found, x = (
        ridge.LinearRidge().fit(x, targets, groups >= 0, groups, 0, 15),
        (x - x.mean(0)).numpy(),
    )
    peer = Ridge(15 * 20, fit_intercept=False).fit(x[copies:], targets[copies:].numpy())
    np.testing.assert_allclose(found[:copies], peer.predict(x[:copies]), atol=1e-5)


def test_many_threads_are_divided_and_each_finds_its_own_cell(monkeypatch):
    monkeypatch.setattr("fhgraph.nn.partitions.LARGEST", 40)
    x, head = points(301), ridge.KernelRidge()
    targets = x[:, :2].sign()
    found = head.fit(x, targets, np.arange(301), np.arange(301), 0)
    assert len(head.planes) == 7
    assert head(x).nearest[:, 0].tolist() == list(range(301))
    assert (found.scores.sign() == targets).float().mean() > 0.8


def test_retellings_do_not_leak_a_left_out_label():
    """The labels are noise, so any skill on left-out threads would be a leak."""
    real, truth = points(500, 100), np.arange(500) < 60
    origins = np.concatenate([np.arange(500), np.tile(np.arange(60), 4)])
    x = torch.cat([real, real[origins[500:]] / 2 + points(240, 100, 1)])
    targets = F.one_hot(torch.tensor(truth[origins]).long()) - torch.tensor([0.88, 0.12])
    assert roc_auc_score(truth, left_out(x, targets, truth[origins], origins, origins)) < 0.6


def test_new_stories_do_not_leak_a_left_out_label():
    x, own = points(400, 100), np.arange(400)
    classes, origins = np.where(own < 200, own < 24, own % 2), np.where(own < 200, own, -1)
    targets = F.one_hot(torch.tensor(classes)) - torch.tensor([0.88, 0.12])
    assert roc_auc_score(classes[:200], left_out(x, targets, classes, origins, own)) < 0.62


def left_out(x, targets, classes, origins, groups):
    def fit(x, weight):
        return ridge.KernelRidge().fit(F.normalize(x), targets, origins, groups, weight).scores

    return Mixture(classes.astype(int), origins, groups).left_out(fit, x, 1)[:, 1]


def test_the_linear_head_weighs_synthetic_threads():
    x, targets, own = 9 * points(20), points(20, 2), np.arange(20)
    head, centred = ridge.LinearRidge(), (x - x[:12].mean(0)).numpy()
    found, weights = head.fit(x, targets, own < 12, own, 0.3, 2), np.where(own < 12, 1, 0.3)
    peer = Ridge(2 * 12, fit_intercept=False)
    np.testing.assert_allclose(
        head(x), peer.fit(centred, targets, weights).predict(centred), atol=1e-5
    )
    peer.fit(centred[1:], targets[1:], weights[1:])
    np.testing.assert_allclose(found[0], peer.predict(centred)[0], atol=1e-5)


def test_a_writers_style_is_taken_out():
    real = points(10)
    x, origins = torch.cat([real, real[:4] + 3]), np.array([*range(10), *range(4)])
    mixture = Mixture(np.zeros(14, int), origins, origins)
    torch.testing.assert_close(mixture.without_style(x), real[origins])


@pytest.fixture(scope="module")
def held():
    """Calibrated probabilities, of which about one in nine is positive."""
    rng = np.random.default_rng(0)
    chance = expit(rng.normal(-3, 2, 20000))
    return np.stack([1 - chance, chance], 1), (rng.random(20000) < chance).astype(int)


def test_platt_undoes_a_distortion_but_never_reverses_a_ranking(held):
    scores = 0.1 * np.log(held[0]) + [0, 5]
    scale, biases = calibration.platt(scores, held[1])
    restored = expit(np.diff(scale * scores + biases)[:, 0])
    assert curves.calibration(restored, held[1])["calibration_error"] < 0.01
    assert curves.calibration(restored**0.5, held[1])["calibration_error"] > 0.1
    assert calibration.platt(-scores, held[1])[0] > 0


def test_the_threshold_is_as_good_as_the_best(held):
    def validation_score(threshold):
        return f1_score(held[1], held[0][:, 1] >= threshold, average="macro")

    assert (
        validation_score(Decision(1, *held).chosen().threshold)
        > max(map(validation_score, np.arange(9) / 9)) - 0.003
    )


def test_targets_and_base_rates_hold_on_new_threads(held):
    decision = Decision(1, held[0][::2], held[1][::2])
    scores, truth = held[0][1::2], held[1][1::2]
    assert truth[scores[:, 1] >= decision.chosen(precision=0.7).threshold].mean() == pytest.approx(
        0.7, abs=0.05
    )
    assert (scores[truth == 1, 1] >= decision.chosen(recall=0.9).threshold).mean() == pytest.approx(
        0.9, abs=0.03
    )
    live = (truth == 0) | (np.arange(len(truth)) % 4 == 0)
    rare = decision.chosen(precision=0.3).chosen(base_rate=truth[live].mean())
    adjusted = rare.at_base_rate(scores[live])[:, 1]
    assert curves.calibration(adjusted, truth[live])["calibration_error"] < 0.01
    assert truth[live][adjusted >= rare.threshold].mean() == pytest.approx(0.3, abs=0.05)
    with pytest.raises(InputError, match="the most is"):
        Decision(0, held[0][:, ::-1], held[1]).chosen(precision=1)


def test_an_adjustment_is_saved_and_can_be_changed(model, sample, tmp_path):
    plain = Detector.load(model).predict_proba(sample.test)
    adjusted = Detector.load(model).adjust(recall=0.9, base_rate=0.01)
    assert (adjusted.predict_proba(sample.test)[:, 1] < plain[:, 1]).all()
    adjusted.save(tmp_path)
    loaded = Detector.load(tmp_path)
    assert (loaded.threshold, loaded.base_rate) == (adjusted.threshold, 0.01)
    assert loaded.adjust(base_rate=0.01).threshold == adjusted.threshold
    assert loaded.adjust(recall=0.2).threshold > adjusted.threshold
    with pytest.raises(InputError, match="train it again"):
        Detector.load(STORED / "v1/model", encoder=ENCODER).adjust(recall=0.5)


def test_times_do_not_move_a_score(detector, sample):
    def with_times(t, time):
        return replace(t, posts=[replace(post, time=time) for post in t.posts])

    timed, bare = ([with_times(t, x) for t in sample.test] for x in (datetime.now(UTC), None))
    np.testing.assert_array_equal(detector.predict_proba(timed), detector.predict_proba(bare))


def test_unlabelled_threads_join_the_contrast_and_their_labels_are_not_read(sample):
    def fitted(extra):
        return Detector(encoder=ENCODER, epochs=2).fit(*sample[:2], unlabelled=extra)

    none, labelled = fitted([]), fitted(sample.test)
    bare = fitted([replace(t, label=None) for t in sample.test])
    a, b, c = (d.predict_proba(sample.validation) for d in (none, labelled, bare))
    assert (a != b).any() and (b == c).all()
    with pytest.raises(InputError, match="12 seen in training"):
        labelled.evaluate(sample.test)
    with pytest.raises(InputError, match="held-out"):
        fitted(sample.validation)


def test_threads_unlike_the_training_ones_are_flagged():
    def made(name, label, letters):
        rng = np.random.default_rng(list(name.encode()))
        return thread(name, label, text="".join(rng.choice(list(letters), 30)))

    known = {"a": "aaaabcdefg", "b": "mmmmnopqrs"}
    split = fhgraph.split(made(f"{c}{i}", c, known[c]) for c in known for i in range(100))
    detector = Detector(encoder=ENCODER, epochs=1, positive="a").fit(*split[:2])
    new = [made(f"n{i}", None, "0123456789") for i in range(20)]
    usual, odd = ([r["unfamiliar"] for r in detector.explain(part)] for part in (split.test, new))
    assert np.mean(usual) < 0.25 and np.mean(odd) > 0.75
