"""A waveform as the decoding stage sees it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from otfs_sim.link.frames import Link
from otfs_sim.link.payload import Payload, Spreading, spreading
from otfs_sim.reception.bases import Basis
from otfs_sim.reception.estimates import Estimates
from otfs_sim.reception.operators import otfs_operator
from otfs_sim.reception.view import View
from receiver.arrays import Array, energy
from receiver.decoding.data import Sensing
from receiver.decoding.packet import PacketFormat
from receiver.decoding.rounds import Rounds
from receiver.model import Detector, Staged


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
        return Sensing(otfs_operator(frame, spectra, self.basis), norms)

    def data(self, users: Array, channels: Array) -> tuple["DataOperator", Array]:
        frame, symbols = self.link.settings.frame, self.format.symbols
        gains = np.sqrt(energy(channels) / symbols)
        estimates = Estimates(frame, self.basis, channels / gains[:, None, None])
        operator = DataOperator(spreading(frame, symbols, users), estimates, channels.shape[2])
        return operator, np.repeat(gains[:, None] * math.sqrt(1 - self.payload.preamble_share), symbols, axis=1)


class DataOperator:
    """One frame's spreading, then its channels. A group is a user, and the antennas' samples form one vector."""

    iid, shared = True, True

    def __init__(self, patterns: Spreading, channels: Estimates, antennas: int) -> None:
        self._patterns, self._channels, self._antennas = patterns, channels, antennas
        self.shape = (patterns.frame.samples * antennas, len(patterns.bins), patterns.bins.shape[2])

    def forward(self, x: Array) -> Array:
        return self._channels.forward(self._patterns.spectra(x[0, :, :, 0])).reshape(1, -1, 1)

    def adjoint(self, z: Array) -> Array:
        return self._patterns.despread(self._channels.adjoint(z.reshape(-1, self._antennas)))[None, :, :, None]

    def take(self, frames: Array) -> Self:
        return self

    def dense(self, frame: int) -> Array:
        units = np.eye(self.shape[1] * self.shape[2], dtype=np.complex64)
        return np.hstack([self.forward(unit.reshape(1, *self.shape[1:], 1))[0] for unit in units])

    def signatures(self, z: Array) -> None:
        return None
