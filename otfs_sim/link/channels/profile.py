"""Power-delay profiles, whose paths fall between the bins. Each standard one has its source in profiles.json."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from pydantic import Field

from otfs_sim.link.channels.channel import Channel
from otfs_sim.link.paths import Paths
from otfs_sim.link.ramps import phasor
from otfs_sim.link.section import Conflict
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.window import Window
from receiver.arrays import Array, complex_normal

LIGHT_M_PER_S = 299_792_458
DIRECT_DOPPLER = 0.7
"""The line of sight's share of the largest Doppler shift (TR 38.901, 7.7.2)."""


@dataclass(frozen=True)
class Profile:
    source: str
    normalized: bool
    """True: delays are multiples of `channel.delay_spread_ns`. False: they are in ns."""
    delays: Sequence[float]
    powers_db: Sequence[float]
    """Of the Rayleigh-fading taps, as tabulated: they need not sum to one."""
    los: float | None = None
    """Power in dB of the line of sight, which arrives with the first tap."""


PROFILES = {
    name: Profile(**table) for name, table in json.loads((files(__package__) / "profiles.json").read_bytes()).items()
}


class ProfileChannel(Channel):
    speed_kmh: float = Field(default=0.0, ge=0, le=1e6)
    """Profile: each ray's Doppler is the maximum times the cosine of a uniform angle."""
    rays_per_tap: int = Field(default=1, ge=1, le=1000)
    """Profile: many rays give the classical Jakes spectrum."""
    cell_radius_m: float = Field(default=0.0, ge=0, le=1e8)
    """Profile: adds the round-trip delay of a user placed uniformly in the disc."""
    delay_offset_us: float = Field(default=0.0, ge=0, le=1e7)
    """Profile: a further delay common to a user's paths, uniform up to this."""
    doppler_offset_hz: float = Field(default=0.0, ge=0, le=1e9)
    """Profile: a shift common to a user's paths, uniform within plus or minus this."""
    delay_spread_ns: float = Field(default=100.0, ge=0, le=1e9)
    """Profile: the RMS delay spread that a normalised one (TDL, NTN-TDL) is scaled to."""

    @property
    def profile(self) -> Profile:
        if isinstance(self.model, str):
            return PROFILES[self.model]
        return Profile("the scenario", False, self.model.delays_ns, self.model.powers_db)

    @property
    def taps_us(self) -> Array:
        return np.array(self.profile.delays) * (self.delay_spread_ns if self.profile.normalized else 1) / 1e3

    @property
    def round_trip_us(self) -> float:
        """To the cell's edge and back."""
        return 2e6 * self.cell_radius_m / LIGHT_M_PER_S

    @property
    def paths_per_user(self) -> int:
        return len(self.profile.delays) * self.rays_per_tap

    @property
    def steady_taps(self) -> slice:
        return slice(len(self.profile.delays), None)

    def motion_hz(self, frame: Frame) -> float:
        """The Doppler shift of a ray from straight ahead."""
        return self.speed_kmh / 3.6 * frame.carrier_ghz * 1e9 / LIGHT_M_PER_S

    def window(self, frame: Frame) -> Window:
        latest_us = float(self.taps_us.max()) + self.round_trip_us + self.delay_offset_us
        return Window.spanning(
            latest_us / frame.delay_bin_us, (self.motion_hz(frame) + self.doppler_offset_hz) / frame.doppler_bin_hz
        )

    def draw(self, rng: np.random.Generator, frame: Frame, users: int, antennas: int) -> Paths:
        direct = [] if self.profile.los is None else [self.profile.los]
        taps_us = np.array([*self.taps_us, *self.taps_us[: len(direct)]])
        levels_db = np.array([*self.profile.powers_db, *direct])
        powers = 10 ** ((levels_db - levels_db.max()) / 10)
        shape = (users, len(taps_us), self.rays_per_tap)

        area, lag, shift = rng.random((3, users, 1))
        delays_us = taps_us + self.round_trip_us * np.sqrt(area) + self.delay_offset_us * lag
        offsets_hz = self.doppler_offset_hz * (2 * shift[..., None] - 1)
        cosines = np.cos(2 * np.pi * rng.random(shape))
        gains = complex_normal(rng, *shape, antennas) / math.sqrt(self.rays_per_tap)
        if direct:  # the last tap is one ray that does not fade
            gains[:, -1], cosines[:, -1] = 0, DIRECT_DOPPLER
            gains[:, -1, 0] = phasor(rng.random((users, antennas)))
        gains *= np.sqrt(powers / powers.sum(), dtype=np.float32)[:, None, None]
        dopplers_hz = self.motion_hz(frame) * cosines + offsets_hz
        return Paths(delays_us / frame.delay_bin_us, dopplers_hz / frame.doppler_bin_hz, gains)

    def misfits(self, frame: Frame) -> Iterator[Conflict]:
        delays = "channel.cell_radius_m", "channel.delay_offset_us", "channel.delay_spread_ns"
        dopplers = "channel.speed_kmh", "channel.doppler_offset_hz", "frame.carrier_ghz"
        return frame.misfits(self.window(frame), delays, dopplers)

    def idle_keys(self) -> dict[str, str]:
        fixed = "scales only the TDL and NTN-TDL profiles; this one has fixed delays"
        return {} if self.profile.normalized else {"delay_spread_ns": fixed}
