"""The posterior mean of a group that is idle or a few paths. The share in use is learned from each frame."""

from functools import lru_cache

import numpy as np
from scipy.special import expit, logit, logsumexp

from receiver.arrays import Array, complex_normal, covariance, energy, mix_antennas
from receiver.denoisers.known import known_offsets
from receiver.denoisers.ladder import LADDER, noise_units
from receiver.denoisers.paths.effects import MOST_PATHS, Explained, explain
from receiver.denoisers.paths.mesh import Directions, Mesh
from receiver.denoisers.paths.peaks import Peaks, polish
from receiver.denoisers.paths.scatter import Scatter
from receiver.geometry import AntennaArray
from receiver.model import Denoised
from receiver.solvers.loop import Solution

LEAST = 12.0
"""A user's SNR is taken to be at least this, times 1 + √(gains a path): about the weakest that can be detected."""
LEAVE = 0.0
"""Groups whose first path has a lower log Bayes factor count as idle."""
QUIETEST = 0.25
"""No direction is taken to have less than this share of the mean noise."""
PROBED, PROBE = 200, 0.25
"""The Jacobian is measured on this many groups, by a step of this many noise levels."""
RESOLVED = 400
"""An estimate is resolved as if at this SNR, which reaches paths about 16 dB below the whole."""


class FewPaths:
    separable = False  # the share in use is learned from the whole frame
    separable_score = True
    period = 1

    def __init__(self, mesh: Mesh, array: AntennaArray | None, antennas: int, known: Array | None = None) -> None:
        self._mesh, self._array, self._known = mesh, array, known
        self._white = Directions.of(array, np.eye(antennas))
        self._scatter = Scatter.of(mesh, self._white)

    def knowing(self, gains: Array) -> "FewPaths":
        """Told the mean gain of each preamble's device."""
        return FewPaths(self._mesh, self._array, len(self._white.whitener), gains)

    def __call__(self, r: Array, covariance: Array, iteration: int = 0) -> Denoised:
        estimates, jacobians = zip(*map(self._denoise, r, covariance), strict=True)
        return Denoised(np.stack(estimates), np.stack(jacobians))

    def score(self, r: Array, tau: float) -> Array:
        """The sum of the paths' log Bayes factors."""
        white = (r / np.float32(tau)).reshape(-1, *r.shape[2:])
        evidence = self._explain(white, self._white)[1].evidence
        return evidence.astype(np.float32).reshape(r.shape[:2])

    def echo(self, solution: Solution) -> Array:
        """`Solution.echo`, 2χ/(1 − χ). A probe would count the jumps from peak to peak as gain, so χ is taken as the
        square of the Onsager term.

        On an array a fit lies in one beam, while the whitening charges it to all antennas. The factor √p for that was
        found by simulation, on 8 antennas.
        """
        (_, groups, size, antennas), samples = solution.r.shape, solution.z.shape[1]
        jacobian = self(solution.r, covariance(solution.z) + solution.floor).jacobian
        onsager = np.trace(jacobian, axis1=1, axis2=2).real * (groups * size / (samples * antennas))
        gain = np.minimum(onsager**2, 0.8)[:, None, None, None]
        return 2 * gain / (1 - gain) * (antennas**0.5 if self._array else 1)

    def resolve(self, estimate: Array) -> Array:
        """(S, p) -> (n, 5): the paths that make up a channel, strongest first.

        A row has the Doppler and the delay in bins, two direction cosines, and the energy at an antenna.
        """
        scale = RESOLVED * (1 if self._array else estimate.shape[1]) / (energy(estimate, 0) + 1e-30)
        tables = self._mesh.tables(estimate[None] * np.sqrt(scale))
        peaks = Peaks.of(MOST_PATHS, tables.shape[1:])
        count = explain(self._mesh, self._white, self._scatter, peaks, tables, 0.0, LEAVE).clear[0]
        rest = tables[0] - peaks.means[:count].sum(axis=0)
        for _ in range(5):
            polish(self._mesh, self._white, rest, peaks, count, 0.0)
        powers = energy(peaks.means[:count]) / (scale * estimate.shape[1])
        return np.column_stack([peaks.places[:count], powers])[np.argsort(-powers)]

    def _denoise(self, r: Array, covariance: Array) -> Denoised:
        """One frame."""
        groups, size, antennas = r.shape
        if not np.isfinite(energy(r, 0) + covariance.sum()):  # it has diverged, and the solver will say so
            return Denoised(r, covariance)
        whiten, colour, temper = self._whitening(r, covariance)
        white, directions = _mixed(r, whiten), Directions.of(self._array, whiten, temper)
        mean, found = self._explain(white, directions)
        odds = np.full(groups, _prior_odds(found.evidence))
        if self._known is not None:
            odds = _known_odds(found.evidence, energy(mean), _least(directions), self._known)
        chances = expit(found.evidence + odds).astype(np.float32)
        mean *= chances[:, None, None]

        # The fits' own counts of their freedom give the Jacobian's shape, but not its size, which a probe measures.
        spent = found.freedom.sum(axis=1) * chances
        kept = np.flatnonzero(spent)
        some = kept[kept % (1 + len(kept) // PROBED) == 0]  # the same groups from one iteration to the next
        # Scaled so that the noise has its own variance midway along the step: the fits are sensitive to that.
        probe, level = _probe(r.shape)[some] * np.float32(PROBE * temper**0.5), np.float32(np.sqrt(1 + PROBE**2 / 2))
        nudged, again = self._explain((white[some] + probe) / level, directions, -np.inf)
        change = nudged * (level * expit(again.evidence + odds[some]))[:, None, None] - mean[some]
        freedom = np.vdot(probe, change).real / (PROBE**2 * temper) * spent.sum() / max(spent[some].sum(), 1e-9)
        shape = np.eye(antennas)
        if self._array and len(kept):
            shape = (directions.coarse.T * (chances.astype(float) @ found.freedom)) @ directions.coarse.conj()
        jacobian = colour @ shape @ whiten * (max(freedom, 0) / np.trace(shape).real / (groups * size))
        return Denoised(_mixed(mean, colour), jacobian.astype(np.complex64))

    def _explain(self, white: Array, directions: Directions, leave: float = LEAVE) -> tuple[Array, Explained]:
        """(n, S, p) in unit noise -> each group's posterior mean if it is in use, and what went into that."""
        mesh = self._mesh
        tables = mesh.tables(white)
        peaks = Peaks.of(MOST_PATHS, tables.shape[1:])
        found = explain(mesh, directions, self._scatter, peaks, tables, _least(directions), leave)
        kept, mean = found.freedom.any(axis=1), np.zeros_like(white)
        mean[kept] = mesh.coefficients(found.estimates[kept])
        # What paths cannot explain of a very strong user is taken for white, once it is well above the noise.
        rest = white[kept] - mean[kept]
        entries = white.shape[1] * (white.shape[2] if self._array else directions.gains)
        share = np.maximum(1 - (entries + 2 * entries**0.5) / (energy(rest) + 1e-20), 0)
        mean[kept] += share[:, None, None] * rest
        return mean, found

    def _whitening(self, r: Array, covariance: Array) -> tuple[Array, Array, float]:
        """The matrix that takes r to units of the noise, its inverse, and the temper of `noise_units`."""
        if self._array is None:
            units, (temper,) = noise_units(r[None], covariance[None])
            return np.diag(1 / units.ravel()), np.diag(units.ravel()), float(temper)
        # Only the noise's spectrum over the beams is undone. Its exact covariance holds each user's own error, and
        # undoing that would null the user's paths, as Capon's beamformer does to a signal that is a little off.
        beams = self._white.coarse
        spectrum = np.vecdot(beams, beams @ covariance.T).real.astype(float)
        spectrum = np.maximum(spectrum, QUIETEST * spectrum.mean()) + 1e-30
        variances, axes = np.linalg.eigh((beams.T * spectrum) @ beams.conj() * (len(covariance) / len(beams)))
        roots = np.sqrt(variances)
        return (axes / roots).conj().T.astype(np.complex64), (axes * roots).astype(np.complex64), 1.0


def _least(directions: Directions) -> float:
    return float(LEAST * (1 + directions.gains**0.5))


@lru_cache(maxsize=2)
def _probe(shape: tuple[int, ...]) -> Array:
    return complex_normal(np.random.default_rng(0), *shape)


def _mixed(values: Array, matrix: Array) -> Array:
    return mix_antennas(values[None], matrix[None])[0]


def _prior_odds(evidence: Array) -> float:
    """The log odds of a group being in use, by expectation-maximisation."""
    share = 0.2
    for _ in range(20):
        share = (expit(evidence + logit(share)).sum() + 0.5) / (len(evidence) + 1)
    return float(logit(share))


def _known_odds(evidence: Array, energies: Array, least: float, gains: Array) -> Array:
    """Each group's own. Its evidence moves to each rung of the ladder as if a channel's energy were Gamma(2)."""
    assumed, rungs = np.maximum(energies, least)[:, None], np.maximum(LADDER[1:], least)
    moves = 2 * (np.log(assumed / rungs) + energies[:, None] * (1 / assumed - 1 / rungs))
    logs = np.column_stack([np.zeros(len(gains)), np.minimum(evidence, 100)[:, None] + moves])
    posterior = logs + known_offsets(logs[None], gains)[0]
    return logsumexp(posterior[:, 1:], axis=1) - posterior[:, 0] - np.minimum(evidence, 100)
