"""What a model has seen is told by content, and never enters a score."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
from fakes import ENCODER, STORED, thread
from sklearn.metrics import roc_auc_score

import fhgraph
from fhgraph import Detector, InputError, Post, Thread
from fhgraph.splits.training_set import TrainingSet
from fhgraph.thread import content_key

QUICK = ("--encoder", ENCODER, "--epochs", 1)
SAMPLE = fhgraph.load("sample")


def numbered(threads, start=1):
    return [replace(t, id=str(i)) for i, t in enumerate(threads, start)]


def thrice():
    """Labels that are noise, on threads that each occur three times."""
    rng = random.Random(0)
    return numbered([replace(t, label=rng.choice(["fake", "real"])) for t in SAMPLE] * 3)


def key(*texts):
    return content_key(
        Thread("t", [Post(str(i), "0" if i else None, t) for i, t in enumerate(texts)])
    )


def test_a_copy_may_differ_in_all_but_its_words():
    text = "The ferry is withdrawn for good"
    copies = [[text, "a later reply"], [f"RT @someone: {text.upper()}! https://example.org/a"]]
    assert {key(*texts) for texts in copies} == {key(text)}
    assert key("The ferry is not withdrawn for good") != key(text)
    assert key("Thoughts?", "That bridge looks unsafe") != key("Thoughts?", "What a lovely dog")


def test_ids_decide_nothing(run):
    january, february = numbered(SAMPLE[:70]), numbered(SAMPLE[70:])
    files = {"jan": january, "feb": february, "again": numbered(january, 1001)}
    for name, threads in files.items():
        fhgraph.save(threads, name)
    trained = json.loads(run("train", "jan", "--out", "m", "--json", *QUICK))
    seen = trained["threads"]["train"] + trained["threads"]["validation"]
    new, again = (json.loads(run("evaluate", "m", name, "--json")) for name in ("feb", "again"))
    assert (new["threads"], new["left_out"]["seen_in_training"]) == (50, 0)
    assert (again["threads"], again["left_out"]["seen_in_training"]) == (70 - seen, seen)
    run("train", "jan", "--unlabelled", "feb", "--out", "m", *QUICK)
    assert "50 seen in training" in run("evaluate", "m", "feb", status=2)


def test_threads_of_two_files_may_share_their_ids():
    both = numbered(SAMPLE[:70]) + numbered(SAMPLE[70:])
    split = fhgraph.split(both)
    assert [len(part) for part in split] == [96, 12, 12] and fhgraph.split(both[::-1]) == split
    detector = Detector(encoder=ENCODER, epochs=1).fit(*split[:2])
    assert detector.evaluate(both)["threads"] == 12


def test_copies_earn_no_test_score(run, tmp_path):
    fhgraph.save(thrice(), "t.jsonl")
    found = json.loads(run("train", "t.jsonl", "--out", "m", "--json", *QUICK))
    # Of 36 test threads, the three copies of one happen to be there together.
    assert found["test"]["macro_f1"] is None and found["left_out"]["seen_in_training"] == 33
    marked = [replace(t, split="test" if i < 50 else "train") for i, t in enumerate(thrice())]
    fhgraph.save(marked, "t.jsonl")
    printed = run("train", "t.jsonl", "--out", "m", *QUICK)
    assert "No test score" in printed and "50 seen in training" in printed
    with pytest.raises(InputError, match="is a copy"):
        fhgraph.compare(marked, tmp_path, ["rbf"], seeds=1, encoder=ENCODER)


def test_a_comparison_leaves_copies_out_and_counts_them(tmp_path):
    threads = numbered(SAMPLE + SAMPLE[:60])
    split = fhgraph.split(threads)
    known = {t.source.text for t in split.train + split.validation}
    copies = sum(t.source.text in known for t in split.test)
    [found] = fhgraph.compare(threads, tmp_path, ["rbf"], seeds=1, encoder=ENCODER)["splits"]
    assert found["copies"] == copies > 0
    assert sum(found["test"].values()) == len(split.test) - copies


def test_copies_give_calibration_no_skill():
    decision = Detector(encoder=ENCODER, epochs=1).fit(thrice()).model.decision
    assert roc_auc_score(decision.truth, decision.probabilities[:, 1]) < 0.62


@pytest.mark.parametrize("threads", [thrice(), numbered(SAMPLE + SAMPLE[:15])])
def test_no_copy_of_a_training_thread_validates(threads):
    data = TrainingSet(threads, None, [], None, 0)
    assert not set(map(content_key, data.threads)) & set(map(content_key, data.validation))
    assert set(data.validation_classes) == {0, 1}


def test_what_a_generator_saw_is_known_under_other_ids(tmp_path):
    january, february = fhgraph.split(numbered(SAMPLE[:70])), fhgraph.split(numbered(SAMPLE[70:]))
    made = fhgraph.ThreadGenerator(writer="recombine").fit(january.train).sample(3)
    fhgraph.save(made, tmp_path / "made.jsonl")
    train = february.train + fhgraph.load(tmp_path / "made.jsonl")
    detector = Detector(encoder=ENCODER, epochs=1).fit(train, february.validation)
    scores = detector.evaluate(february.test + numbered(january.train, 1001))
    assert scores["threads"] == len(february.test)
    assert TrainingSet(train, february.validation, [], None, 0).origins()[-3:] == [-1] * 3


def test_an_older_model_still_knows_its_threads_by_id():
    folder = STORED / "v3/rbf/model"
    name = json.loads((folder / "model.json").read_text())["seen"][0]
    seen = Detector.load(folder, encoder=ENCODER).model.seen
    np.testing.assert_array_equal([thread(name) in seen, thread("new") in seen], [True, False])
