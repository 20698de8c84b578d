"""What every channel model has."""

from collections.abc import Iterator
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from otfs_sim.link.paths import Paths
from otfs_sim.link.section import Conflict, Section, UserArray
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.window import Window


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
    """`grid`, a profile's name, or your own: `{delays_ns = [0, 300], powers_db = [0, -3]}`."""
    samples: UserArray | None = None
    """A file of your own channels, laid out as the `paths` that `export` writes, to which priors are fitted."""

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

    def draw(self, rng: np.random.Generator, frame: Frame, users: int, antennas: int) -> Paths:
        """Channels of mean energy 1 at each of some independent antennas."""
        raise NotImplementedError

    def misfits(self, frame: Frame) -> Iterator[Conflict]:
        """Its sizes that do not fit the frame, or one another."""
        raise NotImplementedError

    def idle_keys(self) -> dict[str, str]:
        """Its keys that do nothing beside the others, each with the reason."""
        return {}
