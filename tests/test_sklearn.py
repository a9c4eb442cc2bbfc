"""The detector among scikit-learn's and pandas' tools."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from fakes import ENCODER
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fhgraph
from fhgraph import Detector, InputError
from fhgraph.sklearn import ThreadClassifier

TEXTS = [f"{word * 4} number {i}" for i in range(30) for word in ("ab ", "xyz ")]
Y = np.array([10, 2] * 30)  # as strings, these sort the other way


def quick(**settings):
    return ThreadClassifier(encoder=ENCODER, epochs=1, **settings)


def test_it_is_the_detector(sample):
    fitted, detector = (
        quick().fit(sample.train),
        Detector(encoder=ENCODER, epochs=1).fit(sample.train),
    )
    np.testing.assert_array_equal(*(d.predict_proba(sample.test) for d in (fitted, detector)))
    assert fitted.predict(sample.test).tolist() == detector.predict(sample.test)
    copy = pickle.loads(pickle.dumps(fitted))
    assert copy.predict(sample.test).tolist() == detector.predict(sample.test)


def test_classes_keep_their_type_and_order():
    fitted = quick().fit(pd.Series(TEXTS), Y)
    assert fitted.classes_.tolist() == [2, 10] and fitted.score(TEXTS, Y) == 1
    assert (fitted.classes_[fitted.predict_proba(TEXTS).argmax(1)] == Y).all()
    assert quick().fit(TEXTS, Y == 2).predict(TEXTS[:2]).tolist() == [False, True]


def test_clone_and_parameters():
    first = quick(hidden=8)
    second = clone(first).set_params(hidden=4, seed=3)
    assert (first.get_params()["hidden"], second.get_params()["hidden"], second.seed) == (8, 4, 3)
    assert "hidden=4" in repr(second)
    with pytest.raises(NotFittedError):
        second.predict(TEXTS)
    with pytest.raises(InputError, match="no setting 'hiden'"):
        second.set_params(hiden=4).fit(TEXTS, Y)
    with pytest.raises(InputError, match="a label for each"):
        first.fit(TEXTS)


def test_pipelines_cross_validation_and_grid_search():
    lowered = FunctionTransformer(lambda texts: [text.lower() for text in texts])
    assert (
        cross_val_score(make_pipeline(lowered, quick()), TEXTS, Y, cv=2, scoring="roc_auc").min()
        == 1
    )
    assert make_pipeline(quick(), LogisticRegression()).fit(TEXTS, Y).score(TEXTS, Y) == 1
    threads = fhgraph.load("sample")
    grid = {"threadclassifier__heads": ["near", "far"]}
    search = GridSearchCV(make_pipeline(quick()), grid, cv=2, scoring="neg_log_loss")
    search.fit(threads, [thread.label for thread in threads])
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    assert (
        search.best_estimator_[0].detector_.settings.heads == search.best_params_[next(iter(grid))]
    )


@pytest.mark.parametrize(
    "change", [lambda f: f, pd.DataFrame.convert_dtypes, lambda f: f.set_index("id")]
)
def test_a_dataframe_reads_as_its_csv(change, tmp_path):
    frame = pd.DataFrame(
        {
            "id": [1, 2, 3],
            "parent": [None, 1, None],
            "text": ["The dam has burst", None, "NA"],
            "is_fake": [True, None, False],
            "time": pd.to_datetime(["2026-03-01 10:00", None, "2026-03-02 09:00"]),
        }
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    threads = fhgraph.load(change(frame), label_names={True: "fake", False: "real"})
    assert threads == fhgraph.load(tmp_path / "t.csv", label_names={True: "fake", False: "real"})
    assert [(t.label, t.parents()) for t in threads] == [("fake", [-1, 0]), ("real", [-1])]


def test_predictions_of_strings_become_a_dataframe(detector, monkeypatch):
    texts = ["The dam has burst", "Nice day"]
    found = detector.predictions(texts)
    frame = found.to_frame()
    np.testing.assert_array_equal(
        frame[["p(non-rumour)", "p(rumour)"]], detector.predict_proba(texts)
    )
    assert frame["label"].tolist() == detector.predict(texts)
    with pytest.raises(InputError, match=r"fhgraph\.load"):
        detector.predict(pd.DataFrame({"text": texts}))
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(InputError, match="pip install pandas"):
        found.to_frame()


def test_repr_and_dir(detector, sample):
    assert "epochs=3): not trained" in repr(Detector(epochs=3)) and "flags 'rumour'" in repr(
        detector
    )
    assert repr(sample) == "<Split: 96 train, 12 validation, 12 test>"
    assert len(repr(sample.train[0])) < 150
    assert all(getattr(fhgraph, name) for name in dir(fhgraph)) and "Detector" in dir(fhgraph)
