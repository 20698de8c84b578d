"""Which Zadoff-Chu roots and cyclic shifts a cell's preambles are."""

import itertools
import json
from collections.abc import Iterator
from importlib.resources import files

import numpy as np

from otfs_sim.link.ramps import phasor
from receiver.arrays import Array

TABLES = json.loads((files(__package__) / "tables.json").read_bytes())
LONG = 839


def roots(length: int) -> list[int]:
    """In logical order, where u is followed by P − u."""
    firsts = TABLES["long_roots"] if length == LONG else range(1, length // 2 + 1)
    return [root for first in firsts for root in (first, length - first)]


def cell(length: int, root_index: int, zone: int, restricted_set: str) -> Iterator[tuple[int, int]]:
    """Each preamble's root and shift: by rising shift, and then by rising logical root."""
    order = roots(length)
    for root in order[root_index:] + order[:root_index]:
        yield from zip(itertools.repeat(root), cyclic_shifts(length, root, zone, restricted_set))


def zadoff_chu(length: int, root: Array, shift: Array) -> Array:
    """(n, P): x_u[(i + C) mod P], with x_u[i] = exp(−jπ u i (i + 1) / P)."""
    index = (np.arange(length) + shift[:, None]) % length
    return phasor(root[:, None] * (index * (index + 1) // 2) % length / -length)


def cyclic_shifts(length: int, root: int, zone: int, restricted_set: str) -> list[int]:
    """A root's shifts C_v, for N_CS = `zone`.

    A Doppler of one subcarrier moves the correlation's peak by d. A restricted set keeps the zones apart from their
    images at ±d (set A), and at ±2d too (set B). They come in g groups of n, s apart, with some more in the gaps.
    """
    if restricted_set == "none":
        return list(range(0, length - zone + 1, zone)) if zone else [0]
    inverse = pow(root, -1, length)
    p, d = length, min(inverse, length - inverse)
    # Each case of the standard gives the room for a group's shifts, what s adds to them, the span that the groups
    # fill, and the span that the leftover shifts end at.
    images = 2 if restricted_set == "A" else 4
    extra = 0
    if zone <= d < p / (images + 1):
        room, gap, span, end = d, images * d, p, p - images * d
    elif p / (images + 1) <= d <= (p - zone) / images:
        room = gap = p - images * d
        span, end = d, None
    elif restricted_set == "A":
        return []
    elif (p + zone) / 4 <= d < 2 * p / 7:
        room, gap, span, end, extra = 4 * d - p, 4 * d - p, d, p - 3 * d, 2
    elif 2 * p / 7 <= d <= (p - zone) / 3:
        room, gap, span, end, extra = p - 3 * d, p - 3 * d, d, 4 * d - p, 1
    elif (p + zone) / 3 <= d < 2 * p / 5:
        room, gap, span, end = 3 * d - p, 3 * d - p, d, p - 2 * d
    elif 2 * p / 5 <= d <= (p - zone) / 2:
        room, gap, span, end = p - 2 * d, 2 * (p - 2 * d), p - d, 3 * d - p
    else:
        return []
    n = room // zone
    s = gap + n * zone
    g = span // s
    n1 = min(max((d - g * s) // zone, 0), n) if end is None else max((end - g * s) // zone, 0)
    shifts = [s * (v // n) + v % n * zone for v in range(n * g + n1)]
    if extra:
        left, filled = d - g * s, g * s
        n2 = min(left, room - n1 * zone) // zone
        second = (p - 3 * d if extra == 2 else d) + filled + n1 * zone
        n3 = (room - n1 * zone if n1 else left) // zone - n2 if extra == 2 else 0
        shifts += [second + j * zone for j in range(n2)] + [p - 2 * d + filled + (n2 + j) * zone for j in range(n3)]
    return shifts
