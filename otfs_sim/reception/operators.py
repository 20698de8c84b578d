"""A waveform's sensing matrix, never formed: y = Σ_j V_j ⊙ IFFT(Σ_i U_i ⊙ (Ŝ c)_ij), with Ŝ the preambles' spectra."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.fft import ifft

from otfs_sim.link.ramps import phasor
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.waveforms.period import Period
from otfs_sim.reception.bases import Basis, GridBasis
from receiver.arrays import Array, energy


class _Shifts:
    """What the two operators share. `spectra` is (G, L), the unitary DFT of each unit-energy preamble."""

    iid, shared = False, True

    def __init__(self, frame: Frame, spectra: Array, basis: Basis) -> None:
        self._frame, self._basis = frame, basis
        self._spectra = period_of(frame, basis).extend(spectra)
        self.shape = (spectra.shape[1], len(spectra), math.prod(basis.layout))

    def take(self, frames: Array) -> Self:
        return self

    def dense(self, frame: int) -> Array:
        return self._matrix

    @cached_property
    def _matrix(self) -> Array:
        matrix = np.empty(self.shape, np.complex64)
        for group, spectrum in enumerate(self._spectra):
            delayed = np.fft.ifft(self._basis.u * spectrum[:, None], axis=0, norm="ortho")[: len(matrix)]
            matrix[:, group] = self._basis.mix(delayed.conj()[:, :, None] * self._basis.v.conj()[:, None]).conj()
        matrix.flags.writeable = False  # every frame shares it
        return matrix.reshape(len(matrix), -1)

    @cached_property
    def _mask(self) -> Array:
        """(L, 1): the preambles' root mean square spectrum, at unit mean power."""
        return np.sqrt(energy(self._spectra.T) * self.shape[0] / self.shape[1])[:, None]

    def signatures(self, z: Array) -> Array:
        """All of the adjoint but the preamble, whose spectrum, or else its body, stands for the independent n_l."""
        frame, basis = self._frame, self._basis
        spectra = np.fft.fft(z.mT[..., None] * basis.v.conj(), len(basis.u), axis=2, norm="ortho")
        rows = basis.mix(basis.u.conj()[:, :, None] * spectra[..., None, :])
        if len(basis.u) > frame.samples:
            bodies = frame.match(ifft(rows.mT, norm="ortho")[..., : frame.samples])
            rows = np.zeros((*bodies.shape[:2], frame.samples, self.shape[2]), np.complex64)
            rows[:, :, : frame.cells] = bodies.mT * math.sqrt(frame.samples / frame.energy)
        else:
            rows *= self._mask
        return rows.transpose(0, 2, 3, 1)


class ProlateOperator(_Shifts):
    """One matmul with the spectra, then a small one for each frequency that holds U and the mixing."""

    def __init__(self, frame: Frame, spectra: Array, basis: Basis) -> None:
        super().__init__(frame, spectra, basis)
        size = self.shape[2]
        mixing = basis.unmix(np.eye(size, dtype=np.complex64)).transpose(1, 2, 0).reshape(basis.u.shape[1], -1)
        self._responses = (basis.u @ mixing).reshape(len(basis.u), -1, size)  # (P, J, S)

    def forward(self, x: Array) -> Array:
        samples, groups, size = self.shape
        mixed = (self._spectra.T @ x.transpose(1, 0, 3, 2).reshape(groups, -1)).reshape(len(self._responses), -1, size)
        terms = np.fft.ifft(mixed @ self._responses.mT, axis=0, norm="ortho")[:samples]
        y = terms @ self._basis.v[:, :, None]
        return np.ascontiguousarray(y.reshape(samples, len(x), -1).transpose(1, 0, 2))

    def adjoint(self, z: Array) -> Array:
        # Aᴴz = conj(Aᵀ conj z), so no conjugate copy of the large arrays is kept.
        samples, groups, size = self.shape
        terms = z.conj().transpose(1, 0, 2).reshape(samples, -1, 1) * self._basis.v[:, None]
        mixed = np.fft.ifft(terms, len(self._responses), axis=0, norm="ortho") @ self._responses
        x = (self._spectra @ mixed.reshape(len(mixed), -1)).reshape(groups, len(z), -1, size)
        return np.conjugate(x.transpose(1, 0, 3, 2), order="C")


class OversampledOperator(ProlateOperator):
    """Its columns fill only M·N of the L dimensions, and with shaped pulses not evenly."""

    @property
    def heard_suffices(self) -> bool:
        """Whether AMP needs to know no more. It does if a group's own columns overlap."""
        return not (isinstance(self._basis, GridBasis) and self._basis.overlapping)

    def heard(self, z: Array) -> Array:
        """(B, L, p) -> (B, M·N, p): z through the receive pulse, which leaves what the columns meet of it."""
        return self._frame.match(z.mT).mT


class GridOperator(_Shifts):
    """Whole-sample delays make a short filter, so overlap-save needs about I/1.5 times fewer flops.

    The frame is cut into K segments of F samples, each of which yields `step` outputs.
    """

    def __init__(self, frame: Frame, spectra: Array, basis: GridBasis) -> None:
        super().__init__(frame, spectra, basis)
        samples, taps = self.shape[0], len(basis.delays)
        length = 4 * taps
        step = length - taps + 1
        starts, bins = np.arange(0, samples, step), np.arange(length)
        waveforms = np.fft.ifft(self._spectra, norm="ortho").T
        segments = waveforms[(bins[:, None] + starts - basis.delays[-1]) % len(waveforms)]
        self._segments = np.ascontiguousarray(np.fft.fft(segments, axis=0, norm="ortho"))  # (F, K, G)
        self._to_bins = phasor(np.outer(bins, bins[:taps]) / -length)  # (F, I)
        self._to_outputs = phasor(np.outer(bins[taps - 1 :], bins) / length) / math.sqrt(length)  # (step, F)
        self._ramps = basis.v[(bins[:step, None] + starts) % samples]  # (step, K, J)
        self._phases = basis.phases[:, None, None, None]

    def forward(self, x: Array) -> Array:
        (samples, groups, _), (length, taps) = self.shape, self._to_bins.shape
        step, count, dopplers = self._ramps.shape
        frames, antennas = len(x), x.shape[3]
        grid = x.reshape(frames, groups, taps, dopplers, antennas).transpose(2, 1, 0, 4, 3)
        filters = self._to_bins @ np.multiply(grid, self._phases, order="C").reshape(taps, -1)
        filtered = self._segments @ filters.reshape(length, groups, -1)
        terms = (self._to_outputs @ filtered.reshape(length, -1)).reshape(step, count, -1, dopplers)
        y = (terms @ self._ramps[..., None]).reshape(step, count, frames, antennas).transpose(2, 1, 0, 3)
        return np.ascontiguousarray(y.reshape(frames, -1, antennas)[:, :samples])

    def adjoint(self, z: Array) -> Array:
        # Aᴴz = conj(Aᵀ conj z): the forward steps, transposed and in reverse.
        (samples, groups, size), (length, taps) = self.shape, self._to_bins.shape
        step, count, dopplers = self._ramps.shape
        frames, antennas = len(z), z.shape[2]
        padded = np.zeros((count * step, frames, antennas), np.complex64)
        padded[:samples] = z.conj().transpose(1, 0, 2)
        terms = np.multiply(padded.reshape(count, step, -1, 1).swapaxes(0, 1), self._ramps[:, :, None], order="C")
        filtered = self._to_outputs.T @ terms.reshape(step, -1)
        filters = self._segments.mT @ filtered.reshape(length, count, -1)
        grid = (self._to_bins.T @ filters.reshape(length, -1)).reshape(taps, groups, frames, antennas, dopplers)
        grid *= self._phases
        return np.conjugate(grid.transpose(2, 1, 0, 4, 3), order="C").reshape(frames, groups, size, antennas)


def otfs_operator(frame: Frame, spectra: Array, basis: Basis) -> GridOperator | ProlateOperator:
    if frame.sampling.oversampling > 1:
        return OversampledOperator(frame, spectra, basis)
    if isinstance(basis, GridBasis):
        return GridOperator(frame, spectra, basis)
    return ProlateOperator(frame, spectra, basis)


def period_of(frame: Frame, basis: Basis) -> Period:
    """The one that the basis is written over."""
    return replace(frame.period(0), length=len(basis.u))
