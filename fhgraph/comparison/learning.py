"""A learning curve: the score on half of a test part, against labels spent on the other half."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import asdict, replace

import numpy as np

from fhgraph.adaptation.pool import Pool
from fhgraph.comparison.folder import Record
from fhgraph.comparison.scores import METRICS, run_scores
from fhgraph.detector import Detector
from fhgraph.errors import InputError
from fhgraph.labels import class_numbers, count_labels
from fhgraph.runtime.files import digest
from fhgraph.thread import Thread, content_key

DRAWS = 5  # of the two halves
STEP = 5  # labels between updates
WAYS = ("chosen", "random", "chosen, alone", "random, alone")
Scores = dict[str, list[float | None]]


def halves(threads: Sequence[Thread], draw: int) -> tuple[list[Thread], list[Thread]]:
    """Those to pick from, and those to test on. Copies stay together."""
    sides = [int(digest([draw, content_key(thread)])[:8], 16) % 2 for thread in threads]
    pool, test = ([t for t, own in zip(threads, sides, strict=True) if own == s] for s in (0, 1))
    if not pool or not test:
        raise InputError("the test part is too small to halve for a learning curve")
    return pool, test


def learning_curve(detector: Detector, threads: Sequence[Thread], budgets: list[int]) -> Record:
    """For each budget and each way of spending it, `run_scores` averaged over the draws."""
    draws = [curve(detector, *halves(threads, draw), budgets, draw) for draw in range(DRAWS)]
    return {
        budget: {way: _mean([draw[budget][way] for draw in draws]) for way in ways}
        for budget, ways in draws[0].items()
    }


def curve(
    detector: Detector, pool: list[Thread], test: list[Thread], budgets: list[int], seed: int
) -> dict[str, dict[str, Scores]]:
    """Alone is a new model, trained on those labels and nothing else."""
    scored = Pool(detector.model, test)
    truth = np.array(class_numbers(test, detector.labels))

    def scores(model: Detector | str) -> Scores:
        if isinstance(model, str):  # the one class that the labels show
            found, cut = (
                np.eye(len(detector.labels))[[detector.labels.index(model)] * len(test)],
                0.5,
            )
        elif model.model.trained_on is detector.model.trained_on:  # an update
            found, cut = scored.probabilities(model.model), model.threshold
        else:
            found, cut = np.zeros((len(test), len(detector.labels))), model.threshold
            found[:, [*map(detector.labels.index, model.labels)]] = model.predict_proba(test)
        return run_scores(found, truth, detector.labels, detector.positive, cut)

    chosen = list(choices(detector, pool, max(budgets)))
    order = np.random.default_rng(seed).permutation(len(pool))
    results = {"0": dict.fromkeys(WAYS[:2], scores(detector))}
    for budget in sorted(budgets):
        picks = chosen[:budget], [pool[i] for i in order[:budget]]
        models: list[Detector | str] = [taught(detector, some, pool) for some in picks]
        models += [_alone(detector, some) for some in picks]
        results[str(budget)] = dict(zip(WAYS, map(scores, models), strict=True))
    return results


def choices(detector: Detector, threads: list[Thread], count: int) -> Iterator[Thread]:
    """As a reviewer would meet them, with an update after every few."""
    pool, detector = Pool(detector.model, threads), copy(detector)
    for done in range(0, count, STEP):
        if picks := [threads[i] for i in pool.select(detector.model, min(STEP, count - done))]:
            yield from picks
            detector.update(picks)


def taught(detector: Detector, picks: list[Thread], pool: list[Thread]) -> Detector:
    """Updated with the picks' labels; the rest of the pool is given without its own."""
    picked = {thread.id for thread in picks}
    rest = [replace(thread, label=None) for thread in pool if thread.id not in picked]
    return copy(detector).update([*picks, *rest])


def _alone(detector: Detector, picks: list[Thread]) -> Detector | str:
    """Where a class has too few threads to train on, the commonest label."""
    counts = count_labels(picks)
    settings = asdict(type(detector.model.method).settings) | {"encoder": detector.settings.encoder}
    new = Detector(positive=detector.positive, device=detector.device.type, **settings)
    if new.settings == detector.settings:
        new.encoder = detector.encoder
    try:
        return new.fit(thread for thread in picks if counts[str(thread.label)] > 2)
    except InputError:
        return max(counts, key=counts.__getitem__)


def _mean(draws: list[Scores]) -> Scores:
    """A draw in which a score is undefined does not count."""

    def mean(values: Sequence[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return sum(known) / len(known) if known else None

    return {
        name: [*map(mean, zip(*(draw[name] for draw in draws), strict=False))] for name in METRICS
    }
