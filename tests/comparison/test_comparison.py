import csv
import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from fakes import ENCODER, STORED, Scripted, thread

import fhgraph
from fhgraph import InputError, Post, Thread
from fhgraph.comparison import protocols, replies, scores, variants
from fhgraph.comparison.folder import Folder
from fhgraph.comparison.summary import summarise
from fhgraph.labels import count_labels
from fhgraph.methods import METHODS

START = datetime(2026, 1, 1, tzinfo=UTC)
QUICK = {"encoder": ENCODER, "epochs": 2, "device": "cpu"}


def timed(name, label, event, minutes):
    posts = [
        Post(str(i), "0" if i else None, f"{label} {name} {i}", START + timedelta(minutes=m))
        for i, m in enumerate(minutes)
    ]
    return Thread(name, posts, label, event)


THREADS = [
    timed(f"t{i:03}", "fake" if i % 3 == 0 else "real", f"e{i % 4}", [i, i + 1, i + 30])
    for i in range(300)
]


def ids(part):
    return {t.id for t in part}


def test_the_command_stores_resumes_and_extends(run, monkeypatch):
    options = ("compare", "sample", "--out", "c", "--encoder", ENCODER, "--epochs", 2)
    options += ("--imbalance", "natural,10%", "--json")
    first = json.loads(run(*options, "--methods", "logistic", "--seeds", 2))
    stored = {path: path.stat().st_mtime_ns for path in Path("c/runs").rglob("*.json")}
    more = ("--methods", "logistic,fhgraph", "--seeds", 3)
    second = json.loads(run(*options, *more))
    assert len(stored) == 4 and all(path.stat().st_mtime_ns == t for path, t in stored.items())
    rows = {(row["method"], row["imbalance"]): row for row in second["results"]}
    assert set(rows) == {(m, k) for m in ("fhgraph", "logistic") for k in (None, 0.1)}
    own, other = rows["fhgraph", None], rows["logistic", None]
    assert other["macro_f1"]["each"][:2] == first["results"][0]["macro_f1"]["each"]
    gap = other["macro_f1"]["mean"] - own["macro_f1"]["mean"]
    assert other["difference"]["mean"] == pytest.approx(gap) and own["difference"] is None
    assert second["splits"][1]["train"] == {"non-rumour": 76, "rumour": 8}

    third = json.loads(run(*options, *more, "--replies", "0,99"))
    assert [row["macro_f1"] for row in third["results"]] == [r["macro_f1"] for r in rows.values()]
    assert third["results"][0]["early"][1]["macro_f1"]["mean"] == own["macro_f1"]["mean"]
    assert json.loads(Path("c/results.json").read_text()) == third
    table = list(csv.DictReader(Path("c/results.csv").read_text("utf-8-sig").splitlines()))
    assert float(table[0]["macro_f1_mean"]) == own["macro_f1"]["mean"]
    assert f"| fhgraph | 3 | {own['macro_f1']['mean']:.3f}" in Path("c/results.md").read_text()
    assert {path.name for path in Path("c").glob("*.png")} == {"imbalance.png", "replies.png"}
    assert "differs in its settings" in run(*options, *more, "--epochs", 3, status=2)
    monkeypatch.setattr(
        METHODS["fhgraph"], "settings", replace(METHODS["fhgraph"].settings, hidden=7)
    )  # an upgrade
    assert "other settings" in run(*options, *more, status=2)
    assert "differs in its protocol" in run(*options, *more, "--inner", status=2)


def test_a_run_scores_as_the_same_detector_trained_alone(tmp_path, sample):
    [row] = fhgraph.compare(fhgraph.load("sample"), tmp_path, ["fhgraph"], seeds=1, **QUICK)[
        "results"
    ]
    alone = fhgraph.Detector(**QUICK).fit(*sample[:2])
    assert row["micro_f1"]["mean"] == alone.evaluate(sample.test)["micro_f1"]
    assert row["too_few_threads"] and "| fhgraph | 1 | - |" in (tmp_path / "results.md").read_text()
    stored = json.loads((tmp_path / "runs/fhgraph/natural-seed0.json").read_text())
    np.testing.assert_allclose(
        stored["tests"]["whole"]["probabilities"], alone.predict_proba(sample.test), atol=1e-6
    )


def test_synthetic_threads_are_made_from_each_splits_own_training_part(tmp_path):
    threads = fhgraph.load("sample")
    options = {"seeds": 2, "llm": Scripted(), "max_posts": 3, **QUICK}
    [row] = fhgraph.compare(threads, tmp_path, ["fhgraph+llm"], **options)["results"]
    assert (row["writer"], row["synthetic"]) == ("scripted", 200)
    for seed in range(2):
        made = fhgraph.load(tmp_path / f"synthetic/new-llm-natural-seed{seed}.jsonl")
        assert made[0].synthetic.fitted_on == ids(fhgraph.split(threads, seed).train)


def test_no_post_is_written_that_no_method_reads(tmp_path):
    options = {"seeds": 1, "llm": Scripted(), "strategy": "mix", **QUICK}
    for methods, most in (["logistic+llm"], 1), (["logistic+llm", "gcn+llm+max_replies=2"], 3):
        fhgraph.compare(fhgraph.load("sample"), tmp_path, methods, **options)
        made = fhgraph.load(tmp_path / f"synthetic/llm-{most}-posts-natural-seed0.jsonl")
        assert max(len(t.posts) for t in made) == most
    del options["strategy"]  # a folder goes on with its retellings
    rows = fhgraph.compare(fhgraph.load("sample"), tmp_path, ["rbf+llm"], **options)["results"]
    assert {row["synthetic"] for row in rows} == {20}


def test_changed_times_are_not_joined_to_stored_runs(tmp_path):
    fhgraph.compare(THREADS, tmp_path, ["logistic"], seeds=1, minutes=[5], **QUICK)
    slower = [timed(t.id, t.label, t.event, [i, i + 9, i + 30]) for i, t in enumerate(THREADS)]
    with pytest.raises(InputError, match="differs in its times"):
        fhgraph.compare(slower, tmp_path, ["logistic"], seeds=2, minutes=[5], **QUICK)


def test_near_duplicates_are_counted(tmp_path):
    def part(*texts):
        return [thread(text, "a", text=text) for text in texts]

    known = "the dam above the town has burst its walls"
    split = fhgraph.Split(part(known), [], part(f"@a {known.upper()}!", "all is quiet in the town"))
    folder = Folder(tmp_path, {})
    assert folder.split(folder.add_split(split))["near_duplicates"] == 1


@pytest.mark.parametrize("name", ["random", "events", "time"])
def test_protocols_keep_the_parts_apart(name):
    for seed, split in enumerate(protocols.divide(THREADS, name, None, 3).splits):
        assert sorted(t.id for part in split for t in part) == sorted(ids(THREADS))
        inner = protocols.inner(split, seed)
        assert sorted(t.id for part in inner for t in part) == sorted(
            ids(THREADS) - ids(split.test)
        )
        if name == "events":
            for train, validation, test in (split, inner):
                assert not {t.event for t in test} & {t.event for t in train + validation}
        if name == "time":
            assert max(ids(split.train)) < min(ids(split.validation)) < min(ids(split.test))


def test_thinning_reaches_k_in_every_part_and_nests():
    [split] = protocols.divide(THREADS, "random", None, 1).splits
    few, more = (protocols.thin(split, "fake", k, 0) for k in (0.01, 0.2))
    assert [count_labels(part)["fake"] for part in (*few, *more)] == [2, 1, 1, 32, 4, 4]
    assert all(ids(a) < ids(b) for a, b in zip(few, more, strict=True))


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ({"train": []}, "must be a JSON list"),
        ([{"train": ["t000"], "validation": ["t001"], "test": ["no"]}], "such as 'no'"),
        ([{"train": ["t000"], "validation": ["t001"], "test": ["t000"]}], "training part too"),
        ([{"train": ["t000"], "validation": ["t001"], "test": ["t001"]}], "share threads"),
    ],
)
def test_a_bad_file_of_splits(tmp_path, listed, message):
    (tmp_path / "s.json").write_text(json.dumps(listed))
    with pytest.raises(InputError, match=message):
        protocols.divide(THREADS, None, tmp_path / "s.json", None)


def test_changes_to_the_replies():
    threads = [thread(name, name, [-1, 0, 1, 1][: 2 + i], name) for i, name in enumerate("abc")]
    assert [t.parents() for t in replies.rewired(threads, "flat", 0)][2] == [-1, 0, 0, 0]
    assert {len(t.posts) for t in replies.rewired(threads, "no-replies", 0)} == {1}
    swapped = replies.rewired(threads, "swapped", 0)
    assert sorted(len(t.posts) for t in swapped) == [2, 3, 4]
    assert all(t.source.text[0] == t.label != t.posts[1].text[0] for t in swapped)
    assert [len(replies.early(THREADS[5], "minutes", m).posts) for m in (0, 1, 30)] == [1, 2, 3]
    with pytest.raises(InputError, match="--replies"):
        replies.early(threads[0], "minutes", 5)


@pytest.mark.parametrize(
    ("change", "weights"),
    [("node-node", (0, 1, 1)), ("node-graph", (1, 0, 1)), ("graph-graph", (1, 1, 0))],
)
def test_dropping_a_loss_leaves_the_other_two(change, weights):
    s = variants.parse(f"fhgraph-paper+no-{change}", {}).settings
    assert tuple(s.contrast * w for w in (s.beta, 1 - s.beta, s.gamma)) == weights


@pytest.mark.parametrize(
    "name",
    [
        "fhgraph+balance=true",
        "fhgraph+contrast=5",
        "fhgraph-two-stage+no-contrast",
        "rbf+flat",
        "bigcn+no-node-node",
        "svm+epochs=3",
    ],
)
def test_a_change_that_would_do_nothing_is_refused(name):
    with pytest.raises(InputError, match="cannot apply"):
        variants.parse(name, {})


def test_a_released_comparison_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    folder = shutil.copytree(STORED / "v4/comparison", tmp_path / "c")
    stored = json.loads((folder / "results.json").read_text())["results"][0]["macro_f1"]["each"]
    [row] = fhgraph.compare(
        fhgraph.load("sample"), folder, ["logistic"], seeds=3, encoder="encoder"
    )["results"]
    assert row["runs"] == 3 and row["macro_f1"]["each"][:2] == stored


def test_graph_methods_share_their_features():
    found = [variants.parse(name, {}).settings for name in ("gacl", "fhgraph-paper", "bigcn")]
    assert len({(s.encoder, s.max_replies, s.standardise) for s in found}) == 1
    assert variants.parse("fhgraph", {}).settings == fhgraph.Detector().settings


def test_a_comparison_goes_on_reading_replies_as_it_began(tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    folder = shutil.copytree(STORED / "v5/comparison", tmp_path / "c")
    stored = json.loads((folder / "results.json").read_text())["results"][0]["macro_f1"]["each"]
    found = fhgraph.compare(fhgraph.load("sample"), folder, ["fhgraph"], seeds=3, encoder="encoder")
    assert found["results"][0]["macro_f1"]["each"][:2] == stored
    added = Folder(folder, {}).run("fhgraph", None, 2)["settings"]
    assert (added["max_replies"], added["project_replies"]) == (12, False)


def test_overlapping_splits_widen_the_interval():
    runs = [[score] for score in (0.80, 0.82, 0.84, 0.86)]
    variance = np.var(runs, ddof=1) * (1 / 4 + 1 / 8)
    assert scores.interval(runs, 1 / 8)["ci95"] == pytest.approx(3.1824 * variance**0.5, rel=1e-4)


def test_on_one_test_part_the_interval_reflects_its_size_even_if_seeds_agree():
    rng, truth = np.random.default_rng(0), np.arange(2000) % 2
    said = np.eye(2)[np.where(rng.random(2000) < 0.8, truth, 1 - truth)]
    run = scores.run_scores(said, truth, ["a", "b"], "b", 0.5)["micro_f1"]
    binomial = 1.96 * (0.8 * 0.2 / 2000) ** 0.5
    assert scores.interval([run] * 3, None)["ci95"] == pytest.approx(binomial, rel=0.5)


@pytest.mark.parametrize("version", ["v2", "v4"])
def test_a_released_comparison_still_opens(version, tmp_path):
    """Written by the release that introduced the format. Never write it again."""
    folder = shutil.copytree(STORED / version / "comparison", tmp_path / "c")
    expected = json.loads((folder / "results.json").read_text())["results"]
    found = summarise(Folder(folder, {}), [])["results"]
    assert [row["macro_f1"]["each"] for row in found] == [r["macro_f1"]["each"] for r in expected]
