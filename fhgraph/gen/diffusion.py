"""Conditional diffusion in the autoencoder's latent space (equations 3 to 6)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fhgraph.gen.vae import LATENT, mlp

STEPS = 300
_HIDDEN = 192


def signal_schedule() -> Tensor:
    """Alpha-bar for steps 0 to STEPS. A cosine, since linear betas would not end in pure noise."""
    angles = torch.linspace(0, 0.995 * torch.pi / 2, STEPS + 1, dtype=torch.float64)
    return (angles.cos() ** 2).float()


class Diffusion(nn.Module):
    signal: Tensor  # [STEPS + 1]
    clock: Tensor  # [STEPS + 1, 32]

    def __init__(self, conditions: int) -> None:
        super().__init__()
        self.condition = mlp(2 * conditions, 96, 64)
        self.first = nn.Linear(LATENT + 64, _HIDDEN)
        self.layers = nn.ModuleList(nn.Linear(_HIDDEN, _HIDDEN) for _ in range(3))
        self.last = nn.Linear(_HIDDEN, LATENT)
        self.time = mlp(32, 64, _HIDDEN)
        phases = torch.arange(STEPS + 1)[:, None] * torch.logspace(0, -2.7, 16)
        self.register_buffer("clock", torch.cat([phases.sin(), phases.cos()], 1), persistent=False)
        self.register_buffer("signal", signal_schedule(), persistent=False)

    def guide(self, conditions: Tensor, given: Tensor) -> Tensor:
        """Encode the conditions [trees, 14] of which `given` marks those to obey."""
        return self.condition(torch.cat([conditions * given, given.float()], 1))

    def noise(self, noisy: Tensor, step: Tensor, guide: Tensor) -> Tensor:
        """The noise that `noisy` [trees, LATENT] holds at `step` ([trees] or [1])."""
        time = self.time(self.clock[step])
        hidden = self.first(torch.cat([noisy, guide], 1))
        for layer in self.layers:
            hidden = hidden + layer(F.silu(hidden + time))
        # Late on, the input nearly is the noise. Passing it through leaves only a correction.
        signal = self.signal[step, None]
        return (1 - signal).sqrt() * noisy + signal.sqrt() * self.last(F.silu(hidden))

    def loss(self, z: Tensor, conditions: Tensor, given: Tensor) -> Tensor:
        step, noise = torch.randint(1, STEPS + 1, (len(z),), device=z.device), torch.randn_like(z)
        signal = self.signal[step, None]
        noisy = signal.sqrt() * z + (1 - signal).sqrt() * noise  # (4)
        return F.mse_loss(self.noise(noisy, step, self.guide(conditions, given)), noise)  # (5, 6)

    @torch.no_grad()
    def sample(self, conditions: Tensor, given: Tensor) -> Tensor:
        guide = self.guide(conditions, given)
        z = torch.randn(len(guide), LATENT, device=guide.device)
        for step in torch.arange(STEPS, 0, -1, device=z.device)[:, None]:
            signal, earlier = self.signal[step], self.signal[step - 1]
            beta = 1 - signal / earlier
            z = (z - beta / (1 - signal).sqrt() * self.noise(z, step, guide)) / (1 - beta).sqrt()
            z += (beta * (1 - earlier) / (1 - signal)).sqrt() * torch.randn_like(z)
        return z
