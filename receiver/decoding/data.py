"""One pass over the data of a frame, given its channels: the AMP loop around the code's decoder."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import expit

from receiver.arrays import Array, energy
from receiver.decoding.check import passes
from receiver.decoding.denoiser import CodeDenoiser
from receiver.decoding.packet import PacketFormat
from receiver.model import Operator
from receiver.solvers import SOLVERS
from receiver.solvers.loop import solve

ITERATIONS = 30
SHARPER = 3
"""Told of so much less noise, a soft decoder gives the likeliest word in place of the likeliest bits."""
PLAUSIBLE = 0.15
"""A word is checked only if the decoder expects at most this share of its bits to be wrong. Each check of a hopeless
word would be another chance in 65,536 of a false packet."""


class Sensing(NamedTuple):
    operator: Operator
    """Its groups are the users' whole waveforms, as far as they are known, at unit energy."""
    norms: Array
    """(G,): of those waveforms as sent. The operator's x is the channel times its norm."""


class Carrier(Protocol):
    """What decoding needs of a waveform. `users` are numbers of preambles."""

    @property
    def format(self) -> PacketFormat: ...

    def sensing(self, symbols: Array) -> Sensing:
        """For (G, symbols) means of the data, zero where unknown."""

    def data(self, users: Array, channels: Array) -> tuple[Operator, Array]:
        """For their (users, S, p) channels: the operator from x = amplitude · symbol to the L·p samples of all
        antennas, and the (users, symbols) amplitudes that give its columns unit norm.
        """


class Attempt(NamedTuple):
    """A row for each user."""

    words: Array
    """The likeliest bits, check included."""
    passed: Array
    mean: Array
    """The posterior mean of the symbols."""
    errors: Array
    """The received energy of what that mean is expected to miss."""
    z: Array
    """(1, L, p): AMP's residual."""
    noise: float
    """Its power."""


def attempt(carrier: Carrier, users: Array, channels: Array, rest: Array, removed: Array) -> Attempt:
    """`rest` is (1, L, p): a frame less the preambles, the checked words, and these users' `removed` symbols."""
    if not len(users):
        words = np.zeros((0, carrier.format.bits), np.uint8)
        return Attempt(words, np.zeros(0, bool), removed, np.zeros(0), rest, np.inf)
    operator, amplitudes = carrier.data(users, channels)
    y = rest.reshape(1, -1, 1) + operator.forward((amplitudes * removed)[None, :, :, None])
    denoiser = CodeDenoiser(carrier.format, amplitudes)
    solution = solve(SOLVERS["amp"], operator, y, denoiser, ITERATIONS)
    # The first iteration, a matched filter, cannot diverge.
    r, z = (operator.adjoint(y), y) if solution.diverged[0] else (solution.r, solution.z)
    noise = float(energy(z)[0] / z.size + solution.floor.real.item())
    llrs, mean = denoiser.decode(r[0, :, :, 0], noise)
    likeliest_bits, likeliest_word = (
        (each < 0).astype(np.uint8) for each in (llrs, denoiser.decode(r[0, :, :, 0], noise / SHARPER)[0])
    )
    plausible = expit(-np.abs(llrs)).mean(axis=1) <= PLAUSIBLE
    words = np.where((plausible & passes(likeliest_word))[:, None], likeliest_word, likeliest_bits)
    passed = plausible & passes(words)
    return Attempt(words, passed, mean, denoiser.errors(mean), z.reshape(rest.shape), noise)
