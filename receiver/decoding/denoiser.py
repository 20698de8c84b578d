"""A code's soft decoder as a denoiser. It is non-separable in the paper's sense: a symbol depends on its word."""

from dataclasses import dataclass

import numpy as np

from receiver.arrays import Array
from receiver.decoding.packet import PacketFormat
from receiver.model import Denoised


@dataclass(frozen=True)
class CodeDenoiser:
    """For one frame whose groups are users and whose coefficients are x = amplitude · symbol."""

    format: PacketFormat
    amplitudes: Array
    """(users, symbols)."""
    separable = True  # between users
    period = 1

    def decode(self, r: Array, noise: float) -> tuple[Array, Array]:
        """(users, symbols) -> the LLRs of each word, check included, and the posterior mean of its symbols."""
        word, coded = self.format.code.decode(self.format.llrs(r * self.amplitudes, noise))
        return word, self.format.mean_symbols(np.tanh(coded / 2))

    def errors(self, mean: Array) -> Array:
        """(users,): the posterior variance of x, summed over each word. What rounding leaves of it counts as none."""
        return np.sum(self.amplitudes**2 * np.maximum(1 - np.abs(mean) ** 2 - 1e-6, 0), axis=1)

    def __call__(self, r: Array, covariance: Array, iteration: int = 0) -> Denoised:
        noise = float(covariance.real.item())
        _, mean = self.decode(r[0, :, :, 0], noise)
        # The Jacobian of a posterior mean is the posterior variance over the noise's.
        variance = self.errors(mean).sum() / mean.size
        return Denoised((self.amplitudes * mean)[None, :, :, None], np.full((1, 1, 1), variance / noise, np.complex64))

    def score(self, r: Array, tau: float) -> Array:
        """The energy that the decoder explains."""
        return np.sum(np.abs(self.amplitudes * self.decode(r[0, :, :, 0], tau**2)[1]) ** 2, axis=1)[None]
