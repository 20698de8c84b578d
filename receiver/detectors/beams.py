"""The covariance method on an array, in its DFT beams.

A user's variances are its power, times the channel's profile over the S coefficients, times a profile over the beams
that goes with its direction. Both the power and the direction are chosen by likelihood. Beams are nearly independent,
so each is solved apart, and has its own interference.
"""

from dataclasses import dataclass

import numpy as np

from receiver.activity.law import Statistic
from receiver.arrays import Array, Arrays, energy
from receiver.detectors.dictionary import ChannelCovariance, Dictionary, Fit, solve_frames
from receiver.detectors.evidence import FULLEST, NEGLIGIBLE, PRUNINGS, STEP, Evidence, clear_gain
from receiver.model import Cell, Operator, Watch
from receiver.solvers.loop import Solution

DRAWS = 4000


def fit_beams(cell: Cell) -> Arrays:
    """The beams, and how users towards each of twice as many directions share their power among them."""
    if cell.array is None or cell.antennas == 1:
        return {}
    channels, beams = cell.draw(np.random.default_rng(0), DRAWS * 8 // max(cell.antennas, 8)), cell.array.beams()
    powers, towards = (energy((channels @ each.conj().T).mT, 2) for each in (beams, cell.array.beams(2)))
    shares, nearest = powers / powers.sum(axis=1, keepdims=True), towards.argmax(axis=1)
    common = np.flatnonzero(np.bincount(nearest) >= 0.05 * np.bincount(nearest).max())
    return {"beams": beams, "spreads": np.stack([shares[nearest == each].mean(axis=0) for each in common])}


@dataclass(frozen=True)
class BeamLikelihood:
    covariance: ChannelCovariance
    beams: Array
    """(p, p), a beam a row."""
    spreads: Array
    """(directions, p)."""
    iterations: int
    tolerance: float
    penalty: float

    @property
    def statistic(self) -> Statistic:
        return Statistic(self._score)

    def solve(self, operator: Operator, y: Array, watch: Watch | None = None) -> Solution:
        return solve_frames(operator, y, self.covariance.axes, lambda frame, dictionary, y: self._fit(dictionary, y))

    def _score(self, white: Array) -> Array:
        turned = np.tensordot(white @ self.beams.conj().T, self.covariance.axes.conj(), (2, 0))
        r = turned.reshape(-1, turned[0, 0].size, 1)
        return self._likeliest(Evidence(r, np.ones(r.shape[:2], np.float32), 1.0, white))[1].reshape(white.shape[:2])

    def _likeliest(self, joint: Evidence) -> tuple[Array, Array]:
        """For the evidence of all beams side by side. The direction is the one that the score test favours."""
        profile, shape = self.covariance.variances.astype(np.float32), (len(joint.r), len(self.beams), -1)
        slopes = ((energy(joint.r, 2) - joint.tau2) / joint.tau2**2).reshape(shape) @ profile @ self.spreads.T
        curvatures = joint.tau2.reshape(shape) ** -2 @ profile**2 @ self.spreads.T**2
        spreads = self.spreads[np.argmax(slopes / np.sqrt(curvatures), axis=1)]
        return joint.likeliest((spreads[:, :, None] * profile).reshape(len(spreads), -1))

    def _fit(self, dictionary: Dictionary, y: Array) -> Fit:
        (samples, antennas), (_, groups, size) = y.shape, dictionary.matrix.shape
        y, shape = y @ self.beams.conj().T, (groups, antennas, size)
        variances: Array = np.zeros(shape)
        noises, estimate = energy(y.T) / samples + 1e-6, np.zeros(1)

        def gathered() -> tuple[list[Evidence], Evidence]:
            each = [Evidence.gather(dictionary, y[:, [b]], variances[:, b], noises[b]) for b in range(antennas)]
            return each, _side_by_side(each)

        for iteration in range(1, self.iterations + 1):  # noqa: B007
            each, joint = gathered()
            while True:
                best, gains = self._likeliest(joint)
                worthwhile = (gains > self.penalty) & (best > NEGLIGIBLE * joint.tau2)
                moved = worthwhile * ((1 - STEP) * variances.reshape(groups, -1) + STEP * best)
                filled = (moved / (moved + joint.tau2)).reshape(shape).sum(axis=(0, 2)) / samples
                if filled.max() < FULLEST:
                    break
                each = [own.noisier(1.05 if full else 1) for own, full in zip(each, filled >= FULLEST, strict=True)]
                joint = _side_by_side(each)
            variances, noises = moved.reshape(shape), np.array([own.level for own in each]) * (1 - filled)
            before, estimate = estimate, joint.estimate(best, gains - self.penalty)
            if energy(estimate - before, 0) < self.tolerance * y.size * joint.level:
                break
        for _ in range(PRUNINGS):  # as `weighed` does
            each, joint = gathered()
            left = y.size - np.sum(variances / (variances + joint.tau2.reshape(shape)))
            bar = clear_gain(groups * len(self.spreads), left)
            removed = variances.sum(axis=(1, 2)) > 0
            if not (doubtful := removed & (self._likeliest(joint)[1][:, 0] < bar)).any():
                break
            noises, variances[doubtful] = noises + variances[doubtful].sum(axis=(0, 2)) / samples, 0
        r = np.concatenate([own.r * np.sqrt(own.level / own.tau2)[..., None] for own in each], axis=2)
        # The score takes the best direction, so no beam may be left noisier than the others.
        levels = np.array([own.level for own in each])
        back = self.beams * np.sqrt(levels.mean() / levels, dtype=np.float32)[:, None]
        return Fit(estimate.reshape(shape).mT @ self.beams, r @ back, joint.z @ back, removed, iteration)


def _side_by_side(beams: list[Evidence]) -> Evidence:
    """As if a group had p·S coefficients and one antenna."""
    r, tau2, levels, z = zip(*beams, strict=True)
    return Evidence(np.concatenate(r, axis=1), np.hstack(tau2), float(np.mean(levels)), np.hstack(z))
