import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from fakes import ENCODER, STORED, thread

import fhgraph
from fhgraph import Detector, InputError
from fhgraph.evaluation import metrics
from fhgraph.server.verdicts import VerdictFile


def fit(train, validation=None, **options):
    options = {"encoder": ENCODER, "epochs": 3, "device": "cpu"} | options
    return Detector(**options).fit(train, validation)


@pytest.mark.parametrize("method", ["fhgraph", "fhgraph-paper"])
def test_learns_three_classes_from_the_replies_alone(method):
    def make(i, label):
        made = thread(f"{label}{i}", label, [-1, 0, 0, 1][: 2 + i % 3], f"{label * 4} {i}")
        return replace(made, posts=[replace(made.source, text="the same"), *made.posts[1:]])

    split = fhgraph.split(make(i, label) for i in range(40) for label in ("ab", "mn", "xyz"))
    detector = fit(
        split.train, split.validation, method=method, positive="ab", epochs=40, batch_size=32
    )
    assert detector.predict(split.test) == [t.label for t in split.test]
    assert detector.task == "custom"


def test_a_saved_model_predicts_the_same_and_holds_no_post(detector, sample, tmp_path):
    detector.save(tmp_path)
    loaded = Detector.load(tmp_path, device="cpu")
    np.testing.assert_array_equal(*(d.predict_proba(sample.test) for d in (loaded, detector)))
    assert loaded.evaluate(sample.test) == detector.evaluate(sample.test)
    assert (loaded.task, loaded.positive) == ("detection", "rumour")
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".safetensors"]
    saved = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert not any(t.source.text[:20].encode() in saved for t in sample.train)


def test_a_score_does_not_depend_on_its_batch(sample, tmp_path, monkeypatch):
    detector, threads = fit(sample.train), [*sample.test, thread("no replies")]
    detector.encoder = fhgraph.TextEncoder(ENCODER, precision="float32", device="cpu")
    together = detector.predict_proba([*sample.train, *threads])[len(sample.train) :]
    monkeypatch.setenv("FHGRAPH_CACHE", str(tmp_path))  # so that the posts are encoded alone too
    detector.encoder = fhgraph.TextEncoder(ENCODER, precision="float32", device="cpu")
    alone = np.concatenate([detector.predict_proba([t]) for t in threads])
    np.testing.assert_allclose(alone, together, atol=1e-5)
    np.testing.assert_allclose(together.sum(1), 1)
    assert detector.predict_proba([]).shape == (0, 2)


def test_a_seed_repeats_a_run_and_leaves_the_callers_generator_alone(sample):
    state = torch.get_rng_state()
    a, b, c = (fit(sample.train, seed=seed).predict_proba(sample.test) for seed in (1, 1, 2))
    np.testing.assert_array_equal(a, b)
    assert (a != c).any()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("method", ["fhgraph", "fhgraph-paper"])
def test_validation_shapes_neither_the_weights_nor_the_scaling(sample, method):
    parts = (sample.validation, sample.test)
    a, b = (fit(sample.train, part, method=method, epochs=1) for part in parts)
    np.testing.assert_array_equal(a.predict_proba(sample.train), b.predict_proba(sample.train))


def test_the_order_of_the_threads_and_the_case_of_a_label_change_nothing(sample):
    shouted = [replace(sample.train[0], label=sample.train[0].label.upper()), *sample.train[1:]]
    a, b = (fit(train, sample.validation) for train in (sample.train, shouted[::-1]))
    np.testing.assert_array_equal(a.predict_proba(sample.test), b.predict_proba(sample.test))


def test_early_stopping_keeps_the_best_epoch(sample):
    stopped = fit(sample.train, sample.validation, method="gcn", epochs=200, patience=2)
    assert stopped.history.epochs == stopped.history.best_epoch + 2
    best = fit(sample.train, sample.validation, method="gcn", epochs=stopped.history.best_epoch)
    np.testing.assert_array_equal(*(d.predict_proba(sample.test) for d in (stopped, best)))


def test_replies_past_the_limit_are_not_read(sample):
    long, short = (thread("t", parents=[-1] + [0] * replies) for replies in (9, 2))
    limited = fit(sample.train, max_replies=2).predict_proba([long, short])
    whole = fit(sample.train, max_replies=None).predict_proba([long, short])
    np.testing.assert_allclose(*limited, atol=1e-6)
    assert abs(whole[0, 0] - whole[1, 0]) > 1e-5


def test_below_the_threshold_the_likeliest_other_class_wins():
    probabilities = np.array([[0.25, 0.7, 0.05], [0.1, 0.3, 0.6]])
    assert metrics.decide(probabilities, positive=0, threshold=0.2).tolist() == [0, 2]


def test_evaluation_leaves_out_what_the_model_saw(detector, sample):
    scores = detector.evaluate([*fhgraph.load("sample"), thread("unlabelled")])
    assert scores["threads"] == len(sample.test)
    assert scores["left_out"] == {"seen_in_training": 108, "synthetic": 0, "unlabelled": 1}
    right = np.equal(detector.predict(sample.test), [t.label for t in sample.test])
    assert scores["micro_f1"] == pytest.approx(right.mean())
    with pytest.raises(InputError, match="nothing to evaluate"):
        detector.evaluate(sample.train)
    with pytest.raises(InputError, match="the model's labels are"):
        detector.evaluate([thread("new", "satire")])


def test_mistakes(sample):
    with pytest.raises(InputError, match="in the training part too"):
        fit(sample.train, sample.train[:20])
    with pytest.raises(InputError, match="2 or more classes"):
        fit([t for t in sample.train if t.label == "rumour"])
    with pytest.raises(InputError, match="not trained"):
        Detector().predict(sample.test)


def test_damaged_and_newer_models_are_named(detector, tmp_path):
    detector.save(tmp_path)
    saved = json.loads((tmp_path / "model.json").read_text())
    for change, message in [({"fhgraph_format": 99}, "newer"), ({"labels": []}, "damaged")]:
        (tmp_path / "model.json").write_text(json.dumps(saved | change))
        with pytest.raises(InputError, match=message):
            Detector.load(tmp_path)
    detector.save(tmp_path)
    (tmp_path / saved["weights"]).write_bytes(b"cut")
    with pytest.raises(InputError, match="checksum"):
        Detector.load(tmp_path)


def test_saving_replaces_a_model_and_nothing_else(detector, sample, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    detector.save(tmp_path)
    fit(sample.train, seed=5).save(tmp_path)
    assert Detector.load(tmp_path).seed == 5
    assert sorted(p.suffix for p in tmp_path.iterdir()) == [".json", ".safetensors", ".txt"]
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(InputError, match="not an fhgraph model"):
        detector.save(tmp_path)


@pytest.mark.parametrize(
    "version", ["v1", "v2", "v2/rbf", "v2/g2gnn", "v3/rbf", "v4", "v5", "v6", "v7"]
)
def test_files_of_released_formats_still_open(version, tmp_path):
    """These were written by the release that introduced the format. Never write them again."""
    moved = str(shutil.copytree(ENCODER, tmp_path / "moved"))
    detector = Detector.load(STORED / version / "model", encoder=moved, device="cpu")
    detector.encoder.precision = "float32"
    threads = fhgraph.load(STORED / "v1/threads.jsonl")
    expected = json.loads((STORED / version / "probabilities.json").read_text())
    np.testing.assert_allclose(detector.predict_proba(threads), expected, atol=1e-4)
    fhgraph.save(threads, tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == (STORED / "v1/threads.jsonl").read_bytes()


def test_threads_of_the_third_format_and_verdicts_still_open(tmp_path):
    whole, post = threads = fhgraph.load(STORED / "v7/threads.jsonl")
    assert (whole.labelled_by, whole.confidence, whole.posts[1].label) == ("a-model", 0.8, "deny")
    assert (post.label, post.within.thread, post.within.depth) == ("deny", "flood", 1)
    fhgraph.save(threads, tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == (STORED / "v7/threads.jsonl").read_bytes()
    file = VerdictFile(shutil.copy(STORED / "v7/verdicts.sqlite", tmp_path))
    assert [(t.label, t.posts) for t in file.threads.values()] == [("rumour", whole.posts)]
    file.close()


def test_threads_of_the_second_format_still_open(tmp_path):
    threads = fhgraph.load(STORED / "v4/threads.jsonl")
    assert threads[0].label_header == "is_fake" and len(threads[-1].synthetic.fitted_content) == 6
    fhgraph.save(threads, tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == (STORED / "v4/threads.jsonl").read_bytes()
