"""Two gloo processes on loopback give what one process gives. Each has a cache of its own."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fakes import ENCODER

import fhgraph

PROGRAM = """
import contextlib, importlib, json, os, sys
import fhgraph
from fhgraph.runtime import torchrun
from fhgraph.encoding import encoder, tokenizer
from fhgraph.report import predictions
from fhgraph.comparison.runs import Runner

rank, name = torchrun.rank_and_size()[0], sys.argv[1]
os.makedirs(f"{name}{rank}")  # as on machines that share no disk
os.chdir(f"{name}{rank}")
os.environ["FHGRAPH_CACHE"] = "cache"
notes = {"encoded": 0, "tokenised": 0, "scored": 0, "runs": 0}

def count(owner, function, note, size):
    original = getattr(owner, function)
    def counted(*arguments, **options):
        notes[note] += size(arguments[1])
        return original(*arguments, **options)
    setattr(owner, function, counted)

count(encoder, "encode_tokens", "encoded", len)
count(tokenizer.BertTokenizer, "__call__", "tokenised", len)
count(predictions, "_records", "scored", len)
count(Runner, "run", "runs", lambda variant: 1)

def command(name, *arguments):
    with open(f"{name}.out", "a") as out, contextlib.redirect_stdout(out):
        return importlib.import_module(f"fhgraph.cli.{name}").main(arguments)

quick = ("--encoder", sys.argv[2], "--epochs", "2", "--device", "cpu", "--json")
notes["status"] = [command("train", "sample", "--out", "model", *quick)]
notes["encoded to train"], notes["tokenised to train"] = notes["encoded"], notes["tokenised"]
with fhgraph.distributed():
    split = fhgraph.split(fhgraph.load("sample"))
    detector = fhgraph.Detector(encoder=sys.argv[2], epochs=2, device="cpu").fit(*split[:2])
    notes["probabilities"] = detector.predict_proba(fhgraph.load("../many.jsonl")).tolist()
    detector.save("../saved by all")
    try:
        detector.predict_proba(split.test[rank:] * (name == "shared"))
    except fhgraph.InputError as error:
        notes["different threads"] = str(error)
model, cpu = f"../{name}0/model", ("--device", "cpu")
notes["status"] += [
    command("predict", model, "../many.jsonl", "--explain", "--report", "r.html", *cpu),
    command("evaluate", model, "../many.jsonl", "--json", *cpu),
    command("compare", "sample", "--out", "c", "--methods=fhgraph,logistic", "--seeds=3", *quick),
    command("data", "sample"),
]
notes["runs to compare"] = notes["runs"]
if name == "shared":
    notes["refused"] = [
        command("predict", model, "-"),
        command("compare", "sample", "--out", "d", "--methods", "gcn+learning_rate=1e30", *quick),
    ]
with open("notes.json", "w") as file:
    json.dump(notes, file)
"""


@pytest.fixture(scope="module")
def folders(tmp_path_factory, sample):
    """Where one process worked alone, and where the first and the second of two did."""
    work = tmp_path_factory.mktemp("cluster")
    (work / "program.py").write_text(PROGRAM)
    many = [
        fhgraph.Thread(f"n{i}", [fhgraph.Post("0", None, f"{i} {t.source.text}")], t.label)
        for i, t in enumerate(sample.train * 6)
    ]
    fhgraph.save([*many, *sample.test], work / "many.jsonl")  # three batches, so one sits out
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    loopback = socket.if_indextoname(1)
    env = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback}
    env["PYTHONPATH"] = str(Path(fhgraph.__file__).parents[1])
    for name, launcher in {"alone": [], "shared": torchrun}.items():
        command = [sys.executable, *launcher, "program.py", name, ENCODER]
        subprocess.run(command, cwd=work, env=env, check=True, timeout=600)
    return [work / name for name in ("alone0", "shared0", "shared1")]


@pytest.fixture
def notes(folders):
    return [json.loads((folder / "notes.json").read_text()) for folder in folders]


def test_the_work_is_divided_and_none_is_done_twice(notes):
    alone, first, second = notes
    assert all(set(each["status"]) == {0} for each in notes)
    for work in ("encoded to train", "tokenised to train", "scored", "runs to compare"):
        assert 0 < first[work] < alone[work] == first[work] + second[work], work


def test_training_and_scoring_give_the_same(folders, notes):
    alone, first, _ = ((folder / "predict.out").read_text().splitlines() for folder in folders)
    assert len(alone) == 588
    for one, two in zip(map(json.loads, alone), map(json.loads, first), strict=True):
        assert one["probabilities"] == pytest.approx(two["probabilities"], abs=1e-5)
        assert all(one[field] == two[field] for field in ("id", "label", "unfamiliar"))
    for each in notes[1:]:
        np.testing.assert_allclose(each["probabilities"], notes[0]["probabilities"], atol=1e-5)
    alone, first = ([file.name for file in f.glob("model/weights*")] for f in folders[:2])
    assert alone == first != []  # named by their checksum
    alone, first = (json.loads((f / "evaluate.out").read_text()) for f in folders[:2])
    assert alone["confusion"] == first["confusion"]


def test_comparisons_give_the_same(folders):
    alone, first = (json.loads((f / "c/results.json").read_text())["results"] for f in folders[:2])
    assert [row["macro_f1"] for row in alone] == [row["macro_f1"] for row in first]
    assert len(list(folders[1].glob("c/runs/*/*.json"))) == 6


def test_only_the_first_process_prints_and_writes(folders):
    _, first, second = folders
    assert (first / "r.html").exists() and (first / "data.out").read_text()
    assert not any(file.read_text() for file in second.glob("*.out"))
    assert not any((second / name).exists() for name in ("model", "r.html", "c/results.json"))


def test_all_processes_may_save_to_one_folder(folders, notes):
    loaded = fhgraph.Detector.load(folders[0].parent / "saved by all")
    found = loaded.predict_proba(fhgraph.load(folders[0].parent / "many.jsonl"))
    np.testing.assert_allclose(found, notes[1]["probabilities"], atol=0.02)


def test_every_process_hears_of_a_mistake(notes):
    for each in notes[1:]:
        assert "differ in their threads" in each["different threads"]
        assert each["refused"] == [2, 2]
