"""From a folder's runs to one row for each method and imbalance."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from fhgraph.comparison.folder import Folder, Record
from fhgraph.comparison.scores import METRICS, interval
from fhgraph.errors import InputError
from fhgraph.evaluation.intervals import LEAST_OF_A_CLASS
from fhgraph.methods import METHODS
from fhgraph.thread import PARTS


def summarise(folder: Folder, asked: Sequence[str], against: str | None = None) -> Record:
    """Differences are taken from `against`: by default fhgraph, or else the first method asked."""
    grouped: dict[float | None, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for run in folder.runs():
        grouped[run["imbalance"]][run["method"]].append(run)
    names = sorted({name for methods in grouped.values() for name in methods}, key=_place)
    if not names:
        raise InputError("name at least one method")
    against = against or ("fhgraph" if "fhgraph" in names else (*asked, *names)[0])
    if against not in names:
        raise InputError(f"{against} has no runs to compare with; add it to --methods")
    results, data = [], []
    for k in sorted(grouped, key=lambda k: -(k or 2)):
        methods = grouped[k]
        used = {run["split"] for runs in methods.values() for run in runs}
        splits = {name: folder.split(name) for name in sorted(used)}
        data.append({"imbalance": k} | _describe(list(splits.values())))
        results += [
            _row(methods[name], methods.get(against, []) if name != against else [], splits)
            for name in names
            if name in methods
        ]
    design = {
        k: value for k, value in folder.design.items() if k not in ("data", "times", "splits")
    }
    return design | {"against": against, "splits": data, "results": results}


def _place(name: str) -> tuple[int, str]:
    return [*METHODS.built_in, name.split("+")[0]].index(name.split("+")[0]), name


def _describe(splits: list[Record]) -> Record:
    """Means over the splits."""
    labels = sorted({label for split in splits for label in split["counts"]["train"]})
    counts: Record = {
        part: {
            label: statistics.fmean(split["counts"][part].get(label, 0) for split in splits)
            for label in labels
        }
        for part in PARTS
    }
    counts |= {"near_duplicates": statistics.fmean(s["near_duplicates"] for s in splits)}
    if all("copies" in split for split in splits):  # format 1 scored them
        counts |= {"copies": statistics.fmean(split["copies"] for split in splits)}
    return counts


def _row(runs: list[Record], reference: list[Record], splits: dict[str, Record]) -> Record:
    def overlap(some: list[Record]) -> float | None:
        used = [splits[run["split"]] for run in some]
        if len({tuple(split["test"]) for split in used}) == 1:
            return None
        return statistics.fmean(len(split["test"]) / len(split["train"]) for split in used)

    def scores(run: Record, metric: str = "macro_f1", test: str = "whole") -> np.ndarray:
        return np.array(run["tests"][test]["scores"][metric], float)

    first = runs[0]
    row = {
        "method": first["method"],
        "imbalance": first["imbalance"],
        "runs": len(runs),
        "encoder": first["settings"].get("encoder"),
        "writer": first["generator"] and first["generator"]["writer"],
        "synthetic": statistics.fmean(run["synthetic"] for run in runs),
        "synthetic_weights": [run["history"].get("synthetic_weight") for run in runs],
        "seconds": statistics.median(run["seconds"] for run in runs),
    }
    row |= {name: interval([scores(run, name) for run in runs], overlap(runs)) for name in METRICS}
    row["macro_f1"]["each"] = [run["tests"]["whole"]["scores"]["macro_f1"][0] for run in runs]
    tested: Counter[str] = Counter()
    for split in {
        tuple(splits[run["split"]]["test"]): splits[run["split"]] for run in runs
    }.values():
        tested.update(split["counts"]["test"])
    least = min(tested[label] for label in first["labels"])
    row["too_few_threads"] = least < LEAST_OF_A_CLASS

    others = {(run["seed"], run["split"]): run for run in reference}
    paired = [run for run in runs if (run["seed"], run["split"]) in others]
    gaps = [scores(run) - scores(others[run["seed"], run["split"]]) for run in paired]
    row["difference"] = interval(gaps, overlap(paired)) | {"runs": len(gaps)} if gaps else None

    if "tokens" in first["tests"]["whole"]:
        row["labeller"] = first["generator"]["labeller"]
        for name in ("tokens", "unanswered"):
            row[name] = statistics.fmean(run["tests"]["whole"][name] for run in runs)
    for budget in sorted({n for run in runs for n in run.get("learning", ())}, key=int):
        some = [run for run in runs if budget in run.get("learning", ())]
        found = {
            way: interval([run["learning"][budget][way]["macro_f1"] for run in some], overlap(some))
            for way in some[0]["learning"][budget]
        }
        row.setdefault("learning", []).append({"labels": int(budget), "macro_f1": found})

    row["early"] = []
    cuts = {test for run in runs for test in run["tests"]} - {"whole"}
    for unit, amount in sorted((cut.split("=") for cut in cuts), key=lambda c: (c[0], float(c[1]))):
        test = f"{unit}={amount}"
        some = [run for run in runs if test in run["tests"]]
        estimate = interval([scores(run, test=test) for run in some], overlap(some))
        row["early"].append({unit: float(amount), "runs": len(some), "macro_f1": estimate})
    return row
