"""The generator's settings, and its prompt strategies (section 4.2.2)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

from fhgraph.errors import InputError
from fhgraph.llm.chat import MAX_WORKERS
from fhgraph.runtime.settings import overridden

MAX_POSTS = 256  # the largest tree in pretraining
MEASURES = ("posts", "depth", "root_degree", "leaves")  # that a user may ask of a tree
WRITERS = ("llm", "recombine")


class Strategy(NamedTuple):
    source: str  # the source's template: "rewrite" paraphrases it, "source" retells its story
    example: bool = False  # show four posts of another thread
    kept: float = 0  # the share of replies that are real ones, word for word
    rewrite_replies: bool = False


RETELLINGS = {  # the paper's strategies
    "mix": Strategy("rewrite", example=True, kept=0.3),  # as the paper's experiments combine them
    "chain": Strategy("rewrite"),
    "zero-shot": Strategy("source"),
    "one-shot": Strategy("source", example=True),
    "rewrite": Strategy("rewrite", rewrite_replies=True),
    "complete": Strategy("rewrite", kept=0.3),
}
STRATEGIES = dict.fromkeys(RETELLINGS, 128) | {"new": 4}  # each with its default `max_posts`


@dataclass(frozen=True)
class Settings:
    writer: Literal["llm", "recombine"] = "llm"
    strategy: str = "new"
    max_posts: Annotated[int, 1, MAX_POSTS] = STRATEGIES[strategy]
    # By default 1 in-process, else 16. Azure takes no schema with more than 100 keys.
    posts_per_request: Annotated[int, 1, 100] | None = None
    # Tokens that a request and its answer may take; Ollama's default.
    context: Annotated[int, 1024, 10**7] = 4096
    attempts: Annotated[int, 1, 100] = 6  # for each post, before its thread is dropped
    temperature: Annotated[float, 0, 2] = 0.8
    workers: Annotated[int, 1, MAX_WORKERS] = 4
    token_budget: Annotated[int, 1, 10**12] | None = None

    def __post_init__(self) -> None:
        if self.strategy not in STRATEGIES:
            raise InputError(f"strategy must be one of {', '.join(STRATEGIES)}")

    @property
    def writes_new_stories(self) -> bool:
        return self.writer == "llm" and self.strategy not in RETELLINGS


def settings_from(values: Mapping[str, object]) -> Settings:
    """A caller's settings, and for the others the defaults of the strategy that they choose."""
    chosen = overridden(Settings(), values, "the generator")
    max_posts = STRATEGIES[chosen.strategy if chosen.writer == "llm" else "mix"]
    return chosen if "max_posts" in values else replace(chosen, max_posts=max_posts)
