"""From a denoiser to a detector: tune it, find its threshold, and predict how it will do."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from receiver.activity.law import Calibrated, IdleLaw, calibrate
from receiver.activity.whitening import inverse_root, whiten
from receiver.arrays import Array, Arrays, complex_normal, deviation, mix_antennas, prefixed, unprefixed
from receiver.denoisers.real_axis import OnRealAxis
from receiver.evolution.state import scattered, state_evolution
from receiver.evolution.tuning import Build, Ranges, recovery_limit, rough_evolution, tune
from receiver.model import Cell, Denoiser, Detection, Kind, Operator, Prediction, Prepared, Watch
from receiver.settings import Options
from receiver.solvers import SOLVERS
from receiver.solvers.loop import ITERATIONS, TOLERANCE, solve


class Iterative(Options):
    solver: Literal["amp", "plain-amp", "ista", "fista", "vamp"] = Field(
        "amp", description="The iteration around the denoiser. `plain-amp` is never damped."
    )
    iterations: int = Field(ITERATIONS, ge=1, le=10_000, description="The cap on iterations.")
    tolerance: float = Field(
        TOLERANCE,
        ge=0,
        lt=1,
        description="Stop once the residual's energy changes by this share over the last quarter of the iterations; "
        "0 runs them all.",
    )

    @property
    def follows_evolution(self) -> bool:
        return self.solver in ("amp", "plain-amp")


@dataclass(frozen=True)
class Family:
    """A denoiser whose tuned parameters are still open."""

    build: Build
    """Takes the fixed parameters and the tuned ones as keywords."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    ranges: Ranges = field(default_factory=dict)
    """Of the parameters that state evolution is to tune."""


@dataclass(frozen=True)
class IterativeDetector:
    """A solver around a denoiser. Its scores are the denoiser's own, for the whitened input at noise level `tau`."""

    denoiser: Denoiser
    options: Iterative
    tau: float

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        options = self.options
        solution = solve(
            SOLVERS[options.solver], operator, y, self.denoiser, options.iterations, options.tolerance, watch
        )
        score = self.score(whiten(operator, self.denoiser, solution))
        return Detection(solution.x, score, solution.iterations, solution.diverged)

    @property
    def separable_score(self) -> bool:
        return getattr(self.denoiser, "separable_score", self.denoiser.separable)

    def score(self, white: Array) -> Array:
        return self.denoiser.score(white * self.tau, self.tau)


@lru_cache(maxsize=40)
def _noise(index: int, shape: tuple[int, ...]) -> Array:
    """Kept, because each point of a sweep asks for the same."""
    return complex_normal(np.random.default_rng([0x1D1E, index]), *shape)


def _scores(detector: IterativeDetector, cell: Cell, whitener: Array, used: int, count: int) -> Iterator[Array]:
    """Scores (frames, G) of `count` or more groups: unit noise, plus whitened x in the first `used` of each frame."""
    frames = max(1, 2**18 // (cell.groups * cell.size * cell.antennas))
    shape, rng = (frames, cell.groups, cell.size, cell.antennas), np.random.default_rng(0x5C02E)
    for index in range(-(-count // (frames * cell.groups))):
        white = _noise(index, shape) if np.prod(shape) <= 2**18 else _noise.__wrapped__(index, shape)
        if used:
            x = cell.draw(rng, frames * used).reshape(frames, used, *shape[2:])
            white = white.copy()
            white[:, :used] += mix_antennas(x, whitener[None])
        yield scattered(detector.score, white, detector.separable_score, index)


def _idle_law(detector: IterativeDetector, cell: Cell, false_alarm: float) -> IdleLaw:
    """State evolution says that an idle group's input is pure noise. Only a coupling denoiser needs users beside it."""
    used = 0 if detector.separable_score else min(round(cell.load), cell.groups // 2)
    count = max(100 / false_alarm, min(2e5, 2**23 / (cell.size * cell.antennas))) * cell.groups / (cell.groups - used)
    whitener = np.eye(cell.antennas, dtype=np.float32) / detector.tau
    return IdleLaw.fit(
        np.concatenate([scores[:, used:] for scores in _scores(detector, cell, whitener, used, int(count))])
    )


def _predict(
    detector: IterativeDetector, law: IdleLaw | None, false_alarm: float, build: Build, ranges: Ranges, cell: Cell
) -> Prediction:
    denoiser = detector.denoiser
    nmse, covariances = state_evolution(denoiser, cell, detector.options.iterations)
    p_miss = p_false_alarm = np.nan
    if law and np.isfinite(covariances[-1]).all():
        p_false_alarm = false_alarm if cell.load < cell.groups else np.nan
        if cell.load:
            used = cell.groups if detector.separable_score else max(round(cell.load), 1)
            count = int(np.clip(2**20 // (cell.size * cell.antennas), 1000, 30_000) * min(cell.groups / used, 8))
            batches = _scores(detector, cell, inverse_root(covariances[-1]), used, count)
            p_miss = float(np.mean([law(scores[:, :used]) <= -np.log10(false_alarm) for scores in batches]))
    if cell.noise_power == cell.leakage == 0 and denoiser.separable and denoiser.period == 1:
        return Prediction(nmse, p_miss, p_false_alarm, *recovery_limit(build, ranges, cell))
    return Prediction(nmse, p_miss, p_false_alarm, np.nan)


def fit_iterative(family: Family, options: Iterative, cell: Cell, false_alarm: float) -> Arrays:
    """The tuned parameters, the noise level that scores are taken at, and the law of idle scores."""
    build = partial(family.build, **family.fixed)
    tuned = tune(build, family.ranges, cell, options.iterations)
    denoiser = build(**tuned)
    evolution = rough_evolution(cell, denoiser.separable)
    levels = deviation(evolution.covariance(evolution.run(denoiser, options.iterations, 1e-2))).mean(axis=1)
    detector = IterativeDetector(denoiser, options, float(levels[-1] if np.isfinite(levels[-1]) else levels[0]))
    # Only AMP's input is known to follow the idle law.
    if options.follows_evolution and cell.random_like:
        law = _idle_law(detector, cell, false_alarm)
    else:
        law = calibrate(detector, cell, false_alarm, alarms=40)
    return prefixed("tuned", tuned) | prefixed("law", vars(law)) | {"tau": np.array(detector.tau)}


def build_iterative(family: Family, options: Iterative, cell: Cell, false_alarm: float, arrays: Arrays) -> Prepared:
    build, tuned = partial(family.build, **family.fixed), unprefixed("tuned", arrays)
    detector, law = (
        IterativeDetector(build(**tuned), options, float(arrays["tau"])),
        IdleLaw(**unprefixed("law", arrays)),
    )
    predictor = partial(_predict, detector, law if cell.random_like else None, false_alarm, build, family.ranges)
    return Prepared(
        Calibrated(detector, law),
        {**family.fixed, **tuned},
        options.iterations,
        detector.denoiser.period,
        predictor if options.follows_evolution else None,
    )


def iterative_kind(
    options: type[Iterative],
    family: Callable[[Cell, Any, Arrays], Family],
    prior: Callable[[Cell, Arrays], Arrays] = lambda cell, learned: {},
    **traits: Any,
) -> Kind:
    """The kind of a solver around a denoiser. `prior` gives the arrays that `family` needs."""

    def on_axis(cell: Cell, settings: Any, arrays: Arrays) -> Family:
        own = family(cell, settings, arrays)
        return replace(own, build=lambda **values: OnRealAxis(own.build(**values))) if cell.real else own

    def fit(cell: Cell, settings: Any, false_alarm: float, learned: Arrays) -> Arrays:
        own = prior(cell, learned)
        return own | fit_iterative(on_axis(cell, settings, own), settings, cell, false_alarm)

    def build(cell: Cell, settings: Any, false_alarm: float, arrays: Arrays) -> Prepared:
        return build_iterative(on_axis(cell, settings, arrays), settings, cell, false_alarm, arrays)

    return Kind(options, fit, build, predicts=True, **traits)
