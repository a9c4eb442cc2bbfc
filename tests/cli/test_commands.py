import io
import json
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from fakes import ENCODER, completion, good_completion

import fhgraph
from fhgraph.cli.main import COMMANDS

BIN = Path(__file__).parents[2] / "bin"
QUICK = ("--encoder", ENCODER, "--epochs", 2)


def test_the_whole_pipeline(run, server, monkeypatch):
    monkeypatch.setenv("FHGRAPH_LLM_BASE_URL", server.url)
    counts = json.loads(run("data", "sample", "--out", "data.jsonl", "--json"))
    assert (counts["threads"], counts["labels"]) == (120, {"non-rumour": 96, "rumour": 24})
    assert "holds 18 of 18" in run("generate", "data.jsonl", "--out", "made.jsonl", "--ratio", 0.5)
    assert "by replies" in run("quality", "data.jsonl", "made.jsonl", "--picture", "trees.png")
    assert Path("trees.png").read_bytes().startswith(b"\x89PNG")
    train = ("train", "data.jsonl", "--synthetic", "made.jsonl", "--out", "model", *QUICK)
    trained = json.loads(run(*train, "--json"))
    assert trained["threads"] == {"train": 96, "synthetic": 18, "validation": 12}
    assert trained["seconds_per_epoch"] > 0
    evaluated = json.loads(run("evaluate", "model", "data.jsonl", "--json"))
    assert (evaluated["threads"], evaluated["confusion"]) == (12, trained["test"]["confusion"])
    assert "Task: detection" in run("evaluate", "model", "data.jsonl")

    run("predict", "model", "data.jsonl", "--out", "scores.jsonl")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("data.jsonl").read_bytes())))
    piped = run("predict", "model", "-")
    assert piped == Path("scores.jsonl").read_text()
    rows = [json.loads(line) for line in piped.splitlines()]
    assert [row["id"] for row in rows] == [t.id for t in fhgraph.load("sample")]
    for row in rows:
        is_flagged = row["probabilities"]["rumour"] >= trained["threshold"]
        assert (row["label"] == "rumour", row["task"]) == (is_flagged, "detection")
    assert "saw" in run(*train, "--split-seed", 1, status=2)


def test_the_order_of_a_synthetic_file_does_not_change_the_model(run):
    run("generate", "sample", "--writer", "recombine", "--out", "a.jsonl")
    fhgraph.save(reversed(fhgraph.load("a.jsonl")), "b.jsonl")
    for name in "ab":
        run("train", "sample", "--synthetic", f"{name}.jsonl", "--out", name, *QUICK)
    assert run("predict", "a", "sample") == run("predict", "b", "sample")


def test_a_dry_run_sends_and_writes_nothing(run, server):
    options = ("--llm-base-url", server.url, "--llm-model", "m", "--out", "made.jsonl")
    plan = json.loads(run("generate", "sample", "--dry-run", "--json", *options))
    assert plan["threads"] == {"rumour": 100, "non-rumour": 100}
    assert plan["prompt_tokens"] > plan["requests"] > 0
    retold = json.loads(run("generate", "sample", "--dry-run", "--json", "--ratio", 0.5, *options))
    assert list(retold["threads"]) == ["rumour"]
    deep = json.loads(run("generate", "sample", "--dry-run", "--json", "--depth", 9, *options))
    assert deep["posts"] >= 10 * 200
    assert server.url in run("generate", "sample", "--dry-run", *options)
    assert not server.seen and not Path("made.jsonl").exists()


def test_a_short_file_exits_with_1(run, server):
    server.respond = lambda body: (200, completion("I cannot write that."))
    options = ("--llm-base-url", server.url, "--count", 2)
    assert "holds 0 of 2" in run("generate", "sample", "--out", "made.jsonl", *options, status=1)


def test_a_killed_run_resumes_and_repeats_only_what_was_in_flight(run, server):
    arguments = ["sample", "--out", "made.jsonl", "--count", "60", "--llm-base-url", server.url]
    arguments += ["--strategy", "mix"]
    halfway, killed = threading.Event(), threading.Event()

    def respond(body):
        if len(server.bodies) > 35:
            halfway.set()
            killed.wait(60)
        return good_completion(body)

    server.respond = respond
    with subprocess.Popen([sys.executable, BIN / "fhgraph-generate", *arguments]) as process:
        reached = halfway.wait(120)
        process.kill()
    killed.set()
    assert reached and 0 < len(fhgraph.load("made.jsonl")) < 60
    run("generate", *arguments)
    ids = [json.loads(line)["id"] for line in Path("made.jsonl").read_text().splitlines()]
    assert len(ids) == len(set(ids)) == 60
    repeats = Counter(map(json.dumps, server.bodies))
    assert 1 <= repeats.total() - len(repeats) <= 4  # the workers


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["data", "nowhere"], "does not exist"),
        (["data", ".", "--format", "pheme"], "holds no threads"),
        (["data", ".", "--out", "data.jsonl"], "is an input"),
        (["data", "sample", "--columns", "who=x"], "cannot map"),
        (["train", "sample", "--out", "m", "--base-rate", "2"], "base rate"),
        (["compare", "sample", "--out", "c", "--methods", "gcn+tall"], "cannot apply"),
        (["compare", "sample", "--out", "c", "--imbalance", "5"], "such as 0.05"),
        (["compare", "sample", "--out", "c", "--protocol", "official"], "no thread has"),
        (["data", "data.jsonl", "--out", "./data.jsonl"], "is an input"),
        (["data", "data.jsonl", "--out", "."], "is a folder"),
        (["train", "sample"], "--out"),
        (["train", "sample", "--out", "data.jsonl"], "is a file"),
        (["train", "sample", "--out", "data.jsonl/m"], "is a file"),
        (["train", "sample", "--out", "m", "--seed", "-1"], "--seed"),
        (["train", "sample", "--out", "m", "--epochs", "0"], "epochs"),
        (["train", "sample", "--out", "m", "--positive", "x"], "choose from"),
        (["train", "sample", "--out", "m", "--synthetic", "data.jsonl"], "not marked"),
        (["train", "sample", "--out", "m", "--method", "rbf", "--epochs", "2"], "no setting"),
        (["train", "sample", "--out", "m", "--method", "mine"], "unknown method"),
        (["data", "sample", "--format", "mine"], "unknown format"),
        (["predict", "nowhere", "sample"], "holds no model"),
        (["generate", "sample", "--out", "o", "--llm-base-url", "localhost:1"], "must look like"),
        (["generate", "sample", "--out", "o", "--writer", "recombine", "--ratio", "2"], "ratio"),
        (
            ["generate", "sample", "--out", "o", "--writer", "recombine", "--posts", "999"],
            "no tree",
        ),
    ],
)
def test_a_mistake_exits_with_2_and_one_line(run, arguments, message):
    fhgraph.save(fhgraph.load("sample"), "data.jsonl")
    before = Path("data.jsonl").read_bytes()
    last = run(*arguments, status=2).splitlines()[-1]
    assert last.startswith(f"fhgraph-{arguments[0]}: ") and message in last
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_a_label_cannot_steer_the_terminal(run):
    record = {"id": 1, "label": "\x1b[2J", "posts": [{"id": 1, "parent": None, "text": "x"}]}
    Path("data.jsonl").write_text(json.dumps(record))
    assert "\\x1b[2J" in run("data", "data.jsonl")


def test_one_command_lists_and_runs_the_others(run):
    assert {f"fhgraph-{name}" for name in COMMANDS} == {path.name for path in BIN.glob("*-*")}
    assert all(name in run("main") for name in COMMANDS)
    assert run("main", "data", "sample") == run("data", "sample")
    assert "invalid choice" in run("main", "trian", status=2)
    version = subprocess.check_output([sys.executable, "-m", "fhgraph", "--version"], text=True)
    assert version == run("train", "--version") == f"fhgraph {fhgraph.__version__}\n"
    assert f"version: {fhgraph.__version__}\n" in (BIN.parent / "CITATION.cff").read_text()


def test_scoring_imports_neither_scipy_nor_scikit_learn(model):
    code = (
        f"import sys, fhgraph.cli.predict as p; p.main([{str(model)!r}, 'sample']);"
        "print(sorted({'scipy', 'sklearn'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("\n[]\n")


def test_help_needs_no_heavy_library():
    names = ", ".join(f"fhgraph.cli.{name}" for name in ["main", *COMMANDS])
    code = f"import sys, {names}; print(sorted({{'torch', 'sklearn'}} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
