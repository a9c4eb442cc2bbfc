"""Methods and formats from users' scripts and from installed packages."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fakes import ENCODER
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fhgraph
from fhgraph import Detector, InputError
from fhgraph.testing import check_method

pytestmark = pytest.mark.usefixtures("registries")
PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text("utf-8")
SCRIPT = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[0]


class Length(fhgraph.Method):
    """No settings and no encoder."""

    def fit(self, data):
        x = self._lengths(data.threads)
        self.means = [float(x[data.classes == i].mean()) for i in range(len(self.labels))]

    def score(self, threads):
        return -abs(self._lengths(threads)[:, None] - self.means) / 10

    def state(self):
        return {"means": self.means}

    def restore(self, state):
        self.means = state["means"]

    def _lengths(self, threads):
        return np.array([np.mean([len(post.text) for post in t.posts]) for t in threads])


def test_the_documented_method_is_short_and_an_installed_package_can_offer_it(tmp_path):
    assert len(SCRIPT.splitlines()) < 30
    (tmp_path / "mine.py").write_text(SCRIPT.partition("fhgraph.register")[0])
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[fhgraph.methods]\nbroken = absent:Method\nmine = mine:Centroids\n"
        "[fhgraph.formats]\nours = fhgraph:load\n"
    )
    fhgraph.save(fhgraph.load("sample"), tmp_path / "t.odd")

    def command(*arguments):
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}
        return subprocess.check_output([sys.executable, "-m", "fhgraph", *arguments], **options)

    command("train", "sample", "--method", "mine", "--encoder", ENCODER, "--out", "m")
    assert len(command("predict", "m", "t.odd", "--format", "ours").splitlines()) == 120


def test_a_method_needs_no_settings_or_encoder(sample, tmp_path):
    fhgraph.register("length", Length)
    check_method("length")
    detector = Detector("length").fit(*sample[:2])
    assert any(record["replies"] for record in detector.explain(sample.test))
    assert detector.predictions(["", "Nice day"]).to_frame()["unreadable"].tolist() == [True, False]
    threads, methods = fhgraph.load("sample"), ["length", "length+flat", "rbf"]
    for seeds in (1, 2):
        found = fhgraph.compare(threads, tmp_path, methods, seeds=seeds, encoder=ENCODER)
        assert {row["method"]: row["runs"] for row in found["results"]} == dict.fromkeys(
            methods, seeds
        )
    with pytest.raises(InputError, match="no vectors"):
        detector.embed(sample.test)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"score": lambda self, threads: np.zeros((len(threads), 3))}, "does not learn"),
        ({"restore": lambda self, state: setattr(self, "means", [1, 2, 3])}, "once it is loaded"),
        ({"score": lambda self, t: Length.score(self, t) * (1 + len(t) / 9)}, "on its batch"),
    ],
)
def test_the_contract_finds_faults(changes, fault):
    fhgraph.register("faulty", type("Faulty", (Length,), changes))
    with pytest.raises(AssertionError, match=fault):
        check_method("faulty")


@pytest.mark.parametrize(
    "classifier",
    [
        RandomForestClassifier(20),
        RidgeClassifier(),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
)
def test_any_classifier_is_a_method(classifier):
    fhgraph.register("mine", classifier)
    check_method("mine", encoder=ENCODER)


def test_a_classifiers_parameters_are_settings_and_another_cannot_stand_in(sample, tmp_path):
    fhgraph.register("mine", make_pipeline(LogisticRegression()))
    loose, tight = (
        Detector("mine", encoder=ENCODER, logisticregression__alpha=c).fit(*sample[:2])
        for c in (0.1, 1e4)
    )
    assert (
        loose.predict_proba(sample.test)[:, 0].std()
        > 9 * tight.predict_proba(sample.test)[:, 0].std()
    )
    loose.save(tmp_path)
    assert Detector.load(tmp_path).predict(sample.test) == loose.predict(sample.test)
    fhgraph.register(
        "mine", make_pipeline(LogisticRegression(class_weight={0: 1, 1: 50}), memory=None)
    )
    saved = json.loads((tmp_path / "model.json").read_text())
    del saved["settings"]["logisticregression__class_weight"]
    (tmp_path / "model.json").write_text(json.dumps(saved))
    with pytest.raises(InputError, match="does not fit as it did"):
        Detector.load(tmp_path)


@pytest.mark.parametrize("name", ["this", "this:s", "fhgraph.methods.default:Default"])
def test_loading_imports_nothing_that_a_file_names(detector, tmp_path, name):
    detector.save(tmp_path)
    saved = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(saved | {"method": name}))
    with pytest.raises(InputError, match="unknown method"):
        Detector.load(tmp_path)
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("name", "entry", "message"),
    [
        ("rbf", Length, "built in"),
        ("table", fhgraph.load, "built in"),
        ("a+b", Length, "only letters"),
        ("mine", fhgraph.Method, "must define"),
        ("mine", LogisticRegression, "an instance"),
        ("mine", LinearRegression(), "no classifier"),
        ("mine", 3, "neither"),
    ],
)
def test_a_wrong_registration(name, entry, message):
    with pytest.raises(InputError, match=message):
        fhgraph.register(name, entry)


def test_a_method_that_breaks_the_protocol_is_named_and_loses_no_model(sample, tmp_path):
    fhgraph.register("flat", type("Flat", (Length,), {"score": Length._lengths}))
    with pytest.raises(InputError, match="Flat must give"):
        Detector("flat").fit(*sample[:2])
    for state in ({"a": object()}, {"a": np.array(["text"])}):
        fhgraph.register("odd", type("Odd", (Length,), {"state": lambda self, s=state: s}))
        with pytest.raises(InputError, match="JSON values"):
            Detector("odd").fit(*sample[:2]).save(tmp_path)
    assert not list(tmp_path.iterdir())
