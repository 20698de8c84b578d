"""The one way from a solution to a false-alarm rate.

1. Keep the instants and frequencies that preambles occupy, and take out tones and pulses.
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
from receiver.operators.band import InBand, fills_evenly, heard, occupied
from receiver.settings import Options
from receiver.solvers.loop import Solution

PROBES = 32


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
        if decoys is not None and not self.ghosts:
            score = against_decoys(score, self.law(statistic.of_any(decoys, white.shape[1])))
        score[solution.diverged | ~y.any(axis=(1, 2))] = 0
        if self.ghosts:
            return self.ghosts(operator, y, solution, white, score)
        return Detection(solution.x, score, solution.iterations, solution.diverged)


@dataclass(frozen=True)
class Narrowed:
    """A detector that sees only the band."""

    detector: Detector
    span: Array
    band: Array
    _last: list[InBand] = field(default_factory=list)
    """The last operator, which keeps what has been worked out about it."""

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        narrow = next((each for each in self._last if each.whole is operator), None) or InBand(
            operator, self.span, self.band
        )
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
    """What the matrix shows of itself: the rows that it occupies, whether it fills them evenly, and the domains in
    which one user alone does not look like a tone or a pulse.
    """
    span = band = np.ones(cell.samples, bool)
    rows, domains, even, rng = cell.samples, np.full(2, cell.shared), True, np.random.default_rng(0)
    if cell.operator:
        operator = cell.operator()
        if narrow and not cell.real:
            x = (
                cell.channels(rng, cell.groups * PROBES).reshape(1, cell.groups, PROBES, -1)
                * complex_normal(rng, cell.groups, PROBES, 1)
            ).mT
            images = operator.forward(x)
            span, band = occupied(images)
            operator = InBand(operator, span, band)
            images = operator.narrowed(images)
            rows = heard(operator, images).shape[1]
            even = fills_evenly(images[0], x.reshape(-1, PROBES), rows)
        x = np.zeros((1, cell.groups, cell.size, PROBES), np.complex64)
        x[0, rng.integers(cell.groups, size=PROBES), 0, range(PROBES)] = 1
        domains = spread_domains(operator.forward(x).T)
    found = {"span": span, "band": band, "rows": np.array(rows), "even": np.array(even), "domains": domains}
    return found | ({} if cell.random_like or cell.columns else fit_covariance(cell))


def in_band(cell: Cell, surveyed: Arrays) -> Cell:
    return replace(cell, samples=int(surveyed["rows"]))


def cleaned(detector: Detector, surveyed: Arrays) -> Detector:
    """Step 1 around a detector."""
    detector = Excised(detector, surveyed["domains"]) if surveyed["domains"].any() else detector
    span, band = surveyed["span"], surveyed["band"]
    return detector if span.all() and band.all() else Narrowed(detector, span, band)


def ghost_test(
    statistic: Statistic, law: IdleLaw, cell: Cell, false_alarm: float, arrays: Arrays, posterior: bool = False
) -> GhostTest:
    columns = GroupColumns(cell.columns, ChannelCovariance.of(arrays) if unprefixed("covariance", arrays) else None)
    # Scores somewhat under the threshold are tested too, so that the curve of misses against false alarms holds there.
    threshold, whole = -np.log10(false_alarm), cell.leakage < 0.03 * cell.antennas
    return GhostTest(statistic, law, columns, max(min(threshold, 2), threshold - 1), posterior, whole)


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
