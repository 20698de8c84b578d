"""One detector's records at one point, summed as they stream past."""

import math
from collections import defaultdict
from collections.abc import Iterable

from numpy.typing import ArrayLike

from otfs_sim.link.frames import Link
from otfs_sim.link.settings import LinkSettings
from otfs_sim.studies.roc import Roc
from otfs_sim.studies.rows import Row
from otfs_sim.studies.statistics import Interval, Ratio
from receiver.arrays import Array

RECOVERED = 1e-3
"""A frame counts as recovered when its NMSE is under -30 dB."""
RATES = {
    "p_miss": ("misses", "used"),
    "p_user_failure": ("failures", "users"),
    "p_packet_loss": ("lost_packets", "users"),
}
"""The rates that a search may aim at: which field counts the errors, and which the chances."""
_RATIOS = RATES | {
    "p_false_alarm": ("false_alarms", "idle"),
    "ber": ("bit_errors", "bits"),
    "nmse": ("error", "energy"),
    "delay": ("delay_error_us2", "timed"),
    "doppler": ("doppler_error_hz2", "timed"),
}
_MEANS = ("iterations", "diverged", "seconds", "leakage_share", "false_packets", "rounds")
"""Records without a payload lack some of these fields, as do those of earlier versions."""


def eb_n0_db(link: LinkSettings) -> float | None:
    """All of a user's energy, the preamble's included, over its information bits and the noise. At one antenna."""
    noise = Link(link).noise_power
    return (
        None if not link.payload else round(-10 * math.log10(link.payload.bits * noise), 9) + 0.0 if noise else math.inf
    )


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
        error, energy, fields = records["error"], records["energy"], records.dtype.names or ()
        terms: dict[str, tuple[ArrayLike, ArrayLike]] = {
            **{name: (records[a], records[b]) for name, (a, b) in _RATIOS.items() if a in fields},
            **{name: (records[name], 1) for name in _MEANS if name in fields},
            "p_activity_error": (records["misses"] + records["false_alarms"], records["used"] + records["idle"]),
            "p_false_alarm_frame": (records["false_alarms"] > 0, records["idle"] > 0),
            "p_recovery": (error < RECOVERED * energy, energy > 0),
        }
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
            | ratios["p_activity_error"].rate().columns("p_activity_error")
            | {"leakage_share": ratios["leakage_share"].value or None}
            | self._packets()
        )

    def _packets(self) -> Row:
        ratios = self._ratios
        if not ratios["rounds"].trials:
            return {}
        return (
            {"lost_packets": self._count("p_packet_loss")}
            | ratios["p_packet_loss"].rate().columns("p_packet_loss")
            | ratios["ber"].rate().columns("ber")
            | ratios["false_packets"].rare().columns("false_packets")
            | {"rounds": ratios["rounds"].value}
        )

    def effort(self) -> Row:
        seconds = self._ratios["seconds"].value
        return {
            "iterations": self._ratios["iterations"].value,
            "diverged": self._count("diverged"),
            "ms_per_frame": None if seconds is None else 1e3 * seconds,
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
        self._misses, self._errors, self._losses = Ratio(), Ratio(), Ratio()

    def add(self, first: Array, second: Array) -> None:
        shared = min(len(first), len(second))
        first, second = first[:shared], second[:shared]
        self.trials += shared
        self._misses.add(first["misses"].astype(float) - second["misses"], first["used"])
        if "lost_packets" in (first.dtype.names or ()):
            self._losses.add(first["lost_packets"].astype(float) - second["lost_packets"], first["users"])
        # Both NMSEs have the same denominator, so their ratio is that of the errors.
        if self._misses.trials:
            self._errors.add(first["error"], second["error"])

    def rows(self) -> list[Row]:
        differences = {
            "p_packet_loss": self._losses.difference(),
            "p_miss": self._misses.difference(),
            "nmse_db": self._errors.decibels(),
        }
        return [
            {"metric": metric, "trials": self.trials} | difference.columns("difference")
            for metric, difference in differences.items()
            if difference.value is not None
        ]
