"""Streaming, CSV, explanations, and the cache under damage and sharing."""

import csv
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from fakes import thread
from scipy.special import logit

import fhgraph
from fhgraph.datasets.jsonl import to_line
from fhgraph.runtime.store import Store

PREDICT = [sys.executable, Path(__file__).parents[2] / "bin/fhgraph-predict"]


def test_each_line_is_answered_before_the_next_is_sent(model):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*PREDICT, model, "-"], bufsize=0, **pipes) as process:
        for name in "ab":
            process.stdin.write(to_line(thread(name), set()) + b"\n")
            assert json.loads(process.stdout.readline())["id"] == name
        out, err = process.communicate(to_line(thread("c"), set()) + b"{oops\n")
    assert (json.loads(out)["id"], process.returncode) == ("c", 2)
    assert b"standard input, line 6: not JSON" in err


def test_csv_keeps_formulas_as_text(run, model):
    evil = ['=HYPERLINK("http://example.org")', "+1", "-1", "@SUM(A1)", "\t=1"]
    fhgraph.save([thread(f"={i}", text=text) for i, text in enumerate(evil)], "t.jsonl")
    run("predict", model, "t.jsonl", "--out", "scores.CSV", "--ranked", "--explain")
    with Path("scores.CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["text"] for row in rows} == {f"'{text} 0" for text in evil}
    assert all(row["id"].startswith("'=") for row in rows)
    scores = [float(row["p(rumour)"]) for row in rows]
    assert scores == sorted(scores, reverse=True)


def test_a_failure_keeps_the_old_output_and_no_output_is_an_input(run, model):
    Path("t.jsonl").write_bytes(to_line(thread("a"), set()) + b"{oops\n")
    Path("old.csv").write_text("mine")
    assert "line 2" in run("predict", model, "t.jsonl", "--out", "old.csv", status=2)
    assert Path("old.csv").read_text() == "mine" and len(list(Path().iterdir())) == 2
    assert "is an input" in run("predict", model, "t.jsonl", "--report", "t.jsonl", status=2)
    assert "is an input" in run(
        "evaluate", model, "sample", "--report", model / "model.json", status=2
    )
    assert "two outputs" in run("predict", model, "sample", "--out", "a", "--report", "a", status=2)


def test_an_effect_is_what_removing_the_reply_does(detector, sample):
    def score(t):
        return logit(detector.predict_proba([t])[0, 1])

    def without(t, gone):
        moved = [replace(p, parent=gone.parent) if p.parent == gone.id else p for p in t.posts]
        return replace(t, posts=[post for post in moved if post.id != gone.id])

    threads = [replace(t, posts=t.posts[:13]) for t in sample.test]
    records, trained = detector.explain(threads), {t.id: t.label for t in sample.train}
    assert any(r["replies"] for r in records) and any(r["nearest"] for r in records)
    for t, record in zip(threads, records, strict=True):
        effects = {reply.id: score(t) - score(without(t, reply)) for reply in t.posts[1:]}
        largest = sorted(effects, key=lambda name: -abs(effects[name]))[:3]
        expected = {name: effects[name] for name in largest if abs(effects[name]) >= 0.05}
        assert {r["id"]: r["effect"] for r in record["replies"]} == pytest.approx(
            expected, abs=1e-4
        )
        assert {near["id"]: near["label"] for near in record["nearest"]}.items() <= trained.items()


def test_no_reply_is_named_by_a_model_that_ignores_them(detector, sample):
    blind = fhgraph.Detector(
        "fhgraph-two-stage", encoder=detector.encoder.name, pretraining=1, epochs=1
    )
    assert not any(record["replies"] for record in blind.fit(*sample[:2]).explain(sample.test))


ITEMS = {f"key{i}": bytes([i]) * 3000 for i in range(50)}


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: b"not a database" * 99,
        lambda old: old[: len(old) // 2],
        lambda old: old[:4096] + bytes(len(old) - 4096),
        lambda old: old.replace(b"\7" * 9, b"\10" * 9, 1),
    ],
    ids=["overwritten", "cut", "zeroed", "one value"],
)
def test_a_damaged_cache_gives_nothing_wrong_and_is_rebuilt(empty_cache, damage):
    store = Store("test")
    store.put(ITEMS.items())
    store.path.write_bytes(damage(store.path.read_bytes()))
    found = dict(zip(ITEMS, store.get(list(ITEMS)), strict=True))
    missing = {key: value for key, value in ITEMS.items() if found[key] is None}
    assert missing and found | missing == ITEMS
    store.put(ITEMS.items())
    assert list(store.get(list(ITEMS))) == list(ITEMS.values())


def test_a_whole_entry_is_never_replaced(empty_cache):
    for value in (b"first", b"second"):
        Store("test").put([("a", value)])
    assert list(Store("test").get(["a"])) == [b"first"]


def test_a_cache_from_before_checksums_keeps_its_answers(empty_cache):
    store = Store("test")
    with closing(sqlite3.connect(store.path)) as db, db:
        db.execute("CREATE TABLE store (key TEXT PRIMARY KEY, value BLOB)")
        db.execute("INSERT INTO store VALUES ('a', x'01')")
    store.put([("b", b"\2")])
    assert list(store.get(["a", "b"])) == [b"\1", b"\2"]


def test_processes_share_a_new_cache(empty_cache):
    code = """if True:
        from fhgraph.runtime.store import Store
        for i in range(60):
            Store("test").put([(str(i), b"x" * 999)])
            assert all(Store("test").get([str(j) for j in range(i)]))
    """
    processes = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
