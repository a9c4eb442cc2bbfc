"""A comparison's summary as a terminal table, Markdown, CSV, JSON and plots."""

import json
import logging
import re
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fhgraph.comparison import plots
from fhgraph.comparison.folder import Record
from fhgraph.comparison.scores import METRICS
from fhgraph.evaluation.intervals import LEAST_OF_A_CLASS
from fhgraph.runtime import tabular
from fhgraph.runtime.files import replacing
from fhgraph.thread import PARTS

log = logging.getLogger(__name__)
Table = list[list[str]]  # the header first


def write(summary: Record, folder: Path) -> None:
    contents = {
        "json": json.dumps(summary, indent=1).encode(),
        "md": "\n".join(lines(summary, markdown=True)).encode(errors="backslashreplace"),
        "csv": tabular.START + b"".join(map(tabular.csv_line, _flat(summary["results"]))),
    }
    for suffix, content in contents.items():
        with replacing(folder / f"results.{suffix}") as file:
            file.write(content)
    if find_spec("matplotlib"):
        plots.save_all(summary, folder)
    else:
        log.info("No plots were drawn; they need: pip install matplotlib")


def lines(summary: Record, *, markdown: bool = False) -> list[str]:
    text, table = (_escaped, markdown_table) if markdown else (str, tabular.aligned)
    heading = (
        f"Task: {summary['task']}. Protocol: {summary['protocol']}. Precision, recall and AP are "
        f"those of {summary['positive']}; ± is a 95% interval."
    )
    found = [text(heading), ""]
    for data in summary["splits"]:
        rows = [row for row in summary["results"] if row["imbalance"] == data["imbalance"]]
        found += [text(describe(data)), "", *table(scores_table(rows, summary["against"])), ""]
        if any(row.get("too_few_threads") for row in rows):
            found += [f"A score needs {LEAST_OF_A_CLASS} test threads of each class in all.", ""]
        if any(row["early"] for row in rows):
            found += [*table(early_table(rows)), ""]
        if any("learning" in row for row in rows):
            found += [*table(learning_table(rows)), ""]
    return found


def describe(data: Record) -> str:
    k, labels = data["imbalance"], " / ".join(data["train"])
    sizes = ", ".join(
        f"{part} {' / '.join(f'{n:,.0f}' for n in data[part].values())}" for part in PARTS
    )
    return (
        f"{'All threads' if k is None else f'k = {100 * k:g}%'} ({labels}): {sizes}. "
        + (f"Copies left out of the test: {data['copies']:.0f}. " if "copies" in data else "")
        + f"Test sources with a near-duplicate in training: {data['near_duplicates']:.0f}."
    )


def scores_table(rows: Sequence[Record], against: str) -> Table:
    names = ["Macro-F1", "Micro-F1", "Precision", "Recall", "AP"]
    return [["Method", "Runs", *names, f"Macro-F1 less {against}'s", "Seconds"]] + [
        [
            title(row),
            str(row["runs"]),
            *(estimate(row[name], row) for name in METRICS),
            estimate(row["difference"], row, "+"),
            f"{row['seconds']:.0f}",
        ]
        for row in rows
    ]


def early_table(rows: Sequence[Record]) -> Table:
    found = {
        title(row): {
            (unit, cut[unit]): estimate(cut["macro_f1"], row)
            for cut in row["early"]
            for unit in plots.UNITS
            if unit in cut
        }
        for row in rows
        if row["early"]
    }
    cuts = sorted({cut for scores in found.values() for cut in scores})
    return [["Macro-F1 after", *(f"{amount:g} {unit}" for unit, amount in cuts)]] + [
        [name, *(scores.get(cut, "") for cut in cuts)] for name, scores in found.items()
    ]


def learning_table(rows: Sequence[Record]) -> Table:
    budgets = sorted({point["labels"] for row in rows for point in row.get("learning", ())})
    table = [["Macro-F1 after", *(f"{budget} labels" for budget in budgets)]]
    for row in (row for row in rows if "learning" in row):
        points = {point["labels"]: point["macro_f1"] for point in row["learning"]}
        for way in row["learning"][-1]["macro_f1"]:
            cells = (estimate(points.get(budget, {}).get(way), row) for budget in budgets)
            table.append([f"{title(row)}, {way}", *cells])
    return table


def title(row: Record) -> str:
    if "tokens" in row:
        lacking = f", {row['unanswered']:.0f} unanswered" * (row["unanswered"] >= 0.5)
        return f"{row['method']} ({row['labeller']}, {row['tokens']:,.0f} tokens{lacking})"
    added = f" ({row['synthetic']:.0f} by {row['writer']})" if row["writer"] else ""
    return row["method"] + added


def estimate(found: Record | None, row: Record, sign: str = "") -> str:
    if not found:
        return ""
    if found["mean"] is None or row.get("too_few_threads"):
        return "-"
    return f"{found['mean']:{sign}.3f} ± {found['ci95']:.3f}"


def markdown_table(table: Table) -> list[str]:
    header, *rows = ([_escaped(cell) for cell in row] for row in table)
    return ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *rows)]


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(text.split()))


def _flat(rows: Sequence[Record]) -> list[list[Any]]:
    plain = ["method", "imbalance", "runs", "encoder", "writer", "synthetic", "seconds"]
    pairs = [(name, part) for name in (*METRICS, "difference") for part in ("mean", "ci95")]
    return [[*plain, *(f"{name}_{part}" for name, part in pairs), "tokens"]] + [
        [*map(row.get, plain), *((row[n] or {}).get(part) for n, part in pairs), row.get("tokens")]
        for row in rows
    ]
