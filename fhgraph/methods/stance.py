"""A method for labelled posts: logistic regression on a post, its place and its neighbours.

A source that asks is a query, where a reply that asks may only be chatting. So sources and direct
replies each have weights of their own, on top of those that all posts share.
"""

from collections.abc import Sequence
from math import log1p
from typing import Any

import numpy as np

from fhgraph.evaluation.metrics import log_softmax, validation_score
from fhgraph.labels.posts import MOST_NEIGHBOURS
from fhgraph.methods.base import Method
from fhgraph.methods.settings import EncoderSettings
from fhgraph.methods.stance_cues import cues
from fhgraph.splits.training_set import TrainingSet
from fhgraph.thread import Post, Thread

# From cross-validation on RumourEval's training and development parts: see docs/stance.md.
_LAST, _FEW = 0.7, 4  # the scales of the last layer and of single features; the inner layers have 1
_SOURCE, _DIRECT = 1.2, 0.7  # likewise, of those two places' own weights
_LEANING = 0.55  # 0 takes the likeliest class, and 1 treats the classes as equally common
_PENALTIES = (3, 1, 0.3, 0.1, 0.03)  # against the mean loss


class Stance(Method):
    settings = EncoderSettings()

    def fit(self, data: TrainingSet) -> None:
        # Slow to import, and scoring needs neither.
        from sklearn.linear_model import LogisticRegression

        from fhgraph.methods.baselines.classical import linear_weights

        is_real = np.array([not thread.synthetic for thread in data.threads])
        real = [thread for thread in data.threads if not thread.synthetic]
        self.fitted = _scaling("post", self._posts([thread.source for thread in real]))
        self.fitted |= _scaling("context", self._blocks(real)[1])
        x, held = self.embed(data.threads), self.embed(data.validation)
        regression = LogisticRegression(max_iter=500, warm_start=True)
        fits = (
            linear_weights(regression.set_params(alpha=penalty * len(x)).fit(x, data.classes))
            for penalty in _PENALTIES
        )
        self.fitted |= max(
            fits, key=lambda fit: validation_score(_logits(held, fit), data.validation_classes)
        )
        # Synthetic posts change the classes' shares, and the bias must not follow them.
        shares, real_shares = (
            np.bincount(c) / len(c) for c in (data.classes, data.classes[is_real])
        )
        self.fitted["bias"] += np.log(real_shares / shares)
        self.fitted |= {"shares": real_shares, "positive": np.array(data.positive)}

    def score(self, threads: Sequence[Thread]) -> np.ndarray:
        return self.leaning(self.log_probabilities(threads))

    def log_probabilities(self, threads: Sequence[Thread]) -> np.ndarray:
        return log_softmax(_logits(self.embed(threads), self.fitted))

    def leaning(self, logs: np.ndarray) -> np.ndarray:
        """Towards the rarer classes, which macro-F1 counts as much as the commonest.

        The flagged class keeps its probability, since it has a threshold of its own.
        """
        others, leant = np.arange(logs.shape[1]) != self.fitted["positive"], logs.copy()
        within = log_softmax((logs - _LEANING * np.log(self.fitted["shares"]))[:, others])
        leant[:, others] = within + np.logaddexp.reduce(logs[:, others], 1, keepdims=True)
        return leant

    def embed(self, threads: Sequence[Thread]) -> np.ndarray:
        own, context = self._blocks(threads)
        # A synthetic post has no place in a real thread, and so gets the average one.
        is_placed = np.array([[not thread.synthetic] for thread in threads])
        source, direct = (is_placed * context[:, [column]] for column in (0, 1))
        context = _FEW * is_placed * self._scaled("context", context)
        blocks = [own, _SOURCE * source * own, _DIRECT * direct * own, context]
        return np.concatenate(blocks, 1, dtype=np.float32)

    def prepare(self, threads: Sequence[Thread]) -> None:
        self._posts([post for thread in threads for post in _path(thread)])

    def state(self) -> dict[str, Any]:
        return self.fitted

    def restore(self, state: dict[str, Any]) -> None:
        self.fitted = state

    def _posts(self, posts: Sequence[Post]) -> np.ndarray:
        """[posts, 2 * width + marks]: the inner layers' mean, the last layer and the cues."""
        texts = [post.text for post in posts]
        vectors, rows, inner = self.encoder.encode_distinct(texts, texts)
        self._width = inner.shape[1], vectors.shape[1]
        marks = np.array([cues(text).marks for text in texts], np.float32)
        return np.concatenate([inner, vectors[rows], marks], 1)

    def _blocks(self, threads: Sequence[Thread]) -> tuple[np.ndarray, np.ndarray]:
        """Each post's own features, scaled; and those of its context, as they are."""
        paths = list(map(_path, threads))
        posts = self._scaled("post", self._posts([post for path in paths for post in path]))
        # Each is [threads, 3, its width], for the post, its parent and its source.
        inner, last, marks = np.split(posts.reshape(len(paths), 3, -1), np.cumsum(self._width), 2)
        unit = last / (np.linalg.norm(last, axis=2, keepdims=True) + 1e-9)
        cosines = (unit[:, :1] * unit[:, 1:]).sum(2).tolist()
        context = np.array(list(map(_context, threads, cosines)), np.float32)
        return np.concatenate([inner[:, 0], _LAST * last[:, 0], _FEW * marks[:, 0]], 1), context

    def _scaled(self, name: str, x: np.ndarray) -> np.ndarray:
        return (x - self.fitted[f"{name}_centre"]) * self.fitted[f"{name}_scale"]


def _scaling(name: str, x: np.ndarray) -> dict[str, np.ndarray]:
    """Column by column, since their units differ. A constant one is left out."""
    spread = x.std(0, dtype=float)
    scale = np.divide(1, spread, where=spread > 1e-5, out=np.zeros_like(spread))
    return {f"{name}_centre": x.mean(0), f"{name}_scale": scale.astype(np.float32)}


def _logits(x: np.ndarray, fitted: dict[str, np.ndarray]) -> np.ndarray:
    return x @ fitted["weight"].T.astype(float) + fitted["bias"]


def _depth(thread: Thread) -> int:
    """A whole thread is its source's subgraph. A post that is cut off from its own has no place."""
    return thread.within.depth if thread.within and len(thread.posts) > 1 else 0


def _path(thread: Thread) -> list[Post]:
    """The post, its parent and its thread's source. A source stands for all three."""
    posts, source = thread.posts, thread.within.source if thread.within else 0
    return [posts[min(position, source, len(posts) - 1)] for position in (0, 1, source)]


def _context(thread: Thread, cosines: list[float]) -> list[float]:
    depth, (post, *above) = _depth(thread), _path(thread)
    found = [depth == 0, depth == 1, depth == 2, log1p(depth)]
    for other, cosine in zip(above, cosines, strict=True):
        own, its = cues(post.text), cues(other.text)
        shared = len(own.words & its.words)
        overlaps = shared / (1 + len(own.words)), shared / (1 + len(its.words))
        found += [bool(depth) * x for x in (cosine, *overlaps, its.asks, its.links, its.length)]
    answers = [p for p in thread.posts[1 + bool(depth) :] if p.parent == post.id]
    replies = [cues(reply.text) for reply in answers[:MOST_NEIGHBOURS]]
    count = max(1, len(replies))
    asking, linking = sum(r.asks for r in replies) / count, sum(r.links for r in replies) / count
    return [*found, log1p(len(replies)), asking, linking]
