"""What the training loop reads of a method's settings. The defaults are the paper's."""

from dataclasses import dataclass
from typing import Annotated

from fhgraph.runtime.settings import Count, Positive, Rate, Weight


@dataclass(frozen=True)
class OptimiserSettings:
    learning_rate: Positive = 0.005
    weight_decay: Weight = 0.0
    batch_size: Annotated[int, 2, 10**9] = 128  # threads are contrasted within a batch


@dataclass(frozen=True)
class SupervisedSettings(OptimiserSettings):
    """For training on labels, with early stopping."""

    epochs: Count = 250
    patience: Count = 20
    averaging: Rate = 0.0  # what a moving average of the weights keeps of itself each epoch
    balance: bool = False  # give each class the same total weight
    oversample: bool = False  # repeat rare threads until the classes are even
