"""The starter detector on real posts, beside a model trained on PHEME-5.

    python benchmarks/starter.py PHEME5 TWITTER_SOURCES CONSTRAINT [--inner]

CONSTRAINT is the folder of that set's CSV files. With --inner, the parts that are not for testing
are scored, to choose the starter's settings.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from common import print_table
from sklearn.metrics import roc_auc_score

import fhgraph


def cells(detector: fhgraph.Detector, threads: list, is_fake: list[bool]) -> str:
    scores = detector.predict_proba(threads)[:, detector.labels.index(detector.positive)]
    flagged, truth = scores >= detector.threshold, np.array(is_fake)
    shares = f"{flagged[truth].mean():.0%}, {flagged[~truth].mean():.1%}"
    return f"{roc_auc_score(truth, scores):.3f}; {shares}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("pheme", "twitter", "constraint"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--inner", action="store_true")
    args = parser.parse_args()
    pheme = fhgraph.split(fhgraph.load(args.pheme))
    own = pheme.train if args.inner else pheme.test
    twitter = [t for t in fhgraph.load(args.twitter) if (t.split == "test") != args.inner]
    name = "Constraint_Val.csv" if args.inner else "english_test_with_labels.csv"
    with (args.constraint / name).open(encoding="utf-8", newline="") as file:
        posts = list(csv.DictReader(file))
    sets = {
        "Twitter15/16": (twitter, [thread.label == "false" for thread in twitter]),
        "Constraint": ([post["tweet"] for post in posts], [p["label"] == "fake" for p in posts]),
        "PHEME-5": (own, [thread.label == "rumour" for thread in own]),
    }
    detectors = {
        "`starter`": fhgraph.Detector.load("starter"),
        "Trained on PHEME-5": fhgraph.Detector().fit(pheme.train, pheme.validation),
    }
    rows = [[name, *(cells(d, *data) for data in sets.values())] for name, d in detectors.items()]
    header = [f"{name} ({len(threads):,})" for name, (threads, _) in sets.items()]
    print_table(["AUC; fakes flagged, others flagged", *header], rows)


if __name__ == "__main__":
    main()
