"""What a chat model is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

MAX_WORKERS = 256  # requests in flight


@dataclass(frozen=True)
class Request:
    messages: list[dict[str, str]]  # each with a role and a content
    max_tokens: int
    temperature: float
    seed: int  # differs for every sample and attempt
    schema: dict[str, Any] | None = None  # the JSON wanted; a model is free to ignore it

    @property
    def prompt_tokens(self) -> int:
        return sum(4 + estimate_tokens(message["content"]) for message in self.messages)

    @property
    def cost(self) -> int:
        """The tokens that it may take, with the longest answer allowed."""
        return self.prompt_tokens + self.max_tokens


@dataclass(frozen=True)
class Answer:
    text: str
    problem: str | None = None  # why the text is unusable, such as "truncated" or "refusal"
    tokens: int | None = None  # prompt and answer together, if known


class ChatModel(Protocol):
    """Anything with a name and `chat`, which is called from several threads at once."""

    name: str

    def chat(self, request: Request) -> Answer | str: ...


@runtime_checkable
class BatchModel(Protocol):
    """A model that is quicker when it is handed up to `batch_size` requests together."""

    batch_size: int

    def chat_many(self, requests: Sequence[Request]) -> list[Answer]: ...


def estimate_tokens(text: str) -> int:
    """Erring high for English; counting bytes keeps it near for other scripts too."""
    return -(-len(text.encode(errors="ignore")) // 3)
