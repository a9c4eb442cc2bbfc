"""The detector chooses an encoder for the language, and never flags what it cannot read."""

import shutil
from dataclasses import replace

import pytest
import safetensors.torch
from fakes import ENCODER, thread

import fhgraph
from fhgraph import Detector, InputError, Post, Thread
from fhgraph.encoding.readability import MULTILINGUAL


def chinese(count):
    texts = {"fake": "听说大坝已经垮了", "real": "市议会周五开会"}
    return [
        thread(f"{label}{i}", label, text=chr(0x4E00 + i) + text)
        for label, text in texts.items()
        for i in range(count)
    ]


@pytest.mark.parametrize("goal", [{}, {"recall": 1.0}, {"base_rate": 0.9}])
def test_an_unreadable_thread_is_marked_and_never_flagged(model, goal):
    texts = ["", "@someone https://example.org/a", "听说大坝已经垮了", "The dam has burst"]
    threads = [Thread(str(i), [Post("1", None, text)]) for i, text in enumerate(texts)]
    threads.append(Thread("picture", [Post("1", None, ""), Post("2", "1", "That is staged")]))
    detector = Detector.load(model).adjust(**goal)
    records = detector.explain(threads)
    assert [record["unreadable"] for record in records] == [True, True, True, False, False]
    assert [record["label"] for record in records[:3]] == ["non-rumour"] * 3
    assert detector.predict(threads) == [record["label"] for record in records]
    assert sum(records[0]["probabilities"].values()) == pytest.approx(1)


def test_an_encoder_that_cannot_read_the_training_data_is_refused():
    with pytest.raises(InputError, match="unreadable to"):
        Detector(encoder=ENCODER).fit(chinese(10))


def test_with_no_encoder_named_one_is_chosen_that_reads_the_data(tmp_path, caplog):
    detector = Detector(epochs=1).fit(chinese(10))
    assert detector.encoder.name == MULTILINGUAL and MULTILINGUAL in caplog.text
    detector.save(tmp_path)
    assert Detector.load(tmp_path).predict(chinese(11)[10::11]) == ["fake", "real"]
    [row] = fhgraph.compare(chinese(10), tmp_path / "c", ["logistic"], seeds=1)["results"]
    assert row["encoder"] == MULTILINGUAL


def test_a_comparison_does_not_average_two_encoders(tmp_path):
    folder = shutil.copytree(ENCODER, tmp_path / "encoder")
    threads = [replace(t, posts=t.posts[:1]) for t in fhgraph.load("sample")]

    def compare(method, seeds):
        return fhgraph.compare(threads, tmp_path / "c", [method], seeds=seeds, encoder=str(folder))

    compare("logistic", 1)
    (folder / "notes.txt").write_text("mine")
    assert compare("logistic", 2)["results"][0]["runs"] == 2
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    safetensors.torch.save_file({k: 2 * w for k, w in weights.items()}, tmp_path / "new")
    (tmp_path / "new").replace(folder / "model.safetensors")
    with pytest.raises(InputError, match="before the encoder"):
        compare("rbf", 1)
