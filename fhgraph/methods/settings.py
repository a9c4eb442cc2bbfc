"""Groups of settings that several methods share. Each method's file adds its own."""

from dataclasses import dataclass

from fhgraph.encoding import E5
from fhgraph.nn.settings import SupervisedSettings
from fhgraph.runtime.settings import Count, Natural, Positive, Rate, Weight


@dataclass(frozen=True)
class NoSettings:
    pass


@dataclass(frozen=True)
class EncoderSettings:
    """A method whose settings derive from these has an `encoder`, which its saved model pins."""

    encoder: str = E5  # a Hugging Face model or a folder
    max_tokens: Count = 128  # read of each post


@dataclass(frozen=True)
class GraphSettings(EncoderSettings):
    """In a comparison, every method with these settings but the default reads the same features."""

    max_replies: Natural | None = 12  # read only a thread's first replies; None for all
    project_replies: bool = False  # estimate their vectors from their tokens: see projection.py
    standardise: bool = True  # centre and scale the features by the training posts


@dataclass(frozen=True)
class NeuralSettings(GraphSettings, SupervisedSettings):
    """With the regularisation that helped every graph baseline on validation threads."""

    hidden: Count = 64
    feature_dropout: Rate = 0.3
    learning_rate: Positive = 0.001
    weight_decay: Weight = 1e-4
    averaging: Rate = 0.85
    epochs: Count = 200
    patience: Count = 10
