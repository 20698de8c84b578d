"""LMMSE channel estimation by a receiver that is told who is active."""

from dataclasses import dataclass, replace

import numpy as np

from receiver.arrays import Array, Arrays, energy
from receiver.detectors.dictionary import DRAWS, ChannelCovariance, Dictionary, Fit, fit_covariance, solve_frames
from receiver.detectors.lmmse import lmmse
from receiver.errors import InputError
from receiver.model import Cell, Detection, Kind, Operator, Prepared, Watch
from receiver.settings import Options

CERTAIN = 300.0  # a score above any threshold


@dataclass(frozen=True)
class Oracle:
    """The best linear estimate. It knows the channels' covariance, the users' mean power and the noise."""

    covariance: ChannelCovariance
    power: float
    """Of a preamble in use."""
    noise_power: float
    leakage: float
    active: Array | None = None
    """(B, G) booleans."""

    def told(self, active: Array) -> "Oracle":
        """The detector for the frames in which these (B, G) preambles are in use."""
        return replace(self, active=active)

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        if (active := self.active) is None:
            raise InputError("the oracle must be told who is active, so it runs on simulated frames only")

        def fit(frame: int, dictionary: Dictionary, scaled: Array) -> Fit:
            variances = np.outer(active[frame], self.power * self.covariance.variances)
            used = variances > 0
            noise = self.noise_power + active[frame].sum() * self.leakage / len(scaled)
            estimate = np.zeros((*used.shape, scaled.shape[1]), np.complex64)
            estimate[used] = lmmse(dictionary.columns(used), variances[used], noise, scaled).mean
            return Fit(estimate, estimate, scaled, active[frame], 1)

        solution = solve_frames(operator, y, self.covariance.axes, fit)
        return Detection(solution.x, CERTAIN * active, solution.iterations, solution.diverged)


def _fit(cell: Cell, options: Options, false_alarm: float, learned: Arrays) -> Arrays:
    mean_energy = energy(cell.draw(np.random.default_rng(0), DRAWS // cell.antennas + 1)).mean() / cell.antennas
    return fit_covariance(cell) | {"energy": np.array(mean_energy)}


def _build(cell: Cell, options: Options, false_alarm: float, arrays: Arrays) -> Prepared:
    covariance = ChannelCovariance.of(arrays)
    power = float(arrays["energy"] / covariance.variances.sum())
    return Prepared(Oracle(covariance, power, cell.noise_power, cell.leakage))


ORACLE = Kind(Options, _fit, _build, dense=True, told=True)
