"""Matching a user's names for the classes with those of a trained model."""

from collections.abc import Collection, Sequence
from difflib import SequenceMatcher

from fhgraph.errors import InputError
from fhgraph.labels import class_numbers, count_labels, plain
from fhgraph.labels.positive import is_undecided, marks_fake, positive_label, says_whether_fake
from fhgraph.thread import Thread, as_label


def matched_labels(
    threads: Sequence[Thread],
    labels: list[str],
    positive: int,
    fixed: Collection[int],
    asked: object,
) -> list[str]:
    """The model's `labels`, under the names that these threads use.

    Two classes are matched through the `positive` one, even while the threads show only one.
    The classes in `fixed` have been named by the user before.
    """
    names, own = list(count_labels(threads)), [plain(label) for label in labels]
    flagged = None if asked is None else as_label(asked, "the positive class")
    is_known = all(plain(name) in own for name in names) and not any(
        map(says_whether_fake, threads)
    )
    if is_known and plain(flagged or labels[positive]) == own[positive]:
        return labels
    if len(labels) > 2 or len(names) > 2 or any(map(is_undecided, names)):
        class_numbers(threads, labels)  # says which label is unknown
    if len(labels) > 2:
        raise InputError(f"the model flags {labels[positive]}; an update cannot change that")
    if len(names) == 2:
        flagged = positive_label(threads, asked)
        if asked is None:
            _refuse_typo(*names)
    elif flagged is None:
        flagged = names[0] if marks_fake(threads[0]) else labels[positive]
    other = next((n for n in names if plain(n) != plain(flagged)), labels[1 - positive])
    new = [other, flagged] if positive else [flagged, other]
    if plain(other) == plain(flagged):
        raise InputError(f"the model does not flag {other}; label a thread of each class")
    for number in range(2):
        # Beside a name that the model has, a new one could as well be a third class.
        is_mixed = plain(new[1 - number]) == own[1 - number]
        if plain(new[number]) != own[number] and number in fixed and is_mixed:
            class_numbers(threads, labels)
    return new


def _refuse_typo(first: str, second: str) -> None:
    a, b = sorted(map(plain, (first, second)), key=len)
    if SequenceMatcher(None, a, b).ratio() >= 0.75 and not b.endswith(a):  # as non-rumour does
        raise InputError(
            f"the labels {first!r} and {second!r} look like one; mend the misspelt one, "
            "or rename it with --label-names OLD=NEW"
        )
