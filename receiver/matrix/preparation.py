"""Prepare a detector for a matrix alone, with no word on the load, the noise or how sparse a group is."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from receiver.activity.likeness import column_powers, looks_random
from receiver.arrays import Array, energy
from receiver.detectors.iterative import IterativeDetector
from receiver.detectors.lasso import ALPHA_RANGES
from receiver.detectors.refit import Refit
from receiver.matrix.frames import MatrixFrames
from receiver.model import Cell, Detection, Detector, Kind, Operator, Prepared, Staged, Watch
from receiver.settings import Options
from receiver.solvers.amp import amp
from receiver.solvers.loop import solve

DENSITIES = (1.0, 0.35, 0.1)
"""The shares of a group's entries that may be nonzero. A detector is prepared for each, and the data choose."""
CAUTION = (1.15, 1.3, 1.6, 2, 3, 5)
"""Factors by which tuned thresholds are raised, in turn, on a matrix for which they prove too low."""
VAMP_SAMPLES = 3000
"""Where nothing steadies AMP, VAMP takes its place. Beyond this size its eigenvectors cost too much, and FISTA does."""


@dataclass(frozen=True)
class LeastResidual:
    """Of several AMP detectors, the one that leaves the least ‖z‖ on a frame.

    z is the noise plus the estimate's error, so overfitting, which lowers the misfit, does not lower it.
    """

    candidates: list[Any]

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        def residual(candidate: Any) -> float:
            inside: Any = _amp_inside(candidate)
            solution = solve(amp, operator, y, inside.denoiser, inside.options.iterations, 1e-3)
            return math.inf if solution.diverged.any() else float(energy(solution.z, 0))

        return min(self.candidates, key=residual).detect(operator, y, watch)


def prepare_for_matrix(
    kind: Kind, options: Options, operator: Operator, antennas: int, real: bool, false_alarm: float
) -> Detector:
    """`real` says that both the matrix and the observations are."""
    candidates, random_like = [], looks_random(column_powers(operator), real)
    for taps in sorted({math.ceil(density * operator.shape[2]) for density in DENSITIES}, reverse=True):
        frames = MatrixFrames(operator, antennas, taps, real, random_like)
        candidates.append(_prepare(kind, options, frames, false_alarm))
        if kind.check or not _amp_inside(candidates[-1]):
            candidates = candidates[:-1] or candidates
            break
    detector = LeastResidual(candidates) if len(candidates) > 1 else candidates[0]
    return Staged(detector, Refit.of(Refit.fit(frames.cell()), false_alarm)) if options.refit else detector


def _prepare(kind: Kind, options: Options, frames: MatrixFrames, false_alarm: float) -> Detector:
    """State evolution speaks for i.i.d. matrices, so its advice is tried on this one before it is trusted.

    On orthogonal rows, for one, AMP with the best i.i.d. thresholds fits the noise exactly and detects everything.
    """
    cell = frames.cell()
    if kind.check:
        kind.check(cell, options)
    learned, tuned = kind.learn(cell.channels), [name for name in ALPHA_RANGES if vars(options).get(name) == "auto"]

    def attempt(cell: Cell, **changes: Any) -> Prepared:
        settings = options.model_copy(update=changes)
        return kind.build(cell, settings, false_alarm, kind.fit(cell, settings, false_alarm, learned))

    first = attempt(cell)
    if not _amp_inside(first.detector) or _quiet_on_noise(first.detector, frames):
        return first.detector
    for factor in CAUTION if tuned else ():
        detector = attempt(cell, **{name: factor * first.parameters[name] for name in tuned}).detector
        if _quiet_on_noise(detector, frames):
            return detector
    return attempt(cell, solver="vamp" if cell.samples <= VAMP_SAMPLES else "fista").detector


def _amp_inside(detector: Any) -> IterativeDetector | None:
    """None for any other solver, which a calibration wraps."""
    while hasattr(detector, "detector"):
        detector = detector.detector
    estimator = getattr(detector, "estimator", None)
    return estimator if isinstance(estimator, IterativeDetector) else None


def _quiet_on_noise(detector: Detector, frames: MatrixFrames) -> bool:
    """Whether noise alone gives no divergence, and scores whose top 1% is about as rare as it claims."""
    samples, groups, _ = frames.operator.shape
    noise = frames.normal(np.random.default_rng(0), min(-(-3000 // groups), 32), samples, frames.antennas)
    detection = detector.detect(frames.operator, noise)
    expected = 0.01 * detection.score.size
    return not detection.diverged.any() and detection.detected(0.01).sum() <= 1.2 * expected + 2 * expected**0.5 + 1
