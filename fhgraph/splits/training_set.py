"""The threads that a detector is fitted on, put in one order and checked."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fhgraph.errors import InputError
from fhgraph.labels import class_numbers, one_spelling, plain, training_labels
from fhgraph.labels.positive import positive_label
from fhgraph.runtime.files import digest
from fhgraph.splits import hold_out, in_order, without_llm_labels
from fhgraph.splits.leakage import Seen, generator_saw, refuse_leaks
from fhgraph.thread import Thread, as_threads, content_key

log = logging.getLogger(__name__)


class TrainingSet:
    """What a method's `fit` is given.

    Attributes:
        threads: The training threads, real and synthetic, and then any unlabelled ones.
        classes: Each one's position in `labels`, or -1 for an unlabelled one.
        validation: Real threads that are new to `threads`, with their `validation_classes`.
        labels: The classes' names. `positive` is the position of the one to flag.
        is_all_synthetic: No real thread was given, so synthetic ones stand in as real.
    """

    def __init__(
        self,
        threads: Iterable[Thread],
        validation: Iterable[Thread] | None,
        unlabelled: Iterable[Thread],
        positive: object,
        seed: int,
    ) -> None:
        train, self.unlabelled = without_llm_labels(in_order(threads)), in_order(unlabelled)
        self.labels = list(training_labels(train))
        self.is_all_synthetic, generators_saw = all(t.synthetic for t in train), Seen.by(train)
        if self.is_all_synthetic:
            train, validation = _standing_in(train, validation, seed)
        real = [thread for thread in train if not thread.synthetic]
        if unreal := set(self.labels) - set(training_labels(real)):
            raise InputError(f"only synthetic threads are labelled {min(unreal)!r}; check --task")
        self.positive = self.labels.index(positive_label(real, positive))
        if validation is None:
            if len(real) < len(train):
                raise InputError("with synthetic threads, pass validation= that no generator saw")
            train, validation = hold_out(train, 1 / 9, seed)
        validation = without_llm_labels(as_threads(validation))
        for part in (train, self.unlabelled):
            refuse_leaks(part, validation)
        if len(set(class_numbers(validation, self.labels))) < 2:
            raise InputError("the validation threads must cover two classes or more")
        self.seen = Seen.by([*train, *self.unlabelled, *validation]) | generators_saw
        train, self.validation = _without_copies(train, validation, self.unlabelled, seed)
        self.validation_classes = np.array(class_numbers(self.validation, self.labels))
        self.threads = train + self.unlabelled
        self.classes = np.array(class_numbers(train, self.labels) + [-1] * len(self.unlabelled))

    def origins(self) -> list[int]:
        """A real thread's position; for a synthetic one, that of the thread it retells, or -1."""
        labelled = self.threads[: len(self.threads) - len(self.unlabelled)]
        named: dict[str, list[int]] = {}
        for i, thread in enumerate(labelled):
            if not thread.synthetic:
                named.setdefault(thread.id, []).append(i)

        def origin(i: int, thread: Thread) -> int:
            if not (made := thread.synthetic):
                return i
            name = next(iter(made.derived_from), "")
            if made.strategy == "new":
                # A small model is shown one post, and imitates it. Others see some of every class.
                shown = {labelled[n].label for one in made.derived_from for n in named.get(one, [])}
                name = made.derived_from[-1] if shown == {thread.label} else ""
            found = named.get(name, [])
            return next(
                (n for n in found if generator_saw(made, name, content_key(labelled[n]))), -1
            )

        return [origin(i, thread) for i, thread in enumerate(self.threads)]

    def first_copies(self) -> list[int]:
        """For each real thread, the position of its first copy; for a synthetic one, its own.

        Where synthetic threads stand in for real ones, those on one topic count as copies.
        """
        first: dict[str, int] = {}
        key = _topic if self.is_all_synthetic else content_key
        return [
            i if t.synthetic else first.setdefault(key(t), i) for i, t in enumerate(self.threads)
        ]


def _standing_in(
    synthetic: list[Thread], validation: Iterable[Thread] | None, seed: int
) -> tuple[list[Thread], Iterable[Thread]]:
    """Synthetic threads as if they were real. Unless some validate, a ninth of the topics do."""
    log.warning(
        "Training on synthetic threads alone: probabilities hold only for threads like them"
    )
    if validation := as_threads(validation or ()):
        refuse_leaks(synthetic, validation)
    train = [replace(thread, synthetic=None) for thread in synthetic]
    if validation:
        return train, validation
    topics = sorted(set(map(_topic, train)), key=lambda topic: digest([seed, topic]))
    held = set(topics[::9])
    kept, validation = ([t for t in train if (_topic(t) in held) == is_held] for is_held in (0, 1))
    if any({t.label for t in part} != {t.label for t in train} for part in (kept, validation)):
        return hold_out(train, 1 / 9, seed)  # the classes do not share their topics
    return kept, validation


def _topic(thread: Thread) -> str:
    return thread.event or content_key(thread)


def _without_copies(
    train: list[Thread], validation: list[Thread], unlabelled: list[Thread], seed: int
) -> tuple[list[Thread], list[Thread]]:
    """A copy of a training thread would make the epoch and the threshold reward memorising."""
    seen = Seen.by([*train, *unlabelled])
    new = [thread for thread in validation if thread not in seen]
    if len(new) == len(validation):
        return train, validation
    classes = [len({plain(t.label or "") for t in part}) for part in (new, validation)]
    is_enough = classes[0] == classes[1] and 2 * len(new) >= len(validation)
    if not is_enough and not any(thread.synthetic for thread in train):
        log.info("Most validation threads are copies of training ones: holding out others")
        return _hold_out_with_copies(one_spelling(train + validation), Seen.by(unlabelled), seed)
    if classes[0] < 2:
        raise InputError(
            "too many validation threads are copies of training threads; remove the copies"
        )
    log.info("Left out %d validation threads that copy training ones", len(validation) - len(new))
    return train, new


def _hold_out_with_copies(
    threads: list[Thread], barred: Seen, seed: int
) -> tuple[list[Thread], list[Thread]]:
    """One of each held-out thread's copies validates, and none trains."""
    distinct = {content_key(t): t for t in reversed(threads) if t not in barred}
    try:
        _, held = hold_out(list(distinct.values()), 1 / 9, seed)
        if {t.label for t in held} != {t.label for t in threads}:
            raise InputError("a class has none")
    except InputError:
        raise InputError(
            "a class has under two threads that are not copies of others; label more"
        ) from None
    seen = Seen.by(held)
    return [thread for thread in threads if thread not in seen], held
