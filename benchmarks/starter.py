"""How models travel between datasets: the starter, and the default trained on each.

    python benchmarks/starter.py PHEME5 TWITTER_SOURCES CONSTRAINT [--inner]

CONSTRAINT is the folder of that set's CSV files. With --inner, the starter alone is scored, on
the parts that are not for testing, to choose its settings.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import print_table
from sklearn.metrics import roc_auc_score

import fhgraph


def constraint(path: Path) -> list[fhgraph.Thread]:
    threads = fhgraph.load(path, columns={"text": "tweet", "parent": ""})
    return [replace(thread, id=f"{path.stem}-{thread.id}") for thread in threads]


def cells(detector: fhgraph.Detector, threads: list) -> str:
    threads = [thread for thread in threads if thread not in detector.model.seen]
    is_fake = [thread.label in ("rumour", "false", "fake") for thread in threads]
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
    twitter = fhgraph.split(fhgraph.load(args.twitter))
    files = ("Constraint_Train.csv", "Constraint_Val.csv", "english_test_with_labels.csv")
    parts = {
        "PHEME-5": pheme,
        "Twitter15/16": twitter,
        "Constraint": fhgraph.Split(*(constraint(args.constraint / name) for name in files)),
    }
    sets = {
        name: [*own.train, *own.validation] if args.inner else own.test
        for name, own in parts.items()
    }
    detectors = {"`starter`": fhgraph.Detector.load("starter")}
    for name, own in parts.items() if not args.inner else ():
        detectors[f"Trained on {name}"] = fhgraph.Detector().fit(own.train, own.validation)
    rows = [[name, *(cells(d, test) for test in sets.values())] for name, d in detectors.items()]
    header = [f"{name} ({len(threads):,})" for name, threads in sets.items()]
    print_table(["AUC; fakes flagged, others flagged", *header], rows)


if __name__ == "__main__":
    main()
