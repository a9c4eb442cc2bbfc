"""What every method is: threads in, class logits out, and a state that can be saved."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fhgraph.encoding.encoder import TextEncoder
from fhgraph.encoding.readability import readable
from fhgraph.errors import InputError
from fhgraph.methods.settings import EncoderSettings, NoSettings
from fhgraph.nn.backends import pick_backend
from fhgraph.nn.training import History
from fhgraph.runtime.hardware import pick_device
from fhgraph.splits.training_set import TrainingSet
from fhgraph.text import content_words
from fhgraph.thread import Post, Thread, pruned, spread

MOST_REPLIES = 1000  # that are projected; a longer thread is sampled across its whole length
UPDATED = 1 << 40  # the number, among `nearest`, of the first thread that an update taught


class Inspection(NamedTuple):
    logits: np.ndarray  # [threads, classes]
    # From the numbers of some threads, and of one reply in each: their logits without it.
    without: Callable[[np.ndarray, np.ndarray], np.ndarray]
    unfamiliar: np.ndarray | None = None  # [threads]: unlike anything that it was trained on
    nearest: np.ndarray | None = None  # [threads, a few], numbers of training threads, or -1
    similarities: np.ndarray | None = None  # their cosines


class Method(ABC):
    """A way to classify threads. A subclass gives `fit`, `score`, `state` and `restore`.

    `Detector` does the rest: it checks the data, keeps held-out threads apart, chooses the
    threshold, and saves and loads. It makes a new instance for every fit and every load.
    """

    settings: Any = NoSettings()  # a frozen dataclass of defaults; an instance has the user's

    # Abilities.
    reads_replies = True
    learns_unlabelled = False  # `fit` is then also given threads of class -1
    is_calibrated = False  # its probabilities can be restated for another base rate
    backends: Sequence[str] = ("torch",)
    needs_only_tokens = False  # of its encoder, whose weights are then never loaded

    labels: list[str]  # the classes' names, set before `fit` and `restore`
    # What `fit` may leave: its epochs; and logits and classes of threads that it did not learn
    # from, on which to choose the threshold in place of the validation threads' scores.
    history: History | None = None
    held_out: tuple[np.ndarray, np.ndarray] | None = None

    def __init__(
        self,
        settings: Any,
        seed: int = 0,
        device: str = "auto",
        backend: str = "auto",
        pinned: Mapping[str, Any] | None = None,
    ) -> None:
        self.settings, self.seed = settings, seed
        self.device, self.pinned = pick_device(device), pinned or {}
        self.backend = pick_backend(backend, self.device.type, self.backends)

    @abstractmethod
    def fit(self, data: TrainingSet) -> None:
        """Learn from `data.threads` and `data.classes`, drawing any random numbers from `seed`.

        `data.validation` and `data.validation_classes` serve only to choose among fits.
        """

    @abstractmethod
    def score(self, threads: Sequence[Thread]) -> np.ndarray:
        """Logits [threads, classes]. A thread's must not depend on the other threads."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """All that `score` needs, as NumPy arrays of numbers and JSON values. It holds no post."""

    @abstractmethod
    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` gave."""

    def embed(self, threads: Sequence[Thread]) -> np.ndarray:
        """The vectors that it classifies, if it has any: [threads, width]."""
        raise InputError(f"{type(self).__name__} has no vectors for threads; use another method")

    def inspect(self, threads: Sequence[Thread]) -> Inspection:
        """`score`, with what explains it."""

        def without(numbers: np.ndarray, replies: np.ndarray) -> np.ndarray:
            pairs = zip(numbers.tolist(), replies.tolist(), strict=True)
            return self.score([self._without_reply(threads[i], reply) for i, reply in pairs])

        return Inspection(self.score(threads), without)

    def prepare(self, threads: Sequence[Thread]) -> None:  # noqa: B027
        """Encode ahead what `fit` will, so that processes can share that, and timings omit it."""

    def prepare_fit(self, data: TrainingSet) -> None:
        self.prepare(data.threads)
        self.prepare(data.validation)

    def posts_read(self, thread: Thread) -> Sequence[Post]:
        posts = thread.posts[: None if self.max_replies is None else 1 + self.max_replies]
        if self.projects_replies and len(posts) > 1 + MOST_REPLIES:
            return pruned(posts, set(spread(len(posts) - 1, MOST_REPLIES)))
        return posts

    def reads(self, threads: Sequence[Thread]) -> np.ndarray:
        """[threads]: false for one that is empty, or in a script that the encoder does not know."""

        def has_words(texts: Sequence[str]) -> np.ndarray:
            return np.array([bool(content_words(text)) for text in texts], bool)

        reads = self.encoder.reads if self.has_encoder else has_words
        return readable([self.posts_read(thread) for thread in threads], reads)

    @property
    def max_replies(self) -> int | None:
        return getattr(self.settings, "max_replies", None) if self.reads_replies else 0

    @property
    def projects_replies(self) -> bool:
        return getattr(self.settings, "project_replies", False)

    @property
    def has_encoder(self) -> bool:
        return isinstance(self.settings, EncoderSettings)

    @cached_property
    def encoder(self) -> TextEncoder:
        return self.open_encoder(TextEncoder)

    def open_encoder(self, kind: type[TextEncoder]) -> TextEncoder:
        if not self.has_encoder:
            raise InputError(f"{type(self).__name__}'s settings are no fhgraph.EncoderSettings")
        options = {"max_tokens": self.settings.max_tokens, "device": str(self.device)}
        options["rounded"] = self.projects_replies  # a model that encodes them may predate this
        return kind(
            self.settings.encoder, tokens_only=self.needs_only_tokens, **options, **self.pinned
        )

    def _without_reply(self, thread: Thread, number: int) -> Thread:
        """Its own replies move up to its parent."""
        posts = self.posts_read(thread)
        return replace(thread, posts=pruned(posts, set(range(len(posts))) - {number}))
