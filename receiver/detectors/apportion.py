"""Spend the false alarms on the devices that need them, where each one's mean gain is known.

Dividing each preamble's p-value by a weight keeps the mean rate if the weights' mean is one. The best weight is the
chance that its device arrives right at the threshold.
"""

from dataclasses import dataclass, replace

import numpy as np

from receiver.arrays import Array
from receiver.model import Detection, Operator

DIVERSITY = 2
"""A channel's energy is taken to be Gamma with this shape."""
EVEN = 0.02
"""The share that all get alike, which bounds what a wrong gain can cost."""


@dataclass(frozen=True)
class Apportion:
    log_weights: Array
    """(G,), to base 10."""

    @classmethod
    def of(cls, snrs: Array, false_alarm: float) -> "Apportion":
        """From each device's mean energy over the noise, in one antenna's terms."""
        threshold = 5 - np.log(false_alarm)  # the energy that passes, with a search over a window's worth of paths
        ratios = threshold / (snrs + threshold / 3)
        weights = (ratios * np.exp(-ratios)) ** DIVERSITY
        return cls(np.log10((1 - EVEN) * weights / weights.mean() + EVEN).astype(np.float32))

    def __call__(self, operator: Operator, y: Array, detection: Detection) -> Detection:
        return replace(detection, score=np.maximum(detection.score + self.log_weights, 0) * (detection.score > 0))
