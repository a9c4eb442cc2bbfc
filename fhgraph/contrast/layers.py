"""The layers that the network is made of."""

import torch
from torch import Tensor, nn

from fhgraph.contrast.sparse import Sparse


class GCN(nn.Module):
    """Two layers of relu(A H W + b), as in equations 8 and 12."""

    def __init__(self, width: int, hidden: int, dropout: float) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(width, hidden), nn.Linear(hidden, hidden)
        self.dropout = Dropout(dropout)
        for layer in (self.first, self.second):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, projected: Tensor, adjacency: tuple[Sparse, Sparse]) -> Tensor:
        """`projected` is x times the first weights, which is the same in every view."""
        hidden = self.dropout((adjacency[0] @ projected).add_(self.first.bias)).relu_()
        # Aggregating first leaves the second product only the rows that are wanted.
        return self.second(adjacency[1] @ hidden).relu_()


class Dropout(nn.Module):
    """Dropout in place, at a rate rounded to 1/256."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped = round(256 * rate)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.dropped:
            return x
        # Eight draws from each random word: on a CPU, drawing a float each costs more than the GCN.
        words = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device)
        draws = words.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view_as(x)
        mask = draws.ge_(self.dropped).to(x.dtype).mul_(256 / (256 - self.dropped))
        return x.mul_(mask)


class Bilinear(nn.Module):
    """Scores a' W b + c (equations 9 and 14). nn.Bilinear's own product is far slower."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        bound = hidden**-0.5
        self.weight = nn.Parameter(torch.empty(hidden, hidden).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(()))

    def forward(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        """Each thread's `a` [B, H] with its own `b` [V, B, H], and with its neighbour's: [V, B]."""
        left = a @ self.weight
        return (left * b).sum(-1) + self.bias, (left * b.roll(1, -2)).sum(-1) + self.bias
