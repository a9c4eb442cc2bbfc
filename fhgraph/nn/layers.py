"""The layers that the network is made of."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.nn.sparse import Matrix, Sparse
from fhgraph.runtime.hardware import store_by_columns


class GCN(nn.Module):
    """Two layers of relu(A H W + b), as in equations 8 and 12."""

    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(width, hidden), nn.Linear(hidden, hidden)
        self.dropout = Dropout(dropout)
        for layer in (self.first, self.second):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
        store_by_columns(self.first)

    def forward(self, x: Tensor, adjacency: tuple[Matrix, Matrix]) -> Tensor:
        """Computes in the precision of `x`."""
        weights = (self.first.weight, self.first.bias, self.second.weight, self.second.bias)
        w1, b1, w2, b2 = (weight.to(x.dtype) for weight in weights)
        # The first product is the same in every view.
        hidden = self.dropout(adjacency[0].times(F.linear(x, w1)).add_(b1)).relu_()
        # Aggregating first leaves the second product only the rows that are wanted.
        return F.linear(adjacency[1].times(hidden), w2, b2).relu_()


class Dropout(nn.Module):
    """Dropout at a rate rounded to 1/256."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped = round(256 * rate)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.dropped:
            return x
        if x.device.type != "cpu" or torch.compiler.is_compiling():
            return F.dropout(x, self.dropped / 256)
        # Eight draws from each random word: on a CPU, drawing a float each costs more than the GCN.
        words = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device)
        draws = words.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view_as(x)
        mask = draws.ge_(self.dropped).to(x.dtype).mul_(256 / (256 - self.dropped))
        return x * mask


class Bilinear(nn.Module):
    """Scores a' W b + c (equations 9 and 14). nn.Bilinear's own product is far slower."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        bound = hidden**-0.5
        self.weight = nn.Parameter(torch.empty(hidden, hidden).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        """Each thread's `a` [B, H] with its own `b` [V, B, H] and its neighbour's: [V, 2, B]."""
        # One product for all pairs is fewer operations than two for the pairs that are wanted.
        scores = F.linear(b, a @ self.weight)  # [V, B of b, B of a]
        own = torch.arange(len(a), device=a.device)
        pairs = torch.stack([own, own.roll(1)]).expand(len(b), -1, -1)
        return scores.gather(1, pairs) + self.bias


class Convolution(nn.Linear):
    """One GCN layer, before its activation."""

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.weight)
        nn.init.zeros_(self.bias)

    def over(self, matrix: Sparse, x: Tensor) -> Tensor:
        return (matrix @ (x @ self.weight.T)).add_(self.bias)


class GIN(nn.Module):
    """Layers of sum, Linear, ReLU, Linear, ReLU and batch norm."""

    def __init__(self, width: int, hidden: int, layers: int) -> None:
        super().__init__()
        self.first = nn.ModuleList(
            nn.Linear(hidden if depth else width, hidden) for depth in range(layers)
        )
        self.rest = nn.ModuleList(
            nn.Sequential(nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), nn.BatchNorm1d(hidden))
            for _ in range(layers)
        )

    def forward(self, x: Tensor, sums: Sparse) -> list[Tensor]:
        """Each layer's output: [nodes, hidden]."""
        outputs = [x]
        for first, rest in zip(self.first, self.rest, strict=True):
            # Projecting before the sum gives the same result on narrower rows.
            summed = sums @ F.linear(outputs[-1], first.weight)  # type: ignore[arg-type]
            outputs.append(rest(summed + first.bias))
        return outputs[1:]


class FittedModule(nn.Module):
    """A module of buffers whose sizes come from the training data."""

    def __init__(self, **buffers: torch.dtype) -> None:
        super().__init__()
        for name, dtype in buffers.items():
            self.register_buffer(name, torch.empty(0, dtype=dtype))


def restore(module: nn.Module, tensors: dict[str, Tensor]) -> None:
    """`load_state_dict`, where an empty buffer takes the size that the training data gave it."""
    for name, buffer in module.named_buffers():
        if name in tensors and not buffer.numel():
            buffer.resize_(tensors[name].shape)
    module.load_state_dict(tensors)
