"""One pass of a text encoder over posts' tokens, and each post's vector from its tokens'."""

import heapq
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fhgraph.runtime.hardware import to_device
from fhgraph.runtime.thread_pool import map_on_cores, workers

_PADDING = 0.03  # a smaller share of a batch is not worth packing away
_LONG_ROW = 1500  # tokens, at which attention costs as much as the rest of a layer
_LEAST = 96  # tokens that make a core's own pass worth while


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


def encode_tokens(
    model: Any, tokens: list[list[int]], *, inner: bool, pooling: Pooling = MEAN
) -> list[np.ndarray]:
    """`pool_tokens` for posts of any lengths."""
    lengths, parts = np.array([len(post) for post in tokens]), workers()
    is_enough = len(tokens) >= 3 * parts and lengths.sum() >= _LEAST * torch.get_num_threads()
    if model.device.type != "cpu" or parts == 1 or not is_enough:
        return _one_pass(model, tokens, inner, pooling)
    part_of, _ = _spread(lengths, parts)
    posts = [np.flatnonzero(part_of == part) for part in range(parts)]
    found = map_on_cores(
        lambda own: _one_pass(model, [tokens[i] for i in own], inner, pooling), posts
    )
    order = np.concatenate(posts).argsort()
    return [np.concatenate(means)[order] for means in zip(*found, strict=True)]


@torch.inference_mode()
def _one_pass(
    model: Any, tokens: list[list[int]], inner: bool, pooling: Pooling
) -> list[np.ndarray]:
    """Where the model allows, several posts share a row, and attend only to themselves."""
    lengths = np.array([len(post) for post in tokens])
    # Others number their positions in ways of their own.
    may_pack = model.config.model_type == "bert" and not model.config.is_decoder
    rows, starts = _best_rows(lengths, may_pack)
    is_packed = starts.any()
    owners = np.repeat(np.arange(len(tokens)), lengths)
    positions = np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]
    grid = np.full((3, rows.max() + 1, (starts + lengths).max()), -1)
    grid[:, rows[owners], starts[owners] + positions] = [*chain(*tokens)], owners, positions
    ids, owner_of, position_of = to_device(grid, model.device)
    packing = (owner_of, position_of, len(tokens)) if is_packed else None
    found = pool_tokens(model, ids, inner=inner, packing=packing, pooling=pooling)
    return [vectors.cpu().numpy() for vectors in found]


def pool_tokens(
    model: Any,
    ids: Tensor,
    *,
    inner: bool = False,
    packing: tuple[Tensor, Tensor, int] | None = None,
    pooling: Pooling = MEAN,
) -> list[Tensor]:
    """From ids [rows, tokens], padded with -1: the last layer pooled, and the inner layers' mean.

    A row is a post, unless `packing` gives each token's post and position, and the posts' number.
    """
    if packing:
        owners, positions, posts = packing
        is_apart = owners[:, None, :, None] != owners[:, None, None]  # [rows, 1, tokens, tokens]
        mask = is_apart.to(model.dtype) * torch.finfo(model.dtype).min
        inputs = {"attention_mask": mask, "position_ids": positions.clamp(min=0)}
    else:
        owners, posts = torch.arange(len(ids), device=ids.device)[:, None], len(ids)
        positions = torch.arange(ids.shape[1], device=ids.device).expand_as(ids)
        inputs = {"attention_mask": (ids >= 0).long()}
    output = model(input_ids=ids.clamp(min=0), output_hidden_states=inner, **inputs)
    layers = [output.last_hidden_state.float()]
    if inner:
        between = output.hidden_states[1:-1] or output.hidden_states[:1]
        layers.append(sum(layer.float() for layer in between) / len(between))
    owners = owners.where(ids >= 0, posts).flatten()  # one more row takes the padding

    def total(values: Tensor) -> Tensor:
        values = values.flatten(0, 1)
        return values.new_zeros(posts + 1, values.shape[1]).index_add(0, owners, values)[:posts]

    def greatest(values: Tensor) -> Tensor:
        values = values.flatten(0, 1)
        found, index = values.new_zeros(posts + 1, values.shape[1]), owners[:, None]
        return found.scatter_reduce(0, index.expand_as(values), values, "amax", include_self=False)

    places = positions[..., None].float()
    first: Tensor | int = 0
    if pooling.skipped:  # a post that is all prompt keeps its last token
        first = greatest(places)[owners].view_as(places).clamp(max=pooling.skipped)
        owners = owners.where((places >= first).flatten(), posts)
    counts = total(torch.ones_like(places))

    def pooled(layer: Tensor, mode: str) -> Tensor:
        match mode:
            case "cls":
                return total(layer * (places == first))
            case "lasttoken":
                return total(layer * (places == greatest(places)[owners].view_as(places)))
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


def _best_rows(lengths: np.ndarray, may_pack: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each post's row and start. Fewer rows need less padding, but more attention."""

    def cost(layout: tuple[np.ndarray, np.ndarray]) -> float:
        rows, starts = layout
        width = (starts + lengths).max()
        return (rows.max() + 1) * width * (1 + width / _LONG_ROW)

    layouts = [(np.arange(len(lengths)), np.zeros_like(lengths))]
    if may_pack and lengths.mean() < (1 - _PADDING) * lengths.max():
        heights = {-(-len(lengths) // posts) for posts in (2, 3, 4, 8)}
        layouts += [_spread(lengths, height) for height in sorted(heights)]
    return min(layouts, key=cost)


def _spread(lengths: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each post's row, of `count` even ones, and its start: longest first, into the emptiest."""
    heap, places = [(0, row) for row in range(count)], np.empty((len(lengths), 2), np.int64)
    order = np.argsort(-lengths, kind="stable")
    places[order] = [
        heapq.heapreplace(heap, (heap[0][0] + length, heap[0][1]))
        for length in lengths[order].tolist()
    ]
    starts, rows = places.T
    return rows, starts
