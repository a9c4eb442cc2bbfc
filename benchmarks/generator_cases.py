"""The training sets on which generated threads are measured, and the threads written for each."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import fhgraph
from fhgraph.llm import ChatModel
from fhgraph.splits import hold_out

RARE, OTHER, DRAWS = 8, 40, 3
# Requests as large as a capable model takes, so that the examples are paid for less often.
LARGE = {"posts_per_request": 60, "context": 16000}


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


def written(case: Case, llm: ChatModel, out: Path, **settings: object) -> fhgraph.ThreadGenerator:
    """Write the case's threads to `out`, as far as the model has answered."""
    is_new = settings.get("strategy") == "new"
    generator = fhgraph.ThreadGenerator(llm, seed=case.draw, max_posts=2 if is_new else 4, **settings)
    generator.fit(case.split.train, positive=case.positive)
    generator.sample(240 if is_new else OTHER - RARE, out=out)
    return generator
