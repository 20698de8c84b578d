"""The receiver's antennas."""

from typing import Literal

from pydantic import Field

from otfs_sim.link.section import Section
from receiver.geometry import AntennaArray


class Antennas(Section):
    """What lies between the channels and the receiver."""

    antennas: int = Field(default=1, ge=1, le=1024)
    """p, at the receiver."""
    antenna_correlation: float = Field(default=0.0, ge=0, lt=1)
    """Of the fading at neighbouring antennas, where they are not an array."""
    array: Literal["independent", "line", "planar"] = "independent"
    """`independent`: a path has its own gain at each antenna. On an array it has one gain and one direction."""
    array_rows: int = Field(default=2, ge=1, le=1024)
    """Planar: the rows that `antennas` are shared among. Elements are half a wavelength apart."""

    @property
    def geometry(self) -> AntennaArray | None:
        rows = self.array_rows if self.array == "planar" else 1
        return None if self.array == "independent" else AntennaArray(rows, self.antennas // rows)
