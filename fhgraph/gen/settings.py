"""The generator's settings, and its prompt strategies (section 4.2.2)."""

from dataclasses import dataclass
from typing import NamedTuple

from fhgraph.errors import InputError
from fhgraph.llm.chat import MAX_WORKERS

MAX_POSTS = 256  # the largest tree in pretraining
MEASURES = ("posts", "depth", "root_degree", "leaves")  # that a user may ask of a tree
WRITERS = ("llm", "recombine")


class Strategy(NamedTuple):
    source: str  # the source's template: "rewrite" paraphrases it, "source" retells its story
    example: bool = False  # show four posts of another thread
    kept: float = 0  # the share of replies that are real ones, word for word
    rewrite_replies: bool = False


STRATEGIES = {
    "mix": Strategy("rewrite", example=True, kept=0.3),  # as the paper's experiments combine them
    "chain": Strategy("rewrite"),
    "zero-shot": Strategy("source"),
    "one-shot": Strategy("source", example=True),
    "rewrite": Strategy("rewrite", rewrite_replies=True),
    "complete": Strategy("rewrite", kept=0.3),
}


@dataclass(frozen=True)
class Settings:
    writer: str = "llm"
    strategy: str = "mix"
    max_posts: int = 128
    posts_per_request: int | None = None  # by default 1 in-process, else 16
    context: int = 4096  # tokens that a request and its answer may take; Ollama's default
    attempts: int = 6  # for each post, before its thread is dropped
    temperature: float = 0.8
    workers: int = 4
    token_budget: int | None = None

    def __post_init__(self) -> None:
        for name, choices in (("writer", WRITERS), ("strategy", tuple(STRATEGIES))):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}")
        limits = {
            "max_posts": (1, MAX_POSTS),
            "posts_per_request": (1, 100),  # Azure takes no schema with more keys
            "context": (1024, 10**7),
            "attempts": (1, 100),
            "temperature": (0, 2),
            "workers": (1, MAX_WORKERS),
            "token_budget": (1, 10**12),
        }
        for name, (least, most) in limits.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise InputError(f"{name} must be from {least} to {most:,}")
