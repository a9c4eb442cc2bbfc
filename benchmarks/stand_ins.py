"""What the benchmarks use in place of downloads. Time does not depend on a weight's value."""

import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tokenizers import BertWordPieceTokenizer
from transformers import AutoModel, BertConfig, BertTokenizer, MobileBertConfig

import fhgraph
from fhgraph.gen.pretrain import random_tree


def some_trees(data: str | None) -> list[list[int]]:
    """The parent lists of the data's training threads; or made-up ones, as many as PHEME-5's."""
    if data:
        return [thread.parents() for thread in fhgraph.split(fhgraph.load(data)).train]
    rng = random.Random(0)
    # Every prefix of a tree is a tree, and this share gives PHEME's mean of 17.5 posts.
    trees = (random_tree(rng) for _ in range(4642))
    return [tree[: max(1, round(0.63 * len(tree)))] for tree in trees]


def random_encoder(folder: Path, texts: Iterable[str], config: Any = None) -> str:
    """An untrained encoder with a vocabulary made from `texts`; by default, like e5-small-v2."""
    pieces = BertWordPieceTokenizer()
    pieces.train_from_iterator(texts, show_progress=False)
    BertTokenizer(vocab=pieces.get_vocab()).save_pretrained(folder)
    config = config or BertConfig(hidden_size=384, intermediate_size=1536)
    AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


def thin(width: int) -> MobileBertConfig:
    """Wide vectors for next to no work."""
    inside = ("embedding_size", "intermediate_size", "intra_bottleneck_size")
    return MobileBertConfig(hidden_size=width, num_hidden_layers=1, **dict.fromkeys(inside, 16))
