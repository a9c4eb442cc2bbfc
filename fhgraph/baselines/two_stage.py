"""Section 4.4 of the FHGraph paper, read literally.

The contrast is trained first, without labels. Then an MLP classifies the source's representation,
which stays frozen. So replies shape the features, but are not read when a thread is scored.
"""

import torch
from torch import Tensor, nn

from fhgraph.baselines.graphs import take
from fhgraph.contrast.model import Model
from fhgraph.contrast.network import ContrastOnly
from fhgraph.contrast.training import Examples, History
from fhgraph.datasets.forest import Batch


class TwoStage(Model):
    def build(self, width: int, classes: int) -> None:
        hidden = self.settings.hidden
        self.contrasted = ContrastOnly(width, classes, self.settings, self.backend)
        self.head = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, classes))

    def forward(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            text = self.contrasted.eval().text(take(batch.x, batch.sources))
        return self.head(text)

    def fit(self, train: Examples, validation: Examples, seed: int) -> History:
        trainer = self.contrasted.trainer(train, seed)
        for _ in range(self.settings.pretraining):
            trainer.epoch()
        self.contrasted.zero_grad()
        return super().fit(train, validation, seed)
