"""One pass of a text encoder over posts' tokens, and each post's mean."""

import heapq
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fhgraph.cores import side_by_side, workers
from fhgraph.hardware import to_device

_PADDING = 0.03  # a smaller share of a batch is not worth packing away
_LONG_ROW = 1500  # tokens, at which attention costs as much as the rest of a layer
_LEAST = 96  # tokens that make a core's own pass worth while


def encode_tokens(model: Any, tokens: list[list[int]], *, inner: bool) -> list[np.ndarray]:
    """`mean_of_tokens` for posts of any lengths."""
    lengths, parts = np.array([len(post) for post in tokens]), workers()
    is_enough = len(tokens) >= 3 * parts and lengths.sum() >= _LEAST * torch.get_num_threads()
    if model.device.type != "cpu" or parts == 1 or not is_enough:
        return _one_pass(model, tokens, inner)
    part_of, _ = _spread(lengths, parts)
    posts = [np.flatnonzero(part_of == part) for part in range(parts)]
    found = side_by_side(lambda own: _one_pass(model, [tokens[i] for i in own], inner), posts)
    order = np.concatenate(posts).argsort()
    return [np.concatenate(means)[order] for means in zip(*found, strict=True)]


@torch.inference_mode()
def _one_pass(model: Any, tokens: list[list[int]], inner: bool) -> list[np.ndarray]:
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
    return [m.cpu().numpy() for m in mean_of_tokens(model, ids, inner=inner, packing=packing)]


def mean_of_tokens(
    model: Any,
    ids: Tensor,
    *,
    inner: bool = False,
    packing: tuple[Tensor, Tensor, int] | None = None,
) -> list[Tensor]:
    """From ids [rows, tokens], padded with -1: the last layer's means, and the inner layers'.

    A row is a post, unless `packing` gives each token's post and position, and the posts' number.
    """
    if packing:
        owners, positions, posts = packing
        is_apart = owners[:, None, :, None] != owners[:, None, None]  # [rows, 1, tokens, tokens]
        mask = is_apart.to(model.dtype) * torch.finfo(model.dtype).min
        inputs = {"attention_mask": mask, "position_ids": positions.clamp(min=0)}
    else:
        owners, posts = torch.arange(len(ids), device=ids.device)[:, None], len(ids)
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

    counts = total(torch.ones_like(layers[0][..., :1]))
    return [total(layer) / counts for layer in layers]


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
