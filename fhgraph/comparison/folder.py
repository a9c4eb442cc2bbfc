"""A comparison on disk. Each run is its own file, written as it ends."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fhgraph.errors import InputError, first_line
from fhgraph.evaluation.duplicates import has_near_copy
from fhgraph.labels import count_labels
from fhgraph.runtime.files import StrPath, digest, json_line, replacing
from fhgraph.splits import Split
from fhgraph.text import normalise, words

FORMAT_VERSION = 2
Record = dict[str, Any]


class Folder:
    """`design` is what all of its runs share. A folder that holds another design is refused."""

    def __init__(self, path: StrPath, design: Record) -> None:
        self.path, self.design = Path(path), design
        manifest = self.path / "comparison.json"
        if not manifest.exists():
            if any(self.path.glob("results.*")):
                raise InputError(f"{self.path} holds other results; choose another --out")
            _write(manifest, {"fhgraph_format": FORMAT_VERSION} | design)
        stored = _read(manifest)
        if stored.get("fhgraph_format", 0) > FORMAT_VERSION:
            raise InputError(f"{self.path} was written by a newer fhgraph; upgrade to open it")
        if "times" in design and "times" not in stored:  # format 1 did not note them
            stored |= {"fhgraph_format": FORMAT_VERSION, "times": design["times"]}
            if all(stored.get(name) == design[name] for name in design):
                _write(manifest, stored)
        if differing := [name for name in design if stored.get(name) != design[name]]:
            raise InputError(
                f"{self.path} holds a comparison that differs in its {differing[0]}; "
                "choose another --out"
            )

    def run(self, method: str, k: float | None, seed: int) -> Record | None:
        path = self.run_path(method, k, seed)
        return _read(path) if path.exists() else None

    def runs(self) -> list[Record]:
        return sorted(map(_read, self.path.glob("runs/*/*.json")), key=lambda run: run["seed"])

    def add_run(self, run: Record) -> None:
        _write(self.run_path(run["method"], run["imbalance"], run["seed"]), run)

    def run_path(self, method: str, k: float | None, seed: int) -> Path:
        return self.path / "runs" / quote(method, safe="+=") / f"{_stem(k, seed)}.json"

    def synthetic_path(self, writer: str, k: float | None, seed: int) -> Path:
        return self.path / "synthetic" / f"{writer}-{_stem(k, seed)}.jsonl"

    def split(self, name: str) -> Record:
        return _read(self.path / "splits" / f"{name}.json")

    def add_split(self, parts: Split, left_out: int = 0) -> str:
        """Store the ids once, with class counts and near-duplicates, and give their name.

        `left_out` counts the copies of training threads that the test part has lost.
        """
        ids = {name: [thread.id for thread in part] for name, part in parts._asdict().items()}
        path = self.path / "splits" / f"{digest(ids)}.json"
        if not path.exists():
            train, _, test = ([words(normalise(t.source.text)) for t in part] for part in parts)
            counts = {name: count_labels(part) for name, part in parts._asdict().items()}
            copies = int(has_near_copy(test, train).sum())
            _write(path, {"counts": counts, "copies": left_out, "near_duplicates": copies} | ids)
        return path.stem


def predates_projection(path: StrPath) -> bool:
    """Whether it holds runs of the default from when that encoded its first replies."""
    runs = [*Path(path).glob("runs/fhgraph/*.json"), *Path(path).glob("runs/fhgraph+*/*.json")]
    return any("project_replies" not in _read(run)["settings"] for run in runs)


def holds_retellings(path: StrPath) -> bool:
    """Whether an LLM has written threads for it under `mix`, which later runs then go on with."""
    return any(Path(path).glob("synthetic/llm-*.jsonl"))


def _stem(k: float | None, seed: int) -> str:
    return f"{'natural' if k is None else f'k{k}'}-seed{seed}"


def _read(path: Path) -> Record:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged ({first_line(error)}); delete it") from error


def _write(path: Path, record: Record) -> None:
    with replacing(path) as file:
        file.write(json_line(record))
