"""A link's settings. They hold effective values: what was stated, with the defaults filled in."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from otfs_sim.link.antennas import Antennas
from otfs_sim.link.channels import MODELS
from otfs_sim.link.channels.channel import Channel
from otfs_sim.link.channels.grid import GridChannel
from otfs_sim.link.channels.profile import ProfileChannel
from otfs_sim.link.preambles import Preambles
from otfs_sim.link.section import Section
from otfs_sim.link.users import Users
from otfs_sim.link.waveforms import WAVEFORMS
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.waveforms.gaussian import GaussianSensing
from otfs_sim.link.window import Window


class FrontEnd(Antennas):
    """The `[link]` table: the antennas, and the noise behind them."""

    sensing: Literal["gaussian", "otfs"] = "gaussian"
    """An i.i.d. matrix, or the real waveform. The default is `otfs` once a profile or a preamble family is named."""
    snr_db: float = Field(default=0.0, allow_inf_nan=True)
    """Per antenna, from −100 to 300, or `inf` for no noise."""
    snr_per: Literal["user", "total", "coefficient"] = "user"
    """The signal in the SNR: one user's power per sample, all users', or a channel coefficient's (grid only)."""

    @field_validator("snr_db")
    @classmethod
    def _within_single_precision(cls, snr_db: float) -> float:
        if not (-100 <= snr_db <= 300 or snr_db == np.inf):
            raise ValueError("should be a number from -100 to 300, or inf")
        return snr_db


class LinkSettings(Section):
    """Everything that decides the frames, but for the seed."""

    frame: Frame = GaussianSensing()
    preambles: Preambles = Preambles()
    users: Users = Users()
    channel: Channel = GridChannel()
    link: FrontEnd = FrontEnd()

    @property
    def window(self) -> Window:
        """Of the channel."""
        return self.channel.window(self.frame)

    def replace(self, values: dict[str, Any]) -> Self:
        """A copy with other effective values, such as {"users.active": 3}. Rules across keys are not checked."""
        tables = {name: dict(table) for name, table in self}
        if "users.active" in values:
            tables["users"]["load"] = None
        for key, value in values.items():
            table, name = key.split(".")
            tables[table][name] = value
        return self.model_validate(
            {name: each(**own_keys(each, tables[name])) for name, each in sections(tables).items()}
        )


def sections(tables: Mapping[str, Mapping[str, Any]]) -> dict[str, type[Section]]:
    """The type of each of a link's tables. That of the frame follows its waveform, and the channel's its model."""
    return {
        "frame": WAVEFORMS.get(str(tables["link"].get("sensing", "gaussian")).lower(), GaussianSensing),
        "preambles": Preambles,
        "users": Users,
        "channel": MODELS.get(tables["channel"].get("model", "grid"), ProfileChannel),
        "link": FrontEnd,
    }


def own_keys(section: type[Section], values: Mapping[str, Any]) -> dict[str, Any]:
    """Without the keys of other waveforms or models."""
    return {name: value for name, value in values.items() if name in section.model_fields}
