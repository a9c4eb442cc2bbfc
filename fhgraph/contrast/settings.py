"""Everything that defines a detector."""

from collections.abc import Sequence
from dataclasses import dataclass

from fhgraph.errors import InputError
from fhgraph.thread import Post, Thread


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's where it gives them. docs/method.md lists our choices."""

    network: str = "contrast"  # a key of fhgraph.baselines.NETWORKS
    encoder: str = "google-bert/bert-base-uncased"
    max_tokens: int = 128
    max_replies: int | None = None  # read only a thread's first replies
    standardise: bool = False  # centre and scale the features by the training posts
    hidden: int = 128
    text_hidden: int = 128  # inside the MLP that reads the source
    layers: int = 2  # of the baselines built on GIN
    neighbours: int = 2  # in G2GNN's graph of graphs
    dropout: float = 0.5
    feature_dropout: float = 0.0
    edge_drop: float = 0.2
    alpha: float = 0.5  # the plain view against the perturbed one
    beta: float = 0.5  # node-node against node-graph
    gamma: float = 0.5  # graph-graph
    contrast: float = 2.0  # all of equation 18 against the classifier's cross-entropy
    temperature: float = 0.5
    learning_rate: float = 0.005
    weight_decay: float = 0.0
    averaging: float = 0.0  # what a moving average of the weights keeps of itself each epoch
    balance: bool = False  # give each class the same total weight
    oversample: bool = False  # repeat rare threads until the classes are even
    batch_size: int = 128
    pretraining: int = 0  # epochs without labels, in the methods that have such a stage
    epochs: int = 250
    patience: int = 20
    # Of the default method alone:
    heads: str = "both"  # or "near" or "far", to use one for every thread
    synthetic_weight: float | None = None  # by default, chosen on left-out training threads
    out_of_fold: bool = True  # whether those threads help to choose the threshold

    def __post_init__(self) -> None:
        sizes = ("max_tokens", "hidden", "layers", "epochs", "patience")
        for name in (*sizes, "temperature", "learning_rate"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be above 0")
        for name in ("dropout", "feature_dropout", "edge_drop", "averaging"):
            if not 0 <= getattr(self, name) <= 0.99:
                raise InputError(f"{name} must be from 0 to 0.99")
        if self.heads not in ("both", "near", "far"):
            raise InputError("heads must be both, near or far")
        if not (self.synthetic_weight or 0) >= 0:
            raise InputError("synthetic_weight must be 0 or more")
        if self.batch_size < 2:
            raise InputError("batch_size must be 2 or more: threads are contrasted within a batch")
        if self.max_replies is not None and self.max_replies < 0:
            raise InputError("max_replies must be 0 or more")

    def posts_read(self, thread: Thread) -> Sequence[Post]:
        return thread.posts[: None if self.max_replies is None else 1 + self.max_replies]
