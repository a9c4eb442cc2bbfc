"""The network's settings: the paper's where it gives them. docs/method.md lists our choices."""

from dataclasses import dataclass

from fhgraph.nn.settings import OptimiserSettings
from fhgraph.runtime.settings import Count, Positive, Rate, Weight


@dataclass(frozen=True)
class ContrastSettings(OptimiserSettings):
    hidden: Count = 128
    text_hidden: Count = 128  # inside the MLP that reads the source
    dropout: Rate = 0.5
    feature_dropout: Rate = 0.0
    edge_drop: Rate = 0.2
    alpha: Weight = 0.5  # the plain view against the perturbed one
    beta: Weight = 0.5  # node-node against node-graph
    gamma: Weight = 0.5  # graph-graph
    temperature: Positive = 0.5
