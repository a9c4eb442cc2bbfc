"""Results for a terminal, or as JSON."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import fhgraph
from fhgraph.cluster import is_first
from fhgraph.files import json_line


def show(result: Mapping[str, Any], lines: Iterable[str], as_json: bool) -> None:
    if not is_first():
        return
    if as_json:
        sys.stdout.buffer.write(json_line(result))
    else:
        print("\n".join(map(printable, lines)))
    sys.stdout.flush()


def printable(text: str) -> str:
    """Labels and ids come from users' files, and must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"


def score_lines(scores: Mapping[str, Any]) -> list[str]:
    width = max(len("label"), *map(len, scores["classes"]))
    return [
        f"{scores['threads']:,} threads: macro-F1 {scores['macro_f1']:.3f}, "
        f"micro-F1 {scores['micro_f1']:.3f}",
        f"  {'label':{width}}  precision  recall     F1  threads",
        *(
            f"  {label:{width}}  {c['precision']:9.3f}  {c['recall']:6.3f}  {c['f1']:5.3f}"
            f"  {c['threads']:7,}"
            for label, c in scores["classes"].items()
        ),
    ]


def describe(detector: "fhgraph.Detector") -> tuple[dict[str, Any], str]:
    names = ("method", "task", "labels", "positive", "threshold", "base_rate")
    line = (
        f"Task: {detector.task}. Method {detector.method} flags {detector.positive} "
        f"from probability {detector.threshold:.3f}"
        + (f", at a base rate of {detector.base_rate:g}." if detector.base_rate else ".")
    )
    return {name: getattr(detector, name) for name in names}, line
