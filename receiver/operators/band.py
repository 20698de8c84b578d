"""A matrix on the frequencies that its columns occupy. The others hold no user, and would dilute the noise's level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import fft, ifft

from receiver.arrays import Array, energy
from receiver.model import Operator

EMPTY = 0.03
"""A frequency with less than this share of the mean power is out of the band."""


def occupied(images: Array) -> Array:
    """(L,) booleans, from (n, L, p) signals of many users. A few empty frequencies are not worth leaving out."""
    powers = energy(fft(images, axis=1).swapaxes(0, 1))
    inside = powers > EMPTY * powers.mean()
    return inside | (inside.mean() > 0.95)


@dataclass(frozen=True, eq=False)
class InBand:
    """Its rows are the samples of a lower rate, so that a pulse stays a pulse and a tone a tone."""

    whole: Operator
    band: Array
    """(L,) booleans."""
    iid = False

    @property
    def shared(self) -> bool:
        return self.whole.shared

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        return int(self.band.sum()), *self.whole.shape[1:]

    def narrowed(self, y: Array) -> Array:
        """(..., L, n) -> (..., rows, n)."""
        return ifft(fft(y, axis=-2, norm="ortho")[..., self.band, :], axis=-2, norm="ortho")

    def widened(self, z: Array) -> Array:
        spectra = np.zeros((len(z), len(self.band), z.shape[2]), np.complex64)
        spectra[:, self.band] = fft(z, axis=1, norm="ortho")
        return ifft(spectra, axis=1, norm="ortho")

    def forward(self, x: Array) -> Array:
        return self.narrowed(self.whole.forward(x))

    def adjoint(self, z: Array) -> Array:
        return self.whole.adjoint(self.widened(z))

    def take(self, frames: Array) -> "InBand":
        return self if self.shared else InBand(self.whole.take(frames), self.band)

    def dense(self, frame: int) -> Array:
        return self._matrix if self.shared else self.narrowed(self.whole.dense(frame))

    @cached_property
    def _matrix(self) -> Array:
        return self.narrowed(self.whole.dense(0))

    def signatures(self, z: Array) -> Array | None:
        return self.whole.signatures(self.widened(z))
