import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fakes import ENCODER

import fhgraph
from fhgraph import TextEncoder
from fhgraph.encoding.readability import MULTILINGUAL, choose_encoder

pytestmark = pytest.mark.usefixtures("empty_cache")
E5 = "intfloat/e5-small-v2"
OTHER_SCRIPTS = [
    "大坝今天早上决堤了",
    "听说新的iPhone会爆炸 http://example.org/a-long-address-in-latin-letters",
    "Плотина прорвалась сегодня утром",
    "انهار السد صباح اليوم",
    "आज सुबह बांध टूट गया",
    "เขื่อนแตกเมื่อเช้านี้",
    "오늘 아침 댐이 무너졌다",
]
LATIN = [
    "La presa se rompió esta mañana y nadie avisó a los vecinos",
    "Der Damm ist heute früh gebrochen, und niemand wurde gewarnt",
]
WORDLESS = ["", " ", "@someone http://example.org", "http://example.org ... @someone!"]
ENGLISH = ["no", "OMG 😱😱😱 #DamBurst #PrayForZbrzyca @someone Þórdís says so", "Stay safe #大坝"]


def test_what_an_english_encoder_reads():
    encoder = TextEncoder(E5)
    for _ in ("computed", "cached"):
        assert encoder.reads([*ENGLISH, *LATIN, "???"]).all()
        assert not encoder.reads([*OTHER_SCRIPTS, *WORDLESS, "😱😱"]).any()
    assert encoder.reads([]).dtype == bool


def test_what_the_multilingual_encoder_reads():
    encoder = TextEncoder(MULTILINGUAL)
    assert encoder.reads([*OTHER_SCRIPTS, *LATIN, *ENGLISH, "😱😱"]).all()
    assert not encoder.reads(WORDLESS).any()


@pytest.mark.parametrize("has_tokenizer_json", [True, False])
def test_spelling_out_latin_is_reading(tmp_path, has_tokenizer_json):
    folder = shutil.copytree(ENCODER, tmp_path / "copy")
    if not has_tokenizer_json:
        tokens = json.loads(Path(ENCODER, "tokenizer.json").read_text())["model"]["vocab"]
        (folder / "vocab.txt").write_text("\n".join(tokens))
        (folder / "tokenizer.json").unlink()
    found = TextEncoder(str(folder)).reads(["The dam, no!", "???", "大坝", "The dam, no!"])
    assert found.tolist() == [True, False, False, True]
    assert choose_encoder(str(folder), ["the dam has burst this morning"]) == str(folder)


def test_judging_needs_no_transformers():
    code = (
        "import sys, fhgraph;"
        "assert fhgraph.TextEncoder(sys.argv[1]).reads(['a dam']).all();"
        "assert 'transformers' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code, ENCODER]).returncode == 0


@pytest.mark.parametrize("foreign", [OTHER_SCRIPTS[0], OTHER_SCRIPTS[2], *LATIN])
@pytest.mark.parametrize(("share", "chosen"), [(0.03, E5), (0.2, MULTILINGUAL), (1, MULTILINGUAL)])
def test_the_choice_follows_the_share_of_foreign_posts(foreign, share, chosen):
    texts = [foreign if i < 3000 * share else "the dam has burst today" for i in range(3000)]
    assert choose_encoder(E5, [f"{text} {i}" for i, text in enumerate(texts)]) == chosen


def test_english_and_wordless_posts_keep_the_default():
    texts = [post.text for thread in fhgraph.load("sample") for post in thread.posts]
    wordless = [f"😱 @user{i}" for i in range(500)]
    assert {choose_encoder(E5, some) for some in (texts, texts + wordless, wordless, [])} == {E5}
