"""A matrix on the instants and frequencies that its columns occupy. The rest would dilute the noise's level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import fft, ifft

from receiver.arrays import Array, energy
from receiver.model import Operator

EMPTY = 0.03
"""An instant or a frequency with less than this share of the mean power is empty."""


def occupied(images: Array) -> tuple[Array, Array]:
    """Booleans for the L instants, and for the frequencies of those in use, from (n, L, p) signals of many users."""
    span = _filled(images)
    return span, _filled(fft(images[:, span], axis=1))


def fills_evenly(images: Array, x: Array, rows: int) -> bool:
    """Whether (L, n) images of n random x spread over nearly `rows` directions, as AMP's Onsager term assumes.

    Two of them correlate by 1/(that number of directions), plus as much as their x do.
    """

    def correlation(columns: Array) -> float:
        gram = np.abs(columns.conj().T @ columns)
        return float(np.mean(gram[np.triu_indices(len(gram), 1)] ** 2) / gram.diagonal().mean() ** 2)

    return correlation(images) < 1.25 * (1 / rows + correlation(x))


def _filled(values: Array) -> Array:
    powers = energy(values.swapaxes(0, 1))
    inside = powers > EMPTY * powers.mean()
    return inside | (inside.mean() > 0.95)  # a few empty ones are not worth leaving out


@dataclass(frozen=True, eq=False)
class InBand:
    """Its rows are the samples of a lower rate, so that a pulse stays a pulse and a tone a tone."""

    whole: Operator
    span: Array
    band: Array
    """As `occupied` gives them."""
    iid = False

    @property
    def shared(self) -> bool:
        return self.whole.shared

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        return int(self.band.sum()), *self.whole.shape[1:]

    def narrowed(self, y: Array) -> Array:
        """(..., L, n) -> (..., rows, n)."""
        y = y if self.span.all() else y[..., self.span, :]
        return y if self.band.all() else ifft(fft(y, axis=-2, norm="ortho")[..., self.band, :], axis=-2, norm="ortho")

    def widened(self, z: Array) -> Array:
        """The adjoint of `narrowed`."""
        z = z if self.band.all() else ifft(_padded(fft(z, axis=1, norm="ortho"), self.band), axis=1, norm="ortho")
        return z if self.span.all() else _padded(z, self.span)

    def forward(self, x: Array) -> Array:
        return self.narrowed(self.whole.forward(x))

    def adjoint(self, z: Array) -> Array:
        return self.whole.adjoint(self.widened(z))

    def take(self, frames: Array) -> "InBand":
        return self if self.shared else InBand(self.whole.take(frames), self.span, self.band)

    def dense(self, frame: int) -> Array:
        return self._matrix if self.shared else self.narrowed(self.whole.dense(frame))

    @cached_property
    def _matrix(self) -> Array:
        return self.narrowed(self.whole.dense(0))

    def heard(self, z: Array) -> Array:
        return heard(self.whole, self.widened(z)) if hasattr(self.whole, "heard") else z

    def signatures(self, z: Array) -> Array | None:
        return self.whole.signatures(self.widened(z))


def heard(operator: Operator, z: Array) -> Array:
    """(B, n, p): z as the columns meet it. That is z itself, unless they fill only n of its L dimensions."""
    return operator.heard(z) if hasattr(operator, "heard") else z


def narrowed(operator: Operator, y: Array, span: Array, band: Array) -> tuple[Operator, Array]:
    if span.all() and band.all():
        return operator, y
    inside = InBand(operator, span, band)
    return inside, inside.narrowed(y)


def _padded(rows: Array, kept: Array) -> Array:
    whole = np.zeros((len(rows), len(kept), rows.shape[2]), np.complex64)
    whole[:, kept] = rows
    return whole
