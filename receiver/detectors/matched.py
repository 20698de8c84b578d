"""A bank of filters matched to the channel's law: the likelihood ratio of one user in white noise, in a single pass.

Channels are sorted into clusters, each taken to be Gaussian with a few directions. Where the correlator takes the peak
of whole bins, this finds a path between them, and gathers its echoes too.
"""

from dataclasses import dataclass

import numpy as np

from receiver.activity.judge import judged_kind
from receiver.activity.law import Statistic
from receiver.antennas import Whitening
from receiver.arrays import Array, Arrays, covariance, energy, mix_antennas
from receiver.model import Cell, Operator, Watch
from receiver.settings import Options
from receiver.solvers.loop import Solution, least_noise

DESIGN_ENERGY = 100.0
"""A user's mean energy over the noise, at all antennas together: about what a fading user needs to be found."""
CLUSTERS_A_COEFFICIENT, MOST_CLUSTERS = 3, 192
DRAWS_A_CLUSTER, STEPS = 60, 4
FAINT, MOST_DIRECTIONS = 0.006, 6
"""A direction is kept if it holds this share of a channel's energy."""
PLAIN = 20.0
"""A log likelihood ratio that noise reaches less than once in 10⁸."""


@dataclass(frozen=True)
class MatchedBank:
    """log Λ = log Σ_k exp(offset_k + ‖F_k r‖²), for a group's correlations r at all antennas."""

    filters: Array
    """(R, K, S): each cluster's directions, times √(snr/(1 + snr))."""
    offsets: Array
    """(K,)."""

    @property
    def statistic(self) -> Statistic:
        return Statistic(self._score)

    def solve(self, operator: Operator, y: Array, watch: Watch | None = None) -> Solution:
        y = np.asarray(y, np.complex64)
        r, floor = operator.adjoint(y), least_noise(y)
        evidence = self._evidence(r, y, floor)
        # A user who is plainly there is taken out, so that the others are judged without its interference.
        plain = (evidence > PLAIN) & (evidence == evidence.max(axis=1, keepdims=True))
        estimate, removed = self._estimate(r, y, plain), plain[..., None, None]
        if plain.any():
            y = y - operator.forward(estimate)
            r = np.where(removed, r, operator.adjoint(y))
            evidence = self._evidence(r, y, floor)
        # Another group is estimated where, as one of G, it is likelier than not to be there.
        estimate += self._estimate(r, y, ~plain & (evidence > np.log(r.shape[1])))
        return Solution(estimate, r, y, floor, np.ones(len(y), int), np.zeros(len(y), bool), removed=removed)

    def _evidence(self, r: Array, y: Array, floor: Array) -> Array:
        across = Whitening.of(covariance(y) + floor, y.shape[1])
        return self._logs(across.evened(mix_antennas(r, across.matrix))).max(axis=-1)

    def _estimate(self, r: Array, y: Array, groups: Array) -> Array:
        estimate = np.zeros_like(r)
        estimate[groups] = self._shrunk(r[groups], (energy(y) / y[0].size)[groups.nonzero()[0], None, None])
        return estimate

    def _shrunk(self, r: Array, noise: Array) -> Array:
        """(n, S, p): each direction of the likeliest cluster, and all the others as one, less its share of noise."""
        # Not whitened: a strong user is most of the antennas' covariance, and whitening would bury it in the noise.
        clusters = self._logs(r / np.sqrt(noise)).argmax(axis=-1)
        axes = self.filters[:, clusters].swapaxes(0, 1)
        axes = axes / np.sqrt(energy(axes, 2) + 1e-30)[..., None]
        along, (size, antennas) = axes @ r, r.shape[1:]
        rest = r - axes.conj().mT @ along
        kept = np.maximum(1 - noise * antennas / (energy(along, 2)[..., None] + 1e-30), 0)
        others = noise * antennas * (size - len(self.filters)) / (energy(rest)[:, None, None] + 1e-30)
        return axes.conj().mT @ (kept * along) + np.maximum(1 - others, 0) * rest

    def _logs(self, white: Array) -> Array:
        """(..., S, p) -> (..., K)."""
        *groups, size, antennas = white.shape
        outputs = (white.mT.reshape(-1, size) @ self.filters.reshape(-1, size).T).view(np.float32)
        parts = outputs.reshape(-1, antennas * len(self.filters), 2 * len(self.offsets))
        squares = np.einsum("gak,gak->gk", parts, parts)
        return (squares[:, ::2] + squares[:, 1::2] + self.offsets).reshape(*groups, len(self.offsets))

    def _score(self, white: Array) -> Array:
        logs = self._logs(white)
        peak = logs.max(axis=-1)
        return peak + np.log(np.exp(np.maximum(logs - peak[..., None], -30)).sum(axis=-1))


def fit_bank(cell: Cell) -> Arrays:
    """Each draw joins the cluster whose main direction holds most of it, as in k-means."""
    count = min(CLUSTERS_A_COEFFICIENT * cell.size, MOST_CLUSTERS)
    draws = cell.channels(np.random.default_rng(0xBA2C), DRAWS_A_CLUSTER * count)
    draws = draws / np.sqrt(energy(draws).mean())
    centres = _far_apart(draws, count)
    for _ in range(STEPS):
        labels = np.abs(draws @ centres.conj().T).argmax(axis=1)
        clusters = [draws[labels == label] for label in np.unique(labels)]
        variances, axes = map(np.array, zip(*map(_directions, clusters), strict=True))
        centres = axes[:, 0]
    snrs = variances * (DESIGN_ENERGY / cell.antennas)
    kept = max(np.count_nonzero(np.median(variances, axis=0) > FAINT), 1)
    snrs, shares = snrs[:, :kept], np.array([len(cluster) for cluster in clusters]) / len(draws)
    filters = axes[:, :kept].conj() * np.sqrt(snrs / (1 + snrs))[..., None]
    return {
        "filters": np.ascontiguousarray(filters.swapaxes(0, 1), np.complex64),
        "offsets": (np.log(shares) - cell.antennas * np.log1p(snrs).sum(axis=1)).astype(np.float32),
    }


def _far_apart(draws: Array, count: int) -> Array:
    """(count, S) unit vectors: each is the draw that is least like those before it."""
    units = draws[: 10 * count] / np.sqrt(energy(draws[: 10 * count]) + 1e-30)[:, None]
    chosen, likeness = [], np.zeros(len(units))
    for _ in range(count):
        chosen.append(units[likeness.argmin()])
        likeness = np.maximum(likeness, np.abs(units @ chosen[-1].conj()))
    return np.array(chosen)


def _directions(cluster: Array) -> tuple[Array, Array]:
    """The strongest variances of (n, S) draws, and their (R, S) directions."""
    variances, axes = np.linalg.eigh(cluster.T @ cluster.conj() / len(cluster))
    return np.maximum(variances[::-1][:MOST_DIRECTIONS], 0), axes.T[::-1][:MOST_DIRECTIONS]


MATCHED = judged_kind(
    Options, lambda cell, options, arrays: MatchedBank(arrays["filters"], arrays["offsets"]), fit_bank
)
