"""The one way from a solution to a false-alarm rate.

1. Keep the frequencies that preambles occupy, and take out tones and pulses.
2. Solve, and whiten each group's input by the frame's own residual.
3. Score it, and look the score up in its law on white noise.
4. Where preambles resemble each other, test the candidates exactly.

No step rests on the load, the SNR or the noise that the detector was prepared for.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from receiver.activity.columns import GroupColumns
from receiver.activity.ghosts import GhostTest
from receiver.activity.interference import Excised, spread_domains
from receiver.activity.law import IdleLaw, Statistic, against_decoys
from receiver.activity.whitening import whiten
from receiver.arrays import Array, Arrays, complex_normal, prefixed, unprefixed
from receiver.detectors.dictionary import ChannelCovariance, fit_covariance
from receiver.model import Cell, Detection, Detector, Kind, Operator, Prepared, Watch
from receiver.operators.band import InBand, occupied
from receiver.settings import Options
from receiver.solvers.loop import Solution

PROBES = 8


class Estimator(Protocol):
    """A detector without its threshold. For an idle group its r must be A_gᴴ z, as if z had never met that group."""

    def solve(self, operator: Operator, y: Array, watch: Watch | None = None) -> Solution: ...

    @property
    def statistic(self) -> Statistic: ...


@dataclass(frozen=True)
class Judged:
    estimator: Estimator
    law: IdleLaw
    ghosts: GhostTest | None

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        solution, statistic = self.estimator.solve(operator, y, watch), self.estimator.statistic
        # Signatures describe random preambles. The exact test does their work for the others.
        white, decoys = whiten(solution, None if self.ghosts else operator.signatures(solution.z), statistic.jointly)
        score = self.law(statistic.score(white))
        if decoys is not None:
            score = against_decoys(score, self.law(_decoy_scores(statistic, decoys, white.shape[1])))
        score[solution.diverged | ~y.any(axis=(1, 2))] = 0
        if self.ghosts:
            return self.ghosts(operator, y, solution, white, score)
        return Detection(solution.x, score, solution.iterations, solution.diverged)


def _decoy_scores(statistic: Statistic, decoys: Array, groups: int) -> Array:
    frames, count, *shape = decoys.shape
    if statistic.separable:
        return statistic.score(decoys)
    whole = decoys[:, np.arange(count + -count % groups) % count]  # it takes only whole frames
    return statistic.score(whole.reshape(-1, groups, *shape)).reshape(frames, -1)[:, :count]


@dataclass(frozen=True)
class Narrowed:
    """A detector that sees only the band."""

    detector: Detector
    band: Array
    _last: list[InBand] = field(default_factory=list)
    """The last operator, which keeps what has been worked out about it."""

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        narrow = next((each for each in self._last if each.whole is operator), None) or InBand(operator, self.band)
        self._last[:] = [narrow]
        return self.detector.detect(narrow, narrow.narrowed(y), watch)


@dataclass(frozen=True)
class AnyScale:
    """A detector that is given frames of about unit power, which single precision can square."""

    detector: Detector

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        scales = np.ldexp(np.float32(1), np.frexp(np.abs(y).max(axis=(1, 2), keepdims=True))[1])
        detection = self.detector.detect(operator, (y / scales).astype(np.complex64))
        return replace(detection, estimate=detection.estimate * scales[..., None])


def survey(cell: Cell, narrow: bool = True) -> Arrays:
    """What the matrix shows of itself: its band, and whether one user alone looks like a tone or a pulse."""
    band, domains, rng = np.ones(cell.samples, bool), np.full(2, cell.shared), np.random.default_rng(0)
    if cell.operator:
        operator, shape = cell.operator(), (cell.groups, cell.size)
        if narrow and not cell.real:
            channels = cell.channels(rng, 4 * PROBES).T * complex_normal(rng, cell.groups, 1, 4 * PROBES)
            band = occupied(np.concatenate([operator.forward(part[None]) for part in np.split(channels, 4, axis=2)]))
            operator = operator if band.all() else InBand(operator, band)
        x = np.zeros((1, *shape, PROBES), np.complex64)
        x[
            0,
            np.linspace(0, cell.groups - 1, PROBES).astype(int),
            rng.integers(cell.size) * bool(cell.delays.size),
            range(PROBES),
        ] = 1
        domains = spread_domains(operator.forward(x).T)
    return {"band": band, "domains": domains} | ({} if cell.random_like else fit_covariance(cell))


def in_band(cell: Cell, surveyed: Arrays) -> Cell:
    return replace(cell, samples=int(surveyed["band"].sum()))


def cleaned(detector: Detector, surveyed: Arrays) -> Detector:
    """Step 1 around a detector."""
    detector = Excised(detector, surveyed["domains"]) if surveyed["domains"].any() else detector
    return detector if surveyed["band"].all() else Narrowed(detector, surveyed["band"])


def ghost_test(
    statistic: Statistic, law: IdleLaw, cell: Cell, false_alarm: float, arrays: Arrays, posterior: bool = False
) -> GhostTest:
    columns = GroupColumns(cell.columns, ChannelCovariance.of(arrays))
    return GhostTest(statistic, law, columns, min(-np.log10(false_alarm), 2), posterior)


def judged(estimator: Estimator, cell: Cell, false_alarm: float, arrays: Arrays, posterior: bool = False) -> Detector:
    """`arrays` hold the survey and the law."""
    law = IdleLaw(**unprefixed("law", arrays))
    ghosts = None if cell.random_like else ghost_test(estimator.statistic, law, cell, false_alarm, arrays, posterior)
    return cleaned(Judged(estimator, law, ghosts), arrays)


def judged_kind(
    options: type[Options],
    make: Callable[[Cell, Any, Arrays], Estimator],
    fit: Callable[[Cell], Arrays] = lambda cell: {},
    **traits: Any,
) -> Kind:
    """The kind of an estimator, which `make` builds from the arrays that `fit` gives."""

    def fit_all(cell: Cell, settings: Any, false_alarm: float, learned: Arrays) -> Arrays:
        own = survey(cell) | fit(cell)
        law = IdleLaw.of_noise(make(cell, settings, own).statistic, cell, false_alarm)
        return own | prefixed("law", vars(law))

    def build(cell: Cell, settings: Any, false_alarm: float, arrays: Arrays) -> Prepared:
        return Prepared(AnyScale(judged(make(cell, settings, arrays), cell, false_alarm, arrays)))

    return Kind(options, fit_all, build, **traits)
