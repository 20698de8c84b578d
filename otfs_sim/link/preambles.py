"""The sequences that users choose from."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from otfs_sim.link.ramps import phasor
from otfs_sim.link.section import MOST_SEED, MOST_USERS, Section, UserArray
from receiver.arrays import Array, complex_normal


class Preambles(Section):
    """The codebook that users choose from."""

    count: int = Field(default=256, ge=1, le=MOST_USERS)
    """G. With a file of preambles, the default is as many as it holds."""
    family: str | UserArray = "qpsk"
    """`qpsk`, `gaussian`, `zadoff-chu`, or a `.npy`, `.npz` or `.mat` file of shape (count, M, N) or (count,
    samples). From Python, also such an array."""
    domain: Literal["delay-doppler", "time"] = "delay-doppler"
    """Where the sequence is laid out."""
    seed: int = Field(default=0, ge=0, le=MOST_SEED)
    """One codebook serves the whole run."""
    shifts_per_root: int | None = Field(default=None, ge=1, le=MOST_USERS)
    """Zadoff-Chu: how many cyclic shifts of each root are used."""

    def grids(self, delay_bins: int, doppler_bins: int) -> Array:
        """(G, M, N), at any scale."""
        if isinstance(self.family, UserArray):
            return self.family.array[: self.count]
        sequences = FAMILIES[self.family](np.random.default_rng(self.seed), self, delay_bins * doppler_bins)
        return sequences.reshape(-1, doppler_bins, delay_bins).mT


def _qpsk(rng: np.random.Generator, preambles: Preambles, samples: int) -> Array:
    return phasor((np.arange(4) + 0.5) / 4)[rng.integers(4, size=(preambles.count, samples), dtype=np.uint8)]


def _gaussian(rng: np.random.Generator, preambles: Preambles, samples: int) -> Array:
    return complex_normal(rng, preambles.count, samples)


def zadoff_chu_roots(preambles: Preambles, samples: int) -> tuple[int, int]:
    """The Zadoff-Chu length, and the shifts of each root: as few as will do, unless `shifts_per_root` is set."""
    prime = next(n for n in range(max(samples, 2), 1, -1) if all(n % d for d in range(2, math.isqrt(n) + 1)))
    shifts = max(preambles.shifts_per_root or 1, math.ceil(preambles.count / (prime - 1)))
    return prime, shifts


def _zadoff_chu(rng: np.random.Generator, preambles: Preambles, samples: int) -> Array:
    """exp(−jπ u i (i + 1) / P) for the largest prime P ≤ L, with roots u in random order and evenly spaced shifts."""
    prime, shifts = zadoff_chu_roots(preambles, samples)
    root, shift = np.divmod(np.arange(preambles.count), shifts)
    index, roots = np.arange(samples), 1 + rng.permutation(prime - 1)[: root[-1] + 1, None]
    sequences = phasor(roots * (index * (index + 1) // 2 % prime) / -prime)
    if shifts == 1:
        return sequences
    # Repeating the sequence to fill the frame keeps its modulus constant, but gives its shifts false peaks.
    # So, as in PRACH, its P-point DFT goes on the central P frequencies instead.
    gap = [(prime + 1) // 2] * (samples - prime)
    stretched = np.fft.ifft(np.insert(np.fft.fft(sequences[:, :prime]), gap, 0, axis=1))
    return stretched[root[:, None], (index - shift[:, None] * samples // shifts) % samples]


FAMILIES = {"qpsk": _qpsk, "gaussian": _gaussian, "zadoff-chu": _zadoff_chu}
RANDOM_FAMILIES = ("qpsk", "gaussian")
