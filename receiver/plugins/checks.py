"""Finding a plug-in's faults on one frame, before any work depends on it."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from receiver.arrays import Array, complex_normal, energy
from receiver.model import Cell
from receiver.plugins.denoiser import PluginDenoiser
from receiver.plugins.handle import Plugin
from receiver.plugins.recipe import Recipe

LARGEST_JUMP = 0.02
"""In units of tau. A continuous denoiser measures a hundred times less."""


@dataclass(frozen=True)
class Findings:
    """What a denoiser does that is legal but misleads AMP."""

    repeatable: bool
    jump: float
    """The largest discontinuity found, in units of tau."""
    probed: complex
    stated: complex | None
    """The mean Wirtinger derivative by the probe, and by the plug-in's own account if it gives one."""
    agrees: bool

    @property
    def problems(self) -> list[str]:
        """Without figures, so that a sweep warns of each once."""
        found = []
        if not self.repeatable:
            found.append("two calls with the same input gave different estimates, so it cannot be differentiated")
        elif self.jump > LARGEST_JUMP:
            found.append(
                "it is discontinuous: its output jumps, as hard thresholding does. "
                "State evolution and the false-alarm rate hold only for a continuous denoiser"
            )
        if not self.agrees:
            found.append(
                "the divergence that it states disagrees with the probe's. "
                "The divergence is the mean, not the sum, over all entries of (∂/∂Re r − j ∂/∂Im r)/2"
            )
        return found


def precheck(plugin: Plugin, options: dict[str, Any], cell: Cell) -> None:
    """Refuse a plug-in that cannot work, and warn of one whose results would mislead."""
    recipe = Recipe.read(plugin, options)
    rng = np.random.default_rng(0)
    if recipe.is_detector:
        frames = cell.frames(rng)
        recipe.detector(cell).detect(frames.operator.take(np.arange(1)), frames.y[:1])
        return
    for problem in examine(recipe.denoiser(cell, **recipe.midpoints), cell, rng).problems:
        warnings.warn(f"plug-in {plugin.name}: {problem}. `otfs-sim check` gives the figures.", stacklevel=2)


def examine(denoiser: PluginDenoiser, cell: Cell, rng: np.random.Generator) -> Findings:
    """Try a denoiser at noise levels that AMP passes through. A wrong shape, type or value raises."""
    x = draw_frame(cell, rng)
    noise = complex_normal(rng, *x.shape)
    first = np.array([first_tau(cell, x)], np.float32)
    for tau in (first, first / 30):
        denoiser.score(x + tau * noise, float(tau[0]))
    tau = first / 3
    r = x + tau * noise
    estimate, stated, _ = denoiser.evaluate(r, tau, 0)
    repeatable = np.allclose(denoiser.evaluate(r, tau, 0).estimate, estimate, rtol=1e-5, atol=1e-4 * tau[0])
    probes = np.array([denoiser.probe(r, tau, 0, estimate, seed)[0] for seed in range(4)])
    probed = probes.mean(axis=0)
    # Beside the probe's own error, allow what is too little to matter in the Onsager term.
    margin = (
        0.05 * np.abs(probed).max() + 3 * probes.std(axis=0).max() + 0.02 * cell.samples / (cell.groups * cell.size)
    )
    # A long walk crosses every threshold, and a short one shows small jumps that large bends would hide.
    end = x + 2 * tau * noise
    starts = tau * noise / 4, end + tau * complex_normal(rng, *x.shape) / 2
    return Findings(
        repeatable,
        max(_largest_jump(denoiser, start, end, tau) for start in starts),
        complex(np.diag(probed).mean()),
        None if stated is None else complex(np.diag(stated[0]).mean()),
        stated is None or bool(np.abs(stated[0] - probed).max() <= margin),
    )


def draw_frame(cell: Cell, rng: np.random.Generator) -> Array:
    """(1, G, S, p): coefficients at the mean load, with at least one preamble in use."""
    used = rng.choice(cell.groups, min(max(round(cell.load), 1), cell.groups), replace=False)
    x = np.zeros((1, cell.groups, cell.size, cell.antennas), np.complex64)
    x[0, used] = cell.draw(rng, len(used))
    return x


def first_tau(cell: Cell, x: Array) -> float:
    """The noise level of AMP's first step."""
    return math.sqrt(cell.noise_power + energy(x).mean() / (cell.samples * cell.antennas))


def _largest_jump(denoiser: PluginDenoiser, start: Array, end: Array, tau: Array) -> float:
    """Walk from one input to another, and zoom in on the step that is least like the others.

    A bend or a kink fades as the steps shorten. A jump keeps its height.
    """
    steps = 8
    for _ in range(7):
        path = np.linspace(start, end, steps + 1, dtype=np.complex64)
        changes = np.diff([denoiser.evaluate(r, tau, 0).estimate.reshape(-1) for r in path], axis=0)
        oddness = np.abs(changes - changes.mean(axis=0)).max(axis=1)
        start, end = path[oddness.argmax() :][:2]
    return float(np.abs(changes).max() / tau[0])
