"""What evidence costs: explanations, a report, fact checks and stories.

    python benchmarks/evidence_cost.py MODEL DATA CHECKTHAT [--scale 0.02]

MODEL is a default model, DATA is PHEME-5, and CHECKTHAT holds that task's `v3.0`. Each size of
fact-check file and of grouping is made of DATA's posts, with cheap stand-ins for their vectors, so
those rows leave encoding out.
"""

import argparse
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from common import hardware, print_table, seconds_taken
from fact_checks import rows_of
from stories import filling

import fhgraph
from fhgraph.datasets.fact_checks import FactCheck
from fhgraph.evidence import stories
from fhgraph.evidence.fact_checks import FactCheckIndex
from fhgraph.evidence.similarity import background, terms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("checkthat", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="of every size")
    args = parser.parse_args()
    detector, threads = fhgraph.Detector.load(args.model), fhgraph.load(args.data)
    posts, vectors = filling(args.model, [args.data], round(100_000 * args.scale))
    many, few = (threads[:: round(step / args.scale)] for step in (6, 58))
    claims = rows_of(args.checkthat / "v3.0/verified_claims.docs.tsv")[1 :: round(10 / args.scale)]
    checks, encoder = [FactCheck(*row) for row in claims], detector.encoder
    known = dict(zip(posts, vectors, strict=True))
    print(hardware(), "\n")

    with tempfile.TemporaryDirectory() as folder:
        os.environ["FHGRAPH_CACHE"] = folder
        encoder.encode(background(), passages=True)
        sources = [thread.source.text for thread in many]
        known |= zip(
            [*sources, *background()], encoder.encode([*sources, *background()]), strict=True
        )
        detector.predictions([*many, *few])
        jobs = {
            f"Scores of {len(many)} threads, sources cached": lambda: detector.predictions(many),
            "With their stories": lambda: detector.predictions(many, stories=True),
            "With brief explanations": lambda: [*detector.stream([many], explain=True, brief=True)],
            "Their report, no reply cached": lambda: detector.report(many, Path(folder, "r.html")),
            f"`explain`, {len(few)} threads, first time": lambda: detector.explain(few),
            "The same again": lambda: detector.explain(few),
            f"Indexing {len(checks)} claims, first time": lambda: FactCheckIndex(checks, encoder),
            "The same claims again": lambda: FactCheckIndex(checks, encoder),
        }
        print_table(["", "Seconds"], ([n, f"{seconds_taken(job):.2f}"] for n, job in jobs.items()))

    def at_size(size: int) -> list[object]:
        texts = [posts[i % len(posts)] for i in range(size)]  # PHEME has a few too few
        ready = SimpleNamespace(
            encode=lambda some, **_: np.array([known[t if t in known else t[:-1]] for t in some]),
            reads=lambda some: np.ones(len(some), bool),
        )
        file, built = [FactCheck(str(i), text) for i, text in enumerate(texts)], []
        jobs = (
            lambda: built.append(FactCheckIndex(file, ready)),
            lambda: built[0].match(sources),
            lambda: stories.groups(
                [*map(terms, texts)], ready.encode(texts), ready.reads(texts), size
            ),
        )
        return [size, *(f"{seconds_taken(job):.2f}" for job in jobs)]

    header = ["Texts", "Indexing them, s", f"Matching {len(many)} sources, s", "Grouping them, s"]
    print_table(header, (at_size(round(n * args.scale)) for n in (10_000, 30_000, 100_000)))


if __name__ == "__main__":
    main()
