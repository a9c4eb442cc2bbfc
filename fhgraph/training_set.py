"""The threads that a detector is fitted on, put in one order and checked."""

from collections.abc import Iterable
from operator import attrgetter

from fhgraph.errors import InputError
from fhgraph.labels import class_numbers, one_spelling, positive_label, training_labels
from fhgraph.splits import hold_out, refuse_leaks, seen_ids
from fhgraph.thread import Thread


class TrainingSet:
    def __init__(
        self,
        threads: Iterable[Thread],
        validation: Iterable[Thread] | None,
        unlabelled: Iterable[Thread],
        positive: str | None,
        seed: int,
    ) -> None:
        train = one_spelling(sorted(threads, key=attrgetter("id")))
        self.labels = list(training_labels(train))
        if validation is None:
            if any(thread.synthetic for thread in train):
                raise InputError("with synthetic threads, pass validation= that no generator saw")
            train, validation = hold_out(train, 1 / 9, seed)
        self.validation, self.unlabelled = (
            list(validation),
            sorted(unlabelled, key=attrgetter("id")),
        )
        for part in (train, self.unlabelled):
            refuse_leaks(part, self.validation)
        real = training_labels([thread for thread in train if not thread.synthetic])
        if unreal := set(self.labels) - set(real):
            raise InputError(f"only synthetic threads are labelled {min(unreal)!r}; check --task")
        self.positive = self.labels.index(positive_label(real, positive))
        self.validation_classes = class_numbers(self.validation, self.labels)
        if len(set(self.validation_classes)) < 2:
            raise InputError("the validation threads must cover two classes or more")
        self.threads = train + self.unlabelled
        self.classes = class_numbers(train, self.labels) + [-1] * len(self.unlabelled)
        self.seen = seen_ids(train) | seen_ids(self.unlabelled) | {t.id for t in self.validation}

    def origins(self) -> list[int]:
        """A real thread's position; for a synthetic one, that of the thread it retells, or -1."""
        labelled = self.threads[: len(self.threads) - len(self.unlabelled)]
        real = {thread.id: i for i, thread in enumerate(labelled) if not thread.synthetic}
        return [
            real.get(next(iter(t.synthetic.derived_from), ""), -1) if t.synthetic else i
            for i, t in enumerate(self.threads)
        ]
