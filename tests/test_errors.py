"""A mistake raises InputError. A failure that is nobody's mistake does not, and loses nothing."""

import random
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from fakes import ENCODER

import fhgraph
from fhgraph import Detector, InputError, Post, Thread, ThreadGenerator

MISTAKES = {
    "no setting 'epoch'": lambda d: Detector(epoch=3),
    "whole number": lambda d: Detector(epochs="3"),
    "true or false": lambda d: Detector(standardise="no"),
    "the seed": lambda d: Detector(seed=-1),
    "unknown device": lambda d: Detector(device="cuda:x"),
    "no setting 'stratgy'": lambda d: ThreadGenerator(stratgy="mix"),
    "count is": lambda d: (
        ThreadGenerator(writer="recombine").fit(fhgraph.load("sample")).sample("2")
    ),
    "a list of threads": lambda d: d.predict("The dam has burst"),
    "Thread objects": lambda d: d.predict([{"id": "1", "posts": []}]),
    "not 'a'": lambda d: Detector().fit(["a", "b"]),
    "not 'b'": lambda d: fhgraph.split(["b"]),
    "not 'c'": lambda d: fhgraph.save(["c"], "never"),
    "not 'd'": lambda d: ThreadGenerator(writer="recombine").fit(["d"]),
    "not 'e'": lambda d: d.evaluate(["e"]),
    "is nan": lambda d: Thread("t", [Post("1", None, float("nan"))]),
    "nan": lambda d: d.encoder.encode([float("nan")]),
    "Post objects": lambda d: Thread("t", ["The dam has burst"]),
    "a datetime": lambda d: Thread("t", [Post("1", None, "text", "2026-01-01")]),
    "must be a number": lambda d: d.adjust(recall="0.9"),
    "must be a list": lambda d: fhgraph.compare([], "never", "fhgraph"),
    "the setting 'seed'": lambda d: fhgraph.compare([], "never", seed=1),
    "a path": lambda d: fhgraph.load(None),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_in_python(message, detector, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        MISTAKES[message](detector)
    assert not Path("never").exists()


def test_running_out_of_memory_is_no_damaged_model(run, model, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "load_state_dict", lambda *_: torch.empty(10**17))
    with pytest.raises(RuntimeError, match="allocate memory"):
        Detector.load(model)
    run("predict", model, "sample", status=1)


def test_a_precision_out_of_reach_keeps_the_model(run):
    rng, threads = random.Random(0), fhgraph.load("sample")
    fhgraph.save([replace(t, label=rng.choice(["fake", "real"])) for t in threads], "noise.jsonl")
    arguments = ("noise.jsonl", "--out", "m", "--encoder", ENCODER, "--epochs", 1)
    assert "is saved in m" in run("train", *arguments, "--precision", 0.99, status=2)
    assert len(Detector.load("m").predict(threads)) == 120
