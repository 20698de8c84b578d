"""The posterior moments of the noise, from the nodes that a search of the tree has visited."""

import numpy as np

from receiver.arrays import Array
from receiver.compiled import njit
from receiver.denoisers.tree import ROWS, RUNGS

NEGLIGIBLE = 1e-3  # lesser posterior weights are left out; five times this triples an overloaded frame's false alarms
f32 = np.float32


@njit(cache=True, fastmath=True)
def add_moments(
    directions: Array, losses: Array, rests: Array, starts: Array, groups: Array, logs: Array,
    r: Array, offsets: Array, plain: Array, first: Array, second: Array,
) -> None:  # fmt: skip
    """Add each visit's posterior weight exp(logs + offsets), and that times the noise's E[w] and E[w wᴴ].

    `plain` (n, 3) gathers the weight, and what is only a multiple of r and of r rᴴ.
    """
    antennas, (_, rank, size), rungs = second.shape[1], directions.shape, logs.shape[1]
    chosen, kept = np.empty(ROWS, np.int64), np.empty(rungs, np.int64)
    means, squares = np.empty((ROWS, rank), np.float32), np.empty((ROWS, rank), np.float32)
    for k in range(len(directions)):
        count = 0
        for m in range(starts[k], starts[k + 1]):
            g, found = groups[m], 0
            for j in range(1, RUNGS):  # without a branch, which would be guessed wrong
                kept[found] = j
                found += logs[m, j] + offsets[g, j] > np.log(NEGLIGIBLE)
            if found:
                variance = f32(0)
                for s in range(rank):
                    means[count, s] = squares[count, s] = 0
                for index in range(found):
                    j = kept[index]
                    weight, rest = np.exp(f32(logs[m, j] + offsets[g, j])), rests[k, j]
                    plain[g, 0] += weight
                    plain[g, 1] += weight * rest
                    plain[g, 2] += weight * rest * rest
                    variance += weight * size * (f32(1) - rest)
                    for s in range(rank):
                        loss = weight * losses[k, s, j]
                        variance -= loss
                        means[count, s] += loss
                        squares[count, s] += loss * (losses[k, s, j] + rest + rest)
                for a in range(antennas):
                    second[g, a, a] += variance
                chosen[count] = g
                count += 1
            if count == ROWS or (count and m == starts[k + 1] - 1):
                _add_node(directions[k], r, chosen[:count], means, squares, first, second)
                count = 0


@njit(cache=True, fastmath=True)
def _add_node(
    directions: Array, r: Array, groups: Array, means: Array, squares: Array, first: Array, second: Array
) -> None:
    """`means` and `squares` are each group's losses, and their squares, summed over the weighted rungs.

    A node has too few groups for BLAS, whose calls would cost more than their work.
    """
    (_, parts, size), rank = r.shape, len(directions)
    projections = np.empty((parts, rank), np.float32)
    for n, g in enumerate(groups):
        for a in range(0, parts, 2):
            real_in, imag_in, real_out, imag_out = r[g, a], r[g, a + 1], first[g, a], first[g, a + 1]
            for d in range(rank):
                direction, u, v = directions[d], f32(0), f32(0)
                for s in range(size):
                    u += direction[s] * real_in[s]
                    v += direction[s] * imag_in[s]
                projections[a, d], projections[a + 1, d] = u, v
                u, v = u * means[n, d], v * means[n, d]
                for s in range(size):
                    real_out[s] += u * direction[s]
                    imag_out[s] += v * direction[s]
        for a in range(0, parts, 2):
            for b in range(0, parts, 2):
                real = imag = f32(0)
                for d in range(rank):
                    u, v, x, y = projections[a, d], projections[a + 1, d], projections[b, d], projections[b + 1, d]
                    real += squares[n, d] * (u * x + v * y)
                    imag += squares[n, d] * (v * x - u * y)
                second[g, a // 2, b // 2] += complex(real, imag)
