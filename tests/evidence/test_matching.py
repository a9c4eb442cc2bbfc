import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fakes import ENCODER

from fhgraph import Detector, InputError, TextEncoder
from fhgraph.datasets.fact_checks import FactCheck
from fhgraph.encoding import E5
from fhgraph.evidence import fact_checks, similarity
from fhgraph.evidence.fact_checks import FactCheckIndex

CHECKS = [
    FactCheck("moon", "The moon will turn green for ninety minutes in April", verdict="false"),
    FactCheck("bees", "Mayor Okafor banned beekeeping", "Are hives illegal?", url="https://a.test"),
    FactCheck("salt", "Gargling with salt water cures measles"),
]
FILE = "id,claim,verdict\nmoon,The moon will turn green for ninety minutes in April,false\n"
POST = "Don't miss it: in April the moon turns GREEN for ninety minutes!"


@pytest.fixture(scope="module")
def e5():
    return TextEncoder(E5, rounded=True)


def ids(found):
    return [[match["id"] for match in matches] for matches in found]


@pytest.mark.parametrize("count", [1, 3])
def test_a_small_file_matches_retellings_and_debunks_and_nothing_else(e5, count):
    others = ["Lovely walk in April", "The train will be late", "", "https://a.test", "大坝垮了"]
    texts = [POST, "No, the moon is not going to turn green in April", *others]
    found = FactCheckIndex(CHECKS[:count], e5).match(texts)
    assert ids(found) == [["moon"], ["moon"], *[[]] * len(others)]
    assert list(found[0][0]) == ["id", "claim", "score", "verdict"]


def test_a_claim_that_many_have_checked_still_matches(e5):
    copies = [CHECKS[0]._replace(id=str(i)) for i in range(40)]
    assert ids(FactCheckIndex([*CHECKS[1:], *copies], e5).match([POST])) == [["0", "1", "2"]]


def test_a_match_depends_on_neither_its_batch_nor_other_python_threads(e5, monkeypatch):
    index, texts = FactCheckIndex(CHECKS, e5), [POST, "#MayorOkafor bans #BeeKeeping", "Hello"]
    together = index.match(texts)
    monkeypatch.setattr(fact_checks, "_CELLS", 1)
    with ThreadPoolExecutor(3) as pool:
        alone = [found for [found] in pool.map(lambda text: index.match([text]), texts)]
    assert ids(together) == ids(alone) == ids(index.match(texts)) == [["moon"], ["bees"], []]
    assert index.match([]) == []


def test_a_script_that_the_encoder_cannot_read_is_matched_by_its_spelling(e5):
    index = FactCheckIndex(
        [FactCheck("dam", "青山大坝已经垮了"), FactCheck("tea", "喝茶能治百病")], e5
    )
    assert ids(index.match(["听说青山大坝已经垮了", "市议会周五开会"])) == [["dam"], []]


def test_terms_open_hashtags_and_pair_unspaced_letters():
    found = similarity.terms("#GreenMoon via @night_sky https://a.test/#Top a@b.org")
    assert found == ("green", "moon", "via", "night", "sky")
    assert similarity.terms("a 大坝垮") == ("a", "大坝", "坝垮", "垮")


def test_a_match_moves_no_score_and_a_file_is_encoded_once(detector, tmp_path, monkeypatch):
    (file := tmp_path / "checks.csv").write_text(FILE)
    [plain], [found] = detector.predictions([POST]), detector.predictions([POST], fact_checks=file)
    assert found == plain | {"fact_checks": found["fact_checks"]} and found["fact_checks"]
    monkeypatch.setattr("fhgraph.encoding.encoder.encode_tokens", None)
    index = detector.load_fact_checks(file)
    file.unlink()
    assert detector.predictions([POST], fact_checks=index) == [found]


def test_a_method_without_vectors_borrows_an_encoder_for_the_language(
    sample, tmp_path, monkeypatch
):
    (file := tmp_path / "checks.csv").write_text(FILE)
    asked = []
    monkeypatch.setattr(
        similarity, "choose_encoder", lambda _, texts: asked.extend(texts) or ENCODER
    )
    detector = Detector("svm", encoder=ENCODER).fit(*sample[:2])
    found = detector.predictions([POST, POST + " Wow"], fact_checks=file, stories=True)
    assert [(r["fact_checks"][0]["id"], r["story"]) for r in found] == [("moon", "0")] * 2
    assert asked[0] == CHECKS[0].claim


def test_the_commands_refuse_a_bad_file_and_never_write_over_one(run, model, detector, sample):
    Path("checks.csv").write_text(FILE)
    Path("posts.csv").write_text("id,text\n1,Hello\n")
    predict = ("predict", model, "sample", "--fact-checks")
    assert "no file of fact checks" in run(*predict, "posts.csv", "--out", "new.csv", status=2)
    Path("old.csv").write_text("id,claim\n1,The café has shut\n", "cp1252")
    assert "save the fact checks as UTF-8" in run(*predict, "old.csv", status=2)
    assert "no such file" in run(*predict, "absent.csv", status=2)
    assert "is an input" in run(*predict, "checks.csv", "--out", "checks.csv", status=2)
    assert Path("checks.csv").read_text() == FILE and not Path("new.csv").exists()
    assert all("fact_checks" in json.loads(r) for r in run(*predict, "checks.csv").splitlines())
    assert "report" in run("evaluate", model, "sample", "--fact-checks", "checks.csv", status=2)
    with pytest.raises(InputError, match="load_fact_checks"):
        detector.predictions(sample.test, fact_checks=[CHECKS[0].claim])
