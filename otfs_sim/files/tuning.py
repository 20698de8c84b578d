"""What the user says about a recording's samples, checked against the file and the frame."""

import math
from dataclasses import dataclass

from otfs_sim.files.capture import Cut, Stream
from otfs_sim.files.resampling import Resampler
from otfs_sim.link.waveforms.frame import Frame
from receiver.errors import InputError

RATE_TOLERANCE = 1e-4  # well above a radio's clock error, and a tenth of a sample over a frame of a thousand


@dataclass(frozen=True)
class Tuning:
    """Each field is the option of `detect` of the same name."""

    datatype: str | None = None
    channels: int | None = None
    sample_rate: float | None = None
    frequency_offset: float | None = None
    first_sample: float | None = None
    frame_spacing: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"--{name.replace('_', '-')} must be a finite number, not {value}")
        if self.channels is not None and (self.channels < 1 or not self.datatype):
            raise InputError("--channels is the number of antennas in a raw file: 1 or more, and with --datatype")

    def cut(self, frame: Frame, name: str, stated_hz: float | None = None) -> Cut:
        """Where the frames lie in a file that states this rate, if any."""
        rate = next(each for each in (self.sample_rate, stated_hz, frame.sample_rate_hz) if each is not None)
        offset, band = self.frequency_offset or 0, frame.bandwidth_hz
        if not 0 < rate < math.inf:
            raise InputError(f"the sample rate of {name} cannot be {rate:g} Hz: give it with --sample-rate")
        if (room := (rate - band) / 2) < -RATE_TOLERANCE * band / 2:
            raise InputError(
                f"{name} has a sample rate of {rate:.10g} Hz, too low for the frame's band of {band:.10g} Hz: "
                "give the true rate with --sample-rate, in Hz, or change the frame with --set"
            )
        if abs(offset) > room + RATE_TOLERANCE * band / 2:
            hint = "" if self.sample_rate or stated_hz else ", if that is the file's: give it with --sample-rate"
            raise InputError(
                f"--frequency-offset {offset:.10g} puts the frame's band of {band:.10g} Hz outside that of {name}. "
                f"It may be from {-room:z.10g} to {room:z.10g} Hz at a rate of {rate:.10g} Hz{hint}"
            )
        ratio = rate / frame.sample_rate_hz
        ratio = 1 if math.isclose(ratio, 1, rel_tol=RATE_TOLERANCE) else ratio
        plain = (
            ratio == 1 and not offset and not any(each % 1 for each in (self.first_sample, self.frame_spacing) if each)
        )
        resampler = None if plain else Resampler(frame.samples, ratio, offset / rate)
        return Cut(round(frame.samples * ratio, 6), self.first_sample, self.frame_spacing, resampler)

    def notes(self, frame: Frame, stream: Stream, cut: Cut) -> list[str]:
        notes, rate = [], frame.sample_rate_hz * cut.samples / frame.samples
        if self.sample_rate and stream.rate_hz and not math.isclose(rate, stream.rate_hz, rel_tol=RATE_TOLERANCE):
            notes.append(f"--sample-rate replaces the {stream.rate_hz:.10g} Hz that the file states.")
        if cut.samples != frame.samples:
            notes.append(
                f"The band at {self.frequency_offset or 0:.10g} Hz was resampled from {rate:.8g} to "
                f"{frame.sample_rate_hz:.8g} Hz. A frame is {cut.samples:.10g} of the file's samples."
            )
        apart = frame.carrier_ghz * 1e9 - (stream.centre_hz or math.inf)
        if self.frequency_offset is None and frame.doppler_bin_hz / 4 < abs(apart) <= (rate - frame.bandwidth_hz) / 2:
            notes.append(f"If the frames are at frame.carrier_ghz, add --frequency-offset {apart:.0f}.")
        return notes
