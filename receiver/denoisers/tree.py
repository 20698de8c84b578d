"""Weigh groups against a tree of Gaussians, opening only the likely branches.

In units of the noise, node k on rung j has covariance ``LADDER[j] * C_k / √p`` on each of p antennas. Groups are
(n, 2p, S), each antenna's real and then imaginary part, and each Gaussian is diagonal in its own real basis. Only
its R strongest directions are kept apart. The rest share one variance, so they need no projection.
"""

from typing import NamedTuple

import numpy as np

from receiver.arrays import FEW, Array, times
from receiver.compiled import njit
from receiver.denoisers.ladder import DESIGN_RUNG, LADDER, antenna_snr, decay
from receiver.denoisers.prior import Prior

OPEN_ABOVE = 0.02  # a node with more posterior weight than this is opened
KEPT = 0.02  # the share of its weight that an opened node keeps, for channels that fit no child
COARSER = 1.1  # sharing a variance may raise a lone user's error by this factor, which costs a crowded frame 0.05 dB
ROWS = 128  # projected at once, so that they stay in the cache
RUNGS = len(LADDER)
f32 = np.float32


class Tree(NamedTuple):
    """N nodes, level by level, so that siblings are neighbours."""

    directions: Array
    """(N, R, S): an eigenvector a row."""
    losses: Array
    """(N, R, J): 1 / (1 + snr λ), which is one minus the Wiener gain, less `rests`."""
    rests: Array
    """(N, J): the same for the other directions; zero if there are none."""
    constants: Array
    """(N, J): the log of the weight over the determinant."""
    families: Array
    """(N + 2,): the top nodes lie below entry 1, and node k's children from entry k + 1 up to entry k + 2."""
    weights: Array
    """(N, 1): their logs."""

    @classmethod
    def of(cls, prior: Prior, size: int, antennas: int, snr: float = np.inf) -> "Tree":
        """For the prior's first `size` coefficients, and as fine as users of this energy over the noise need."""
        skipped = int(len(prior.weights) > 1)  # a root with children needs no place
        weights, covariances, children = (part[skipped:] for part in prior)
        families = np.cumsum([0, max(prior.children[0], 1), *children])
        scales = np.ones(len(weights))
        for node in np.flatnonzero(children):
            scales[families[node + 1] : families[node + 2]] = scales[node] * (1 - KEPT)
        eigenvalues, bases = np.linalg.eigh(covariances[:, :size, :size])
        eigenvalues, directions = np.maximum(eigenvalues[:, ::-1], 0), bases.mT[:, ::-1]
        rank = next((r for r in range(8, size, 8) if _suffices(eigenvalues, weights * (children == 0), r, snr)), size)
        snrs = _shared(eigenvalues, rank)[:, None] * antenna_snr(antennas).astype(f32)[:, None]
        logs, losses = np.log(scales * weights).astype(f32)[:, None], 1 / (1 + snrs)
        rests = losses[..., -1] * (rank < size)
        parts = (
            directions[:, :rank],
            (losses[..., :rank] - rests[..., None]).mT,
            rests,
            logs - antennas * np.log1p(snrs).sum(axis=2),
        )
        axes, own, shared, constants = (np.ascontiguousarray(part, f32) for part in parts)
        return cls(axes, own, shared, constants, families, logs)

    def tempered(self, temper: float) -> "Tree":
        """With its determinants raised to this power."""
        return (
            self
            if temper == 1
            else self._replace(constants=self.weights + f32(temper) * (self.constants - self.weights))
        )


def _shared(eigenvalues: Array, rank: int) -> Array:
    shared = eigenvalues.copy()
    shared[:, rank:] = eigenvalues[:, rank:].sum(axis=1, keepdims=True) / max(eigenvalues.shape[1] - rank, 1)
    return shared


def _suffices(eigenvalues: Array, weights: Array, rank: int, snr: float) -> bool:
    coarse, fine = (
        weights @ (each / (1 + each * min(snr, 1e12))).sum(axis=1) for each in (_shared(eigenvalues, rank), eigenvalues)
    )
    return bool(snr < np.inf and coarse <= COARSER * fine)


class Visits(NamedTuple):
    """The M pairs of a group and a node that were evaluated. Node k's are from `starts[k]` up to `starts[k + 1]`."""

    starts: Array
    groups: Array
    """(M,)."""
    logs: Array
    """(M, J): the log of weight times density."""


def search(tree: Tree, r: Array) -> tuple[Visits, Array]:
    """The visits, and each group's log likelihood (n, J) on each rung."""
    visits = Visits(*_descend(*tree[:5], r))
    return visits, _log_sums(visits.groups, visits.logs, len(r))


@njit(cache=True, fastmath=True)
def _project(r: Array, groups: Array, directions: Array) -> Array:
    """(groups · 2p, directions)."""
    _, parts, size = r.shape
    rows = np.empty((len(groups) * parts, size), np.float32)
    for n, g in enumerate(groups):
        for a in range(parts):
            for s in range(size):
                rows[n * parts + a, s] = r[g, a, s]
    return times(rows, directions.T)


@njit(cache=True, fastmath=True)
def _log_densities(
    directions: Array, losses: Array, rests: Array, constants: Array, r: Array, totals: Array, groups: Array
) -> Array:
    """(siblings, groups, J). `totals` are all groups' energies."""
    (_, parts, size), (siblings, rank, _) = r.shape, directions.shape
    energies = np.zeros((siblings, len(groups), rank), np.float32)
    step, family = max(ROWS // parts, 1), directions.reshape(-1, size)
    for first in range(0, len(groups), step):
        projections = _project(r, groups[first : first + step], family).reshape(-1, siblings, rank)
        for row in range(0, len(projections), 2):
            n = first + row // parts
            for k in range(siblings):
                for s in range(rank):
                    energies[k, n, s] += projections[row, k, s] ** 2 + projections[row + 1, k, s] ** 2
    logs = np.empty((siblings, len(groups), RUNGS), np.float32)
    rungs = losses.shape[2]  # a loop of known length would be unrolled, and not vectorised
    for k in range(siblings):
        if len(groups) > FEW:
            np.dot(energies[k], losses[k], logs[k])
        for n, g in enumerate(groups):
            row = logs[k, n]
            if len(groups) <= FEW:
                row[:] = 0
                for s in range(rank):
                    power, loss = energies[k, n, s], losses[k, s]
                    for j in range(rungs):
                        row[j] += power * loss[j]
            for j in range(rungs):
                row[j] = constants[k, j] - row[j] - rests[k, j] * totals[g]
    return logs


@njit(cache=True, fastmath=True, error_model="numpy")
def _shares(logs: Array, shares: Array, idle_offset: np.float32) -> Array:
    """(siblings, groups): each group's share in the family, divided among the siblings and, at the top, being idle."""
    siblings, count, _ = logs.shape
    odds = np.empty((siblings, count), np.float32)
    for n in range(count):
        peak = idle = logs[0, n, 0] + idle_offset
        for k in range(siblings):
            peak = max(peak, logs[k, n, DESIGN_RUNG])
        total = decay(idle - peak)
        for k in range(siblings):
            odds[k, n] = decay(logs[k, n, DESIGN_RUNG] - peak)
            total += odds[k, n]
        for k in range(siblings):
            odds[k, n] *= shares[n] / total
    return odds


@njit(cache=True)
def _open(groups: Array, shares: Array, logs: Array) -> tuple[Array, Array]:
    """The groups that go on to a node's children, and their shares. The node keeps `KEPT` of each."""
    opened, within, count = np.empty_like(groups), np.empty_like(shares), 0
    for n in range(len(groups)):
        if shares[n] > OPEN_ABOVE:
            opened[count], within[count] = groups[n], shares[n]
            count += 1
            for j in range(RUNGS):
                logs[n, j] += f32(np.log(KEPT))
    return opened[:count], within[:count]


@njit(cache=True, fastmath=True)
def _descend(
    directions: Array, losses: Array, rests: Array, constants: Array, families: Array, r: Array
) -> tuple[Array, Array, Array]:
    queue = [(0, np.arange(len(r)), np.ones(len(r), np.float32))]  # a family, its groups, and their shares in it
    found, counts = [], np.zeros(len(directions) + 1, np.int64)
    totals = (r * r).reshape(len(r), -1).sum(axis=1)
    for family, groups, shares in queue:  # which grows meanwhile
        low, high = families[family], families[family + 1]
        logs = _log_densities(
            directions[low:high], losses[low:high], rests[low:high], constants[low:high], r, totals, groups
        )
        found.append(logs)
        counts[low + 1 : high + 1] = len(groups)
        if families[low + 1] == families[high + 1]:  # all leaves
            continue
        odds = _shares(logs, shares, -constants[0, 0] if family == 0 else f32(-1e30))
        for k in range(high - low):
            if families[low + k + 1] < families[low + k + 2]:
                opened, within = _open(groups, odds[k], logs[k])
                if len(opened):
                    queue.append((low + k + 1, opened, within))
    starts = np.cumsum(counts)
    visitors, joined = np.empty(starts[-1], np.int64), np.empty((starts[-1], RUNGS), np.float32)
    for index, (family, groups, _) in enumerate(queue):
        logs = found[index]
        for k in range(len(logs)):
            for n, g in enumerate(groups):
                m = starts[families[family] + k] + n
                visitors[m] = g
                for j in range(RUNGS):
                    joined[m, j] = logs[k, n, j]
    return starts, visitors, joined


@njit(cache=True, fastmath=True, error_model="numpy")
def _log_sums(groups: Array, logs: Array, count: int) -> Array:
    peaks, sums = np.full((count, RUNGS), -1e30, np.float32), np.zeros((count, RUNGS), np.float32)
    rungs = logs.shape[1]  # a loop of known length would be unrolled, and not vectorised
    for m, g in enumerate(groups):
        peak, row = peaks[g], logs[m]
        for j in range(rungs):
            peak[j] = max(peak[j], row[j])
    for m, g in enumerate(groups):
        peak, row, total = peaks[g], logs[m], sums[g]
        for j in range(rungs):
            total[j] += decay(row[j] - peak[j])
    return peaks.astype(np.float64) + np.log(sums)
