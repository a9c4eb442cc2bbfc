"""The docs' examples run, with the tiny encoder and a loopback LLM standing in for the defaults."""

import re
import shlex
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest
from fakes import ENCODER

import fhgraph
import results
from fhgraph.datasets import exports
from fhgraph.methods import METHODS
from fhgraph.sheets import csv_line

DOCS = Path(__file__).parents[1] / "docs"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def write_examples():
    """The users' own files that the pages speak of."""
    rows = [
        [f"{t.id}/{post.id}", post.parent and f"{t.id}/{post.parent}", post.text, t.label]
        for t in fhgraph.load("sample")
        for post in t.posts
    ]
    for name in ("posts.csv", "labelled.csv", "new.csv"):
        Path(name).write_bytes(b"".join(map(csv_line, [["id", "parent", "text", "label"], *rows])))
    Path("odd.csv").write_text("Nr,Antwort auf,Nachricht\n1,,Der Damm ist gebrochen\n")
    Path("dump").mkdir()
    Path("dump/submissions.jsonl").write_text('{"id": "s", "title": "Dam burst", "selftext": ""}')
    Path("dump/comments.jsonl").write_text(
        '{"id": "c", "link_id": "t3_s", "parent_id": "t3_s", "body": "No"}'
    )


@pytest.mark.parametrize(
    "page",
    ["data.md", "exports.md", "detecting.md", "generating.md", "comparing.md", "walkthroughs.md"],
)
def test_examples(page, tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FHGRAPH_LLM_BASE_URL", server.url)
    monkeypatch.setitem(METHODS, "fhgraph", replace(METHODS["fhgraph"], encoder=ENCODER, epochs=2))
    monkeypatch.setattr("fhgraph.comparison.variants.FEATURES", METHODS["fhgraph"])
    monkeypatch.setitem(METHODS, "rbf", replace(METHODS["rbf"], encoder=ENCODER))
    fhgraph.save(fhgraph.load("sample"), "pheme5")  # a path wins over a dataset's name
    Path(MULTILINGUAL).parent.mkdir()
    Path(MULTILINGUAL).symlink_to(ENCODER)
    write_examples()
    examples = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert examples
    for language, code in examples:
        if language == "python":
            exec(code, {})
            continue
        for command, *arguments in map(shlex.split, code.splitlines()):
            assert import_module(command.replace("-", ".cli.")).main(arguments) == 0


def test_the_adapter_in_the_docs_works(monkeypatch, tmp_path):
    [code] = re.findall(r"```py\n(.*?)```", (DOCS / "exports.md").read_text("utf-8"), re.DOTALL)
    exec(code, vars(adapter := ModuleType("forum")))
    monkeypatch.setitem(exports.ADAPTERS, "forum", adapter)
    (tmp_path / "f.json").write_text('{"msg": 2, "re": 1, "says": "b"}\n{"msg": 1, "says": "a"}')
    assert [t.parents() for t in fhgraph.load(tmp_path / "f.json")] == [[-1, 0]]


def test_the_results_page_shows_the_stored_results():
    assert results.page() == results.PAGE.read_text("utf-8")
