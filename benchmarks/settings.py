"""Compare detector settings without looking at the test threads of split seeds 0, 1 and 2.

    python benchmarks/settings.py DATA '{}' '{"max_replies": null}'

Each argument overrides the default method. The threads in none of those three test parts are
split three times again, and the means over the inner held-out parts are printed.
"""

import argparse
import json

import numpy as np
from common import print_table

import fhgraph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("changes", nargs="+")
    args = parser.parse_args()
    threads = fhgraph.load(args.data)
    unseen = {thread.id for seed in range(3) for thread in fhgraph.split(threads, seed).test}
    pool = [thread for thread in threads if thread.id not in unseen]
    rows = []
    for change in args.changes:
        scores = []
        for seed in range(3):
            split = fhgraph.split(pool, 100 + seed)
            detector = fhgraph.Detector(seed=seed, **json.loads(change))
            result = detector.fit(split.train, split.validation).evaluate(split.test)
            scores.append([result["macro_f1"], result["average_precision"]])
        rows.append([f"`{change}`", *(f"{mean:.3f}" for mean in np.mean(scores, 0))])
    print_table(["Change", "Macro-F1", "Average precision"], rows)


if __name__ == "__main__":
    main()
