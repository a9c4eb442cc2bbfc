"""Macro-F1 against the imbalance, how much of a thread has been seen, and the labels spent."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from fhgraph.comparison.folder import Record
from fhgraph.runtime.figures import figure_at

UNITS = ("replies", "minutes")
Curves = dict[str, list[tuple[float, Record]]]  # for each line, x and the estimate there


def save_all(summary: Record, folder: Path) -> None:
    if len(summary["splits"]) > 1:
        with figure_at(folder / "imbalance.png", 9, 5) as figure:
            draw_imbalance(figure.subplots(), summary)
    for unit in UNITS:
        if any(unit in cut for row in summary["results"] for cut in row["early"]):
            with figure_at(folder / f"{unit}.png", 9, 5) as figure:
                draw_early(figure.subplots(), summary, unit)
    if any("learning" in row for row in summary["results"]):
        with figure_at(folder / "learning.png", 9, 5) as figure:
            draw_learning(figure.subplots(), summary)


def draw_imbalance(axis: Any, summary: Record) -> None:
    places: dict[float | None, int] = {}
    names = []
    for data in summary["splits"]:
        k, others = data["imbalance"], dict(data["train"])
        rare = others.pop(summary["positive"])
        places[k] = len(summary["splits"]) - len(places)
        name = "all" if k is None else f"{100 * k:g}%"
        names.append(f"{name}\n{rare:,.0f} : {max(others.values()):,.0f}")
    curves: Curves = defaultdict(list)
    for row in _supported(summary):
        curves[row["method"]].append((places[row["imbalance"]], row["macro_f1"]))
    lines = {name: points for name, points in curves.items() if len(points) > 1}
    _draw(axis, lines or curves, "k, and training threads (flagged class : largest other)")
    axis.set_xticks(list(places.values()), names)


def draw_early(axis: Any, summary: Record, unit: str) -> None:
    curves: Curves = {}
    for row in _supported(summary):
        if points := [(cut[unit], cut["macro_f1"]) for cut in row["early"] if unit in cut]:
            curves[_name(row)] = points
    _draw(axis, curves, f"{unit.capitalize()} seen")


def draw_learning(axis: Any, summary: Record) -> None:
    curves: Curves = defaultdict(list)
    for row in _supported(summary):
        for point in row.get("learning", ()):
            for way, found in point["macro_f1"].items():
                curves[f"{_name(row)}, {way}"].append((point["labels"], found))
    _draw(axis, curves, "Labels spent")


def _name(row: Record) -> str:
    return row["method"] + (f", k = {100 * row['imbalance']:g}%" if row["imbalance"] else "")


def _supported(summary: Record) -> list[Record]:
    return [row for row in summary["results"] if not row.get("too_few_threads")]


def _draw(axis: Any, curves: Curves, across: str) -> None:
    for number, (name, every) in enumerate(curves.items()):
        points = [(x, found) for x, found in every if found["mean"] is not None]
        axis.errorbar(
            [x for x, _ in points],
            [found["mean"] for _, found in points],
            [found["ci95"] for _, found in points],
            label=name.replace("$", r"\$"),
            marker="os^D"[number // 10 % 4],
            elinewidth=0.6,
            capsize=3,
        )
    axis.set(xlabel=across, ylabel="Macro-F1, with 95% intervals")
    axis.set_ylim(max(0, axis.get_ylim()[0]), min(1, axis.get_ylim()[1]))
    axis.grid(alpha=0.3)
    axis.figure.set_figheight(max(axis.figure.get_figheight(), 1 + len(curves) / 4))  # the legend
    if curves:
        axis.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
