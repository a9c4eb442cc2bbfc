"""The default detector: the paper's contrast, then two heads, weighted by a thread's familiarity.

Near the training threads a kernel head is best, since it knows their stories. On a new event it
is confidently wrong, and a smooth linear head on how the source is worded takes over.
"""

import statistics
import time
from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fhgraph.calibration import platt
from fhgraph.contrast.heads import KernelHead, LinearHead, Neighbourhood, Sized
from fhgraph.contrast.model import Inspection, Model
from fhgraph.contrast.network import ContrastOnly
from fhgraph.contrast.sparse import Sparse
from fhgraph.contrast.training import Examples, History
from fhgraph.datasets.forest import Batch, Forest, standardiser
from fhgraph.hardware import to_device
from fhgraph.metrics import mean_average_precision
from fhgraph.progress import progress

_SYNTHETIC_WEIGHTS = (0, 0.3, 1)
_QUIET = 2  # silent replies added to every mean, so that one or two real ones count for less
_HANDOVER = (0.02, 0.08)  # the quantiles of familiarity between which the heads change over


class Blend(Model):
    reads_wording = True
    learns_unlabelled = True
    is_calibrated = True
    handover: Tensor  # the two familiarities at those quantiles

    def build(self, width: int, classes: int) -> None:
        self.contrasted = ContrastOnly(width, classes, self.settings, self.backend)
        self.scaling, self.near, self.far = Scaling(), KernelHead(), LinearHead()
        self.near_logits, self.far_logits = Platt(), Platt()
        self.register_buffer("handover", torch.zeros(2))

    def forward(self, batch: Batch) -> Tensor:
        return self.inspect(batch).logits

    def inspect(self, batch: Batch) -> Inspection:
        near, far = self.scaling(self._describe(batch))
        found = self.near(F.normalize(near))
        trust = self._trust(found.familiarity)
        return Inspection(self._mix(found.scores, self.far(far), trust), trust < 0.5, found.nearest)

    def fit(self, train: Examples, validation: Examples, seed: int) -> History:
        """Nothing here is chosen on `validation`: leaving out training threads tells more."""
        epochs, seconds = self.settings.epochs if self.settings.contrast else 0, []
        trainer = self.contrasted.trainer(train, seed)
        for _ in progress("Contrasting", range(epochs), unit=" epochs"):
            start = time.perf_counter()
            trainer.epoch()
            seconds.append(time.perf_counter() - start)
        weight = self._fit_heads(train)
        return History(epochs, epochs, statistics.median(seconds or [0]), weight)

    @torch.no_grad()
    def _fit_heads(self, train: Examples) -> float | None:
        self.eval()
        origins, labelled = train.origins(), int((train.labels >= 0).sum())  # those come first
        origins, groups = origins[:labelled], train.groups()[:labelled]
        labels = train.labels[:labelled]
        is_real = to_device(origins == np.arange(labelled), labels.device)
        near, far = self._fit_scaling(train.forest, is_real)
        targets, truth = F.one_hot(labels).float(), labels[is_real].cpu().numpy()
        targets -= targets[is_real].mean(0)
        far = far[is_real]
        far_scores = self.far.fit(far, targets[is_real], groups[is_real.cpu().numpy()])
        del far
        weight, found = self._fit_near(near, targets, origins, groups, truth)
        self.near_logits.fit(found.scores, truth)
        self.far_logits.fit(far_scores, truth)
        self.handover = found.familiarity.quantile(near.new_tensor(_HANDOVER))
        logits = self._mix(found.scores, far_scores, self._trust(found.familiarity))
        self.out_of_fold = (logits, truth) if self.settings.out_of_fold else None
        return weight

    def _fit_scaling(self, forest: Forest, is_real: Tensor) -> tuple[Tensor, Tensor]:
        """Gives each head's input for the labelled threads."""
        described = list(map(self._describe, forest.batches()))
        parts = (torch.cat(part)[: len(is_real)][is_real] for part in zip(*described, strict=True))
        self.scaling.fit(parts)
        # A batch at a time, each let go once scaled: with many threads, copies are the memory.
        scaled = [self.scaling(described.pop(0)) for _ in range(len(described))]
        near, far = (torch.cat(head)[: len(is_real)] for head in zip(*scaled, strict=True))
        return near, far

    def _fit_near(
        self, x: Tensor, targets: Tensor, origins: np.ndarray, groups: np.ndarray, truth: np.ndarray
    ) -> tuple[float | None, Neighbourhood]:
        """Synthetic threads get the weight at which the left-out real ones rank best."""
        if len(truth) == len(x):
            return None, self.near.fit(F.normalize(x), targets, origins, groups, 0)
        fixed = self.settings.synthetic_weight
        weights = _SYNTHETIC_WEIGHTS if fixed is None else [fixed]
        tried = {weight: _left_out(x, targets, origins, groups, weight) for weight in weights}
        best = max(
            tried, key=lambda w: mean_average_precision(tried[w].scores.cpu().numpy(), truth)
        )
        self.near.fit(_restyled(x, origins, origins >= 0), targets, origins, groups, best)
        return best, tried[best]

    def _describe(self, batch: Batch) -> list[Tensor]:
        """The story, the source's wording, the replies, and the contrast's `t` and `p`."""
        assert batch.wording is not None
        posts, thread = np.flatnonzero(batch.parents >= 0), batch.thread_of
        shares = 1 / (batch.sizes[thread[posts]] - 1 + _QUIET)
        shape = (len(batch.sizes), len(thread))
        replies = Sparse(thread[posts], posts, shares, shape, self.backend) @ batch.x
        story = batch.x[to_device(batch.sources, batch.x.device)] + replies
        text, propagation = self.contrasted.around_source(
            *self.contrasted.prepare(batch, [batch.parents])
        )
        used = bool(self.settings.contrast)
        return [story, batch.wording, replies, text * used, propagation[0] * used]

    def _trust(self, familiarity: Tensor) -> Tensor:
        """The kernel head's share: [threads]."""
        low, high = self.handover
        return ((familiarity - high) / (high - low + 1e-6) + 1).clamp(0, 1)

    def _mix(self, near: Tensor, far: Tensor, trust: Tensor) -> Tensor:
        if self.settings.heads != "both":
            trust = torch.full_like(trust, self.settings.heads == "near")
        return self.far_logits(far).lerp(self.near_logits(near), trust[:, None])


def _restyled(x: Tensor, origins: np.ndarray, is_used: np.ndarray) -> Tensor:
    """Unit vectors, the synthetic ones moved back by their mean step from the threads they retell.

    That step is the writer's style, which would otherwise come to mean the rare class.
    """
    is_made = origins != np.arange(len(x))
    pairs = np.flatnonzero(is_made & is_used)
    steps = x[to_device(pairs, x.device)] - x[to_device(origins[pairs], x.device)]
    style = steps.sum(0) / max(1, len(pairs))
    return F.normalize(x - to_device(is_made, x.device)[:, None] * style)


def _left_out(
    x: Tensor, targets: Tensor, origins: np.ndarray, groups: np.ndarray, weight: float
) -> Neighbourhood:
    """Each half of the real threads is scored under the style measured on the other half.

    A thread's own share in that mean is small, but every synthetic thread would carry it.
    """

    def scored(half: int) -> Neighbourhood:
        is_used = (origins >= 0) & (groups % 2 != half)
        return KernelHead().fit(_restyled(x, origins, is_used), targets, origins, groups, weight)

    found = scored(0)
    if weight:
        is_odd = to_device(groups[origins == np.arange(len(x))] % 2 == 1, x.device)
        found.scores[is_odd] = scored(1).scores[is_odd]
    return found


class Scaling(Sized):
    """Standardises the parts of a thread's description, and joins them into each head's input."""

    centre: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__(centre=torch.float32, scale=torch.float32)

    def fit(self, parts: Iterable[Tensor]) -> None:
        centres, scales = zip(*map(standardiser, parts), strict=True)
        self.centre, self.scale = torch.cat(centres), torch.cat(scales)

    def forward(self, parts: list[Tensor]) -> tuple[Tensor, Tensor]:
        scaled = (torch.cat(parts, 1) - self.centre) * self.scale
        story, wording, _, text, propagation = scaled.split([part.shape[1] for part in parts], 1)
        replies = parts[2]  # as they are: a short thread's should stay small
        return torch.cat([story, 0.65 * text], 1), torch.cat([wording, replies, propagation / 2], 1)


class Platt(Sized):
    scale: Tensor
    biases: Tensor

    def __init__(self) -> None:
        super().__init__(scale=torch.float32, biases=torch.float32)

    def fit(self, scores: Tensor, truth: np.ndarray) -> None:
        scale, biases = platt(scores.double().cpu().numpy(), truth)
        self.scale, self.biases = scores.new_tensor([scale]), scores.new_tensor(biases)

    def forward(self, scores: Tensor) -> Tensor:
        return self.scale * scores + self.biases
