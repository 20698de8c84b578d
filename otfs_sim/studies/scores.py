"""One detector's records at one point, summed as they stream past."""

import math
from collections import defaultdict
from collections.abc import Iterable

from numpy.typing import ArrayLike

from otfs_sim.studies.roc import Roc
from otfs_sim.studies.rows import Row
from otfs_sim.studies.statistics import Interval, Ratio
from receiver.arrays import Array

RECOVERED = 1e-3
"""A frame counts as recovered when its NMSE is under -30 dB."""
RATES = {"p_miss": ("misses", "used"), "p_user_failure": ("failures", "users")}
"""The rates that a search may aim at: which field counts the errors, and which the chances."""


def counted(name: str, chunks: Iterable[Array]) -> Ratio:
    """One of `RATES` alone."""
    ratio = Ratio()
    for records in chunks:
        ratio.add(*(records[field] for field in RATES[name]))
    return ratio


class Scores:
    def __init__(self) -> None:
        self.roc, self.trace = Roc(), Ratio()
        self._ratios: dict[str, Ratio] = defaultdict(Ratio)

    def add(self, records: Array) -> None:
        error, energy = records["error"], records["energy"]
        terms: dict[str, tuple[ArrayLike, ArrayLike]] = {
            **{name: (records[errors], records[chances]) for name, (errors, chances) in RATES.items()},
            "p_false_alarm": (records["false_alarms"], records["idle"]),
            "p_false_alarm_frame": (records["false_alarms"] > 0, records["idle"] > 0),
            "p_recovery": (error < RECOVERED * energy, energy > 0),
            "nmse": (error, energy),
            "delay": (records["delay_error_us2"], records["timed"]),
            "doppler": (records["doppler_error_hz2"], records["timed"]),
            "iterations": (records["iterations"], 1),
            "diverged": (records["diverged"], 1),
            "milliseconds": (1e3 * records["seconds"], 1),
        }
        terms |= {name: (records[name], 1) for name in ("leakage_share",) if name in (records.dtype.names or ())}
        for name, (a, b) in terms.items():
            self._ratios[name].add(a, b)
        self.roc.add(records)
        self.trace.add(records["trace"], energy)

    @property
    def misses(self) -> int | None:
        return self._count("p_miss")

    def quality(self, false_alarm: float, noiseless: bool) -> Row:
        """How well the detector did. With no records, every cell is empty."""
        ratios = self._ratios
        return (
            ratios["p_miss"].rate().columns("p_miss")
            | ratios["p_false_alarm"].rate().columns("p_false_alarm")
            | ratios["nmse"].decibels().columns("nmse_db")
            | self.roc.matched(false_alarm).columns("p_miss_matched")
            | ratios["p_user_failure"].rate().columns("p_user_failure")
            | ratios["p_false_alarm_frame"].rate().columns("p_false_alarm_frame")
            | (ratios["p_recovery"].rate() if noiseless else Interval()).columns("p_recovery")
            | {"delay_rms_us": self._rms("delay"), "doppler_rms_hz": self._rms("doppler")}
            | {"leakage_share": ratios["leakage_share"].value or None}
        )

    def effort(self) -> Row:
        return {
            "iterations": self._ratios["iterations"].value,
            "diverged": self._count("diverged"),
            "ms_per_frame": self._ratios["milliseconds"].value,
        }

    def _count(self, name: str) -> int | None:
        return round(self._ratios[name].numerator) if self._ratios["iterations"].trials else None

    def _rms(self, name: str) -> float | None:
        square = self._ratios[name].value
        return None if square is None else math.sqrt(square)


class Pair:
    """The difference between two detectors, on the frames that both have scored."""

    def __init__(self) -> None:
        self.trials = 0
        self._misses, self._errors = Ratio(), Ratio()

    def add(self, first: Array, second: Array) -> None:
        shared = min(len(first), len(second))
        first, second = first[:shared], second[:shared]
        self.trials += shared
        self._misses.add(first["misses"].astype(float) - second["misses"], first["used"])
        # Both NMSEs have the same denominator, so their ratio is that of the errors.
        if self._misses.trials:
            self._errors.add(first["error"], second["error"])

    def rows(self) -> list[Row]:
        differences = {"p_miss": self._misses.difference(), "nmse_db": self._errors.decibels()}
        return [
            {"metric": metric, "trials": self.trials} | difference.columns("difference")
            for metric, difference in differences.items()
            if difference.value is not None
        ]
