"""The docs' examples run, with the tiny encoder and a loopback LLM standing in for the defaults."""

import re
import shlex
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest
from fakes import ENCODER

import fhgraph
import results
from fhgraph.datasets import label_files
from fhgraph.runtime.tabular import csv_line

DOCS = Path(__file__).parents[1] / "docs"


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
    Path("forum.json").write_text('{"msg": 2, "re": 1, "says": "b"}\n{"msg": 1, "says": "a"}')
    Path("claims.txt").write_text("The dam has burst\nThe ferry is late\n")
    fhgraph.save([replace(t, label=None) for t in fhgraph.load("sample")], "dump.jsonl")
    Path("checks.csv").write_text("id,claim,verdict\nc1,The dam has burst,False\n")
    Path("dump").mkdir()
    Path("dump/submissions.jsonl").write_text('{"id": "s", "title": "Dam burst", "selftext": ""}')
    Path("dump/comments.jsonl").write_text(
        '{"id": "c", "link_id": "t3_s", "parent_id": "t3_s", "body": "No"}'
    )


def review(sheet):
    truth = {
        t.id: "other" if "non" in t.label else "misinformation" for t in fhgraph.load("sample")
    }
    sheet.write_bytes(
        label_files.sheet({"id": r.id, "label": truth[r.id]} for r in label_files.read(sheet))
    )


@pytest.mark.parametrize(
    "page",
    [
        "data.md",
        "exports.md",
        "detecting.md",
        "generating.md",
        "comparing.md",
        "walkthroughs.md",
        "starter.md",
        "adapting.md",
        "evidence.md",
        "stance.md",
        "reviewing.md",
        "extending.md",
        "ecosystem.md",
    ],
)
def test_examples(page, registries, tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FHGRAPH_LLM_BASE_URL", server.url)
    for module in ("detector", "comparison.runner"):
        monkeypatch.setattr(f"fhgraph.{module}.choose_encoder", lambda default, texts: ENCODER)
    fhgraph.save(fhgraph.load("sample"), "pheme5")  # a path wins over a dataset's name
    write_examples()
    examples = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert examples
    for language, code in examples:
        if language == "python":
            exec(code, {"__name__": "__main__"})
            continue
        for command, *arguments in map(shlex.split, code.splitlines()):
            assert import_module(command.replace("-", ".cli.")).main(arguments) == 0
            if command == "fhgraph-label" and "--llm" not in arguments:
                review(Path(arguments[-1]))


def test_links_lead_somewhere():
    for page in [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")]:
        for path, part in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if part:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                anchors = {re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles}
                assert part in anchors, f"{page.name}: {path}#{part}"


def test_the_results_page_shows_the_stored_results():
    assert results.page() == results.PAGE.read_text("utf-8")
