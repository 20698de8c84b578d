"""Run a solver's step on a batch, dropping each frame once it has converged or blown up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from receiver.arrays import Array, covariance, energy
from receiver.model import Denoiser, Operator, Watch

ITERATIONS, TOLERANCE = 100, 0.015
PRECISION = 1e-10
"""Noise is taken to be at least this share of the received power: below it, complex64 rounding is no longer small."""
CACHE = 10 * 2**20
"""Frames whose own matrices take more bytes than this go on in two halves, one after the other."""


class State(NamedTuple):
    """What a step hands to the next, frames first."""

    y: Array
    floor: Array
    """(B, p, p): the least noise covariance."""
    x: Array
    """The estimate: the denoiser's output for r."""
    r: Array
    z: Array
    """The filtered residual that made r, as r = (a point) + Aᴴz."""
    memory: tuple[Array, ...] = ()
    """The solver's own; empty before the first step."""

    def take(self, frames: Array) -> "State":
        y, floor, x, r, z = (values[frames] for values in self[:-1])
        return State(y, floor, x, r, z, tuple(values[frames] for values in self.memory))

    def noise(self, z: Array) -> Array:
        """(B, p, p): the covariance of Aᴴz."""
        return covariance(z) + self.floor


Solver = Callable[[Operator, Denoiser, State, int], State]


class _Run(NamedTuple):
    """Frames that iterate together."""

    iteration: int
    operator: Operator
    state: State
    frames: Array
    earlier: Array
    """x, a period ago."""
    least: Array
    """The residual's least energy so far."""

    def take(self, some: Array) -> "_Run":
        arrays = self.frames[some], self.earlier[some], self.least[some]
        return _Run(self.iteration, self.operator.take(some), self.state.take(some), *arrays)


@dataclass(frozen=True)
class Solution:
    """The last step's x, r and z for each frame, as in `State`; all zero for a frame that diverged."""

    x: Array
    r: Array
    z: Array
    floor: Array
    iterations: Array
    diverged: Array
    echo: Array | float = 0.0
    """(B, 1, 1, 1): how much of a group's own estimate comes back in its r, as noise, times L."""
    removed: Array | float = 1.0
    """(B, G, 1, 1): the share of each group's x that z no longer holds."""


def least_noise(y: Array) -> Array:
    """(B, p, p): the covariance of y's rounding."""
    power = PRECISION * energy(y) / y[0].size + 1e-30
    return power[:, None, None] * np.eye(y.shape[2], dtype=np.float32)


def solve(
    solver: Solver,
    operator: Operator,
    y: Array,
    denoiser: Denoiser,
    iterations: int = ITERATIONS,
    tolerance: float = TOLERANCE,
    watch: Watch | None = None,
) -> Solution:
    """Estimate x from y (B, L, p), starting at zero.

    A frame has converged when the residual's energy has changed by less than `tolerance` over the last quarter of its
    iterations, which sees a slow drift that no single step shows, and x has all but stopped. It has diverged if that
    energy ends above four times its least.
    """
    frames, samples, antennas = y.shape
    y = np.asarray(y, np.complex64)
    floor = least_noise(y)
    start = np.zeros((frames, *operator.shape[1:], antennas), np.complex64)
    x, r, z = np.zeros_like(start), np.zeros_like(start), np.zeros_like(y)
    solution = Solution(x, r, z, floor, np.zeros(frames, int), np.zeros(frames, bool))
    history, period = np.zeros((iterations, frames), np.float32), denoiser.period
    least = np.full(frames, np.inf, np.float32)
    waiting = [_Run(0, operator, State(y, floor, start, start, y), np.arange(frames), start, least)]
    while waiting:
        first, operator, state, running, earlier, least = waiting.pop()
        rounding = samples * antennas * floor[running, 0, 0]
        for iteration in range(first, iterations):
            state = solver(operator, denoiser, state, iteration)
            if watch:
                watch(iteration, running, state.x)
            history[iteration, running] = residual = energy(state.z) + rounding
            least = np.fmin(least, residual)
            done = ~(residual < 1e4 * least) | (iteration == iterations - 1)
            # Compare whole periods apart, at the cap's phase, since the error swings within a period.
            if tolerance and (iterations - 1 - iteration) % period == 0:
                if iteration >= period:
                    before = history[iteration - period * max((iteration + 1) // (4 * period), 1), running]
                    still = energy(state.x - earlier) <= tolerance / 10 * np.clip(
                        energy(state.x), residual / 100, residual
                    )
                    done |= still & (np.abs(residual - before) <= tolerance * residual)
                earlier = state.x
            crowded = len(running) > 1 and getattr(operator, "nbytes", 0) > CACHE
            if crowded or done.any():
                sound = done & (residual <= 4 * least) & np.isfinite(energy(state.x))
                kept = running[sound]
                x[kept], r[kept], z[kept] = state.x[sound], state.r[sound], state.z[sound]
                solution.iterations[running[done]] = iteration + 1
                solution.diverged[running[done & ~sound]] = True
                run = _Run(iteration + 1, operator, state, running, earlier, least)
                waiting += [run.take(some) for some in np.array_split(np.flatnonzero(~done), 1 + crowded) if len(some)]
                break
    return solution
