"""One scale for every detector's score: −log10 of the chance that an idle preamble scores higher."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from receiver.arrays import Array, Arrays, prefixed, unprefixed
from receiver.errors import InputError
from receiver.model import Cell, Detection, Detector, Kind, Operator, Prepared, Watch
from receiver.settings import Options

MOST_FRAMES = 2000
"""Calibration stops here, and rarer false alarms rest on the fitted tail."""


@dataclass(frozen=True)
class IdleLaw:
    """The survival function of idle scores: empirical while the draws are many, and exponential beyond."""

    scores: Array
    rarity: Array
    """−log10 of the chance of each of `scores` or more."""
    decade: float
    """In the tail, the rise in score that makes it ten times rarer."""

    @classmethod
    def fit(cls, idle: Array) -> "IdleLaw":
        ordered = np.sort(idle, axis=None)
        count = len(ordered)
        ranks = np.geomspace(count, min(50, -(-count // 10)), 200).round().astype(int)
        scores = np.unique(ordered[count - ranks])
        rarity = -np.log10(1 - np.searchsorted(ordered, scores) / count)
        top = ordered[-1 - min(200, count // 5) :].astype(float)
        decade = np.log(10) * (top - top[0]).sum() / max(np.count_nonzero(top > top[0]), 1)
        return cls(scores.astype(float), rarity, max(decade, 1e-30))

    def __call__(self, score: Array) -> Array:
        beyond = np.maximum(score - self.scores[-1], 0) / self.decade
        return np.minimum(np.interp(score, self.scores, self.rarity) + beyond, 1e6).astype(np.float32)


@dataclass(frozen=True)
class Calibrated:
    """A detector whose raw scores are put on the common scale."""

    raw: Detector
    law: IdleLaw

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        detection = self.raw.detect(operator, y, watch)
        silent = detection.diverged | ~y.any(axis=(1, 2))
        return replace(detection, score=np.where(silent[:, None], np.float32(0), self.law(detection.score)))


def calibrate(raw: Detector, cell: Cell, false_alarm: float, alarms: float = 100) -> IdleLaw:
    """The law of a detector's idle scores on frames of its own, enough of them to expect `alarms` false alarms."""
    rng = np.random.default_rng(0xCA11B)
    idle, count, frames = [], 0, 0
    while count < alarms / false_alarm and frames < MOST_FRAMES:
        batch = cell.frames(rng)
        detection = raw.detect(batch.operator, batch.y)
        idle.append(detection.score[~batch.active & ~detection.diverged[:, None]])
        count, frames = count + len(idle[-1]), frames + len(batch.y)
        if not count and frames >= 50:
            raise InputError(
                f"no threshold can be calibrated: {frames} frames of {cell.groups} preambles left none idle, "
                "or diverged; use fewer users, more preambles or a steadier detector"
            )
    return IdleLaw.fit(np.concatenate(idle))


def calibrated_kind(
    options: type[Options],
    make: Callable[[Cell, Any, Arrays], Detector],
    fit: Callable[[Cell], Arrays] = lambda cell: {},
    most_scores: float = np.inf,
    **traits: Any,
) -> Kind:
    """The kind of a detector whose scores have a scale of their own. It is calibrated on at most `most_scores`."""

    def fit_all(cell: Cell, settings: Any, false_alarm: float, learned: Arrays) -> Arrays:
        own = fit(cell)
        law = calibrate(make(cell, settings, own), cell, false_alarm, min(100, most_scores * false_alarm))
        return own | prefixed("law", vars(law))

    def build(cell: Cell, settings: Any, false_alarm: float, arrays: Arrays) -> Prepared:
        return Prepared(Calibrated(make(cell, settings, arrays), IdleLaw(**unprefixed("law", arrays))))

    return Kind(options, fit_all, build, **traits)
