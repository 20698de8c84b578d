"""The matched filter of a classic random-access receiver."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import expit, gammainccinv

from receiver.activity.law import calibrated_kind
from receiver.arrays import Array, energy
from receiver.model import Detection, Operator, Watch
from receiver.settings import Options


class CorrelatorOptions(Options):
    statistic: Literal["peak", "energy"] = Field(
        "peak", description="Score a preamble by the largest correlation in its window, or by their sum."
    )
    floor: Literal["median", "power"] = Field(
        "median", description="Measure noise and interference by the median correlation, or by the received power."
    )


@dataclass(frozen=True)
class Correlator:
    """Correlates with every shift in the window, adds the antennas' powers, and compares them with the floor."""

    options: CorrelatorOptions

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        frames, samples, antennas = y.shape
        levels = np.sqrt(energy(y.astype(np.complex128)) / (samples * antennas))[:, None, None]
        r = operator.adjoint((y / np.where(levels > 0, levels, 1)).astype(np.complex64))
        powers = energy(r, 3)
        if self.options.floor == "median":  # users on orthogonal preambles add to the received power, but not to this
            powers /= np.maximum(np.median(powers, axis=(1, 2), keepdims=True) / gammainccinv(antennas, 0.5), 1e-10)
        # The estimate keeps the peaks. It fades out below the level that noise reaches once a frame.
        ceiling = gammainccinv(antennas, 1 / powers[0].size)
        estimate = r * (expit(powers - ceiling) * levels)[..., None].astype(np.float32)
        score = powers.max(axis=2) if self.options.statistic == "peak" else powers.sum(axis=2)
        return Detection(estimate, score, np.ones(frames, int), np.zeros(frames, bool))


CORRELATOR = calibrated_kind(CorrelatorOptions, lambda cell, options, arrays: Correlator(options), basis="grid")
