"""What the writer of new stories is told: the classes, examples of them, and hints for variety."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from string import Template

from fhgraph.errors import InputError
from fhgraph.gen.classes import Classes
from fhgraph.gen.prompts import Prompts, clip, quoted
from fhgraph.labels.positive import positive_label
from fhgraph.llm.chat import estimate_tokens
from fhgraph.text import normalise
from fhgraph.thread import Post, Thread

log = logging.getLogger(__name__)

_EXAMPLES = 12  # of each class, in one request
_PLAIN_CASES = 3  # for each hard one

Examples = dict[str, list[tuple[str, str]]]  # by label: each thread's id and source post


@dataclass
class Brief:
    """Every choice follows from `seed` and a number or a name, so that a rerun repeats it."""

    prompts: Prompts
    classes: Classes
    members: Mapping[str, Sequence[Thread]]  # the training threads, by label
    positive: object
    seed: str
    context: int
    labels: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.labels = list(self.members or self.classes.descriptions)
        self.flagged = self._flagged()

    def fill(self, template: str, /, **values: object) -> str:
        return Template(self.prompts.new[template]).substitute(values)

    def dealt(self, hints: Sequence[str], name: str, number: int) -> str:
        """As from a deck that is shuffled when it runs out: evenly, and in step with no other."""
        turn, place = divmod(number, len(hints))
        return random.Random(f"{self.seed} {name} {turn}").sample(hints, len(hints))[place]

    def hints(self, name: str, number: int, count: int = 1) -> str:
        """The next few of one of the lists in prompts.toml."""
        places = range(number * count, (number + 1) * count)
        return ", ".join(dict.fromkeys(self.dealt(self.prompts.new[name], name, n) for n in places))

    def voice(self, number: int) -> str:
        if self.classes.voices:
            return self.dealt(self.classes.voices, "voices", number)
        return f"{self.hints('voices', number)} ({self.hints('lengths', number)})"

    def kind(self, label: str, number: int) -> str:
        """One of the user's kinds; or else a hard case, or "" for a plain one."""
        kinds = self.classes.kinds.get(label)
        if not kinds and self.flagged:
            hard = self.prompts.new["hard_flagged" if label == self.flagged else "hard_other"]
            kinds = hard + [""] * _PLAIN_CASES * len(hard)
        return self.dealt(kinds or [""], f"kinds {label}", number)

    def description(self, label: str) -> str:
        return self.classes.descriptions.get(label) or self.prompts.kind(label)

    def examples(self, draw: object, most: int = _EXAMPLES) -> Examples:
        """Source posts of each class in turn, while they fit in a third of the context."""
        rng, room = random.Random(f"{self.seed} {draw}"), self.context // 3
        drawn = [rng.sample(ts, min(most, len(ts))) for ts in self.members.values()]
        examples: Examples = {label: [] for label in self.labels}
        for turn, threads in enumerate(zip_longest(*drawn)):
            posts = [(t, clip(normalise(t.source.text))) for t in threads if t]
            room -= sum(estimate_tokens(post) + 1 for _, post in posts)
            if room < 0 and turn:
                break
            for thread, post in posts:
                examples[str(thread.label)].append((thread.id, post))
        return examples

    def introduction(self, examples: Examples) -> str:
        """Each class, with its description and its examples."""

        def part(label: str) -> str:
            posts = "\n".join(quoted(post) for _, post in examples[label])
            shown = self.fill("examples", posts=posts) if posts else ""
            about = self.description(label)
            return self.fill("class", label=quoted(label), description=about, examples=shown)

        return "\n\n".join(map(part, self.labels))

    def _flagged(self) -> str | None:
        threads = [thread for members in self.members.values() for thread in members]
        named = threads or [Thread(label, [Post("0", None, "")], label) for label in self.labels]
        try:
            return positive_label(named, self.positive)
        except InputError:
            if self.positive is not None:
                raise
        if len(self.classes.kinds) < len(self.labels):
            log.warning("Asking for no hard cases: name the class to flag with --positive LABEL")
        return None
