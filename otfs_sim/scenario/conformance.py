"""The [conformance] table: the PRACH test of 3GPP TS 38.104, 8.4, as defaults for a scenario's other keys."""

import json
from importlib.resources import files
from typing import Any, NamedTuple

from pydantic import Field

from otfs_sim.link.section import Conflict, Section
from otfs_sim.link.waveforms.prach.settings import Prach

MOST_FAILURES, MOST_FALSE_ALARMS = 0.01, 0.001
"""The shares of preambles missed or mistimed, and of noise frames that show any preamble."""
TOLERANCES_US = {"AWGN": {1.25: 1.04, 15: 0.52, 30: 0.26}, "TDLC300": {1.25: 2.55, 15: 2.03, 30: 1.77}}
CYCLIC_SHIFTS = {1.25: 13, 15: 23, 30: 46}
FADING = {"max_doppler_hz": 100.0, "frequency_error_hz": 400.0, "rays_per_tap": 4}


class Case(NamedTuple):
    """A row of the requirement."""

    format: str
    spacing_khz: float
    antennas: Any
    channel: Any

    @property
    def snr_db(self) -> float:
        return REQUIRED[self]


REQUIRED: dict[Case, float] = {
    Case(format, spacing, antennas, channel): snr_db
    for format, spacing, antennas, *snrs in json.loads((files(__package__) / "conformance.json").read_bytes())["rows"]
    for channel, snr_db in zip(TOLERANCES_US, snrs, strict=True)
}


class Conformance(Section):
    """This table makes a `[prach]` scenario 3GPP's test. It sets the SNR, the preambles, the user's delay and Doppler
    and the timing tolerance from the format, the antennas and the channel. Keys that you state still hold.
    """

    margin_db: float = Field(default=0.0, ge=-50, le=50)
    """How far the SNR is below the required one, in place of `link.snr_db`."""
    noise_trials: int = Field(default=1, ge=1, le=1000)
    """A point without users runs this many times `run.trials`, since false alarms are the rarer error."""

    def defaults(self, case: Case, prach: Prach, users: Any) -> dict[tuple[str, ...], Any]:
        zone = CYCLIC_SHIFTS[case.spacing_khz]
        return {
            ("prach", "cyclic_shift"): zone,
            ("prach", "root_index"): 22 if prach.long else 0,
            ("channel", "min_delay_us"): zone / 2 / (prach.layout.length * case.spacing_khz) * 1e3,
            ("channel", "delay_offset_us"): 0.9 if prach.long else 0.8,
            **{("channel", name): value for name, value in FADING.items() if case.channel != "AWGN"},
            # Noise alone is the same at any margin, so it is simulated once.
            ("link", "snr_db"): round(case.snr_db - (self.margin_db if users else 0), 6),
            ("detection", "timing_tolerance_us"): TOLERANCES_US[case.channel][case.spacing_khz],
            ("detection", "false_alarm_per"): "frame",
        }


def unknown(case: Case) -> Conflict:
    """For a case that the standard has no requirement for."""
    formats = ", ".join(dict.fromkeys(known.format for known in REQUIRED))
    most = " and ".join(dict.fromkeys(known.format for known in REQUIRED if known.antennas == 8))
    return Conflict(
        ("conformance", "prach", "link.antennas", "channel.model"),
        f"[conformance] has no requirement for format {case.format} at {case.spacing_khz:g} kHz with link.antennas = "
        f"{case.antennas} on {case.channel}. It has formats {formats}; short ones at 15 or 30 kHz; 2 or 4 antennas, or "
        f"8 for {most}; and channel.model AWGN or TDLC300",
    )
