import csv
import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from fakes import thread
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

import fhgraph
from fhgraph import Detector, OutageError, Post, Thread
from fhgraph.evidence import explanations, phrases
from fhgraph.report import collected, page


@pytest.fixture(autouse=True)
def stance(monkeypatch):
    """Stands in for the stance model, which has its own tests, and notes what it was asked."""
    asked = []

    def stances(threads, device):
        asked.extend(t.id for t in threads)
        counts = {"support": 0, "deny": 1, "query": 0, "comment": 2}
        found = {"counts": counts, "denials": [{"id": "2", "probability": 0.9}], "questions": []}
        return [found if len(t.posts) > 1 else None for t in threads]

    monkeypatch.setattr(explanations, "stances", stances)
    return asked


@given(
    st.text()
    | st.lists(st.sampled_from(["of", "dam,", "#x", "大坝垮了。", "😱", "\n"])).map(" ".join)
)
def test_phrases_are_few_and_cover_every_word_once(text):
    spans = phrases.phrases(text, 1000)
    assert len(spans) <= phrases.TRIED
    assert all(a[1] <= b[0] for a, b in pairwise(spans))
    assert "".join("".join(text[a:b] for a, b in spans).split()) == "".join(text.split())


def test_phrases_end_at_punctuation_and_where_the_encoder_stops_reading():
    text = "BREAKING: the dam has burst, police confirm #flood #help"
    assert [text[a:b] for a, b in phrases.phrases(text, 99)][:2] == [
        "BREAKING:",
        "the dam has burst,",
    ]
    assert phrases.phrases("word " * 10**5, 128)[-1][1] == 5 * 128 - 1
    assert len(phrases.phrases("听说大坝已经垮了大家快跑不要回头", 99)) > 1


def test_a_phrase_and_the_source_score_are_what_scoring_again_gives(detector, sample):
    records = detector.explain(sample.test)
    assert {np.sign(p["effect"]) for r in records for p in r["phrases"]} == {1, -1}
    for t, record in zip(sample.test, records, strict=True):
        text, score = t.source.text, record["probabilities"]["rumour"]
        assert record["source_score"] == pytest.approx(detector.predict_proba([text])[0, 1], 1e-4)
        for phrase in record["phrases"]:
            assert text[phrase["start"] : phrase["end"]] == phrase["text"]
            source = replace(t.source, text=text[: phrase["start"]] + text[phrase["end"] :])
            less = detector.predict_proba([replace(t, posts=[source, *t.posts[1:]])])[0, 1]
            assert phrase["effect"] == pytest.approx(logit(score) - logit(less), abs=1e-3)
            assert (phrase["effect"] > 0) == (record["label"] == "rumour")


def test_reasons_remain_where_the_probability_is_one(model, sample):
    sure = Detector.load(model)
    for head in (sure.model.method.network.kernel_logits, sure.model.method.network.linear_logits):
        head.scale = head.scale * 500
    top = max(sure.explain(sample.train), key=lambda record: record["probabilities"]["rumour"])
    assert top["probabilities"]["rumour"] == 1 and top["phrases"] and top["replies"]


def test_log_odds_are_against_all_other_classes_and_finite():
    found = explanations.log_odds([np.log([0.2, 0.5, 0.3]), [0, -np.inf, -np.inf]], 0)
    assert found[0] == pytest.approx(logit(0.2)) and np.isfinite(found[1])


def test_phrases_leave_nothing_in_the_cache(detector, sample, empty_cache, monkeypatch):
    detector.predictions(sample.test)
    written = []
    monkeypatch.setattr("fhgraph.runtime.store.Store.put", lambda _, items: written.extend(items))
    assert any(record["phrases"] for record in detector.explain(sample.test)) and not written
    detector.predictions(["A new post"])
    assert written


def test_an_unreadable_thread_has_no_reasons(detector):
    posts = [Post("1", None, "听说大坝已经垮了"), Post("2", "1", "That is staged")]
    [record] = detector.explain([Thread("t", posts)])
    assert (record["phrases"], record["replies"], record["nearest"]) == ([], [], None)
    assert record["source_score"] == record["probabilities"]["rumour"]


def test_stance_is_read_only_when_asked_and_may_be_out_of_reach(
    detector, sample, stance, monkeypatch, caplog
):
    detector.predictions(sample.test, stories=True)
    detector.evaluate(sample.test)
    assert not stance

    def unreachable(*_):
        raise OutageError("the hub is down")

    monkeypatch.setattr(explanations, "stances", unreachable)
    assert detector.explain(sample.test)[0]["stance"] is None and "the hub is down" in caplog.text


def test_a_report_explains_only_its_top_in_full(run, model, stance, monkeypatch):
    monkeypatch.setattr(collected, "IN_FULL", 5)
    written = []
    monkeypatch.setattr(page, "write", lambda path, model, entries, _: written.extend(entries))
    printed = run("predict", model, "sample", "--ranked", "--report", "r.html")
    assert printed == run("predict", model, "sample", "--ranked")
    assert sorted(stance) == sorted(json.loads(line)["id"] for line in printed.splitlines()[:5])
    assert len(written) == 120 and all(entry["story"] for entry in written)


def test_the_csv_and_the_frame_hold_all_that_the_records_do(run, model):
    text = "The Mill Road dam has burst"
    threads = [thread("a", parents=(-1, 0, 0), text=text), thread("b", text=text)]
    threads.append(thread("c", text="Quiz: pick up twelve juicy figs"))
    fhgraph.save(threads, "t.jsonl")
    Path("c.csv").write_text(f"id,claim,verdict,url\nc1,{text},=False,https://example.org/1\n")
    asked = ("predict", model, "t.jsonl", "--explain", "--stories", "--fact-checks", "c.csv")
    records = fhgraph.Detector.load(model).explain(threads, fact_checks="c.csv", stories=True)
    assert [json.loads(line) for line in run(*asked).splitlines()] == records
    rows = list(csv.DictReader(run(*asked, "--csv").lstrip("\ufeff").splitlines()))
    frame = records.to_frame()
    assert set(rows[0]) == {*frame.columns, "text"} and None not in rows[0].values()
    assert [row["story"] for row in rows] == frame["story"].tolist() == ["a", "a", "c"]
    assert [row["fact_check_verdict"] for row in rows] == ["'=False", "'=False", ""]
    assert frame["fact_check_url"][0] == rows[0]["fact_check_url"] == "https://example.org/1"
    assert [row["stance_deny"] for row in rows] == ["1", "", ""] and frame["stance_deny"][0] == 1
    assert rows[0]["denials"] == "2 (0.90)" and rows[0]["fact_checks"].startswith("c1 (0.")
    for row, record in zip(rows, records, strict=True):
        assert float(row["source_score"]) == pytest.approx(record["source_score"], abs=1e-6)
        assert all(phrase["text"] in row["phrases"] for phrase in record["phrases"])
        assert all(f"{n['id']} ({n['label']}, " in row["nearest"] for n in record["nearest"])
