"""Running an encoder over many posts: those of like length together, and a batch to each core."""

import numpy as np
import torch

from fhgraph.encoding.bert import Bert
from fhgraph.encoding.pooling import Pooling, pool
from fhgraph.encoding.transformer import Transformer
from fhgraph.runtime.thread_pool import map_on_cores, workers

# Tokens a batch. A core's activations should stay in its cache; a GPU wants to be filled.
_CORE_TOKENS, _GPU_TOKENS = 512, 16384
_FEWEST = 48  # tokens that make a core's own pass worth while


def encode_tokens(
    network: Bert | Transformer, tokens: list[list[int]], inner: bool, pooling: Pooling
) -> list[np.ndarray]:
    """The posts' vectors, [posts, width]; and with `inner`, their inner-layer means likewise."""

    @torch.inference_mode()
    def one_pass(posts: np.ndarray) -> list[np.ndarray]:
        states = network([tokens[post] for post in posts], inner)
        return [vectors.cpu().numpy() for vectors in pool(states, pooling)]

    lengths = np.array([len(post) for post in tokens])
    order, total, cores = (
        np.argsort(-lengths, kind="stable"),
        lengths.sum(),
        torch.get_num_threads(),
    )
    is_spread = network.device.type == "cpu" and total >= _FEWEST * cores and len(tokens) > 1
    if is_spread:  # as many batches for each worker
        count = workers() * -(-total // (_CORE_TOKENS * cores))
    else:
        count = -(-total // _GPU_TOKENS)
    starts = lengths[order].cumsum() - lengths[order]
    batches = np.split(order, np.flatnonzero(np.diff(starts * count // total)) + 1)
    found = map_on_cores(one_pass, batches) if is_spread else map(one_pass, batches)
    return [np.concatenate(layer)[order.argsort()] for layer in zip(*found, strict=True)]
