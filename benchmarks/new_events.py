"""Leaving out each event: how often threads are called unfamiliar, and what unlabelled ones add.

    python benchmarks/new_events.py DATA

Half of the new event joins the contrast without its labels, and the other half is scored.
"""

import argparse

import numpy as np
from common import print_table

import fhgraph
from fhgraph.comparison.protocols import divide
from fhgraph.encoding import E5
from fhgraph.encoding.encoder import InMemoryEncoder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    threads, encoder = fhgraph.load(parser.parse_args().data), InMemoryEncoder(E5)
    rows = {}
    for seed, (train, validation, test) in enumerate(divide(threads, "events", None, None).splits):
        plain, helped = fhgraph.Detector(seed=seed), fhgraph.Detector(seed=seed)
        plain.encoder = helped.encoder = encoder
        plain.fit(train, validation)
        helped.fit(train, validation, unlabelled=test[::2])
        # Validation threads play no part in what counts as unfamiliar.
        flagged = [
            np.mean([record["unfamiliar"] for record in plain.predictions(part)])
            for part in (test, validation)
        ]
        scores = [detector.evaluate(test[1::2]) for detector in (plain, helped)]
        found = [s[name] for name in ("macro_f1", "average_precision") for s in scores]
        rows[test[0].event] = flagged + found
    rows["Mean"] = np.mean(list(rows.values()), 0)
    header = [
        "New event",
        "Unfamiliar: its threads",
        "known events'",
        "Macro-F1",
        "with unlabelled",
        "AP",
        "with unlabelled",
    ]
    print_table(header, [[name, *(f"{x:.3f}" for x in row)] for name, row in rows.items()])


if __name__ == "__main__":
    main()
