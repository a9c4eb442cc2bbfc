"""Write the tables and plots of docs/results.md from the stored summaries in results/.

    python benchmarks/results.py [FOLDER]

FOLDER holds the comparisons' output folders, whose summaries first replace the stored ones. In the
page, a table stands between `<!-- its name -->` and `<!-- end -->`.
"""

import json
import re
import sys
from pathlib import Path
from statistics import fmean

from fhgraph.comparison import plots, report
from fhgraph.runtime.figures import figure_at

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/results.md"
LOSSES = ["no-contrast", "no-node-node", "no-node-graph", "no-graph-graph"]
REPLIES = ["no-replies", "swapped", "flat"]
ENCODED = "fhgraph+project_replies=false+max_replies=12+epochs=8"
TITLES = {
    "pheme5-natural": "PHEME-5",
    "pheme5-k5": "PHEME-5, k = 5%",
    "pheme5-events": "PHEME-5, new events",
    "rumoureval2019-true-false": "RumourEval 2019, true or false",
}
OTHERS = {
    "twitter15": "Twitter15",
    "twitter16": "Twitter16",
    "twitter15-events": "Twitter15, new events",
    "twitter16-events": "Twitter16, new events",
    "twitter-replies-folds": "Twitter15/16 with replies, true or false",
    "drweibo": "DRWeibo, 1,821 threads",
}


def summary(name: str) -> dict:
    return json.loads((ROOT / "results" / f"{name}.json").read_bytes())


def rows(name: str) -> dict[str, dict]:
    return {row["method"]: row for row in summary(name)["results"] if row["imbalance"] is None}


def scores(name: str) -> list[str]:
    """Every unchanged method, at each imbalance where the page has no plot for them."""
    found, lines = summary(name), []
    for data in found["splits"][: 1 if name in TITLES else None]:
        k = data["imbalance"]
        plain = [r for r in found["results"] if r["imbalance"] == k and "+" not in r["method"]]
        table = report.markdown_table(report.scores_table(plain, found["against"]))
        lines += [report.describe(data), "", *table, ""]
    return lines[:-1]


def changes(method: str, names: list[str], changed: list[str]) -> list[str]:
    """Each change's macro-F1, and its mean gain over the method on the same splits."""

    def cell(found: dict[str, dict], change: str) -> str:
        if not (row := found.get(f"{method}+{change}")):
            return ""
        each, own = row["macro_f1"]["each"], found[method]["macro_f1"]["each"]
        gain = (sum(each) - sum(own[: len(each)])) / len(each)
        return f"{row['macro_f1']['mean']:.3f} ({gain:+.3f}; {len(each)} runs)"

    columns = list(map(rows, names))
    table = [[f"{method} with", *(TITLES[name] for name in names)]]
    table += [[change, *(cell(found, change) for found in columns)] for change in changed]
    return report.markdown_table(table)


def generator() -> list[str]:
    """All on the splits that have LLM-written threads."""
    found = rows("pheme5-k5")
    runs, table = found["fhgraph+llm"]["runs"], []
    paper = ["", "+balance=true", "+oversample=true", "+recombine", "+llm"]
    for name in [f"fhgraph-paper{change}" for change in paper] + [
        "fhgraph",
        "fhgraph+recombine",
        "fhgraph+llm",
    ]:
        row = found[name]
        each, weights = row["macro_f1"]["each"][:runs], row["synthetic_weights"]
        chosen = "" if None in weights else ", ".join(f"{weight:g}" for weight in weights)
        table.append(
            [
                report.title(row),
                f"{sum(each) / runs:.3f}",
                ", ".join(f"{x:.3f}" for x in each),
                chosen,
            ]
        )
    return report.markdown_table(
        [["Method", "Macro-F1", "On each split", "Weights chosen"], *table]
    )


def reading() -> list[str]:
    """The default against the same with its first replies encoded."""
    table = [
        ["", "Macro-F1, projected", "encoded", "encoded less projected", "AP, projected", "encoded"]
    ]
    for name, title in (
        TITLES | {"twitter-replies": "Twitter15/16 with replies, true or false"}
    ).items():
        found = rows(name)
        both = found["fhgraph"], found[ENCODED]
        f1, ap = (
            [f"{row[m]['mean']:.3f}" for row in both] for m in ("macro_f1", "average_precision")
        )
        table.append([title, *f1, report.estimate(both[1]["difference"], both[1], "+"), *ap])
    return report.markdown_table(table)


def others() -> list[str]:
    methods = ["fhgraph", "bigcn", "gacl", "rbf"]
    found = {title: [rows(name)[method] for method in methods] for name, title in OTHERS.items()}
    table = [["", *methods]]
    for title, own in found.items():
        cells = (f"{report.estimate(r['macro_f1'], r)} ({r['micro_f1']['mean']:.3f})" for r in own)
        table.append([title, *cells])
    means = (
        fmean(row["macro_f1"]["mean"] for row in own) for own in zip(*found.values(), strict=True)
    )
    return report.markdown_table([*table, ["Mean", *(f"{mean:.3f}" for mean in means)]])


TABLES = {
    "others": others,
    "reading": reading,
    "default": lambda: changes(
        "fhgraph",
        list(TITLES),
        [*LOSSES, *REPLIES, "heads=near", "heads=far", "out_of_fold=false", "recombine"],
    ),
    "paper": lambda: changes(
        "fhgraph-paper", ["pheme5-natural", "rumoureval2019-true-false"], LOSSES + REPLIES
    ),
    "generator": generator,
    "learning": lambda: report.markdown_table(
        report.learning_table(list(rows("pheme5-learning").values()))
    ),
    "early": lambda: report.markdown_table(
        report.early_table(list(rows("pheme5-natural").values()))
    ),
}


def page() -> str:
    def filled(match: re.Match) -> str:
        lines = TABLES[match[1]]() if match[1] in TABLES else scores(match[1])
        return "\n".join([f"<!-- {match[1]} -->", *lines, "<!-- end -->"])

    return re.sub(
        r"<!-- (\S+) -->.*?<!-- end -->", filled, PAGE.read_text("utf-8"), flags=re.DOTALL
    )


def draw() -> None:
    with figure_at(ROOT / "docs/imbalance.png", 13, 4.4) as figure:
        for axis, name in zip(
            figure.subplots(1, 2), ["pheme5-natural", "rumoureval2019-true-false"], strict=True
        ):
            plots.draw_imbalance(axis, summary(name))
            axis.set_title(TITLES[name])
    with figure_at(ROOT / "docs/replies.png", 7, 3.6) as figure:
        plots.draw_early(figure.subplots(), summary("pheme5-natural"), "replies")


if __name__ == "__main__":
    for path in Path(sys.argv[1]).glob("*/results.json") if sys.argv[1:] else ():
        (ROOT / "results" / f"{path.parent.name}.json").write_text(
            json.dumps(json.loads(path.read_bytes())) + "\n"
        )
    PAGE.write_text(page(), "utf-8")
    draw()
