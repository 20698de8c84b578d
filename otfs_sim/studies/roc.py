"""Misses against false alarms over a ladder of thresholds."""

import math

import numpy as np

from otfs_sim.scoring.records import THRESHOLDS
from otfs_sim.studies.rows import Row
from otfs_sim.studies.statistics import Interval, Ratio
from receiver.arrays import Array

FEWEST_ALARMS = 10


class Roc:
    def __init__(self) -> None:
        self.misses, self.false_alarms = Ratio(), Ratio()

    def add(self, records: Array) -> None:
        self.misses.add(records["roc_misses"], records["used"])
        self.false_alarms.add(records["roc_false_alarms"], records["idle"])

    def rows(self) -> list[Row]:
        return [
            {"threshold": float(THRESHOLDS[rung])}
            | self.false_alarms[rung].rate().columns("p_false_alarm")
            | self.misses[rung].rate().columns("p_miss")
            for rung in range(len(self.misses))
        ]

    def matched(self, target: float) -> Interval:
        """The miss rate at the threshold where the measured false-alarm rate is the target."""
        if not len(self.misses) or not self.misses[0].trials:
            return Interval()
        alarms = np.array([self.false_alarms[rung].numerator for rung in range(len(self.misses))])
        wanted = target * self.false_alarms[0].denominator
        if wanted < FEWEST_ALARMS or not alarms[-1] <= wanted <= alarms[0]:
            return Interval()

        def rung_with(count: float) -> float:
            # False alarms fall about exponentially along the ladder; half a count stands in for none.
            return float(np.interp(-np.log(count), -np.log(np.maximum(alarms, 0.5)), range(len(alarms))))

        rung = rung_with(wanted)
        rate, low, high = _between(self.misses, rung)
        # The threshold is measured too: as the count of false alarms might have been, so might it.
        measured, fewer, more = _between(self.false_alarms, rung)
        lenient = _between(self.misses, rung_with(wanted * more / measured))[0]
        strict = _between(self.misses, rung_with(wanted * fewer / measured))[0]
        low, high = rate - math.hypot(rate - low, rate - lenient), rate + math.hypot(high - rate, strict - rate)
        return Interval(rate, max(low, 0.0), min(high, 1.0))


def _between(rates: Ratio, rung: float) -> list[float]:
    """A rate and its limits, interpolated between two rungs."""
    below, above = (np.array(rates[whole].rate()) for whole in (math.floor(rung), math.ceil(rung)))
    return (below + (rung % 1) * (above - below)).tolist()
