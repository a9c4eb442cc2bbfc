"""Dividing threads into training, validation and test parts, and keeping them apart."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from fhgraph.errors import InputError
from fhgraph.files import digest
from fhgraph.labels import count_labels
from fhgraph.thread import PARTS, Thread, fitted_on_lists

log = logging.getLogger(__name__)


class Split(NamedTuple):
    train: list[Thread]
    validation: list[Thread]
    test: list[Thread]


def split(threads: Iterable[Thread], seed: int = 0, *, resplit: bool = False) -> Split:
    """Obey each thread's `split`, and divide the rest 8:1:1 within each class.

    The result depends only on the ids, the labels and the seed. `resplit` ignores the given
    parts. Synthetic threads always train, and unlabelled threads are left out.
    """
    threads = sorted(threads, key=lambda thread: thread.id)
    for name, count in Counter(thread.id for thread in threads).items():
        if count > 1:
            raise InputError(f"{count} threads have the id {name!r}; give each its own")
    real = [t for t in threads if t.label is not None and not t.synthetic]
    synthetic = [t for t in threads if t.synthetic]
    if not real:
        raise InputError('no real thread has a label; give each a "label"')
    if unlabelled := len(threads) - len(real) - len(synthetic):
        log.warning("Left out %d threads that have no label", unlabelled)
    if resplit:
        real = [replace(thread, split=None) for thread in real]

    train, validation, test = ([t for t in real if t.split == part] for part in PARTS)
    free, drawn = hold_out([t for t in real if t.split is None], 1 / 10, seed)
    test += drawn
    free, drawn = hold_out(free, 1 / 9, seed)
    train, validation = train + free, validation + drawn
    if not validation:
        log.info("No thread is marked for validation: holding out a ninth of the training part")
        train, validation = hold_out(train, 1 / 9, seed)
    result = Split(train + synthetic, validation, test)
    refuse_leaks(result.train, [*validation, *test])
    return result


def hold_out(
    threads: Sequence[Thread], share: float, seed: int
) -> tuple[list[Thread], list[Thread]]:
    """The threads that stay, and `share` of each class, at least one thread, held out."""
    from sklearn.model_selection import train_test_split  # a second to import

    held: set[str] = set()
    for label, count in count_labels(threads).items():
        if count < 2:
            raise InputError(f"too few threads labelled {label!r} to split; a class needs 3")
        ids = sorted(thread.id for thread in threads if thread.label == label)
        size = max(1, round(share * count))
        held.update(train_test_split(ids, test_size=size, random_state=seed)[1])
    return [t for t in threads if t.id not in held], [t for t in threads if t.id in held]


def fit_digest(ids: Iterable[str]) -> str:
    return digest(sorted(ids))


def seen_ids(train: Collection[Thread]) -> set[str]:
    """The real threads that training on `train` learns from, directly or through a generator."""
    seen = {thread.id for thread in train if not thread.synthetic}
    made = [thread.synthetic for thread in train if thread.synthetic]
    listed = fitted_on_lists(train)
    # A file that lost its list of ids can still be matched to this very training part.
    if {origin.fit for origin in made} - {fit_digest(seen), *listed}:
        raise InputError(
            "cannot tell which threads the generator of these synthetic threads saw: keep the "
            'line that holds "fitted_on" in their file, or generate them again'
        )
    return seen.union(*listed.values(), *(origin.derived_from for origin in made))


def testable(threads: Iterable[Thread], seen: set[str]) -> tuple[list[Thread], dict[str, int]]:
    """The real, labelled threads that a model has not `seen`, and counts of the others."""
    kept, left_out = [], {"seen_in_training": 0, "synthetic": 0, "unlabelled": 0}
    for thread in threads:
        if thread.synthetic:
            left_out["synthetic"] += 1
        elif thread.label is None:
            left_out["unlabelled"] += 1
        elif thread.id in seen:
            left_out["seen_in_training"] += 1
        else:
            kept.append(thread)
    if not kept:
        counts = ", ".join(f"{n} {why.replace('_', ' ')}" for why, n in left_out.items())
        raise InputError(f"nothing to evaluate ({counts}); give new, labelled threads")
    return kept, left_out


def refuse_leaks(train: Collection[Thread], held_out: Collection[Thread]) -> None:
    """Raise unless the held-out threads are real, and new to `train` and to its generators."""
    if any(thread.synthetic for thread in held_out):
        raise InputError("synthetic threads cannot validate or test; use real ones")
    held = {thread.id for thread in held_out}
    if shared := held.intersection(thread.id for thread in train):
        raise InputError(
            f"{len(shared)} held-out threads, such as {min(shared)!r}, are in the training part too"
        )
    if shared := held & seen_ids(train):
        raise InputError(
            f"the generator of the synthetic threads saw {len(shared)} validation or test threads, "
            f"such as {min(shared)!r}; generate again with the same data, --task and --split-seed"
        )
