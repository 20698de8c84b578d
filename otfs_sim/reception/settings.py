"""What is asked of a detector, and what it is told."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from otfs_sim.link.section import Conflict, Section
from otfs_sim.link.settings import LinkSettings
from otfs_sim.link.window import Window
from receiver.detectors.kinds import kind_of
from receiver.model import Kind
from receiver.plugins.handle import Plugin
from receiver.settings import Options

WINDOW_KEYS = "detection.window_delay_us", "detection.window_doppler_hz"


class Requirements(Section):
    """What is asked of every detector."""

    false_alarm: float = Field(default=1e-3, ge=1e-6, le=0.5)
    """The target rate, per idle preamble."""
    timing_tolerance_us: float = Field(default=1.0, gt=0)
    """A user whose strongest path is timed worse than this counts in `p_user_failure`."""
    window_delay_us: float | None = Field(default=None, ge=0, le=1e7)
    """Profile: the longest delay that the receiver looks for. It follows from the channel unless set."""
    window_doppler_hz: float | None = Field(default=None, ge=0, le=1e9)
    """Profile: the largest Doppler shift that the receiver looks for. It follows from the channel unless set."""

    def window(self, settings: LinkSettings) -> Window:
        """Where the receiver looks: the channel's own window, unless these keys override it."""
        own, frame = settings.window, settings.frame
        delay = own.delay if self.window_delay_us is None else self.window_delay_us / frame.delay_bin_us
        doppler = own.doppler if self.window_doppler_hz is None else self.window_doppler_hz / frame.doppler_bin_hz
        return own if own.on_grid else Window.spanning(delay, doppler)

    def misfits(self, settings: LinkSettings) -> Iterator[Conflict]:
        for key in WINDOW_KEYS:
            if settings.channel.on_grid and getattr(self, key.partition(".")[2]) is not None:
                text = f'{key} needs a profile, such as channel.model = "EVA", but the model is "grid"'
                yield Conflict((key, "channel.model"), text)
        if (window := self.window(settings)) != settings.window:
            yield from settings.frame.misfits(window, WINDOW_KEYS[:1], WINDOW_KEYS[1:])


@dataclass(frozen=True)
class DetectorSettings:
    label: str
    type: str | Plugin
    basis: str
    options: Options = field(compare=False)
    assumed: LinkSettings
    """The link that it is prepared for: the true one, unless it has `assume`."""
    options_digest: str
    """Stands for the options, which may name files whose contents count and whose paths do not."""

    @property
    def kind(self) -> Kind:
        return kind_of(self.type)

    @property
    def identity(self) -> tuple[Any, ...]:
        """All that decides what it does."""
        return self.type, self.basis, self.options_digest, self.assumed
