"""What generated threads add to the detector, with few labels, rare rumours and new events.

    python benchmarks/generator.py PHEME5 TWITTER RE2019 K5 EVENTS --out FOLDER --llm-model NAME

NAME answers through batch files in FOLDER: run this again until none waits. K5 and EVENTS are lists
of splits. With --inner, the validation parts are scored in place of the test parts.
"""

import argparse
import json
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import print_table
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

import fhgraph
from fhgraph.llm import BatchFiles, choose_model
from fhgraph.methods.settings import GraphSettings
from fhgraph.splits import hold_out

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RARE, OTHER, DRAWS = 8, 40, 3
# Requests as large as a capable model takes, so that the examples are paid for less often.
LARGE = {"posts_per_request": 60, "context": 16000}

waiting: list[Path] = []  # request files


class Case(NamedTuple):
    group: str
    draw: int
    positive: str
    split: fhgraph.Split

    @property
    def name(self) -> str:
        return f"{self.group}-{self.draw}"


def few_labels(group: str, threads: list[fhgraph.Thread], positive: str) -> Iterator[Case]:
    """A third of the threads to draw from, a third for choosing settings, and a third to test."""
    rest, test = hold_out([fhgraph.Thread(t.id, t.posts, t.label) for t in threads], 1 / 3, 0)
    pool, validation = hold_out(rest, 1 / 2, 0)
    rare, other = ([t for t in pool if (t.label == positive) == is_it] for is_it in (True, False))
    for draw in range(DRAWS):
        rng = random.Random(draw)
        train = rng.sample(rare, RARE) + rng.sample(other, OTHER)
        yield Case(group, draw, positive, fhgraph.Split(train, validation, test))


def listed(group: str, threads: list[fhgraph.Thread], path: Path, count: int) -> Iterator[Case]:
    by_id = {thread.id: thread for thread in threads}
    for draw, ids in enumerate(json.loads(path.read_bytes())[:count]):
        parts = ([by_id[name] for name in ids[part]] for part in fhgraph.Split._fields)
        yield Case(group, draw, "rumour", fhgraph.Split(*parts))


def additions(case: Case, out: Path, model: str) -> dict[str, list[fhgraph.Thread]]:
    """The threads that each row adds to the case's real ones, as far as they are written."""
    train, folder = case.split.train, out / case.name

    def written(name: str, count: int, topics: object = None, **settings: object) -> list:
        llm = (
            choose_model(name=SMALL)
            if name == "small"
            else BatchFiles(folder / f"{name}-batch", model)
        )
        settings |= {} if name == "small" else LARGE
        generator = fhgraph.ThreadGenerator(llm, seed=case.draw, **settings)
        generator.fit(train, positive=case.positive, topics=topics)
        threads = generator.sample(count, out=folder / f"{name}.jsonl")
        waiting.extend(getattr(generator.llm, "waiting", []))
        return threads

    found = {"Real threads alone": [], "`new`": written("new", 240, max_posts=2)}
    if case.group == "k5":
        found["`new`, on the training threads' topics"] = written("topics", 600, train, max_posts=1)
    if len(train) == RARE + OTHER:
        rare = [thread for thread in train if thread.label == case.positive]
        copies = range(1, OTHER // RARE)  # which is how a ridge regression takes class weights
        found |= {
            "`new`, by SmolLM2-135M": written("small", 240, max_posts=1),
            "`mix`": written("mix", OTHER - RARE, strategy="mix", max_posts=4),
            "`recombine`": written("recombine", OTHER - RARE, writer="recombine"),
            "Class weights": [replace(t, id=f"{t.id} {n}") for t in rare for n in copies],
        }
    return found


def scores(case: Case, method: str, added: list[fhgraph.Thread], inner: bool) -> list[float]:
    """AUC, average precision and macro-F1, on the threads that copy no other part's."""
    train, validation, test = case.split
    settings = {} if method == "fhgraph" else asdict(GraphSettings())
    detector = fhgraph.Detector(method, positive=case.positive, seed=case.draw, **settings)
    detector.fit([*train, *added], validation)
    test = validation if inner else [t for t in test if t not in detector.model.seen]
    truth = [thread.label == case.positive for thread in test]
    found = detector.predict_proba(test)[:, detector.labels.index(case.positive)]
    macro_f1 = f1_score(truth, found >= detector.threshold, average="macro")
    return [roc_auc_score(truth, found), average_precision_score(truth, found), macro_f1]


def print_scores(found: dict, groups: list[str], measure: int, title: str) -> None:
    """Each cell has the mean, and the mean gain over real threads alone with its range."""

    def cell(method: str, name: str, group: str) -> str:
        if not found[method, name].get(group):
            return ""
        own, real = (
            np.array(found[method, n][group])[:, measure] for n in (name, "Real threads alone")
        )
        gain = own - real
        spread = f" ({gain.mean():+.3f}; {gain.min():+.2f} to {gain.max():+.2f})"
        return f"{own.mean():.3f}" + spread * (name != "Real threads alone")

    rows = [[*row, *(cell(*row, group) for group in groups)] for row in found]
    print_table(["Method", title, *groups], [row for row in rows if any(row[2:])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("pheme", "twitter", "rumoureval", "k5", "events"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--llm-model", required=True)
    parser.add_argument("--inner", action="store_true")
    args = parser.parse_args()
    pheme = fhgraph.load(args.pheme)
    cases = [
        *few_labels("pheme", pheme, "rumour"),
        *few_labels(
            "twitter", fhgraph.load(args.twitter, label_names={"true": "non-rumour"}), "false"
        ),
        *few_labels("rumoureval", fhgraph.load(args.rumoureval, task="true-false"), "false"),
        *listed("k5", pheme, args.k5, 3),
        *listed("events", pheme, args.events, 5),
    ]
    added = [additions(case, args.out, args.llm_model) for case in cases]
    if waiting:
        sys.exit("\n".join(["Have these answered, and run again:", *map(str, waiting)]))
    found: dict = defaultdict(lambda: defaultdict(list))
    for case, rows in zip(cases, added, strict=True):
        for name, threads in rows.items():
            with_paper = case.group in ("k5", "events")
            for method in ["fhgraph"] + ["fhgraph-paper"] * with_paper:
                found[method, name][case.group].append(scores(case, method, threads, args.inner))
                print(case.name, method, name, found[method, name][case.group][-1], file=sys.stderr)
    print_scores(found, ["pheme", "twitter", "rumoureval"], 0, "AUC with")
    print_scores(found, ["k5", "events"], 1, "Average precision with")
    print_scores(found, ["k5", "events"], 2, "Macro-F1 with")


if __name__ == "__main__":
    main()
