"""BERT's forward pass on a CPU, for inference: no padding, fused oneDNN products, and no import
of transformers, which takes longer than encoding a thousand posts.

Every post gets the same arithmetic in any batch, so its vector does not depend on the others.
"""

import re
from collections.abc import Callable
from functools import cache
from itertools import chain, groupby
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fhgraph.encoding.pooling import States, inner_mean
from fhgraph.runtime.hub import ModelFiles

_PLAIN = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
_ROWS = 512  # that oneDNN lays the weights out for
_STEP = 8  # it writes a kernel for each new shape, so a batch is padded to a multiple of this
# The last layers attend sharply, and rounding their queries and keys makes most of bfloat16's
# error.
_EXACT_LAYERS = 2

_Weights = Callable[..., Tensor]  # by name and shape


def is_plain_bert(files: ModelFiles) -> bool:
    config = files.json("config.json")
    is_plain = all(config.get(name, value) == value for name, value in _PLAIN.items())
    return config.get("model_type") == "bert" and is_plain


def is_rounded(name: str, config: dict[str, Any]) -> bool:
    """Whether the parameter of this name is held in bfloat16, where that is the precision."""
    if not (found := re.fullmatch(r"encoder\.layer\.(\d+)\..*(dense|query|key|value)\.\w+", name)):
        return False
    return found[2] == "dense" or config["num_hidden_layers"] - int(found[1]) > _EXACT_LAYERS


class Bert:
    """Raises `KeyError` if the weights are not those that the configuration describes.

    In bfloat16 only the products are rounded: sums and normalisation stay in float32. With
    `rounded`, float32 takes bfloat16's weights, which brings the two closer still.
    """

    device = torch.device("cpu")

    def __init__(self, files: ModelFiles, precision: str, rounded: bool = False) -> None:
        config = files.json("config.json")
        tensors = {name.removeprefix("bert."): tensor for name, tensor in files.tensors()}

        def weights(name: str, *shape: int) -> Tensor:
            if tensors[name].shape != shape:
                raise KeyError(name)
            tensor = tensors.pop(name)
            return (tensor.bfloat16() if rounded and is_rounded(name, config) else tensor).float()

        def table(name: str, rows: str) -> Tensor:
            return weights(f"embeddings.{name}.weight", config[rows], config["hidden_size"])

        self.embeddings = table("word_embeddings", "vocab_size")
        self._positions = table("position_embeddings", "max_position_embeddings")
        self._first_type = table("token_type_embeddings", "type_vocab_size")[0]
        self._norm = _norm(weights, "embeddings", config)
        dtype, count = getattr(torch, precision), config["num_hidden_layers"]
        self._layers = [
            _Layer(weights, f"encoder.layer.{i}", config, dtype, count - i <= _EXACT_LAYERS)
            for i in range(count)
        ]

    def __call__(self, tokens: list[list[int]], inner: bool) -> States:
        """Quickest where posts of one length stand together."""
        posts, spare = len(tokens), -sum(map(len, tokens)) % _STEP
        tokens = tokens + [[0] * spare] * bool(spare)
        lengths = np.array([len(post) for post in tokens])
        runs = [(len(list(run)), length) for length, run in groupby(lengths.tolist())]
        owners = np.repeat(np.arange(len(tokens)), lengths)
        positions = torch.from_numpy(np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners])
        x = self.embeddings.index_select(0, torch.tensor([*chain(*tokens)]))
        hidden = [self._norm(x + self._first_type + self._positions.index_select(0, positions))]
        for layer in self._layers:
            hidden = [*(hidden if inner else ()), layer(hidden[-1], runs)]
        layers = [hidden[-1], inner_mean(hidden)] if inner else hidden[-1:]
        return States(layers, torch.from_numpy(owners), positions, posts)


class _Layer:
    def __init__(
        self,
        weights: _Weights,
        name: str,
        config: dict[str, Any],
        dtype: torch.dtype,
        attends_exactly: bool,
    ) -> None:
        width, wide = config["hidden_size"], config["intermediate_size"]

        def dense(part: str, rows: int = width, columns: int = width) -> tuple[Tensor, Tensor]:
            part = f"{name}.{part}"
            return weights(f"{part}.weight", rows, columns), weights(f"{part}.bias", rows)

        (q, q_bias), (k, _), (v, v_bias) = (
            dense(f"attention.self.{part}") for part in ("query", "key", "value")
        )
        # The keys' bias cancels in the softmax. It is large, so it would only add rounding.
        qkv = torch.cat([q, k, v]), torch.cat([q_bias, torch.zeros(width), v_bias])
        self.qkv = _linear(*qkv, torch.float32 if attends_exactly else dtype)
        self.merge = _linear(*dense("attention.output.dense"), dtype)
        self.widen = _linear(*dense("intermediate.dense", rows=wide), dtype, "gelu")
        self.narrow = _linear(*dense("output.dense", columns=wide), dtype)
        self.first_norm = _norm(weights, f"{name}.attention.output", config)
        self.second_norm = _norm(weights, f"{name}.output", config)
        self.heads = config["num_attention_heads"]

    def __call__(self, x: Tensor, runs: list[tuple[int, int]]) -> Tensor:
        """`x` is [tokens, width], and `runs` counts its posts of each length in turn."""
        parts = self.qkv(x).split([posts * length for posts, length in runs])
        attended = [self._attend(part, *run) for part, run in zip(parts, runs, strict=True)]
        x = self.first_norm(x + self.merge(torch.cat(attended)))
        return self.second_norm(x + self.narrow(self.widen(x)))

    def _attend(self, qkv: Tensor, posts: int, length: int) -> Tensor:
        # [3, posts, heads, length, head width]
        qkv = qkv.float().view(posts, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        return F.scaled_dot_product_attention(*qkv).transpose(1, 2).reshape(posts * length, -1)


def _linear(
    weight: Tensor, bias: Tensor, dtype: torch.dtype, activation: str = "none"
) -> Callable[[Tensor], Tensor]:
    """The operators that torch.compile emits. On AMD's CPUs, float32 is twice as quick as MKL's."""
    if dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        exact = _linear(weight.to(dtype).float(), bias.to(dtype).float(), torch.float32, activation)
        return lambda x: exact(x.to(dtype)).to(dtype)  # the same rounding, on any CPU
    product, bias = torch.ops.mkldnn._linear_pointwise.default, bias.to(dtype)
    # Not before it is used: with the sources in the cache, only the embeddings are read.
    laid_out = cache(lambda: torch.ops.mkldnn._reorder_linear_weight(weight.to(dtype), _ROWS))
    return lambda x: product(x.to(dtype), laid_out(), bias, activation, [], "none")


def _norm(weights: _Weights, name: str, config: dict[str, Any]) -> Callable[[Tensor], Tensor]:
    width, epsilon = config["hidden_size"], config["layer_norm_eps"]
    scale, shift = (weights(f"{name}.LayerNorm.{part}", width) for part in ("weight", "bias"))
    return lambda x: F.layer_norm(x, (width,), scale, shift, epsilon)
