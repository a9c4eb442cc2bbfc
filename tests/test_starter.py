"""The detector that ships with the package, and its corpus."""

import json
import runpy
from collections import Counter
from pathlib import Path

import pytest

from fhgraph import Detector
from fhgraph.model.folder import STARTER
from fhgraph.thread import content_key

HOAXES = [
    "Doctors won't tell you: onion in your socks cures flu overnight. Share before it's deleted!",
    "Forward this to ten friends and the airline will send you two free tickets",
    "LEAKED: the flood was planned by the government to seize our land",
]
OTHERS = [
    "The council meets on Tuesday to discuss next year's budget. The agenda is on our website.",
    "No, the bridge has not collapsed. That photo is from another country, the police say.",
    "lovely morning for a run, legs are going to hate me tomorrow",
]


def test_it_ranks_hoaxes_above_news_debunks_and_chatter():
    starter = Detector.load("starter")
    scores = starter.predict_proba(HOAXES + OTHERS)[:, 0]
    assert starter.labels == ["misinformation", "other"] and min(scores[:3]) > max(scores[3:])
    assert starter.predict(OTHERS) == ["other"] * 3


def test_the_command_and_a_model_of_that_name(run, detector):
    records = run("predict", "starter", "sample", "--explain", "--report", "r.html").splitlines()
    assert len(records) == 120 and json.loads(records[0])["unfamiliar"] is True
    detector.save("starter")
    assert Detector.load("starter").labels == detector.labels


def test_it_is_small_and_was_trained_on_the_corpus_alone():
    assert sum(file.stat().st_size for file in STARTER.iterdir()) < 5e6
    corpus = runpy.run_path(Path(__file__).parents[1] / "starter/build.py")["corpus"]()
    assert all(thread.synthetic.fitted_on == frozenset() for thread in corpus)
    assert min(Counter(thread.label for thread in corpus).values()) >= 1500
    assert Detector.load("starter").model.seen.content == set(map(content_key, corpus))


@pytest.mark.parametrize("name", ["varied", "short"])
def test_its_descriptions_can_be_written_from(run, name):
    classes = Path(__file__).parents[1] / f"starter/{name}.toml"
    plan = json.loads(run("generate", "--classes", classes, "--dry-run", "--json"))
    assert plan["threads"] == {"misinformation": 100, "other": 100}
