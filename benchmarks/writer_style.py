"""Whether synthetic rumours make a detector flag true news that the same LLM has rewritten.

    python benchmarks/writer_style.py DATA SPLITS SYNTHETIC

SYNTHETIC was generated in-process from the first split. Its writer rewrites the sources of 100
of that split's test threads of the other class, which keep their real replies.
"""

import argparse
from dataclasses import asdict, replace

from common import print_table

import fhgraph
from fhgraph.comparison.protocols import divide
from fhgraph.llm import choose_model
from fhgraph.methods.settings import GraphSettings

SHARED = asdict(GraphSettings())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("data", "splits", "synthetic"):
        parser.add_argument(name)
    args = parser.parse_args()
    [(train, validation, test)] = divide(fhgraph.load(args.data), None, args.splits, 1).splits
    synthetic = fhgraph.load(args.synthetic)
    true = {thread.id: thread for thread in test if thread.label != synthetic[0].label}
    llm = choose_model(name=synthetic[0].synthetic.model)
    rewritten, originals = [], []
    for made in (
        fhgraph.ThreadGenerator(llm, strategy="mix", max_posts=1).fit(true.values()).sample(100)
    ):
        originals.append(real := true[made.synthetic.derived_from[0]])
        source = replace(real.source, text=made.source.text)
        rewritten.append(replace(real, posts=[source, *real.posts[1:]]))

    rows = []
    for method, extra, settings in [
        ("fhgraph", [], {}),
        ("fhgraph", synthetic, {}),
        ("fhgraph", synthetic, {"synthetic_weight": 1}),
        ("fhgraph-paper", [], SHARED),
        ("fhgraph-paper", synthetic, SHARED),
    ]:
        detector = fhgraph.Detector(method, **settings).fit(train + extra, validation)
        weight, cells = detector.history.synthetic_weight, []
        for part in (originals, rewritten):
            scores = detector.predict_proba(part)[:, detector.labels.index(detector.positive)]
            cells += [(scores >= detector.threshold).sum(), f"{scores.mean():.3f}"]
        rows.append([method, len(extra), "" if weight is None else weight, *cells])
    header = ["Method", "Synthetic", "Weight", f"Flagged of {len(originals)} real", "Mean score"]
    print_table([*header, "Flagged once rewritten", "Mean score"], rows)


if __name__ == "__main__":
    main()
