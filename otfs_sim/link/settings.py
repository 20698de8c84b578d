"""A link's settings. They hold effective values: what was stated, with the defaults filled in."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from otfs_sim.link.antennas import Antennas
from otfs_sim.link.channels import MODELS
from otfs_sim.link.channels.channel import Channel
from otfs_sim.link.channels.grid import GridChannel
from otfs_sim.link.channels.profile import ProfileChannel
from otfs_sim.link.payload import Payload
from otfs_sim.link.preambles import Preambles
from otfs_sim.link.section import Section
from otfs_sim.link.users import Users
from otfs_sim.link.waveforms import WAVEFORMS
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.waveforms.gaussian import GaussianSensing
from otfs_sim.link.waveforms.otfs import Otfs
from otfs_sim.link.waveforms.prach.frame import PrachFrame
from otfs_sim.link.window import Window


class FrontEnd(Antennas):
    """The `[link]` table: the antennas, and the noise behind them."""

    sensing: Literal["gaussian", "otfs"] = "gaussian"
    """An i.i.d. matrix, or the real waveform. The default is `otfs` once a key needs a waveform."""
    snr_db: float = Field(default=0.0, allow_inf_nan=True)
    """Per antenna, from −100 to 300, or `inf` for no noise."""
    snr_per: Literal["user", "total", "coefficient", "bit"] = "user"
    """The signal in the SNR: one user's power per sample, all users', a channel coefficient's (grid only), or with
    a payload the energy of a `bit`, for Eb/N0."""
    adc_bits: int | None = Field(default=None, ge=1, le=16)
    """Of the quantiser on each of I and Q, after an ideal gain control. There is none unless set."""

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
    payload: Payload | None = None

    @model_validator(mode="after")
    def _a_frame_that_suits_the_channel(self) -> Self:
        vars(self)["frame"] = self.frame.suited(self.window)
        return self

    @property
    def window(self) -> Window:
        """Of the channel."""
        return self.channel.window(self.frame)

    def without_payload(self) -> Self:
        """The same link with bare preambles and the same noise, which is what a detector is prepared for."""
        link = self.link
        if self.payload and link.snr_per == "bit":
            snr_db = link.snr_db + 10 * math.log10(self.payload.bits / self.frame.sampling.duration)
            link = link.model_copy(update={"snr_per": "user", "snr_db": snr_db})
        return self.model_copy(update={"payload": None, "link": link})

    def replace(self, values: dict[str, Any]) -> Self:
        """A copy with other effective values, such as {"users.active": 3}. Rules across keys are not checked."""
        tables = {name: dict(table) for name, table in self if table}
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
    frame: type[Frame] = (
        PrachFrame if "prach" in tables["frame"] else WAVEFORMS.get(tables["frame"].get("waveform", ""), Otfs)
    )
    return {
        "frame": frame if str(tables["link"].get("sensing")).lower() == "otfs" else GaussianSensing,
        "preambles": Preambles,
        "users": Users,
        "channel": MODELS.get(tables["channel"].get("model", "grid"), ProfileChannel),
        "link": FrontEnd,
        **({"payload": Payload} if tables.get("payload") else {}),
    }


def own_keys(section: type[Section], values: Mapping[str, Any]) -> dict[str, Any]:
    """Without the keys of other waveforms or models."""
    return {name: value for name, value in values.items() if name in section.model_fields}
