"""How synthetic threads join the default's heads: without their writer's style, and at a weight
that they earn on left-out real threads."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from torch import Tensor

from fhgraph.evaluation.metrics import mean_average_precision
from fhgraph.runtime.hardware import to_device

_SHARES = (0, 0.3, 1)  # of the greatest weight
_STYLE = 0.5  # the share of a new story's step that is taken for style; the rest is its new topic
_FEWEST_EVENTS = 3

# From features and the synthetic threads' weight: each real thread's scores when it is left out.
Fit = Callable[[Tensor, float], Tensor]


@dataclass
class Mixture:
    """The labelled training threads, real and synthetic."""

    classes: np.ndarray
    origins: np.ndarray  # a real thread's own number; that of the thread retold; or else -1
    groups: np.ndarray  # that are left out together

    @cached_property
    def is_real(self) -> np.ndarray:
        return self.origins == np.arange(len(self.origins))

    def weights(self, most: float) -> list[float]:
        """Together, synthetic threads weigh at most as much as the real ones of the rarest class.

        The writer saw the real threads, so leaving them out flatters it, most where they are few.
        """
        rarest = np.bincount(self.classes[self.is_real]).min()
        greatest = min(most, rarest / (~self.is_real).sum())
        return [float(f"{share * greatest:.2g}") for share in _SHARES]

    def by_event(self, events: np.ndarray) -> Self:
        """With a whole event left out at a time, if there are several. -1 stands for none."""
        own = np.where(self.origins < 0, -1, events[self.groups])
        if len(np.unique(own[own >= 0])) < _FEWEST_EVENTS:
            return self
        return replace(self, groups=np.where(own < 0, self.groups, len(own) + own))

    def earned(self, fit: Fit, x: Tensor, weights: list[float]) -> float:
        """The weight at which the left-out real threads rank best."""

        def quality(weight: float) -> float:
            scores = self.left_out(fit, x, weight).cpu().numpy()
            return mean_average_precision(scores, self.classes[self.is_real])

        return max(weights, key=quality)

    def fitted(self, fit: Fit, x: Tensor, weight: float) -> Tensor:
        """Leaves the head fitted on every thread, and gives the real ones' left-out scores."""
        scores = self.left_out(fit, x, weight)
        if weight:
            fit(self.without_style(x), weight)
        return scores

    def left_out(self, fit: Fit, x: Tensor, weight: float) -> Tensor:
        """Each half of the real threads is scored under the style measured on the other half.

        A thread's own share in that style is small, but every synthetic thread would carry it.
        """
        if not weight:
            return fit(x, 0)
        is_odd = self.groups % 2 == 1
        even, odd = (fit(self.without_style(x, other), weight) for other in (is_odd, ~is_odd))
        return odd.where(to_device(is_odd[self.is_real], x.device)[:, None], even)

    def without_style(self, x: Tensor, is_used: np.ndarray | bool = True) -> Tensor:
        """The synthetic threads, moved back by their mean step from what they stand for: the thread
        that each retells, or else the mean of its class.

        That step is the writer's style, which would otherwise come to mean a class.
        """
        is_made, is_known = ~self.is_real, self.is_real & is_used
        shares = np.zeros(len(x), np.float32)  # of each thread in the sum of the steps
        retold = np.flatnonzero(is_made & (self.origins >= 0) & is_used)
        shares[retold] = 1
        np.subtract.at(shares, self.origins[retold], 1)
        for number in np.unique(self.classes[is_known]):
            new, real = ((self.classes == number) & kind for kind in (self.origins < 0, is_known))
            shares += _STYLE * (new - real * np.float32(new.sum() / real.sum()))
        style = (
            to_device(
                shares / np.float32(max(1, len(retold) + int((self.origins < 0).sum()))), x.device
            )
            @ x
        )
        return x - to_device(is_made, x.device)[:, None] * style
