"""What every channel model has."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from otfs_sim.link.paths import Paths
from otfs_sim.link.section import Conflict, Section, UserArray
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.window import Window
from receiver.arrays import Array


class OwnProfile(Section):
    """A user's own power-delay profile."""

    delays_ns: Annotated[tuple[Annotated[float, Field(ge=0, le=1e9)], ...], Field(strict=False, min_length=1)]
    powers_db: Annotated[tuple[Annotated[float, Field(ge=-200, le=200)], ...], Field(strict=False, min_length=1)]

    @model_validator(mode="after")
    def _a_power_for_each_delay(self) -> Self:
        if len(self.delays_ns) != len(self.powers_db):
            raise ValueError(f"has {len(self.delays_ns)} delays_ns but {len(self.powers_db)} powers_db")
        return self


class Channel(Section):
    """Each user's paths."""

    model: str | OwnProfile = "grid"
    """`grid`, `AWGN`, a profile, `CDL-A` to `CDL-E`, or your own: `{delays_ns = [0, 300], powers_db = [0, -3]}`."""
    samples: UserArray | None = None
    """A file of your own channels, laid out as the `paths` that `export` writes, to which priors are fitted."""
    cell_radius_m: float = Field(default=0.0, ge=0, le=1e8)
    """Users are uniform in this disc. A user's distance gives its path loss and, on a profile, a round-trip delay."""
    sector_deg: float = Field(default=120.0, ge=0, le=360)
    """Array: a user's mean azimuth is uniform over this width, centred on broadside."""
    angle_spread_deg: float = Field(default=8.0, ge=0, le=180)
    """Array: the RMS spread of the rays' azimuths about that mean. They are Gaussian, or a CDL's scaled to it."""
    elevation_spread_deg: float = Field(default=3.0, ge=0, le=90)
    """Planar array: the rays' elevations are Gaussian about the horizon with this spread. A CDL has its own."""

    on_grid: ClassVar[bool] = False
    """Whether its paths lie on whole bins."""

    @property
    def name(self) -> str:
        return self.model if isinstance(self.model, str) else "your own profile"

    @property
    def paths_per_user(self) -> int:
        raise NotImplementedError

    @property
    def steady_taps(self) -> slice:
        """The taps of a draw whose modulus is constant."""
        raise NotImplementedError

    def window(self, frame: Frame) -> Window:
        """The window that holds all of its paths."""
        raise NotImplementedError

    def draw(
        self, rng: np.random.Generator, frame: Frame, users: int, antennas: int, distances_m: Array | None = None
    ) -> Paths:
        """Channels of mean energy 1 at each of some independent antennas, from anywhere or from `distances_m`."""
        raise NotImplementedError

    def directions(self, rng: np.random.Generator, shape: tuple[int, ...], upright: bool) -> Array:
        """(users, taps, rays, 2): azimuths about the user's own, and elevations if the array is `upright`."""
        return rng.standard_normal((*shape, 2)) * [self.angle_spread_deg, self.elevation_spread_deg * upright]

    def misfits(self, frame: Frame) -> Iterator[Conflict]:
        """Its sizes that do not fit the frame, or one another."""
        raise NotImplementedError

    def idle_keys(self) -> dict[str, str]:
        """Its keys that do nothing beside the others, each with the reason."""
        return {}
