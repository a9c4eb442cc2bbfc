"""Updating a detector: from an LLM's labels, from starter, and what the old events keep.

    python benchmarks/adaptation.py llm PHEME5 --batch FOLDER --llm-model NAME
    python benchmarks/adaptation.py starter TWITTER_SOURCES CONSTRAINT
    python benchmarks/adaptation.py soundness PHEME5

CONSTRAINT is the folder of that set's CSV files. Without --batch, FHGRAPH_LLM_BASE_URL is asked.
"""

import argparse
import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import print_table
from sklearn.metrics import f1_score

import fhgraph
from fhgraph.comparison import learning, protocols
from fhgraph.llm import choose_model
from starter import constraint


def macro_f1(said: list, threads: list) -> float:
    return f1_score([thread.label for thread in threads], said, average="macro")


def score(detector: fhgraph.Detector, threads: list) -> float:
    return macro_f1(detector.predict(threads), threads)


def left_out_events(pheme: Path) -> Iterator[tuple[fhgraph.Detector, fhgraph.Split]]:
    for seed, parts in enumerate(
        protocols.divide(fhgraph.load(pheme), "events", None, None).splits
    ):
        parts = protocols.without_copies(parts)
        yield fhgraph.Detector(seed=seed).fit(parts.train, parts.validation), parts


def with_llm(args: argparse.Namespace) -> None:
    rows = []
    for detector, parts in left_out_events(args.pheme):
        event, found = parts.test[0].event, []
        folder = args.batch and args.batch / event
        llm = choose_model(name=args.llm_model, batch=folder, in_process=False)
        draws = [learning.halves(parts.test, draw) for draw in range(learning.DRAWS)]
        picks = [detector.select(pool, args.count) for pool, _ in draws]
        labeller = fhgraph.Labeller(llm, detector.labels)
        said = {t.id: t for t in labeller.label({t.id: t for some in picks for t in some}.values())}
        if labeller.usage.pending:
            print(f"{labeller.usage.pending} requests wait in {folder}")
            continue
        for (pool, test), true in zip(draws, picks, strict=True):
            answers = [said[thread.id] for thread in true]
            models = [detector, *(learning.taught(detector, x, pool) for x in (answers, true))]
            on_picks = [t.label for t in answers], detector.predict(true)
            found.append(
                [*(score(d, test) for d in models), *(macro_f1(x, true) for x in on_picks)]
            )
        rows.append([event, *np.mean(found, 0), labeller.tokens / len(said)])
    rows.append(["Mean", *np.mean([row[1:] for row in rows], 0)] if rows else [""])
    header = ["Event", "No labels", "LLM's labels", "True labels", "LLM on the picks"]
    cells = [[row[0], *(f"{x:.3f}" for x in row[1:])] for row in rows]
    print_table([*header, "Detector on the picks", "Tokens a thread"], cells)


def from_starter(args: argparse.Namespace) -> None:
    def named(thread: fhgraph.Thread, is_fake: bool) -> fhgraph.Thread:
        return replace(thread, label="misinformation" if is_fake else "other")

    def covid(name: str) -> list:
        return [named(t, t.label == "fake") for t in constraint(args.constraint / name)]

    twitter = [named(thread, thread.label == "false") for thread in fhgraph.load(args.twitter)]
    sets = {
        "Twitter15/16": [[t for t in twitter if (t.split == "test") == side] for side in (0, 1)],
        "Constraint": [
            covid("Constraint_Val.csv"),
            covid("english_test_with_labels.csv"),
        ],
    }
    starter, rows = fhgraph.Detector.load("starter"), []
    for name, (rest, test) in sets.items():
        test = protocols.without_copies(fhgraph.Split(rest, [], test)).test
        pools = [learning.halves(rest, draw)[0] for draw in range(learning.DRAWS)]
        draws = [learning.curve(starter, pool, test, [50], i) for i, pool in enumerate(pools)]
        cells = [("0", "chosen"), *(("50", way) for way in learning.WAYS)]
        found = np.array([[draw[n][way]["macro_f1"][0] for n, way in cells] for draw in draws])
        pairs = zip(found.mean(0), found.std(0, ddof=1), strict=True)
        rows.append([name, *(f"{mean:.3f} ({spread:.3f})" for mean, spread in pairs)])
    print_table(["Macro-F1 (deviation)", "`starter`", *learning.WAYS], rows)


def soundness(args: argparse.Namespace) -> None:
    """After 50 chosen labels. The validation part stands for the old events."""
    found = defaultdict(list)
    for detector, parts in left_out_events(args.pheme):
        for draw in range(learning.DRAWS):
            pool, test = learning.halves(parts.test, draw)
            new = learning.taught(detector, list(learning.choices(detector, pool, 50)), pool)
            truth = np.array([thread.label == detector.positive for thread in test])
            for name, model in {"Before": detector, "After": new}.items():
                scores = model.predict_proba(test)[:, model.labels.index(model.positive)]
                errors = np.bincount((scores * 10).astype(int), scores - truth)
                cuts = [model.model.decision.chosen(**{g: 0.8}) for g in ("precision", "recall")]
                strict, wide = (truth[scores >= cut.threshold] for cut in cuts)
                row = [np.abs(errors).sum() / len(test), np.mean((scores - truth) ** 2)]
                row += [strict.mean(), wide.sum() / truth.sum(), score(model, parts.validation)]
                found[name].append(row)
    header = ["", "Calibration error", "Brier score", "Precision, asked for 0.8"]
    rows = [[name, *(f"{x:.3f}" for x in np.nanmean(own, 0))] for name, own in found.items()]
    print_table([*header, "Recall, asked for 0.8", "Macro-F1 on the old events"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for name, run, *paths in [
        ("starter", from_starter, "twitter", "constraint"),
        ("soundness", soundness, "pheme"),
        ("llm", with_llm, "pheme"),
    ]:
        (command := commands.add_parser(name)).set_defaults(run=run)
        for path in paths:
            command.add_argument(path, type=Path)
    command.add_argument("--batch", type=Path)
    command.add_argument("--llm-model")
    command.add_argument("--count", type=int, default=120)
    logging.getLogger("fhgraph").setLevel(logging.ERROR)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
