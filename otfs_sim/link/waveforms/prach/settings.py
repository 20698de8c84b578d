"""The [prach] table."""

from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from otfs_sim.link.section import Section
from otfs_sim.link.waveforms.prach.sequences import LONG, TABLES

CELL_PREAMBLES = 64
CLOCK_KHZ = 30_720


class Format(NamedTuple):
    length: int
    spacing_khz: float
    """For a short format, the lowest."""
    repetitions: int
    prefix: int
    """In ticks of the standard's clock, at that spacing."""


FORMATS = {name: Format(**row) for name, row in TABLES["formats"].items()}


class Prach(Section):
    """This table makes the frame and the preambles those of 5G NR. See [PRACH](prach.md)."""

    format: Literal["0", "1", "2", "3", "A1", "A2", "A3", "B1", "B2", "B3", "B4", "C0", "C2"] = "0"
    """0 to 3 are long, with 839 subcarriers, and the rest short, with 139."""
    root_index: int = Field(default=22, ge=0)
    """The first logical root: up to 837 for a long format, and 137 for a short one."""
    cyclic_shift: int = Field(default=13, ge=0)
    """N_CS. Where 13 is not allowed, the default is the least that is."""
    restricted_set: Literal["none", "A", "B"] = "none"
    """Long formats: A keeps preambles apart at a Doppler of one subcarrier, and B at two."""
    spacing_khz: Literal[15, 30, 60, 120] = 15
    """Short formats: of the subcarriers."""

    @property
    def layout(self) -> Format:
        return FORMATS[self.format]

    @property
    def long(self) -> bool:
        return self.layout.length == LONG

    @property
    def subcarrier_khz(self) -> float:
        return float(self.layout.spacing_khz if self.long else self.spacing_khz)

    @property
    def prefix(self) -> float:
        """In samples of the sequence."""
        return self.layout.prefix / CLOCK_KHZ * self.layout.length * self.layout.spacing_khz

    @field_validator("format", mode="before")
    @classmethod
    def _a_number_names_a_long_format(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value

    @model_validator(mode="after")
    def _allowed_by_the_format(self) -> Self:
        name, last = f"format {self.format}", self.layout.length - 2
        shifts = TABLES["cyclic_shifts"][f"{self.layout.spacing_khz:g}"].get(self.restricted_set)
        if shifts is None:
            raise ValueError(f'{name} has no restricted set; choose restricted_set = "none", or a format from 0 to 3')
        if self.root_index > last:
            raise ValueError(f"{name} takes a root_index from 0 to {last}, not {self.root_index}")
        if self.cyclic_shift in shifts:
            return self
        if "cyclic_shift" not in self.model_fields_set:
            vars(self)["cyclic_shift"] = shifts[0]
            return self
        name += "" if self.restricted_set == "none" else f" in restricted set {self.restricted_set}"
        raise ValueError(f"{name} takes a cyclic_shift of {', '.join(map(str, shifts))}, not {self.cyclic_shift}")
