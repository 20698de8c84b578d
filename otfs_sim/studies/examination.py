"""Examine a plug-in on one link, before spending a simulation on it."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from otfs_sim.link.frames import Link
from otfs_sim.reception.view import view
from otfs_sim.scenario.load import load
from receiver.arrays import energy
from receiver.denoisers.sgl import SparseGroupLasso
from receiver.detectors.preparation import prepare
from receiver.errors import InputError
from receiver.evolution.state import Draws, Evolution, state_evolution
from receiver.evolution.tuning import tune
from receiver.model import Cell, Denoiser
from receiver.plugins.checks import LARGEST_JUMP, examine
from receiver.plugins.handle import Plugin
from receiver.plugins.recipe import Recipe

LABEL = "checked"
RISK_LEVELS_DB = (0, -5, -10, -15, -20, -30)
"""Noise powers for the risk curve, relative to that of AMP's first step."""


@dataclass(frozen=True, repr=False)
class Report:
    """What `check` found. Print it."""

    lines: tuple[str, ...]
    problems: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.problems

    def __repr__(self) -> str:
        verdict = [f"FAILED: {problem}." for problem in self.problems] or ["Passed."]
        return "\n".join([*self.lines, "", *verdict])


def check(plugin: Any, scenario: Any = "massive-access", *, set: Any = (), options: Any = None) -> Report:
    """Examine FILE.py:NAME, module:NAME or a callable, with its `options`, at the middle point of a scenario.

    A plug-in that raises, or returns a wrong shape, type or value, is an `InputError`. One that runs but would mislead
    AMP gives a report whose `passed` is false.
    """
    located = Plugin.locate(plugin)
    table = {"type": located.spec or plugin, **(options or {})}
    loaded = load(scenario, set=set, detectors={LABEL: table})
    point = loaded.points[len(loaded.points) // 2]
    if not point.detectors:
        raise InputError(f"{loaded.name} has no link to check a plug-in on; name another scenario")
    cell = view(Link(point.link), point.detectors[0], point.detection).cell
    recipe = Recipe.read(located, point.detectors[0].options.model_extra or {})
    where = "".join(f", {key} = {value}" for key, value in point.values.items())
    title = f"{located.name} on {loaded.name}{where}"
    if recipe.is_detector:
        return Report((title, "", *_detector_lines(recipe, cell)))

    examine(recipe.denoiser(cell, **recipe.midpoints), cell, np.random.default_rng(0))  # Faults first, tuning after.
    tuned = tune(lambda **values: recipe.denoiser(cell, **values), recipe.ranges, cell, recipe.solver.iterations)
    denoiser = recipe.denoiser(cell, **tuned)
    found = examine(denoiser, cell, np.random.default_rng(0))
    sgl = SparseGroupLasso(**prepare("sgl", {}, cell, 0.1).parameters)
    draws = Draws.of(cell, separable=False, entries=1)
    own, builtin = (_milliseconds(draws.denoise, each, np.eye(cell.antennas) / 100, 0) for each in (denoiser, sgl))
    stated = "" if found.stated is None else f"; it states {found.stated:.3g}"
    rows = {
        "shape": f"({cell.groups}, {cell.size * cell.antennas}) in and out",
        "type": "complex",
        "values": f"finite and {'repeatable' if found.repeatable else 'NOT repeatable'}",
        "divergence": f"{found.probed:.3g} by the probe{stated}",
        "continuity": f"JUMPS by {found.jump:.2g} tau" if found.jump > LARGEST_JUMP else "continuous",
        "cost": f"{own / len(draws.x):.2g} ms a step; the built-in SGL takes {builtin / len(draws.x):.2g} ms",
    } | {key: f"{value:.3g}, tuned" for key, value in tuned.items()}
    lines = [f"  {name:<11} {text}" for name, text in rows.items()]
    risk = _risk_lines((denoiser, sgl), cell, recipe.solver.iterations) if cell.load else ()
    return Report((title, "", *lines, "", *risk), tuple(found.problems))


def _risk_lines(denoisers: tuple[Denoiser, Denoiser], cell: Cell, iterations: int) -> Iterator[str]:
    """One step's error at each noise level, and where state evolution says that the steps end."""
    evolution = Evolution(Draws.of(cell, separable=False, entries=2**17))
    yield f"  {'risk (NMSE, dB)':<18}{'plug-in':>9}{'tuned SGL':>11}"
    for level in RISK_LEVELS_DB:
        noise = evolution.covariance(evolution.start) * 10 ** (level / 10)
        errors = [evolution.draws.error(evolution.draws.denoise(each, noise, 0)) for each in denoisers]
        yield _row(f"tau = {noise[0, 0].real ** 0.5:.3g}", [np.trace(e).real / evolution.energy for e in errors])
    yield _row("predicted for AMP", [state_evolution(each, cell, iterations)[0][-1] for each in denoisers])


def _detector_lines(recipe: Recipe, cell: Cell) -> Iterator[str]:
    detector, frames = recipe.detector(cell), cell.frames(np.random.default_rng(0))
    start = time.perf_counter()
    found = detector.detect(frames.operator, frames.y)
    cost = 1e3 * (time.perf_counter() - start) / len(frames.y)
    yield f"  shape       {found.estimate.shape} estimate, {found.score.shape} score: a whole detector"
    yield "  type        complex estimate, real score"
    yield "  values      finite"
    yield f"  cost        {cost:.2g} ms a frame"
    if frames.active.any():
        nmse = energy(found.estimate - frames.x, 0) / energy(frames.x, 0)
        yield f"  NMSE        {_decibels(nmse)} dB over {len(frames.y)} frames"


def _row(name: str, ratios: list[float]) -> str:
    return f"  {name:<18}{_decibels(ratios[0]):>9}{_decibels(ratios[1]):>11}"


def _decibels(ratio: Any) -> str:
    return f"{10 * math.log10(max(ratio, 1e-30)):.1f}" if math.isfinite(ratio) else "diverges"


def _milliseconds(function: Callable[..., Any], *arguments: Any) -> float:
    """The quickest of a few calls, since the first may compile."""
    times = []
    for _ in range(4):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)
