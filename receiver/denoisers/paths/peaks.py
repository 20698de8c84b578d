"""A clear path, fitted between the mesh's points. `rest` is a (J, I, p) table: what no path has explained yet."""

from typing import Any, NamedTuple

import numpy as np

from receiver.arrays import Array
from receiver.compiled import njit
from receiver.denoisers.paths.mesh import Directions, Mesh, Ruler

c64, f32 = np.complex64, np.float32
LONGEST_STEP = 0.3
"""Of a bin or a beam: further than this, a straight line is no guide to an atom."""
MOST_ROUNDS, PROGRESS = 30, 0.03
"""Close paths part slowly. Rounds go on while each takes a unit of noise and this share of the misfit."""


class Peaks(NamedTuple):
    """Room for one group's clear paths."""

    places: Array
    """(n, 4): Doppler, delay and two direction cosines."""
    atoms: Array
    """(n, J + I + p): the three unit vectors whose outer product is the path, end to end."""
    means: Array
    """(n, J, I, p)."""

    @classmethod
    def of(cls, count: int, shape: tuple[int, ...]) -> "Peaks":
        return cls(np.zeros((count, 4)), np.zeros((count, sum(shape)), c64), np.zeros((count, *shape), c64))


@njit(cache=True, fastmath=True)
def _inner(a: Array, b: Array) -> Any:
    total = c64(0)
    for n in range(len(a)):
        total += a[n].conjugate() * b[n]
    return total


@njit(cache=True, fastmath=True, error_model="numpy")
def _normalise(a: Array) -> float:
    scale = f32(1) / np.sqrt(_inner(a, a).real + f32(1e-30))
    for n in range(len(a)):
        a[n] *= scale
    return scale


@njit(cache=True, fastmath=True, error_model="numpy")
def _step(atom: Array, slope: Array, seen: Array, most: float) -> float:
    """The Gauss-Newton step along `slope` that best fits a multiple of the unit `atom` to `seen`."""
    gain, along = _inner(atom, seen), _inner(atom, slope)
    pull = ((_inner(slope, seen) - along.conjugate() * gain) * gain.conjugate()).real
    stiffness = (_inner(slope, slope).real - abs(along) ** 2) * abs(gain) ** 2
    return min(max(pull / (stiffness + 1e-30), -most), most)


@njit(cache=True, fastmath=True, error_model="numpy")
def _slide(axis: Ruler, place: float, atom: Array, seen: Array) -> float:
    """Move a path along delay or Doppler. Gives its new place in bins, and leaves its atom in `atom`."""
    table, first, last = axis.fine, axis.points[0], axis.points[-1]
    if len(table) == 0:
        return place
    rows = (len(table) - 1) / (last - first)
    at = (place - first) * rows
    row = min(int(at), len(table) - 2)
    slope = np.empty_like(atom)
    for n in range(len(atom)):
        slope[n] = table[row + 1, n] - table[row, n]
    at = min(max(at + _step(atom, slope, seen, LONGEST_STEP * rows), 0), len(table) - 1)
    row = min(int(at), len(table) - 2)
    for n in range(len(atom)):
        atom[n] = table[row, n] + f32(at - row) * (table[row + 1, n] - table[row, n])
    _normalise(atom)
    return first + at / rows


@njit(cache=True, fastmath=True, error_model="numpy")
def _turn(directions: Directions, cosines: Array, steering: Array, seen: Array) -> None:
    """The same for its direction, both in place."""
    if len(directions.coarse) == 0:
        for a in range(len(seen)):
            steering[a] = seen[a]
        _normalise(steering)
        return
    positions, whitener = directions.positions, directions.whitener
    plain, slope = np.empty_like(steering), np.empty_like(steering)
    for axis in range(3):  # the last pass only steers to where the steps have led
        if axis < 2 and positions[-1, axis] == 0:
            continue
        for a in range(len(plain)):
            phase = f32(np.pi * (cosines[0] * positions[a, 0] + cosines[1] * positions[a, 1]))
            plain[a] = complex(np.cos(phase), -np.sin(phase))
        for a in range(len(plain)):
            steering[a] = _inner(plain, whitener[a])
        scale = _normalise(steering)
        if axis < 2:
            for a in range(len(plain)):
                plain[a] *= c64(-1j * np.pi * positions[a, axis] * scale)
            for a in range(len(plain)):
                slope[a] = _inner(plain, whitener[a])
            cosines[axis] += _step(steering, slope, seen, 2 * LONGEST_STEP / (positions[-1, axis] + 1))


@njit(cache=True, fastmath=True, error_model="numpy")
def _refit(
    doppler: Ruler,
    delay: Ruler,
    directions: Directions,
    rest: Array,
    place: Array,
    atoms: Array,
    mean: Array,
    cost: float,
) -> None:
    """Improve one path, which `rest` includes, and write its posterior mean.

    Its fit takes in about `cost` of the noise's energy, which the mean leaves out.
    """
    dopplers, delays, antennas = rest.shape
    v, u, steering = atoms[:dopplers], atoms[dopplers : dopplers + delays], atoms[dopplers + delays :]
    beam = np.empty((dopplers, delays), c64)
    for j in range(dopplers):
        for i in range(delays):
            beam[j, i] = _inner(steering, rest[j, i])
    seen = np.zeros(len(atoms), c64)
    along_v, along_u, across = seen[:dopplers], seen[dopplers : dopplers + delays], seen[dopplers + delays :]
    for j in range(dopplers):
        along_v[j] = _inner(u, beam[j])
    place[0] = _slide(doppler, place[0], v, along_v)
    for j in range(dopplers):
        for i in range(delays):
            along_u[i] += v[j].conjugate() * beam[j, i]
    place[1] = _slide(delay, place[1], u, along_u)
    for j in range(dopplers):
        for i in range(delays):
            weight = (v[j] * u[i]).conjugate()
            for a in range(antennas):
                across[a] += weight * rest[j, i, a]
    _turn(directions, place[2:], steering, across)
    gain = _inner(steering, across)
    gain *= f32(max(1 - cost / (abs(gain) ** 2 + 1e-30), 0))
    for j in range(dopplers):
        for i in range(delays):
            weight = gain * v[j] * u[i]
            for a in range(antennas):
                mean[j, i, a] = weight * steering[a]


@njit(cache=True, fastmath=True)
def add(rest: Array, mean: Array, sign: float) -> None:
    flat, other = rest.reshape(-1).view(f32), mean.reshape(-1).view(f32)
    for n in range(len(flat)):
        flat[n] += f32(sign) * other[n]


@njit(cache=True)
def polish(mesh: Mesh, directions: Directions, rest: Array, peaks: Peaks, count: int, cost: float) -> None:
    """Refit each of the first `count` paths to what the others leave, the newest first, for as long as that pays."""
    flat, before = rest.reshape(-1), np.inf
    for _ in range(MOST_ROUNDS):
        for k in range(count - 1, -1, -1):
            add(rest, peaks.means[k], 1)
            _refit(mesh.doppler, mesh.delay, directions, rest, peaks.places[k], peaks.atoms[k], peaks.means[k], cost)
            add(rest, peaks.means[k], -1)
        left = _inner(flat, flat).real
        if count < 2 or before - left < max(1.0, PROGRESS * (left - len(flat))):
            break
        before = left


@njit(cache=True)
def seed(mesh: Mesh, directions: Directions, t: Array, row: int, cell: int, peaks: Peaks, k: int) -> None:
    """Start path k at a point of the map t."""
    delay, direction = divmod(cell, len(directions.points))
    dopplers, delays, antennas = peaks.means[k].shape
    steering = directions.coarse[direction] if len(directions.coarse) else t[row, delay * antennas :]
    place, atoms = peaks.places[k], peaks.atoms[k]
    place[0], place[1] = mesh.doppler.points[row], mesh.delay.points[delay]
    place[2], place[3] = directions.points[direction, 0], directions.points[direction, 1]
    for j in range(dopplers):
        atoms[j] = mesh.doppler.coarse[row, j]
    for i in range(delays):
        atoms[dopplers + i] = mesh.delay.coarse[delay, i]
    for a in range(antennas):
        atoms[dopplers + delays + a] = steering[a]
    peaks.means[k].fill(0)
