"""A group as a sum of single effects (Wang, Sarkar, Carbonetto and Stephens, 2020).

In unit noise, a path of CN(0, γ) gain at a point with correlation t has the Bayes factor exp(|t|² γ/(1 + γ))/(1 + γ).
Its posterior over the mesh is the softmax of that. Paths are taken one by one, each from what the earlier ones leave:

- a clear path is moved off the mesh to its peak, and refitted as others are found beside it;
- a faint one is averaged over its posterior;
- the rest are a haze, Gaussian with the covariance of one more path, which is what serves rich clusters.
"""

from typing import NamedTuple

import numpy as np

from receiver.arrays import Array
from receiver.compiled import njit
from receiver.denoisers.paths.maps import correlate, gather, softmax, square, weigh
from receiver.denoisers.paths.mesh import DENSITY, Directions, Mesh
from receiver.denoisers.paths.peaks import Peaks, add, polish, seed
from receiver.denoisers.paths.scatter import Scatter

f32 = np.float32
MOST_PATHS = 16
DECAY = 0.5
"""Each path is expected to hold this share of the energy that the earlier ones leave."""
STRONGEST = 0.6
"""The share of a user's energy that its strongest path is taken to hold."""
EXISTS = 0.9
"""The prior chance of each path after the first."""
CLEAR = 7.0
"""From this SNR on, a posterior is narrower than the mesh."""
FAINT = 8.0
"""Paths expected below this SNR are left to the haze, unless the last one stood out."""


class Explained(NamedTuple):
    estimates: Array
    """(n, J, I, p): each group's posterior mean, given that it is in use."""
    evidence: Array
    """(n,): the log Bayes factor for that."""
    freedom: Array
    """(n, directions): roughly how many complex degrees of freedom its fit spends towards each."""
    clear: Array
    """(n,): how many clear paths it has."""


@njit(cache=True)
def explain(
    mesh: Mesh, directions: Directions, scatter: Scatter, peaks: Peaks, tables: Array, least: float, leave: float
) -> Explained:
    """Of (n, J, I, p) tables in unit noise. A user's energy is taken to be at least `least`.

    A group whose first path has a log Bayes factor under `leave` is left at zero. `peaks` ends with the last group's.
    """
    count, shape = len(tables), (len(mesh.delay.points), len(directions.points))
    found = Explained(
        np.zeros_like(tables), np.zeros(count), np.zeros((count, shape[1]), f32), np.zeros(count, np.intp)
    )
    matched = np.conj(mesh.doppler.coarse), np.conj(mesh.delay.coarse), np.conj(directions.coarse)
    size = len(mesh.doppler.points), shape[0] * shape[1]
    room = np.empty(size, f32), np.empty(size, f32), np.empty(size[1], f32), np.empty_like(tables[0])
    for g in range(count):
        rest = tables[g].copy()
        found.evidence[g], found.clear[g] = _explain(
            mesh, directions, scatter, peaks, matched, room, rest, found.freedom[g], least, leave
        )
        add(found.estimates[g], tables[g], 1)
        add(found.estimates[g], rest, -1)
    return found


@njit(cache=True, error_model="numpy")
def _explain(
    mesh: Mesh,
    directions: Directions,
    scatter: Scatter,
    peaks: Peaks,
    matched: tuple[Array, Array, Array],
    room: tuple[Array, Array, Array, Array],
    rest: Array,
    freedom: Array,
    least: float,
    leave: float,
) -> tuple[float, np.intp]:
    """Take one group's paths out of `rest`. Gives its evidence, and how many are clear."""
    powers, weights, likelihood, mean = room
    atoms, gains = (mesh.doppler.coarse, mesh.delay.coarse, directions.coarse), directions.gains
    pooled, spans = 1 if len(directions.coarse) else rest.shape[2], directions.positions[-1]
    axes = (len(mesh.doppler.fine) > 0) + (len(mesh.delay.fine) > 0) + (spans[0] > 0) + (spans[1] > 0)
    cost = gains + axes / 2  # complex degrees of freedom of a path: its gains and its place
    belief, motion, prior = scatter.belief, scatter.motion, scatter.opening
    evidence, expected, clear, last = 0.0, 0.0, np.intp(0), False
    for k in range(len(peaks.means) + 1):
        t, shifts = correlate(*matched, rest), np.dot(motion, scatter.dopplers)
        top = square(t, pooled, powers)
        if last or k == len(peaks.means):
            level = _haze(powers, weights, shifts, prior, gains, DENSITY**axes, freedom.sum())
            weigh(t, weights, shifts, prior, level)
            gather(*atoms, t, mean)
            add(rest, mean, -1)
            break
        expected = DECAY * (expected if k else max(least, (top - cost) / STRONGEST))
        snr = max(expected, top - cost - CLEAR) / gains  # a path may be far stronger than expected
        slope = snr / (1 + snr)
        softmax(powers, top, slope, shifts, weights, likelihood)
        total, chance = np.dot(prior, likelihood), EXISTS if k else 1.0
        log_factor = slope * top - gains * np.log1p(snr) + np.log(total)
        with_odds = np.logaddexp(np.log(1 - chance), np.log(chance) + log_factor)
        evidence += with_odds
        if k == 0 and log_factor < leave:
            break
        exists = chance * np.exp(log_factor - with_odds)
        scale = exists / total
        row, cell = _likeliest(weights, shifts, prior, likelihood)
        if log_factor > 2 and slope * top - (gains - 1) * np.log1p(snr) > CLEAR:
            seed(mesh, directions, t, row, cell, peaks, clear)
            clear += 1
            polish(mesh, directions, rest, peaks, clear, cost)
            spent = cost
        else:
            weigh(t, weights, shifts, prior, slope * scale)
            gather(*atoms, t, mean)
            add(rest, mean, -1)
            spent = slope * cost * exists
        for n in range(len(prior)):
            freedom[n % len(freedom)] += spent / total * prior[n] * likelihood[n]
        heard = np.dot(np.dot(scatter.delays, likelihood.reshape(-1, len(freedom))), scatter.directions.T)
        belief = _updated(belief.reshape(-1), heard.reshape(-1), scale, exists).reshape(belief.shape)
        motion = _updated(motion, np.dot(scatter.dopplers, np.dot(weights, prior)), scale, exists)
        prior = np.dot(np.dot(scatter.delays.T, belief), scatter.directions).reshape(-1)
        last = log_factor < 1 and (DECAY * expected < FAINT * gains or exists < 0.2)
        if last:
            polish(mesh, directions, rest, peaks, clear, cost)
    return evidence, clear


@njit(cache=True)
def _likeliest(weights: Array, shifts: Array, prior: Array, likelihood: Array) -> tuple[int, int]:
    row = cell = 0
    for n in range(len(prior)):
        if prior[n] * likelihood[n] > prior[cell] * likelihood[cell]:
            cell = n
    for v in range(len(shifts)):
        if shifts[v] * weights[v, cell] > shifts[row] * weights[row, cell]:
            row = v
    return row, cell


@njit(cache=True, fastmath=True, error_model="numpy")
def _updated(belief: Array, heard: Array, scale: float, exists: float) -> Array:
    """Bayes' rule for the law that a user's paths follow, given one path that may not exist."""
    updated, total = np.empty_like(belief), f32(0)
    for n in range(len(belief)):
        updated[n] = belief[n] * (f32(1 - exists + 1e-6) + f32(scale) * heard[n]) + f32(1e-20)
        total += updated[n]
    for n in range(len(belief)):
        updated[n] /= total
    return updated


@njit(cache=True, fastmath=True, error_model="numpy")
def _haze(powers: Array, weights: Array, shifts: Array, prior: Array, gains: float, crowd: int, spent: float) -> float:
    """The haze's energy for each gain, by the method of moments, and in `weights` 1/(1 + SNR) at each point.

    `crowd` points share one dimension. The paths have `spent` some dimensions, and taken their noise with them.
    """
    overlap = crowd * np.dot(shifts, shifts) * np.dot(prior, prior)
    level = max((np.dot(np.dot(shifts, powers), prior) - gains) / overlap + spent, 0) / gains
    for v in range(len(shifts)):
        row, factor = weights[v], f32(level * crowd * shifts[v])
        for n in range(len(prior)):
            row[n] = f32(1) / (f32(1) + factor * prior[n])
    return level
