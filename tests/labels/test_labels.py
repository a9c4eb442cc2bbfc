"""Labels read the same everywhere, and the right class is flagged."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fakes import ENCODER, thread

import fhgraph
from fhgraph import Detector, InputError
from fhgraph.labels import plain
from fhgraph.labels.positive import positive_label

QUICK = ("--encoder", ENCODER, "--epochs", 1)


def labelled(*labels, header=None):
    return [thread(str(i), label, label_header=header) for i, label in enumerate(labels)]


def write_table(name, yes, no, header="label"):
    rows = [
        f"{i},,{' '.join(t.source.text.replace(',', '').split())},{yes if i % 5 else no}"
        for i, t in enumerate(fhgraph.load("sample"))
    ]
    Path(name).write_text("\n".join([f"id,parent,text,{header}", *rows]).replace('"', ""), "utf-8")


@pytest.mark.parametrize(
    ("fake", "other"),
    [
        ("misinformation", "legit"),
        ("Fake News", "real"),
        ("RUMOR", "Non_Rumor"),
        ("hoax", "news"),
        ("false", "true"),
        ("satire", "genuine"),
        ("not credible", "credible"),
        ("谣言", "非谣言"),
    ],
)
def test_the_usual_names_show_the_fake_whichever_is_rarer(fake, other):
    for labels in ([fake, other, other], [fake, fake, other]):
        assert positive_label(labelled(*labels)) == fake


@pytest.mark.parametrize(
    "labels",
    [(True, False), ("TRUE", "FALSE"), (1, 0), ("yes", "no"), (1, -1), (0, 1, 2), ("a", "b", "b")],
)
def test_other_names_need_the_positive_class(labels):
    with pytest.raises(InputError, match="--positive"):
        positive_label(labelled(*labels))
    assert positive_label(labelled(*labels), labels[0]) == labelled(*labels)[0].label


@pytest.mark.parametrize(
    ("header", "flagged"), [("is_fake", "1"), ("isRumor", "1"), ("veracity", "0"), ("is true", "0")]
)
def test_a_header_settles_yes_and_no(header, flagged):
    assert positive_label(labelled(0, 1, header=header)) == flagged


def test_spellings():
    assert {plain(n) for n in ("non-rumor", "Non Rumours", "NONRUMOR", "not_rumour")} == {
        "non-rumour"
    }
    assert len({plain(name) for name in ("1", "-1", "1.5", "10")}) == 4
    values = (True, np.True_, 1, np.int64(1), 1.0, " 1 ", float("nan"))
    assert [t.label for t in labelled(*values)] == ["true"] * 2 + ["1"] * 4 + [None]


@pytest.mark.parametrize(("yes", "no"), [("TRUE", "FALSE"), ("true", "false"), ("1", "0")])
def test_booleans_in_a_table_are_never_guessed(run, yes, no):
    write_table("t.csv", yes, no)
    run("data", "t.csv", "--out", "t.jsonl")
    for data in ("t.csv", "t.jsonl"):
        assert "--positive" in run("train", data, "--out", "m", *QUICK, status=2)
    found = json.loads(run("train", "t.csv", "--out", "m", "--positive", yes, "--json", *QUICK))
    assert (found["positive"], found["task"]) == (yes, "custom")


def test_a_header_a_task_or_new_names_settle_a_table(run):
    def flagged(*arguments):
        return json.loads(run("train", *arguments, "--out", "m", "--json", *QUICK))["positive"]

    write_table("asked.csv", "TRUE", "FALSE", "is_fake")
    write_table("t.csv", "TRUE", "FALSE")
    assert flagged("asked.csv") == "TRUE"
    assert flagged("t.csv", "--task", "true-false") == "false"
    assert flagged("t.csv", "--label-names", "true=rumour,false=non-rumour") == "rumour"
    assert "none of the labels" in run("data", "t.csv", "--label-names", "1=rumour", status=2)
    assert fhgraph.load("t.csv", label_names={True: "fake"})[1].label == "fake"


def test_a_fake_marked_true_is_not_evaluated_as_a_true_post(run, model):
    write_table("t.csv", "TRUE", "FALSE", "is_fake")
    Path("t.csv").write_text(Path("t.csv").read_text().replace(",,", ",,new "))
    assert "--label-names" in run("evaluate", model, "t.csv", status=2)
    names = ("--label-names", "true=rumour,false=non-rumour")
    assert "120 threads" in run("evaluate", model, "t.csv", *names)


def test_python_takes_integers_as_the_commands_do(sample):
    train, validation, test = (
        [replace(t, label=int(t.label == "rumour")) for t in p] for p in sample
    )
    detector = Detector(encoder=ENCODER, epochs=1, positive=1).fit(train, validation)
    assert (detector.labels, detector.positive) == (["0", "1"], "1")
    assert detector.evaluate(test)["threads"] == len(test)


def test_every_spelling_is_evaluated_and_an_unknown_label_is_named(run, model, detector):
    labels = ("non-rumor", "Non-Rumor", "false", "unverified")
    threads = [thread(label, label, text=f"new post number {i}") for i, label in enumerate(labels)]
    fhgraph.save(threads, "t.jsonl")
    scores = json.loads(run("evaluate", model, "t.jsonl", "--json"))
    assert [found["threads"] for found in scores["classes"].values()] == [2, 2]
    assert detector.evaluate(threads)["confusion"] == scores["confusion"]
    fhgraph.save([*threads, thread("odd", "legit")], "t.jsonl")
    assert "'legit'" in run("evaluate", model, "t.jsonl", status=2)


def test_a_label_that_the_terminal_cannot_show_is_escaped(tmp_path):
    fhgraph.save(labelled("谣言", "фейк"), tmp_path / "t.jsonl")
    command = [sys.executable, Path(__file__).parents[2] / "bin/fhgraph-data", tmp_path / "t.jsonl"]
    out = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert b"Threads: 2" in out and rb"\u8c23" in out
