"""A false-alarm rate for a detector that gives only scores, on a scale of its own.

Their law is measured on frames of the cell. It holds for frames like those; any other gets the exact test too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from receiver.activity.ghosts import GhostTest
from receiver.activity.judge import cleaned, ghost_test, survey
from receiver.activity.law import IdleLaw, Statistic
from receiver.arrays import Array, Arrays, energy, prefixed, unprefixed
from receiver.detectors.dictionary import ChannelCovariance, fit_covariance
from receiver.detectors.evidence import likeliest_gain
from receiver.errors import InputError
from receiver.model import Cell, Detection, Detector, Kind, Operator, Prepared, Watch
from receiver.operators.band import narrowed
from receiver.settings import Options
from receiver.solvers.loop import Solution

ALARMS, EFFORT = 60, 2**19
FEWEST_FRAMES, MOST_FRAMES = 10, 2000
"""Calibration stops once it expects `ALARMS` false alarms, within these. Rarer ones rest on the fitted tail."""


def _marks(operator: Operator, y: Array, estimate: Array, score: Array) -> Array:
    """(B, 4): what tells one kind of frame from another: power, misfit, unevenness and number of users."""
    power, spectra = energy(y) + 1e-30, energy(np.fft.fft(y, axis=1, norm="ortho"), 2)
    misfit = energy(y - operator.forward(estimate)) / power
    unevenness = sum(energy(part / power[:, None]) * part.shape[1] for part in (spectra, energy(y, 2), energy(y.mT, 2)))
    return np.log(np.stack([power, misfit + 1e-9, unevenness + 1e-9, 3 + (score > 2).sum(axis=1)], axis=1))


@dataclass(frozen=True)
class Calibrated:
    raw: Detector
    law: IdleLaw
    usual: Array
    """(2, 4): the least and the greatest marks of a frame for which the law holds."""
    ghosts: GhostTest

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        found = self.raw.detect(operator, y, watch)
        score = np.where((found.diverged | ~y.any(axis=(1, 2)))[:, None], np.float32(0), self.law(found.score))
        marks = _marks(operator, y, found.estimate, score)
        unusual = ((marks < self.usual[0]) | (marks > self.usual[1])).any(axis=1, keepdims=True)
        if unusual.any():
            blank = np.zeros_like(found.estimate)
            unsolved = Solution(blank, blank, y, np.empty(0), found.iterations, found.diverged)
            score = np.where(unusual, self.ghosts(operator, y, unsolved, blank, score * unusual).score, score)
        return Detection(found.estimate, score, found.iterations, found.diverged)


def _any_channel(covariance: ChannelCovariance) -> Statistic:
    """The likelihood ratio of a user who has either one path or the usual spread of them."""

    def score(white: Array) -> Array:
        (size, antennas), spread = white.shape[2:], likeliest_gain(white, covariance)
        peak = np.maximum(energy(white, 3).max(axis=2) / antennas, 1)
        return np.logaddexp(spread, antennas * (peak - 1 - np.log(peak)) - np.log(size))

    return Statistic(score)


def calibrate(raw: Detector, cell: Cell, false_alarm: float, surveyed: Arrays, judged: bool = False) -> Arrays:
    """`judged` scores do not depend on the scale of the samples, and have nearly the law that they claim.

    Their tail is then exponential, so that costly frames can be few.
    """
    rng = np.random.default_rng(0xCA11B)
    idle, seen, count, frames = [], [], 0, 0
    wanted = min(ALARMS / false_alarm, max(EFFORT // (cell.size * cell.antennas), 2500) if judged else np.inf)
    while (count < wanted or frames < FEWEST_FRAMES) and frames < MOST_FRAMES:
        batch = cell.frames(rng)
        operator, y = narrowed(batch.operator, batch.y, surveyed["span"], surveyed["band"])
        found = raw.detect(operator, y)
        idle.append(found.score[~batch.active & ~found.diverged[:, None]])
        seen.append((_marks(operator, y, found.estimate, found.score), found.score))
        count, frames = count + len(idle[-1]), frames + len(batch.y)
        if not count and frames >= 50:
            raise InputError(
                f"no threshold can be calibrated: {frames} frames of {cell.groups} preambles left none idle, "
                "or diverged; use fewer users, more preambles or a steadier detector"
            )
    law, (marks, scores) = IdleLaw.fit(np.concatenate(idle)), map(np.concatenate, zip(*seen, strict=True))
    marks[:, -1] = np.log(3 + (law(scores) > 2).sum(axis=1))
    # Frames whose marks are normal leave this range about once in a thousand.
    usual = marks.mean(axis=0) + np.array([[-4], [4]]) * (marks.std(axis=0) + 0.01)
    if judged:
        usual[:, 0] = -np.inf, np.inf
    arrays = surveyed | fit_covariance(cell)
    exact = IdleLaw.of_noise(_any_channel(ChannelCovariance.of(arrays)), cell, false_alarm)
    return arrays | prefixed("law", vars(law)) | prefixed("exact", vars(exact)) | {"usual": usual}


def calibrated(raw: Detector, cell: Cell, false_alarm: float, arrays: Arrays) -> Detector:
    """`arrays` are what `calibrate` gave."""
    law, exact = (IdleLaw(**unprefixed(name, arrays)) for name in ("law", "exact"))
    ghosts = ghost_test(_any_channel(ChannelCovariance.of(arrays)), exact, cell, false_alarm, arrays)
    return cleaned(Calibrated(raw, law, arrays["usual"], ghosts), arrays)


def calibrated_kind(options: type[Options], make: Callable[[Cell], Detector]) -> Kind:
    """The kind of such a detector."""

    def fit(cell: Cell, settings: Any, false_alarm: float, learned: Arrays) -> Arrays:
        return calibrate(make(cell), cell, false_alarm, survey(cell, narrow=False))

    def build(cell: Cell, settings: Any, false_alarm: float, arrays: Arrays) -> Prepared:
        return Prepared(calibrated(make(cell), cell, false_alarm, arrays))

    return Kind(options, fit, build)


def trued(kind: Kind, where: Callable[[Cell], bool]) -> Kind:
    """A judged kind whose law is corrected on a few frames, in the cells where it is known to be off."""

    def fit(cell: Cell, settings: Any, false_alarm: float, learned: Arrays) -> Arrays:
        arrays = kind.fit(cell, settings, false_alarm, learned)
        if not where(cell):
            return arrays
        raw, whole = kind.build(cell, settings, false_alarm, arrays).detector, np.ones(cell.samples, bool)
        as_it_is = {"span": whole, "band": whole, "domains": np.zeros(2, bool)}
        return arrays | prefixed("trued", calibrate(raw, cell, false_alarm, as_it_is, judged=True))

    def build(cell: Cell, settings: Any, false_alarm: float, arrays: Arrays) -> Prepared:
        prepared, own = kind.build(cell, settings, false_alarm, arrays), unprefixed("trued", arrays)
        own = {name: np.asarray(value) for name, value in own.items()}
        return replace(prepared, detector=calibrated(prepared.detector, cell, false_alarm, own)) if own else prepared

    return replace(kind, fit=fit, build=build)
