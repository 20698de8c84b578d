"""Known channels applied to any signals, as a receiver of data needs them."""

import numpy as np

from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.reception.bases import Basis
from otfs_sim.reception.operators import period_of
from receiver.arrays import Array


class Estimates:
    """Some users' channels, given by their (users, S, p) coefficients. Signals are unitary DFTs of L samples."""

    def __init__(self, frame: Frame, basis: Basis, x: Array) -> None:
        self._period, self._v, self._antennas = period_of(frame, basis), basis.v, x.shape[2]
        channels = basis.unmix(x.mT).transpose(2, 0, 1, 3)
        terms = self._antennas * basis.v.shape[1]
        self._responses = (basis.u @ channels.reshape(len(channels), -1)).reshape(len(basis.u), len(x), terms)

    def forward(self, spectra: Array) -> Array:
        """(users, L) -> (L, p) samples: the sum of what arrives."""
        mixed = self._period.extend(spectra).T[:, None] @ self._responses
        terms = np.fft.ifft(mixed, axis=0, norm="ortho")[: len(self._v)].reshape(len(self._v), self._antennas, -1)
        return (terms @ self._v[:, :, None])[..., 0]

    def adjoint(self, z: Array) -> Array:
        """(L, p) -> (users, L)."""
        terms = (z.conj()[:, :, None] * self._v[:, None]).reshape(len(z), -1, 1)
        spectra = self._responses @ np.fft.ifft(terms, self._period.length, axis=0, norm="ortho")
        return self._period.restrict(spectra[..., 0].T.conj())
