"""A post's vector from those of its tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor, nn


class States(NamedTuple):
    """An encoder's output for some posts, a row for each token."""

    layers: list[Tensor]  # [tokens, width]: the last layer and, if asked for, the inner ones' mean
    owners: Tensor  # [tokens]: each one's post; `posts` for padding
    positions: Tensor  # [tokens], within that post
    posts: int


@dataclass(frozen=True)
class Pooling:
    """How tokens' vectors become a post's, in the terms of sentence-transformers."""

    modes: tuple[str, ...] = ("mean",)  # their vectors are joined
    include_prompt: bool = True
    head: nn.Module = field(default_factory=nn.Sequential, compare=False)  # Dense and Normalize
    head_digest: str = ""
    skipped: int = 0  # tokens at the start of each post: the prompt's, where it is not included

    @property
    def name(self) -> str:
        """Differs between any two that give other vectors."""
        parts = [*self.modes, "" if self.include_prompt else "without prompt", self.head_digest]
        return ", ".join(filter(None, parts))


MEAN = Pooling()


def inner_mean(hidden: Sequence[Tensor]) -> Tensor:
    """Of the layers between the embeddings and the last one."""
    between = hidden[1:-1] or hidden[:1]
    return sum((layer.float() for layer in between[1:]), between[0].float()) / len(between)


def pool(states: States, pooling: Pooling = MEAN) -> list[Tensor]:
    """[posts, width] for each of the layers."""
    layers, owners, positions, posts = states

    def total(values: Tensor) -> Tensor:
        return values.new_zeros(posts + 1, values.shape[1]).index_add(0, owners, values)[:posts]

    def greatest(values: Tensor) -> Tensor:
        found, index = values.new_zeros(posts + 1, values.shape[1]), owners[:, None]
        return found.scatter_reduce(0, index.expand_as(values), values, "amax", include_self=False)

    places = positions[:, None].float()
    first: Tensor | int = 0
    if pooling.skipped:  # a post that is all prompt keeps its last token
        first = greatest(places)[owners].clamp(max=pooling.skipped)
        owners = owners.where((places >= first).flatten(), posts)
    counts = total(torch.ones_like(places))

    def pooled(layer: Tensor, mode: str) -> Tensor:
        match mode:
            case "cls":
                return total(layer * (places == first))
            case "lasttoken":
                return total(layer * (places == greatest(places)[owners]))
            case "max":
                return greatest(layer)[:posts]
            case "weightedmean":
                return total(layer * (places + 1)) / total(places + 1)
        return total(layer) / (counts if mode == "mean" else counts.sqrt())

    # No single token of an inner layer was trained to stand for a post. Both get the same width.
    modes = pooling.modes, ("mean",) * len(pooling.modes)
    return [
        pooling.head(torch.cat([pooled(layer, mode) for mode in own], 1))
        for layer, own in zip(layers, modes, strict=False)
    ]
