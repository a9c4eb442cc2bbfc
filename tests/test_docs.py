"""The docs' examples run, with the tiny encoder and a loopback LLM standing in for the defaults."""

import re
import shlex
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest
from fakes import ENCODER

from fhgraph.methods import METHODS

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("page", ["data.md", "detecting.md", "generating.md"])
def test_examples(page, tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FHGRAPH_LLM_BASE_URL", server.url)
    monkeypatch.setitem(METHODS, "fhgraph", replace(METHODS["fhgraph"], encoder=ENCODER, epochs=2))
    examples = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert examples
    for language, code in examples:
        if language == "python":
            exec(code, {})
            continue
        for command, *arguments in map(shlex.split, code.splitlines()):
            assert import_module(command.replace("-", ".cli.")).main(arguments) == 0
