"""The receiver's antennas."""

from pydantic import Field

from otfs_sim.link.section import Section


class Antennas(Section):
    """What lies between the channels and the receiver."""

    antennas: int = Field(default=1, ge=1, le=1024)
    """p, at the receiver."""
    antenna_correlation: float = Field(default=0.0, ge=0, lt=1)
    """Of the fading at neighbouring antennas."""
