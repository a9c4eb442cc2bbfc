"""The expected calibration error of a comparison's stored predictions, pooled over its splits.

python benchmarks/calibration.py DATA FOLDER...
"""

import argparse

import numpy as np
from common import print_table

import fhgraph
from fhgraph.comparison.folder import Folder
from fhgraph.evaluation.curves import calibration


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("folders", nargs="+")
    args = parser.parse_args()
    labels, rows = {thread.id: thread.label for thread in fhgraph.load(args.data)}, []
    for folder in (Folder(path, {}) for path in args.folders):
        runs = [r for r in folder.runs() if r["method"] == "fhgraph" and r["imbalance"] is None]
        scores = np.concatenate([run["tests"]["whole"]["probabilities"] for run in runs])[:, 1]
        tested = [name for run in runs for name in folder.split(run["split"])["test"]]
        truth = np.array([labels[name] == runs[0]["labels"][1] for name in tested])
        # Where the class is rare, nearly every thread is in the lowest bin, which flatters.
        errors = [
            calibration(scores[s], truth[s])["calibration_error"]
            for s in (scores >= 0, scores >= 0.1)
        ]
        rows.append([folder.path.name, len(truth), *(f"{error:.3f}" for error in errors)])
    print_table(["Splits", "Predictions", "Error", "Error where the score is 0.1 or more"], rows)


if __name__ == "__main__":
    main()
