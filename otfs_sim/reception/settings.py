"""What is asked of a detector, and what it is told."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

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
    """The target rate, per idle preamble unless `false_alarm_per` says otherwise."""
    false_alarm_per: Literal["preamble", "frame"] = "preamble"
    """`frame`: the target is for any false alarm in a frame, and each preamble gets an equal share of it."""
    known_gains: bool = False
    """Each preamble has its own device, whose mean gain the Bayesian detectors are told."""
    timing_tolerance_us: float = Field(default=1.0, gt=0)
    """A user whose strongest path is timed worse than this counts in `p_user_failure`."""
    window_delay_us: float | None = Field(default=None, ge=0, le=1e7)
    """Profile: the longest delay that the receiver looks for. It follows from the channel unless set."""
    window_doppler_hz: float | None = Field(default=None, ge=0, le=1e9)
    """Profile: the largest Doppler shift that the receiver looks for. It follows from the channel unless set."""

    def among(self, preambles: int) -> "Requirements":
        """With `false_alarm` as the rate per preamble, which is what detectors and studies take it for."""
        if self.false_alarm_per == "preamble":
            return self
        whole = getattr(self, "frame_false_alarm", self.false_alarm)
        shared = _Shared.model_validate(dict(self) | {"false_alarm": whole, "frame_false_alarm": whole})
        return shared.model_copy(update={"false_alarm": whole / preambles})  # which may be under a stated one's limit

    def window(self, settings: LinkSettings) -> Window:
        """Where the receiver looks: the channel's own window, unless these keys override it."""
        if settings.channel.on_grid:
            return settings.window
        frame = settings.frame
        window = frame.searched(settings.window)
        if self.window_delay_us is not None:
            stated = Window.spanning(self.window_delay_us / frame.delay_bin_us, 0)
            window = window._replace(delay=stated.delay, delays=stated.delays)
        if self.window_doppler_hz is not None:
            stated = Window.spanning(0, self.window_doppler_hz / frame.doppler_bin_hz)
            window = window._replace(doppler=stated.doppler, dopplers=stated.dopplers)
        return window

    def misfits(self, settings: LinkSettings) -> Iterator[Conflict]:
        if self.known_gains and settings.users.devices != "fixed":
            text = 'detection.known_gains needs users.devices = "fixed"'
            yield Conflict(("detection.known_gains", "users.devices"), text)
        for key in WINDOW_KEYS:
            if settings.channel.on_grid and getattr(self, key.partition(".")[2]) is not None:
                text = f'{key} needs a profile, such as channel.model = "EVA", but the model is "grid"'
                yield Conflict((key, "channel.model"), text)
        if (window := self.window(settings)) != settings.window:
            yield from settings.frame.misfits(window, WINDOW_KEYS[:1], WINDOW_KEYS[1:])


class _Shared(Requirements):
    """A frame's target, shared out among its preambles."""

    frame_false_alarm: float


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
    rounds: int | None = None

    @property
    def kind(self) -> Kind:
        return kind_of(self.type)

    @property
    def identity(self) -> tuple[Any, ...]:
        """All that decides what it does."""
        return self.type, self.basis, self.options_digest, self.assumed, self.rounds
