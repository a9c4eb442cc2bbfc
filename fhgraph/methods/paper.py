"""The paper's detector, in its two readings."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fhgraph.contrast.captured import contrast_trainer
from fhgraph.contrast.network import ContrastNetwork, ContrastOnly
from fhgraph.contrast.settings import ContrastSettings
from fhgraph.datasets.graphs import Batch
from fhgraph.encoding import BERT
from fhgraph.methods.neural import NeuralMethod
from fhgraph.methods.settings import GraphSettings
from fhgraph.nn.backends import BACKENDS
from fhgraph.nn.graph import take
from fhgraph.nn.network import Network
from fhgraph.nn.settings import SupervisedSettings
from fhgraph.nn.training import Examples, Trainer
from fhgraph.runtime.settings import Natural, Weight


@dataclass(frozen=True)
class PaperSettings(GraphSettings, ContrastSettings, SupervisedSettings):
    encoder: str = BERT
    max_replies: Natural | None = None
    standardise: bool = False


@dataclass(frozen=True)
class JointSettings(PaperSettings):
    contrast: Weight = 2.0  # all of equation 18 against the classifier's cross-entropy


@dataclass(frozen=True)
class TwoStageSettings(PaperSettings):
    pretraining: Natural = 20  # epochs without labels


class Paper(NeuralMethod):
    """The classifier reads all three representations, and trains jointly with the contrast."""

    settings, network_class, backends = JointSettings(), ContrastNetwork, BACKENDS

    def trainer(self, train: Examples) -> Trainer:
        return contrast_trainer(self.network, train, self.seed)


class TwoStageNetwork(Network):
    def build(self, width: int, classes: int) -> None:
        hidden = self.settings.hidden
        self.contrasted = ContrastOnly(width, classes, self.settings, self.backend)
        self.head = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, classes))

    @torch.no_grad()
    def thread_vectors(self, batch: Batch) -> Tensor:
        return self.contrasted.eval().text(take(batch.x, batch.sources))


class TwoStage(NeuralMethod):
    """Section 4.4, read literally.

    The contrast is trained first, without labels. Then an MLP classifies the source's frozen
    representation. So replies shape the features, but play no part when a thread is scored.
    """

    settings, network_class, backends = TwoStageSettings(), TwoStageNetwork, BACKENDS

    def train(self, train: Examples, validation: Examples) -> None:
        trainer = contrast_trainer(self.network.contrasted, train, self.seed)
        for _ in range(self.settings.pretraining):
            trainer.epoch()
        self.network.zero_grad()
        super().train(train, validation)
