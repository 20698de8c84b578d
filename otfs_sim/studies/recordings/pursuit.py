"""The paths in one frame, picked greedily from a lattice of delays and Dopplers. It needs no prior and no threshold
from simulation, so it can say what a recording holds before any detector is prepared for it."""

from typing import NamedTuple

import numpy as np
from scipy.fft import fft, ifft
from scipy.special import gammainccinv

from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.reception.timing import Lattice
from receiver.arrays import Array, energy

CERTAIN = 1e-5
"""The chance that noise alone gives a frame a path that is called certain."""
DEPTH = 1e-5
"""The share of a frame's energy at which to stop, well above single precision's rounding."""
MOST_PATHS = 500


class Pick(NamedTuple):
    preamble: int
    delay: float
    doppler: float
    energy: float
    """What it took from the frame."""
    certain: bool


class Pursuit:
    """Orthogonal matching pursuit, with up to one path for each preamble in a round."""

    def __init__(self, y: Array, spectra: Array, frame: Frame, latest: float) -> None:
        """y is (L, p), `spectra` is (G, L), and no delay will be later than `latest`."""
        self.sampling, self.spectra = frame.sampling, frame.period(latest).extend(spectra)
        self.residual, self.least = y.copy(), DEPTH * float(energy(y, 0))
        self.span, self.known = np.empty((0, len(y)), np.complex64), np.zeros(len(spectra), bool)

    @property
    def noise(self) -> float:
        """The energy that the noise had in the whole frame."""
        return max(float(energy(self.residual, 0)), self.least) / (1 - len(self.span) / len(self.residual))

    def take(self, mesh: Lattice, chance: float, rounds: int) -> list[Pick]:
        """Remove the paths that noise would give with less than this chance in a frame."""
        picks: list[Pick] = []
        while rounds and energy(self.residual, 0) > self.least and (found := self._round(mesh, chance)):
            picks, rounds = picks + found, rounds - 1
        return picks

    def _round(self, mesh: Lattice, chance: float) -> list[Pick]:
        samples, cells = len(self.residual), len(mesh.delays) * len(mesh.dopplers)
        places = len(self.spectra) * cells
        powers, floors, row, column = self._peaks(mesh)
        # A preamble known to be in use is no longer one of many.
        low = floors * np.where(self.known, self._threshold(chance / cells), self._threshold(chance / places))
        high = floors * self._threshold(CERTAIN / places)
        # A path far below the strongest may be only its echo on another preamble, so it waits for a later round.
        # Of two that may be echoes of each other, that of a known user goes first.
        order = np.argsort(-powers * np.where(self.known, 2, 1))
        chosen = order[(powers > np.maximum(low, powers.max() / 10))[order]]
        chosen = chosen[: min(samples // 2, MOST_PATHS) - len(self.span)]
        if not len(chosen):
            return []
        delays, dopplers = mesh.delays[column[chosen]], mesh.dopplers[row[chosen]]
        delayed = ifft(self.sampling.delay_ramps(delays, self.spectra.shape[1]) * self.spectra[chosen], norm="ortho")
        paths = delayed[:, :samples] * self.sampling.doppler_ramps(dopplers, samples)
        picks = []
        for group, delay, doppler, path in zip(chosen, delays, dopplers, paths, strict=True):
            if (power := energy(path.conj() @ self.residual, 0)) > max(low[group], powers[group] / 2):
                picks.append(Pick(int(group), float(delay), float(doppler), self._remove(path), power > high[group]))
        self.known[[pick.preamble for pick in picks if pick.certain]] = True
        return picks

    def _peaks(self, mesh: Lattice) -> tuple[Array, Array, Array, Array]:
        """Each preamble's best correlation power, its mean over all delays, and its place on the mesh."""
        samples, period, each = len(self.residual), self.spectra.shape[1], np.arange(len(self.spectra))
        ramps = self.sampling.delay_ramps(mesh.delays, period).T.copy()
        still = self.sampling.doppler_ramps(-mesh.dopplers, samples)[:, None] * self.residual.T
        shifted = fft(still, period, norm="ortho").conj()
        powers, columns = np.empty((2, len(mesh.dopplers), len(each)))
        for row, antennas in enumerate(shifted):
            cut = sum(np.abs(self.spectra @ (spectrum[:, None] * ramps)) ** 2 for spectrum in antennas)
            columns[row] = column = np.argmax(cut, axis=1)
            powers[row] = np.asarray(cut)[each, column]
        columns = columns.astype(int)
        rows = np.argmax(powers, axis=0)
        floors = np.vecdot(np.abs(self.spectra) ** 2, np.sum(np.abs(shifted) ** 2, axis=1)[rows])
        return powers[rows, each], floors * (period / samples), rows, columns[rows, each]

    def _threshold(self, chance: float) -> float:
        """Over its mean, for noise powers summed over antennas. Unequal or related ones count as fewer."""
        gram = (self.residual.conj().T @ self.residual).astype(complex)
        antennas = np.trace(gram).real / np.linalg.eigvalsh(gram)[-1]
        return float(gammainccinv(antennas, chance) / antennas)

    def _remove(self, path: Array) -> float:
        for _ in range(2):  # once leaves too much rounding error
            path = path - (self.span @ path.conj()).conj() @ self.span
        path /= np.linalg.norm(path)
        gains = path.conj() @ self.residual
        self.residual -= np.outer(path, gains)
        self.span = np.vstack([self.span, path])
        return float(energy(gains, 0))
