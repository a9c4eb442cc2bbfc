"""The default's network: kernel ridge and linear ridge regression on contrasted features, gated by
a thread's similarity to the training threads.

Near those the kernel is best, since it knows their stories. On a new event it is confidently wrong,
and a strongly regularised linear model of the source's inner-layer mean takes over.
"""

from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fhgraph.contrast.network import ContrastOnly
from fhgraph.datasets.graphs import Batch, GraphDataset, standardiser
from fhgraph.evaluation.calibration import platt
from fhgraph.methods.ridge import KernelRidge, LinearRidge
from fhgraph.methods.synthetic import Fit, Mixture
from fhgraph.nn.graph import reply_mean, take
from fhgraph.nn.layers import FittedModule
from fhgraph.nn.network import Network
from fhgraph.nn.training import Examples
from fhgraph.runtime.hardware import to_device

_MOST_LINEAR = 10  # a synthetic thread's weight there: it may be the only one on its topic
# The kernel head's least share under an update. On a new event it errs story by story, which a
# few labels mend.
_BLEND = 0.6
_GATE = (0.02, 0.08)  # the quantiles of similarity between which the heads change over


class GatedRidge(Network):
    gate: Tensor  # the two similarities at those quantiles

    def build(self, width: int, classes: int) -> None:
        self.contrasted = ContrastOnly(width, classes, self.settings, self.backend)
        self.scaling, self.kernel, self.linear = Scaling(), KernelRidge(), LinearRidge()
        self.kernel_logits, self.linear_logits = Platt(), Platt()
        self.register_buffer("gate", torch.zeros(2))

    def thread_vectors(self, batch: Batch) -> Tensor:
        """The kernel's input, in which cosines give the nearest threads."""
        return F.normalize(self.scaling(self._features(batch))[0])

    def outputs(self, batch: Batch) -> list[Tensor]:
        """The parts of a `Prior`; then any nearest training threads, and their cosines."""
        kernel_x, linear_x = self.scaling(self._features(batch))
        kernel_x, inner = F.normalize(kernel_x), F.normalize(linear_x[:, : batch.x.shape[1]])
        vectors = F.normalize(torch.cat([kernel_x, 0.7 * inner], 1))
        if not len(self.kernel.points):
            logits = self.linear_logits(self.linear(linear_x))
            return [logits, logits, torch.zeros_like(logits[:, 0]), vectors]
        found = self.kernel(kernel_x)
        share = self._kernel_share(found.similarity)
        heads, blended = (found.scores, self.linear(linear_x)), _BLEND + (1 - _BLEND) * share
        return [
            self._mix(*heads, share),
            self._mix(*heads, blended),
            share,
            vectors,
            found.nearest,
            found.cosines,
        ]

    @torch.no_grad()
    def fit_heads(self, train: Examples) -> tuple[list[float], tuple[np.ndarray, np.ndarray]]:
        """Gives the synthetic threads' two weights, and real ones' left-out logits and classes."""
        self.eval()
        labels = train.labels[train.labels >= 0]  # those come first
        known = (numbers[: len(labels)] for numbers in (train.origins(), train.groups()))
        mixture = Mixture(labels.cpu().numpy(), *known)
        is_real, truth = to_device(mixture.is_real, labels.device), mixture.classes[mixture.is_real]
        kernel_x, linear_x = self._fit_scaling(train.graphs, is_real)
        targets = F.one_hot(labels).float()
        targets -= targets[is_real].mean(0)

        def fit_linear(x: Tensor, weight: float) -> Tensor:
            shrinkage = self.settings.shrinkage
            return self.linear.fit(x, targets, mixture.is_real, mixture.groups, weight, shrinkage)

        def fit_kernel(x: Tensor, weight: float) -> Tensor:
            found = self.kernel.fit(
                F.normalize(x), targets, mixture.origins, mixture.groups, weight
            )
            similarities.append(found.similarity)
            return found.scores

        similarities: list[Tensor] = []  # to real threads, and so the same at any weight
        # The linear head serves new events, so that is where synthetic threads must help it.
        unfamiliar = mixture.by_event(train.event_numbers()[: len(labels)])
        linear_weight = self._weight(fit_linear, linear_x, unfamiliar, _MOST_LINEAR)
        linear_scores = mixture.fitted(fit_linear, linear_x, linear_weight)
        del linear_x
        self.linear_logits.fit(linear_scores, truth)
        logits, kernel_weight = self.linear_logits(linear_scores), 0.0
        if self.settings.heads != "far":  # which then keeps no vector of a training thread
            kernel_weight = self._weight(fit_kernel, kernel_x, mixture, 1)
            kernel_scores = mixture.fitted(fit_kernel, kernel_x, kernel_weight)
            self.kernel_logits.fit(kernel_scores, truth)
            self.gate = similarities[-1].quantile(kernel_x.new_tensor(_GATE))
            logits = self._mix(kernel_scores, linear_scores, self._kernel_share(similarities[-1]))
        weights = [] if mixture.is_real.all() else [kernel_weight, linear_weight]
        return weights, (logits.cpu().numpy(), truth)

    def _weight(self, fit: Fit, x: Tensor, mixture: Mixture, most: float) -> float:
        """Of a synthetic thread in one head, against a real one's 1."""
        if mixture.is_real.all():
            return 0
        fixed = self.settings.synthetic_weight
        return mixture.earned(fit, x, mixture.weights(most)) if fixed is None else fixed

    def _fit_scaling(self, graphs: GraphDataset, is_real: Tensor) -> tuple[Tensor, Tensor]:
        """Gives each head's input for the labelled threads."""
        features = list(map(self._features, graphs.batches()))
        parts = (torch.cat(part)[: len(is_real)][is_real] for part in zip(*features, strict=True))
        self.scaling.fit(parts)
        # A batch at a time, each let go once scaled: with many threads, copies are the memory.
        scaled = [self.scaling(features.pop(0)) for _ in range(len(features))]
        kernel_x, linear_x = (torch.cat(head)[: len(is_real)] for head in zip(*scaled, strict=True))
        return kernel_x, linear_x

    def _features(self, batch: Batch) -> list[Tensor]:
        """Five blocks [threads, width]: the source's vector plus the replies' mean, the source's
        inner-layer mean, the replies' mean, and the text and propagation representations (7, 8)."""
        assert batch.inner is not None
        replies = reply_mean(batch, self.backend)
        whole = take(batch.x, batch.sources) + replies
        text, propagation = self.contrasted.around_source(
            *self.contrasted.prepare(batch, [batch.parents])
        )
        used = self.settings.contrast
        return [whole, batch.inner, replies, text * used, propagation[0] * used]

    def _kernel_share(self, similarity: Tensor) -> Tensor:
        """[threads], from 0 to 1."""
        low, high = self.gate
        return ((similarity - high) / (high - low + 1e-6) + 1).clamp(0, 1)

    def _mix(self, kernel: Tensor, linear: Tensor, share: Tensor) -> Tensor:
        if self.settings.heads != "both":
            share = torch.full_like(share, self.settings.heads == "near")
        return self.linear_logits(linear).lerp(self.kernel_logits(kernel), share[:, None])


class Scaling(FittedModule):
    """Standardises the blocks of a thread's features, and joins them into each head's input."""

    centre: Tensor
    scale: Tensor

    def __init__(self) -> None:
        super().__init__(centre=torch.float32, scale=torch.float32)

    def fit(self, parts: Iterable[Tensor]) -> None:
        centres, scales = zip(*map(standardiser, parts), strict=True)
        self.centre, self.scale = torch.cat(centres), torch.cat(scales)

    def forward(self, parts: list[Tensor]) -> tuple[Tensor, Tensor]:
        scaled = (torch.cat(parts, 1) - self.centre) * self.scale
        whole, inner, _, text, propagation = scaled.split([part.shape[1] for part in parts], 1)
        replies = parts[2]  # as they are: a short thread's should stay small
        return torch.cat([whole, 0.65 * text], 1), torch.cat([inner, replies, propagation / 2], 1)


class Platt(FittedModule):
    scale: Tensor
    biases: Tensor

    def __init__(self) -> None:
        super().__init__(scale=torch.float32, biases=torch.float32)

    def fit(self, scores: Tensor, truth: np.ndarray) -> None:
        scale, biases = platt(scores.double().cpu().numpy(), truth)
        self.scale, self.biases = scores.new_tensor([scale]), scores.new_tensor(biases)

    def forward(self, scores: Tensor) -> Tensor:
        return self.scale * scores + self.biases
