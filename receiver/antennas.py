"""Whiten noise across antennas from L samples of it, for any number of antennas, more than L included."""

from typing import NamedTuple

import numpy as np

from receiver.arrays import Array, energy

DEAD = 1e-7
"""A direction with less than this share of the mean noise power holds only rounding, and is not raised further."""


class Whitening(NamedTuple):
    """What `matrix` leaves of the noise is not quite white: it spreads over ν = (tr C)²/‖C‖² directions."""

    matrix: Array
    """(B, p, p), for `mix_antennas`."""
    left: Array
    """(B, p): the eigenvalues of C."""
    trace: Array
    """(B,): tr C."""
    freedom: Array
    """(B,): ν."""
    undone: Array
    """(B,): how much a change in the noise along one direction moves the matrix; 1 if no eigenvalue is chance's."""

    @classmethod
    def of(cls, noise: Array, samples: float) -> "Whitening":
        """`noise` is the (B, p, p) covariance of that many samples.

        Chance alone spreads its eigenvalues by up to (1 ± √(p/L))² (Marchenko and Pastur), and undoing that would
        cost p/L of the signal. So each eigenvalue is first moved that far towards their median.
        """
        antennas, powers = noise.shape[-1], noise.diagonal(0, -2, -1).real
        levels = np.sqrt(np.maximum(powers, DEAD * powers.mean(axis=1, keepdims=True)) + 1e-30)[:, None]
        if antennas == 1:
            return cls(1 / levels, np.ones_like(powers), *np.ones((3, len(noise)), np.float32))
        values, axes = np.linalg.eigh(noise / levels / levels.mT)
        values, spread = np.maximum(values, 0), (antennas / samples) ** 0.5
        ranked = values[:, -max(int(min(antennas, samples)), 1) :]
        centre = (ranked[:, [(ranked.shape[1] - 1) // 2]] + ranked[:, [ranked.shape[1] // 2]]) / 2
        trusted = np.maximum(np.clip(centre, values / (1 + spread) ** 2, values / max(1 - spread, 0.1) ** 2), 1e-4)
        if spread > 0.9:  # the least eigenvalues are then zero by chance
            trusted = np.maximum(trusted, centre)
        left, roots = values / trusted + 1e-12, np.sqrt(trusted)[:, None]
        trace, squares = left.sum(axis=1), energy(left)
        undone = (np.sum(left * (trusted != centre), axis=1) / trace) ** 2
        matrix = ((axes / roots) @ axes.conj().mT / levels).astype(np.complex64)
        return cls(matrix, left, trace, trace**2 / squares, undone)

    def evened(self, r: Array) -> Array:
        """Whitened (B, G, S, p) rows, rescaled so that the energy of their noise is Gamma(p), as if it were white.

        It is first matched to a shifted Gamma variable by three cumulants. The cube root of that is nearly normal
        (Wilson and Hilferty).
        """
        antennas = r.shape[-1]
        if antennas == 1:
            return r
        powers = energy(r, 3) + 1e-30
        mean, variance, third = (np.sum(self.left**n, axis=1, dtype=float)[:, None, None] for n in (1, 2, 3))
        shape = variance**3 / third**2
        normal = (np.cbrt(1 + (powers - mean) * third / variance**2) - 1 + 1 / (9 * shape)) * np.sqrt(shape / antennas)
        evened = antennas * np.maximum(1 - 1 / (9 * antennas) + normal, 0) ** 3
        return r * np.sqrt(evened / powers).astype(np.float32)[..., None]
