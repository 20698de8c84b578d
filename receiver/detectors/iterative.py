"""From a denoiser to a detector: tune it, find its threshold, and predict how it will do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from receiver.activity.calibration import calibrate, calibrated
from receiver.activity.judge import Judged, in_band, judged, survey
from receiver.activity.law import IdleLaw, Statistic
from receiver.activity.whitening import echo
from receiver.arrays import Array, Arrays, deviation, prefixed, unprefixed
from receiver.denoisers.real_axis import OnRealAxis
from receiver.detectors.apportion import Apportion
from receiver.detectors.prediction import predict
from receiver.evolution.tuning import Build, Ranges, rough_evolution, tune
from receiver.model import Cell, Denoiser, Kind, Operator, Prepared, Staged, Watch
from receiver.settings import Options
from receiver.solvers import SOLVERS
from receiver.solvers.loop import ITERATIONS, TOLERANCE, Solution, solve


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

    @property
    def statistic(self) -> Statistic:
        separable = getattr(self.denoiser, "separable_score", self.denoiser.separable)
        return Statistic(lambda white: self.denoiser.score(white * self.tau, self.tau), separable)

    def solve(self, operator: Operator, y: Array, watch: Watch | None = None) -> Solution:
        options = self.options
        solution = solve(
            SOLVERS[options.solver], operator, y, self.denoiser, options.iterations, options.tolerance, watch
        )
        echoed = getattr(self.denoiser, "echo", partial(echo, self.denoiser))
        return replace(solution, echo=echoed(solution)) if options.follows_evolution else solution


def _gaussian_input(options: Iterative, cell: Cell, surveyed: Arrays) -> bool:
    """Whether an idle group's input can be trusted to be noise. Coherent groups are tested exactly in any case."""
    allowed_for = cell.operator is not None and getattr(cell.operator(), "heard_suffices", False)
    return options.follows_evolution and bool(surveyed["even"] or allowed_for or not cell.random_like)


def fit_iterative(family: Family, options: Iterative, cell: Cell, false_alarm: float) -> Arrays:
    """The tuned parameters, the noise level that scores are taken at, and the law of idle scores."""
    surveyed, build = survey(cell), partial(family.build, **family.fixed)
    seen = in_band(cell, surveyed)
    tuned = tune(build, family.ranges, seen, options.iterations)
    denoiser = build(**tuned)
    evolution = rough_evolution(seen, denoiser.separable)
    levels = deviation(evolution.covariance(evolution.run(denoiser, options.iterations, 1e-2))).mean(axis=1)
    detector = IterativeDetector(denoiser, options, float(levels[-1] if np.isfinite(levels[-1]) else levels[0]))
    arrays = prefixed("tuned", tuned) | {"tau": np.array(detector.tau)}
    law = IdleLaw.of_noise(detector.statistic, cell, false_alarm, 1 / detector.tau)
    if _gaussian_input(options, cell, surveyed):
        return arrays | surveyed | prefixed("law", vars(law))
    measured = calibrate(Judged(detector, law, None), cell, false_alarm, surveyed, judged=True)
    return arrays | measured | prefixed("white", vars(law))


def build_iterative(
    family: Family, options: Iterative, cell: Cell, false_alarm: float, arrays: Arrays, posterior: bool = False
) -> Prepared:
    build, tuned = partial(family.build, **family.fixed), unprefixed("tuned", arrays)
    detector = IterativeDetector(build(**tuned), options, float(arrays["tau"]))
    given = {**family.fixed, **tuned}, options.iterations, detector.denoiser.period
    if not _gaussian_input(options, cell, arrays):
        raw = Judged(detector, IdleLaw(**unprefixed("white", arrays)), None)
        return Prepared(calibrated(raw, cell, false_alarm, arrays), *given)
    if cell.gains is not None and hasattr(detector.denoiser, "knowing"):
        # State evolution's draws belong to no device, so there is no prediction.
        detector = replace(detector, denoiser=detector.denoiser.knowing(cell.gains))
        snrs = cell.gains * cell.antennas ** (1 if cell.array else 0.5) / detector.tau**2
        whole = Staged(judged(detector, cell, false_alarm, arrays, posterior), Apportion.of(snrs, false_alarm))
        return Prepared(whole, *given)
    law = IdleLaw(**unprefixed("law", arrays))
    known = detector.denoiser, detector.statistic, law, false_alarm, options.iterations, build, family.ranges
    return Prepared(
        judged(detector, cell, false_alarm, arrays, posterior),
        *given,
        (lambda cell: predict(*known, in_band(cell, arrays))) if arrays["even"] else None,
    )


def iterative_kind(
    options: type[Iterative],
    family: Callable[[Cell, Any, Arrays], Family],
    prior: Callable[[Cell, Arrays], Arrays] = lambda cell, learned: {},
    posterior: bool = False,
    **traits: Any,
) -> Kind:
    """The kind of a solver around a denoiser. `prior` gives the arrays that `family` needs.

    `posterior` says that the denoiser aims at the posterior mean.
    """

    def on_axis(cell: Cell, settings: Any, arrays: Arrays) -> Family:
        own = family(cell, settings, arrays)
        return replace(own, build=lambda **values: OnRealAxis(own.build(**values))) if cell.real else own

    def fit(cell: Cell, settings: Any, false_alarm: float, learned: Arrays) -> Arrays:
        own = prior(cell, learned)
        return own | fit_iterative(on_axis(cell, settings, own), settings, cell, false_alarm)

    def build(cell: Cell, settings: Any, false_alarm: float, arrays: Arrays) -> Prepared:
        return build_iterative(on_axis(cell, settings, arrays), settings, cell, false_alarm, arrays, posterior)

    return Kind(options, fit, build, predicts=True, **traits)
