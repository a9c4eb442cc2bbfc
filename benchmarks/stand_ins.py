"""What the benchmarks use in place of downloads. Time does not depend on a weight's value."""

import json
import lzma
from collections.abc import Iterable
from pathlib import Path

from tokenizers import BertWordPieceTokenizer
from transformers import BertConfig, BertModel, BertTokenizer


def pheme_trees() -> list[list[int]]:
    """The parent lists of `fhgraph.split(fhgraph.load("pheme5")).train`: shapes, and no posts.

    PHEME is by Zubiaga, Wong Sak Hoi, Liakata and Procter, under CC BY 4.0.
    """
    return json.loads(
        lzma.decompress(Path(__file__).with_name("pheme5_trees.json.xz").read_bytes())
    )


def random_encoder(folder: Path, texts: Iterable[str], width: int = 384, layers: int = 12) -> str:
    """An untrained BERT with a vocabulary made from `texts`; by default, of e5-small-v2's size."""
    pieces = BertWordPieceTokenizer()
    pieces.train_from_iterator(texts, show_progress=False)
    BertTokenizer(vocab=pieces.get_vocab()).save_pretrained(folder)
    sizes = {"hidden_size": width, "intermediate_size": 4 * width, "num_hidden_layers": layers}
    BertModel(BertConfig(vocab_size=pieces.get_vocab_size(), **sizes)).save_pretrained(folder)
    return str(folder)
