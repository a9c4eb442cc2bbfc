"""How many threads to add to each class."""

import math
from collections.abc import Sequence

from fhgraph.errors import InputError

NEW_THREADS = 100  # of each class, by default


def rare_classes(sizes: dict[str, int]) -> list[str]:
    """The classes smaller than the largest; all of them, if they are equal."""
    return [label for label in sizes if sizes[label] < max(sizes.values())] or list(sizes)


def even_quotas(labels: Sequence[str], count: int | None, ratio: float | None) -> dict[str, int]:
    """For new stories: if one class had more of them, the writer's style would mean that class."""
    if ratio is not None:
        raise InputError(
            "the strategy new writes equally many of each class; give a count, no ratio"
        )
    count = NEW_THREADS * len(labels) if count is None else count
    return quotas(dict.fromkeys(labels, 1), count, None)


def quotas(sizes: dict[str, int], count: int | None, ratio: float | None) -> dict[str, int]:
    """By default each rare class is brought up to the largest, but at most doubled."""
    majority = max(sizes.values())
    lacking = {label: majority - sizes[label] for label in rare_classes(sizes)}
    if count is not None and ratio is not None:
        raise InputError("give a count or a ratio, not both")
    if ratio is not None:
        if not 0 < ratio <= 1:
            raise InputError("the ratio must be above 0 and at most 1")
        target = math.ceil(round(ratio * majority, 9))  # 0.1 * 30 is a hair over 3
        return {label: max(0, target - sizes[label]) for label in lacking}
    if count is None:
        return {label: min(lack, sizes[label]) for label, lack in lacking.items()}
    if count < 0:
        raise InputError("the count must be 0 or more")
    # In proportion to what each class lacks, the remainder going to the largest fractions.
    weights = {label: lack or 1 for label, lack in lacking.items()}
    exact = {label: divmod(count * w, sum(weights.values())) for label, w in weights.items()}
    spare = count - sum(whole for whole, _ in exact.values())
    lucky = sorted(exact, key=lambda label: -exact[label][1])[:spare]
    return {label: whole + (label in lucky) for label, (whole, _) in exact.items()}
