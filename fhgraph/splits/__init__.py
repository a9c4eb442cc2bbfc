"""Dividing threads into training, validation and test parts."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from fhgraph.errors import InputError
from fhgraph.labels import count_labels, one_spelling
from fhgraph.runtime.settings import Seed, checked
from fhgraph.splits.leakage import refuse_leaks
from fhgraph.thread import PARTS, Thread, as_threads, fingerprint

log = logging.getLogger(__name__)

LLM_REMEDY = "a model learns those by fhgraph-train --from MODEL, or in Python by update"


class Split(NamedTuple):
    """The three parts of a dataset."""

    train: list[Thread]
    validation: list[Thread]
    test: list[Thread]

    def __repr__(self) -> str:
        return f"<Split: {', '.join(f'{len(part):,} {n}' for n, part in self._asdict().items())}>"


def split(threads: Iterable[Thread], seed: int = 0, *, resplit: bool = False) -> Split:
    """Obey each thread's `split`, and divide the rest 8:1:1 within each class.

    The result depends only on the ids, the labels and the seed. `resplit` ignores the given
    parts. Synthetic threads always train, even alone, and unlabelled threads are left out.
    """
    checked("the seed", seed, Seed)
    threads = in_order(threads)
    for first, second in pairwise(threads):
        if first == second:
            raise InputError(f"thread {first.id!r} is given twice; give it once")
    threads = without_llm_labels(threads)
    real = [t for t in threads if t.label is not None and not t.synthetic]
    synthetic = [t for t in threads if t.synthetic]
    if not real and len(count_labels(synthetic)) > 1:
        return Split(synthetic, [], [])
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
    from numpy.random import RandomState  # not for --help

    held: set[int] = set()
    order = sorted(range(len(threads)), key=lambda i: threads[i].id)
    for label, count in count_labels(threads).items():
        if count < 2:
            raise InputError(f"too few threads labelled {label!r} to split; a class needs 3")
        members, size = [i for i in order if threads[i].label == label], round(share * count)
        # As scikit-learn's train_test_split draws them, which takes over a second to import.
        held.update(RandomState(seed).permutation(members)[: max(1, size)].tolist())
    numbered = list(enumerate(threads))
    return [t for i, t in numbered if i not in held], [t for i, t in numbered if i in held]


def without_llm_labels(threads: list[Thread]) -> list[Thread]:
    """They may not test, and only an update can find out what weight they deserve."""
    kept = [thread for thread in threads if not (thread.label and thread.labelled_by)]
    if count := len(threads) - len(kept):
        if not any(thread.label for thread in kept):
            raise InputError(f"every label is an LLM's; {LLM_REMEDY}")
        log.warning("Left out %d threads that an LLM labelled; %s", count, LLM_REMEDY)
    return kept


def in_order(threads: Iterable[Thread]) -> list[Thread]:
    """A caller's threads in an order that does not depend on theirs, with one spelling a class.

    Threads from several files may share an id.
    """
    threads = as_threads(threads)
    ids = Counter(thread.id for thread in threads)
    threads.sort(key=lambda t: (t.id, fingerprint([t]) if ids[t.id] > 1 else ""))
    return one_spelling(threads)
