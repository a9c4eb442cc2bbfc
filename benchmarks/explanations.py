"""Whether the highest-scored threads have reasons, and whether their phrases matter.

python benchmarks/explanations.py MODEL DATA [--unseen]
"""

import argparse

import numpy as np
from common import print_table

import fhgraph
from fhgraph.encoding.encoder import not_cached
from fhgraph.evidence.explanations import explanations, log_odds, source_phrases
from fhgraph.evidence.phrases import without, words

TOP, DRAWS = 100, 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--unseen", action="store_true", help="leave out what it was trained on")
    args = parser.parse_args()
    model, rng = fhgraph.Detector.load(args.model).model, np.random.default_rng(0)

    def scores(threads: list[fhgraph.Thread]) -> np.ndarray:
        return log_odds(model.method.score(threads), model.decision.positive)

    threads = [t for t in fhgraph.load(args.data) if not (args.unseen and t in model.seen)]
    top = [threads[i] for i in np.argsort(-scores(threads), kind="stable")[:TOP]]
    found, is_read, before = model.method.inspect(top), np.ones(len(top), bool), scores(top)
    named = source_phrases(model, top, found, is_read)
    others = explanations(model, top, found, is_read, brief=True)
    print(f"The top {len(top)} of {len(threads)}, at log-odds {before[-1]:.1f} to {before[0]:.1f}")
    print(f"With a phrase that raises the score: {sum(map(bool, named))}")
    for field in ("replies", "nearest"):
        print(f"With {field}: {sum(bool(record[field]) for record in others)}")

    removed: dict[str, list[fhgraph.Thread]] = {"named": [], "words": [], "run": []}
    shares = []
    for thread, phrases in zip(top, named, strict=True):
        spans, count = words(thread.source.text), sum(len(words(p["text"])) for p in phrases)
        shares.append(count / len(spans))
        removed["named"].append(without(thread, [(p["start"], p["end"]) for p in phrases]))
        for _ in range(DRAWS):
            drawn, start = rng.permutation(len(spans))[:count], rng.integers(len(spans) - count + 1)
            removed["words"].append(without(thread, [spans[i] for i in drawn]))
            removed["run"].append(without(thread, spans[start : start + count]))
    with not_cached():
        drops = [before - scores(some).reshape(len(top), -1).mean(1) for some in removed.values()]
    print(f"The named phrases are {np.mean(shares):.0%} of a source's words\n")

    def won(drop: np.ndarray) -> object:
        return "" if drop is drops[0] else (drops[0] > drop).sum()

    names = ["The named phrases", "As many random words", "As many in one run, at a random place"]
    print_table(
        ["Removed", "Mean fall in log-odds", "Standard error", "Threads where the named fall more"],
        (
            [name, f"{d.mean():.2f}", f"{d.std(ddof=1) / len(d) ** 0.5:.2f}", won(d)]
            for name, d in zip(names, drops, strict=True)
        ),
    )


if __name__ == "__main__":
    main()
