"""A waveform as the decoding stage sees it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from otfs_sim.link.frames import Link
from otfs_sim.link.payload import Payload, Spreading, spreading
from otfs_sim.link.ramps import phasor
from otfs_sim.reception.bases import Basis
from otfs_sim.reception.estimates import Estimates
from otfs_sim.reception.operators import otfs_operator
from otfs_sim.reception.view import View
from receiver.arrays import Array, energy
from receiver.decoding.data import Sensing
from receiver.decoding.packet import PacketFormat
from receiver.decoding.rounds import Rounds
from receiver.model import Detector, Staged

PROBES = 8


def with_packets(detector: Detector, view: View, false_alarm: float, rounds: int | None = None) -> Detector:
    """The detector followed by rounds of decoding, if the link has a payload."""
    if not (payload := view.link.settings.payload):
        return detector
    return Staged(detector, Rounds(detector, Superposition(view.link, payload, view.basis), false_alarm, rounds))


@dataclass(frozen=True)
class Superposition:
    """The `Carrier` of data that is spread over its preamble's frame."""

    link: Link
    payload: Payload
    basis: Basis

    @property
    def format(self) -> PacketFormat:
        return self.payload.format

    def sensing(self, symbols: Array) -> Sensing:
        frame, users = self.link.settings.frame, np.flatnonzero(symbols.any(axis=1))
        spectra = math.sqrt(self.payload.preamble_share) * self.link.spectra
        spectra[users] = self.payload.sent(frame, self.link.spectra, users, symbols[users])
        norms = np.sqrt(energy(spectra))
        spectra *= 1 / norms[:, None]
        operator = otfs_operator(frame, spectra, self.basis)
        operator.shared = False  # so that no detector takes it for the matrix that it was prepared on
        return Sensing(operator, norms)

    def data(self, users: Array, channels: Array) -> tuple["DataOperator", Array]:
        symbols = self.format.symbols
        powers = np.repeat(energy(channels)[:, None] / symbols, symbols, axis=1)
        if self.link.settings.frame.fades_by_bin:
            powers = np.stack([self._faded(users[[n]], channels[[n]]) for n in range(len(users))]) + 1e-6 * powers
        return self._operator(users, channels, np.sqrt(powers)), np.sqrt(powers * (1 - self.payload.preamble_share))

    def _operator(self, users: Array, channels: Array, norms: Array | float) -> "DataOperator":
        frame = self.link.settings.frame
        patterns = spreading(frame, self.format.symbols, users)
        return DataOperator(patterns, Estimates(frame, self.basis, channels), channels.shape[2], 1 / norms)

    def _faded(self, user: Array, channel: Array) -> Array:
        """The energy that arrives of each of a user's symbols. AᴴA is all but diagonal, so a few products show it."""
        alone = self._operator(user, channel, 1.0)
        probes = phasor(np.random.default_rng(0).random((PROBES, 1, *alone.shape[1:], 1)))
        draws = np.array([np.real(probe.conj() * alone.adjoint(alone.forward(probe))).ravel() for probe in probes])
        return np.maximum(draws.mean(axis=0), draws.std(axis=0) / math.sqrt(PROBES))


class DataOperator:
    """One frame's spreading, then its channels. A group is a user, and the antennas' samples form one vector."""

    iid, shared = False, True

    def __init__(self, patterns: Spreading, channels: Estimates, antennas: int, scales: Array | float) -> None:
        self._patterns, self._channels, self._antennas, self._scales = patterns, channels, antennas, scales
        self.shape = (patterns.frame.samples * antennas, len(patterns.bins), patterns.bins.shape[2])

    def forward(self, x: Array) -> Array:
        return self._channels.forward(self._patterns.spectra(x[0, :, :, 0] * self._scales)).reshape(1, -1, 1)

    def adjoint(self, z: Array) -> Array:
        symbols = self._patterns.despread(self._channels.adjoint(z.reshape(-1, self._antennas)))
        return (symbols * self._scales)[None, :, :, None]

    def take(self, frames: Array) -> Self:
        return self

    def dense(self, frame: int) -> Array:
        units = np.eye(self.shape[1] * self.shape[2], dtype=np.complex64)
        return np.hstack([self.forward(unit.reshape(1, *self.shape[1:], 1))[0] for unit in units])

    def signatures(self, z: Array) -> None:
        return None
