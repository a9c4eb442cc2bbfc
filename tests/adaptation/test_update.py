from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from fakes import ENCODER, STORED, event
from hypothesis import given, settings
from hypothesis import strategies as st

import fhgraph
from fhgraph import Detector, InputError, Post, Thread
from fhgraph.adaptation.pool import Pool
from fhgraph.evaluation.calibration import expected_threshold
from fhgraph.methods import residual
from fhgraph.methods.residual import Prior, Residual


def unlabelled(threads):
    return [replace(thread, label=None) for thread in threads]


def accuracy(detector, threads):
    return np.mean([a == t.label for a, t in zip(detector.predict(threads), threads, strict=True)])


def test_an_update_learns_the_event_and_leaves_the_old_model(detector, sample, tmp_path):
    test, before = event(60, 1), detector.predict_proba(sample.test)
    for labels in [("rumour", "non-rumour"), ("non-rumour", "rumour")]:
        new = copy(detector).update(event(30, labels=labels))
        assert accuracy(new, event(60, 1, labels)) > 0.9
    assert (detector.predict_proba(sample.test) == before).all()
    assert not detector.model.taught

    new.adjust(recall=0.9).save(tmp_path)
    again = Detector.load(tmp_path)
    assert np.allclose(again.predict_proba(test), new.predict_proba(test))
    assert again.threshold == new.threshold != detector.threshold
    assert event(1)[0].source.text not in (tmp_path / "model.json").read_text()


def test_what_was_learnt_is_never_tested(detector):
    taught = event(12)
    new = copy(detector).update(taught)
    renumbered = [replace(thread, id=f"other-{thread.id}") for thread in taught]
    by_llm = event(4, 2, labelled_by="llm")
    scores = new.evaluate([*renumbered, *by_llm, *event(20, 1)])
    assert scores["threads"] == 20
    assert (scores["left_out"]["seen_in_training"], scores["left_out"]["model_labelled"]) == (12, 4)


@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.sampled_from(["rumour", "non-rumour", None])), max_size=7
    )
)
def test_only_the_labels_that_stand_count(detector, verdicts):
    threads, new, standing = event(6), copy(detector), {}
    for number, label in verdicts:
        standing[number] = thread = replace(threads[number], label=label)
        new.update([thread] if label else [], withdrawn=[] if label else [thread])
    kept = [thread for thread in standing.values() if thread.label]
    direct = copy(detector).update(kept) if kept else detector
    assert np.allclose(new.predict_proba(threads), direct.predict_proba(threads), atol=1e-3)


def test_a_failed_update_changes_nothing(detector):
    new = copy(detector).update(event(6))
    model = new.model
    for bad, message in [
        (event(4, 1, ("rumour", "rumuor")), "look like one"),
        (event(4, 1, ("rumour", "unsure")), "labelled 'unsure'"),
        (event(4, 1, ("rumour", "satire")), "labelled 'satire'"),
        ([*event(2), *event(2, 1, ("a", "b"))], "labelled 'a'"),
        (event(4, 1, ("a", "b")), "--positive"),
        (unlabelled(event(2)), "no thread has a label"),
    ]:
        with pytest.raises(InputError, match=message):
            new.update(bad)
    assert new.model is model


@pytest.mark.parametrize("first", [0, 1])
def test_new_names_are_matched_through_the_positive_class(detector, first):
    threads = event(20, labels=("Fake", "Real"))
    new = copy(detector).update(threads[first::2])
    assert new.positive == ("Fake", "rumour")[first]
    new.update(threads[1 - first :: 2])
    assert (new.labels, new.positive) == (["Real", "Fake"], "Fake")
    assert accuracy(new, event(40, 1, ("Fake", "Real"))) > 0.9
    own = copy(detector).update(event(1, labels=("keep", "")), positive="remove")
    assert own.labels == ["keep", "remove"]


def test_one_class_moves_its_neighbours_and_keeps_a_threshold(detector):
    new = copy(detector).update(event(40)[1::2] + unlabelled(event(40, 2)))
    scores = [d.predict_proba(event(40, 1))[:, 1] for d in (detector, new)]
    assert scores[1][1::2].mean() < min(0.2, scores[0][1::2].mean(), scores[1][::2].mean())
    assert 0.2 <= new.threshold < 0.8


def test_an_llm_teaches_until_people_show_it_to_mislead(detector, caplog):
    marks, test = {"labelled_by": "llm", "confidence": 0.9}, event(40, 1)
    good, bad = event(30, 2, **marks), event(30, 2, ("non-rumour", "rumour"), **marks)
    people = copy(detector).update(event(16))
    assert accuracy(copy(detector).update(good), test) > 0.9
    assert (
        np.abs(copy(people).update(good).predict_proba(test) - people.predict_proba(test)).max()
        > 0.01
    )
    assert "no weight" not in caplog.text
    for both in (copy(people).update(bad), copy(detector).update(bad).update(event(16))):
        assert np.allclose(both.predict_proba(test), people.predict_proba(test), atol=2e-3)
    assert "30 labels get no weight" in caplog.text


def test_a_person_wins_over_an_llm_in_any_order(detector):
    [person] = event(1)
    llm = replace(person, label="non-rumour", labelled_by="llm")
    for rounds in ([[person], [llm]], [[llm], [person]], [[person, llm]]):
        new = copy(detector)
        for threads in rounds:
            new.update(threads)
        assert [(label.number, label.confidence) for label in new.model.taught] == [(1, None)]


def test_labels_of_an_llm_do_not_train_from_scratch(sample, caplog):
    by_llm = event(8, labelled_by="llm")
    assert not {t.id for part in fhgraph.split([*sample.train, *by_llm]) for t in part} & {"0-0"}
    assert "Left out 8 threads that an LLM labelled" in caplog.text
    with pytest.raises(InputError, match="--from"):
        Detector(encoder=ENCODER).fit(by_llm)


def test_three_classes_and_other_methods(sample):
    three = [
        *event(24, labels=("true", "false")),
        *(replace(t, label="unverified") for t in sample.train[:12]),
    ]
    new = Detector(encoder=ENCODER, epochs=1).fit(three)
    new.update(event(30, 3, ("unverified", "true")))
    assert accuracy(new, event(30, 4, ("unverified", "true"))) > 0.5
    assert len(new.select(event(20, 5), 5)) == 5
    other = Detector("svm").fit(sample.train)
    assert np.allclose(
        Pool(other.model, sample.test).probabilities(other.model), other.predict_proba(sample.test)
    )
    for act in (lambda: other.update(event(4)), lambda: other.select(event(4), 2)):
        with pytest.raises(InputError, match="train the default"):
            act()


@pytest.mark.parametrize("folder", ["v4", "v5", "v6", "v7"])
def test_stored_models_can_be_updated(folder):
    old = Detector.load(STORED / folder / "model", encoder=ENCODER)
    assert accuracy(old.update(event(30)), event(40, 1)) > 0.8


def test_a_base_rate_is_kept_in_the_probabilities(detector, sample):
    rare = copy(detector).adjust(base_rate=0.02)
    new = copy(rare).update(event(1)).update([], withdrawn=event(1))
    assert np.allclose(new.predict_proba(sample.test), rare.predict_proba(sample.test), atol=1e-5)
    assert (new.base_rate, new.threshold) == (None, rare.threshold)


def test_probabilities_and_threshold_hold_when_only_doubtful_threads_are_labelled(monkeypatch):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(6000, 6)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    old = 4 * vectors[:, 0]
    chances = 1 / (1 + np.exp(-(old + 4 * vectors[:, 1] - 2)))
    truth = (rng.random(6000) < chances).astype(int)
    prior = Prior(*[np.c_[0 * old, old]] * 2, np.ones(6000), vectors)
    chosen = np.argsort(np.abs(old + 2 * vectors[:, 1] - 1))[:1500]
    monkeypatch.setattr(residual, "_LANDMARKS", 200)
    logits = Residual.fitted(np.zeros(2), prior.take(chosen), np.eye(2)[truth[chosen]]).logits(
        prior
    )
    found = 1 / (1 + np.exp(logits[:, 0] - logits[:, 1]))
    assert np.abs(found - chances).mean() < 0.06

    def macro_f1(flags):
        return np.mean(
            [
                2 * ((flags == c) & (truth == c)).sum() / ((flags == c).sum() + (truth == c).sum())
                for c in (0, 1)
            ]
        )

    best = max(macro_f1(chances >= cut) for cut in np.linspace(0.1, 0.9, 33))
    assert macro_f1(chances >= expected_threshold(chances, np.ones(6000))) > best - 0.005


def test_selection_skips_copies_and_what_was_seen(detector, sample):
    threads = unlabelled(event(30))
    near = [Thread(f"near{t.id}", [Post("p", None, f"{t.source.text} wow")]) for t in threads]
    pool = [*threads, *near, *sample.train, Thread("empty", [Post("p", None, "")])]
    picks = detector.select(pool, 100)
    assert sorted(t.id.removeprefix("near") for t in picks) == sorted(t.id for t in threads)
    assert detector.select(pool[::-1], 5) == picks[:5]
    new = copy(detector).update([replace(thread, label="rumour") for thread in picks[:10]])
    later = {t.id.removeprefix("near") for t in new.select(pool, 100)}
    assert later == {t.id.removeprefix("near") for t in picks[10:]}
    assert detector.select([], 3) == []
    with pytest.raises(InputError, match="count"):
        detector.select(pool, 0)


def test_selection_prefers_doubt_and_goes_on_past_one_shortlist(detector, monkeypatch):
    new, threads = copy(detector).update(event(10)), event(120, 1)
    pool = Pool(detector.model, threads)
    doubt = pool.probabilities(new.model).min(1)
    assert np.allclose(pool.probabilities(new.model), new.predict_proba(threads), atol=1e-4)
    assert doubt[pool.select(new.model, 10)].mean() > np.quantile(doubt, 0.7)
    monkeypatch.setattr("fhgraph.adaptation.selection._SHORTLIST", 32)
    monkeypatch.setattr("fhgraph.adaptation.selection._PICKS", 8)
    assert sorted(pool.select(new.model, 500)) == list(range(120))


def test_taught_threads_are_neighbours(detector):
    taught = event(10)
    model = copy(detector).update(taught).model
    found = model.nearest(taught, model.method.inspect(taught))
    assert any(found) and all(len(near) <= 3 for near in found)
    labels = {thread.id: thread.label for thread in taught}
    for thread, near in zip(taught, found, strict=True):
        assert all(
            n["id"] != thread.id and n["label"] == labels.get(n["id"], n["label"]) for n in near
        )
