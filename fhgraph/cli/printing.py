"""Results for a terminal, or as JSON."""

import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import fhgraph
from fhgraph.runtime.files import json_line
from fhgraph.runtime.tabular import aligned

if TYPE_CHECKING:
    from fhgraph.llm.dispatch import Usage


def show(result: Mapping[str, Any], lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.write(json_line(result))
    else:
        # A label need not have a form in the terminal's encoding.
        encoding, text = sys.stdout.encoding or "utf-8", "\n".join(map(printable, lines))
        print(text.encode(encoding, "backslashreplace").decode(encoding))
    sys.stdout.flush()


def printable(text: str) -> str:
    """Labels and ids come from users' files, and must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items()) or "none"


def left_out_line(counts: Mapping[str, int]) -> str:
    return f"Left out: {counted({why.replace('_', ' '): n for why, n in counts.items() if n})}"


def score_lines(scores: Mapping[str, Any]) -> list[str]:
    from fhgraph.evaluation.intervals import LEAST_OF_A_CLASS, LEAST_THREADS

    table = [["label", "precision", "recall", "F1", "threads"]] + [
        [
            label,
            *(_estimate(c, name) for name in ("precision", "recall", "f1")),
            f"{c['threads']:,}",
        ]
        for label, c in scores["classes"].items()
    ]
    notes = ["Brackets hold 95% intervals."] * (scores["micro_f1"] is not None)
    if scores["macro_f1"] is None:
        notes.append(
            f"Too few threads for a macro-F1, which needs {LEAST_THREADS} different ones, "
            f"and {LEAST_OF_A_CLASS} of each class."
        )
    return [
        left_out_line(scores["left_out"]),
        f"{scores['threads']:,} threads: macro-F1 {_estimate(scores, 'macro_f1')}, "
        f"micro-F1 {_estimate(scores, 'micro_f1')}",
        *(f"  {line}" for line in aligned(table)),
        " ".join(notes),
    ]


def _estimate(owner: Mapping[str, Any], name: str) -> str:
    if owner[name] is None:
        return "-"
    low, high = owner["intervals"][name]
    return f"{owner[name]:.3f} [{low:.3f}, {high:.3f}]"


def usage_line(usage: "Usage") -> str:
    return (
        f"Used {usage.requests:,} requests and {usage.tokens:,} tokens; "
        f"{usage.cached:,} more answers came from the cache"
    )


def stop_lines(usage: "Usage", waiting: list[str]) -> list[str]:
    """Why an LLM's work is unfinished, if batch files or the budget are the cause."""
    if not waiting:
        return ["Stopped at the token budget; run again to go on"] * usage.is_over_budget
    return [
        f"{usage.pending:,} requests wait in {', '.join(waiting)}"
        + "; the token budget holds back more" * usage.is_over_budget,
        "Have them answered, as by OpenAI's Batch API or vllm run-batch, save the output in "
        "that folder as a new .jsonl file, and run this command again",
    ]


def describe(detector: "fhgraph.Detector") -> tuple[dict[str, Any], str]:
    line = (
        f"Task: {detector.task}. Method {detector.method} flags {detector.positive} "
        f"from probability {detector.threshold:.3f}"
        + (f", at a base rate of {detector.base_rate:g}." if detector.base_rate else ".")
    )
    return detector.model.summary(), line
