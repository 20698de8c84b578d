"""A cell for when nothing is known but the matrix."""

import math
from dataclasses import dataclass

import numpy as np

from receiver.arrays import Array, complex_normal
from receiver.model import Batch, Cell, Operator

DESIGN_SNR = 100


@dataclass(frozen=True)
class MatrixFrames:
    """Gaussian groups with `taps` nonzero entries, and y of unit power.

    The load is about two thirds of what can be recovered. Thresholds that suit it stay stable at any lighter one.
    """

    operator: Operator
    antennas: int
    taps: int
    real: bool
    random_like: bool

    @property
    def load(self) -> int:
        samples, groups, size = self.operator.shape
        samples_per_group = self.taps * (1.2 + math.log(size / self.taps)) + 1.3 + math.log1p(groups * size / samples)
        return max(1, min(round(0.85 * samples / samples_per_group), groups // 2))

    def cell(self) -> Cell:
        samples, groups, size = self.operator.shape
        known = self.antennas, self.load, 1 / DESIGN_SNR, self.draw, self.channels, self.frames
        return Cell(
            samples,
            groups,
            (size,),
            *known,
            real=self.real,
            random_like=self.random_like,
            shared=True,
            operator=lambda: self.operator,
        )

    def normal(self, rng: np.random.Generator, *shape: int) -> Array:
        return rng.standard_normal(shape).astype(np.complex64) if self.real else complex_normal(rng, *shape)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        samples, _, size = self.operator.shape
        support = rng.random((count, size, 1)).argsort(axis=1) < self.taps
        return support * self.normal(rng, count, size, self.antennas) * math.sqrt(samples / (self.load * self.taps))

    def channels(self, rng: np.random.Generator, count: int) -> Array:
        return self.draw(rng, count)[..., 0] * math.sqrt(self.load / self.operator.shape[0])

    def frames(self, rng: np.random.Generator, count: int = 8) -> Batch:
        samples, groups, size = self.operator.shape
        active = rng.random((count, groups)).argsort(axis=1) < self.load
        x = np.zeros((count, groups, size, self.antennas), np.complex64)
        x[active] = self.draw(rng, count * self.load)
        noise = self.normal(rng, count, samples, self.antennas) / math.sqrt(DESIGN_SNR)
        return Batch(self.operator, self.operator.forward(x) + noise, x, active)
