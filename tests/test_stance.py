"""The stance model that ships with the package."""

import numpy as np
import pytest

import fhgraph
from fhgraph import Detector, Post, Thread
from fhgraph.evidence import stance
from fhgraph.evidence.stance import SHIPPED, stances
from fhgraph.labels.posts import subgraphs

SOURCE = "BREAKING: the dam at Orrin Lake has burst, and the town below is flooding"
REPLIES = [
    "This is not true. The photo is fake and the dam has not burst, stop spreading lies",
    "Is this confirmed? What is your source?",
    "my cousin used to go fishing there every summer",
    "",
]


def talk(source=SOURCE, replies=REPLIES):
    answers = [Post(f"r{i}", "s", text) for i, text in enumerate(replies)]
    return Thread("t", [Post("s", None, source), *answers])


def test_it_finds_the_denial_and_the_question():
    alone, found, again = stances([talk(replies=[]), talk(), talk()], "cpu")
    assert found["counts"] == {"support": 0, "deny": 1, "query": 1, "comment": 1}
    assert [[one["id"] for one in found[name]] for name in ("denials", "questions")] == [
        ["r0"],
        ["r1"],
    ]
    assert found["counts"] == again["counts"] and not any(alone["counts"].values())
    detector = Detector.load(SHIPPED)
    denying = detector.predict_proba(subgraphs([talk()]))[:, detector.labels.index("deny")]
    assert found["denials"][0]["probability"] == pytest.approx(denying[1], abs=1e-3)


def test_it_gives_nothing_for_other_languages_or_for_a_subgraph():
    german = talk(
        "Der Damm ist heute morgen gebrochen und das ganze Tal wird überflutet",
        ["Das stimmt überhaupt nicht, bitte keine falschen Gerüchte verbreiten", "Quelle?"],
    )
    chinese = talk("大坝今天早上决堤了", ["这是谣言", "有消息来源吗"])
    assert stances([german, chinese, subgraphs([talk()])[0]], "cpu") == [None] * 3


def test_work_is_bounded_and_nothing_is_loaded_without_replies(monkeypatch):
    [found] = stances([talk(replies=REPLIES[:1] * 20_000)], "cpu")
    assert found["counts"]["deny"] == stance.READ and len(found["denials"]) == stance.NAMED
    monkeypatch.setattr(stance, "_shipped", None)
    assert stances([talk(replies=[])], "cpu")[0]["denials"] == stances([], "cpu") == []


def test_it_is_small_and_credits_its_data():
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 300_000
    assert "CC BY 4.0" in (SHIPPED / "NOTICE").read_text("utf-8")


def test_leaning_keeps_the_probability_of_a_denial():
    method = Detector.load(SHIPPED).model.method
    plain = np.random.default_rng(0).dirichlet([1] * 4, 9)
    leant = np.exp(method.leaning(np.log(plain)))
    np.testing.assert_allclose([leant.sum(1), leant[:, 1]], [np.ones(9), plain[:, 1]])
    assert (leant[:, 0] < plain[:, 0]).all()  # comments are the commonest


def test_it_has_seen_no_test_post(real_data):
    train, validation, test = fhgraph.split(
        fhgraph.load(real_data / "rumoureval2019.tar.xz", task="stance")
    )
    assert (len(train), len(validation), len(test)) == (5217, 1485, 1827)
    seen = Detector.load(SHIPPED).model.seen
    assert all(post in seen for post in train) and not any(post in seen for post in test)
