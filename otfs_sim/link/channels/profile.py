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
AWGN = Profile("no fading", False, [], [], los=0.0)


class ProfileChannel(Channel):
    speed_kmh: float = Field(default=0.0, ge=0, le=1e6)
    """Profile: each ray's Doppler is the maximum times the cosine of a uniform angle."""
    max_doppler_hz: float | None = Field(default=None, ge=0, le=1e9)
    """Profile: that maximum, in place of `speed_kmh`."""
    rays_per_tap: int = Field(default=1, ge=1, le=1000)
    """Profile: many rays give the classical Jakes spectrum."""
    min_delay_us: float = Field(default=0.0, ge=0, le=1e7)
    """Profile: a delay added to every path of every user."""
    delay_offset_us: float = Field(default=0.0, ge=0, le=1e7)
    """Profile: a further delay common to a user's paths, uniform up to this."""
    doppler_offset_hz: float = Field(default=0.0, ge=0, le=1e9)
    """Profile: a shift common to a user's paths, uniform within plus or minus this."""
    frequency_error_hz: float = Field(default=0.0, ge=-1e9, le=1e9)
    """Profile: a shift added to every path of every user. The receiver's window spans it with either sign."""
    delay_spread_ns: float = Field(default=100.0, ge=0, le=1e9)
    """Profile: the RMS delay spread that a normalised one (TDL, NTN-TDL, CDL) is scaled to."""

    @property
    def profile(self) -> Profile:
        if isinstance(self.model, str):
            return PROFILES[self.model]
        return Profile("the scenario", False, self.model.delays_ns, self.model.powers_db)

    @property
    def taps_us(self) -> Array:
        """A line of sight is one more tap, the last."""
        delays = [*self.profile.delays, *([] if self.profile.los is None else [0.0])]
        return np.array(delays) * (self.delay_spread_ns if self.profile.normalized else 1) / 1e3

    @property
    def rays(self) -> int:
        return self.rays_per_tap

    @property
    def shares(self) -> Array:
        """(taps, rays): each ray's share of the mean power. A line of sight is its tap's first ray."""
        direct = [] if self.profile.los is None else [self.profile.los]
        levels_db = np.array([*self.profile.powers_db, *direct])
        powers = 10 ** ((levels_db - levels_db.max()) / 10)
        shares = np.full((len(powers), self.rays), 1 / self.rays)
        shares[len(self.profile.delays) :] = np.arange(self.rays) == 0
        return shares * (powers / powers.sum())[:, None]

    @property
    def round_trip_us(self) -> float:
        """To the cell's edge and back."""
        return 2e6 * self.cell_radius_m / LIGHT_M_PER_S

    @property
    def paths_per_user(self) -> int:
        return len(self.taps_us) * self.rays

    @property
    def steady_taps(self) -> slice:
        return slice(len(self.profile.delays), None)

    def motion_hz(self, frame: Frame) -> float:
        """The Doppler shift of a ray from straight ahead."""
        if self.max_doppler_hz is not None:
            return self.max_doppler_hz
        return self.speed_kmh / 3.6 * frame.carrier_ghz * 1e9 / LIGHT_M_PER_S

    def window(self, frame: Frame) -> Window:
        latest_us = float(self.taps_us.max()) + self.round_trip_us + self.delay_offset_us + self.min_delay_us
        widest_hz = self.motion_hz(frame) + self.doppler_offset_hz + abs(self.frequency_error_hz)
        return Window.spanning(latest_us / frame.delay_bin_us, widest_hz / frame.doppler_bin_hz)

    def draw(
        self, rng: np.random.Generator, frame: Frame, users: int, antennas: int, distances_m: Array | None = None
    ) -> Paths:
        shape = (users, len(self.taps_us), self.rays)
        area, lag, shift = rng.random((3, users, 1))
        reach = np.sqrt(area) if distances_m is None else distances_m[:, None] / self.cell_radius_m
        delays_us = self.taps_us + self.round_trip_us * reach + self.delay_offset_us * lag + self.min_delay_us
        offsets_hz = self.doppler_offset_hz * (2 * shift[..., None] - 1) + self.frequency_error_hz
        dopplers_hz = self.motion_hz(frame) * self.cosines(rng, shape) + offsets_hz
        gains, shares = self.fading(rng, shape, antennas), self.shares
        return Paths(
            delays_us / frame.delay_bin_us, dopplers_hz / frame.doppler_bin_hz, gains, np.broadcast_to(shares, shape)
        )

    def cosines(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """Each ray's share of the largest Doppler shift."""
        cosines = np.cos(2 * np.pi * rng.random(shape))
        cosines[:, self.steady_taps] = DIRECT_DOPPLER
        return cosines

    def fading(self, rng: np.random.Generator, shape: tuple[int, ...], antennas: int) -> Array:
        """Each ray's gain at each antenna."""
        gains = complex_normal(rng, *shape, antennas) / math.sqrt(self.rays)
        if self.profile.los is not None:
            gains[:, -1] = 0
            gains[:, -1, 0] = phasor(rng.random((shape[0], antennas)))
        return gains * np.sqrt(self.shares.sum(axis=1), dtype=np.float32)[:, None, None]

    def misfits(self, frame: Frame) -> Iterator[Conflict]:
        delays = ["cell_radius_m", "delay_offset_us", "delay_spread_ns", *["min_delay_us"] * (self.min_delay_us > 0)]
        motion = "speed_kmh" if self.max_doppler_hz is None else "max_doppler_hz"
        dopplers = [motion, "doppler_offset_hz", *["frequency_error_hz"] * (self.frequency_error_hz != 0)]
        delay_keys, doppler_keys = (tuple(f"channel.{name}" for name in names) for names in (delays, dopplers))
        carrier = ("frame.carrier_ghz",) if self.max_doppler_hz is None else ()
        return frame.misfits(self.window(frame), delay_keys, doppler_keys + carrier)

    def idle_keys(self) -> dict[str, str]:
        fixed = "scales only the TDL, NTN-TDL and CDL profiles; this one has fixed delays"
        return {} if self.profile.normalized else {"delay_spread_ns": fixed}


class AwgnChannel(ProfileChannel):
    """One path of constant modulus and random phase. If the user moves, it arrives from a uniform angle."""

    @property
    def profile(self) -> Profile:
        return AWGN

    @property
    def rays(self) -> int:
        return 1

    def cosines(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return np.cos(2 * np.pi * rng.random(shape))

    def idle_keys(self) -> dict[str, str]:
        return dict.fromkeys(("delay_spread_ns", "rays_per_tap"), "does nothing on AWGN, which has one path")
