"""The package as users get it: installed elsewhere, and run away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from fakes import ENCODER

ROOT = Path(__file__).parents[1]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_wheel_holds_all_that_the_commands_need(tmp_path, server):
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(ROOT / "fhgraph", source / "fhgraph")
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, source)
    shutil.rmtree(source)
    variables = {"PYTHONPATH": str(target), "FHGRAPH_LLM_BASE_URL": server.url}
    options = {"cwd": tmp_path, "env": os.environ | variables}
    where = call(sys.executable, "-c", "import fhgraph; print(fhgraph.__file__)", **options)
    assert where.startswith(str(target))
    assert {p.name for p in (target / "bin").iterdir()} == {
        p.name for p in (ROOT / "bin").iterdir()
    }
    call(target / "bin/fhgraph-generate", "sample", "--out", "made.jsonl", "--count", 2, **options)
    train = ("sample", "--synthetic", "made.jsonl", "--encoder", ENCODER, "--epochs", 1)
    call(target / "bin/fhgraph-train", *train, "--out", "model", **options)
    scores = call(
        target / "bin/fhgraph-predict", "model", "sample", "--report", "r.html", **options
    )
    assert len(scores.splitlines()) == 120
    assert "--verdicts" in call(target / "bin/fhgraph-serve", "--help", **options)
    call(sys.executable, "-c", "import fhgraph.server.app", **options)
    assert "misinformation" in call(target / "bin/fhgraph-predict", "starter", "sample", **options)
