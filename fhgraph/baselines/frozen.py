"""Two controls on the source's frozen vector alone: logistic regression, and an RBF SVM."""

from collections.abc import Callable

from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from fhgraph.baselines.classical import Classical, KernelSVM, copy_linear
from fhgraph.baselines.graphs import take
from fhgraph.contrast.training import Examples
from fhgraph.datasets.forest import Batch


class Logistic(Classical):
    penalties = (0.001, 0.01, 0.1, 1)

    def build(self, width: int, classes: int) -> None:
        self.head = nn.Linear(width, classes)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(take(batch.x, batch.sources))

    def solver(self, train: Examples, seed: int) -> Callable[[float], None]:
        x, labels = train.forest.sources().cpu().numpy(), train.labels.cpu().numpy()

        def solve(penalty: float) -> None:
            regression = LogisticRegression(
                C=penalty, class_weight=self.class_weight, max_iter=2000
            )
            copy_linear(regression.fit(x, labels), self.head)

        return solve


class RBF(Classical):
    penalties = (1, 3, 10)

    def build(self, width: int, classes: int) -> None:
        self.machine = KernelSVM()

    def forward(self, batch: Batch) -> Tensor:
        return self.machine(take(batch.x, batch.sources))

    def solver(self, train: Examples, seed: int) -> Callable[[float], None]:
        x = train.forest.sources()
        return self.machine.solver(x, train.labels, self.classes, self.class_weight)
