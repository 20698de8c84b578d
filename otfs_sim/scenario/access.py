"""The [access] table, which turns a scenario into a simulation of the protocol over many slots."""

from collections.abc import Collection, Iterator
from typing import Literal

from pydantic import Field

from otfs_sim.link.section import Conflict, Section


class Access(Section):
    """The protocol. Its defaults are the LTE settings of 3GPP TR 37.868."""

    devices: int = Field(30_000, ge=1, le=10_000_000)
    """How many devices wake, once each; with `poisson`, the mean."""
    traffic: Literal["uniform", "beta", "poisson"] = "beta"
    """How the wake-ups are spread. `beta` is a Beta(3, 4) burst."""
    duration_s: float | None = Field(None, gt=0, le=1e6)
    """How long devices keep waking: 10 for `beta` and 60 otherwise, unless set."""
    drain_s: float = Field(60.0, gt=0, le=1e6)
    """The simulation ends at most this long afterwards. Devices still trying then are `unfinished`."""

    slot_ms: float = Field(5.0, ge=1e-3)
    """From one random-access slot to the next."""
    grants: int = Field(15, ge=1)
    """The most preambles answered in a slot."""
    attempts: int = Field(10, ge=1)
    """A device gives up after sending this many preambles."""
    response_ms: float = Field(8.0, ge=1e-3)
    """From the preamble's start to the end of the response window."""
    backoff_ms: float = Field(20.0, ge=0, le=1e9)
    """A device that failed waits a uniform time up to this."""
    barring_factor: float = Field(1.0, gt=0, le=1)
    """The chance that a device may make its first attempt in a slot."""
    barring_ms: float = Field(4000.0, gt=0, le=1e9)
    """A barred device asks again after 0.7 to 1.3 times this."""

    handshake_ms: float = Field(9.0, ge=0)
    """Messages 3 and 4, when neither repeats."""
    message_failure: float = Field(0.1, ge=0, lt=1)
    """The chance that one try of message 3 or 4 is lost."""
    message_tries: int = Field(5, ge=1)
    """The most tries of each."""
    message3_repeat_ms: float = Field(8.0, ge=0)
    """What a repeat of message 3 adds."""
    message4_repeat_ms: float = Field(5.0, ge=0)
    """What a repeat of message 4 adds."""
    contention_timer_ms: float = Field(48.0, ge=0)
    """How long a device with a grant waits for the handshake to end."""

    decision: Literal["table", "receiver", "textbook", "perfect"] = "table"
    """What decides a slot: a detector's stored rates, the detector itself, or one of two rules."""
    power_ramp_db: float = Field(2.0, ge=0)
    """Detectors: each attempt is this much stronger than the one before."""
    power_headroom_db: float = Field(18.0, ge=0, le=60)
    """Detectors: the ramp stops this far above the first attempt."""
    design_load: int = Field(20, ge=1)
    """Detectors: the number of senders that they are tuned and calibrated for."""
    table_frames: int = Field(200, ge=10)
    """Table: scales the frames simulated. Each doubling of the load gets from a tenth to three times this."""

    @property
    def uses_link(self) -> bool:
        """Whether a detector decides the slots, rather than a rule."""
        return self.decision in ("table", "receiver")

    @property
    def arrivals_ms(self) -> float:
        """How long devices keep arriving."""
        return 1000.0 * (self.duration_s or (10 if self.traffic == "beta" else 60))

    @property
    def users(self) -> dict[str, int | str]:
        """The [users] keys that detectors are prepared with."""
        return {"active": self.design_load, "choice": "random"}

    def idle_keys(self, given: Collection[str]) -> dict[str, Conflict]:
        """Those of the given dotted keys that do nothing at this point. One is reported, as most share a cause."""
        reasons = {key: self._objection(key, given) for key in given}
        return {
            key: Conflict(("access",), f"{key} has no effect, because {why}") for key, why in reasons.items() if why
        }

    def misfits(self, frame_ms: float) -> Iterator[Conflict]:
        """Impossible timings."""
        keys = "access", "frame"
        if self.contention_timer_ms < self.handshake_ms:
            yield Conflict(
                keys,
                f"access.contention_timer_ms = {self.contention_timer_ms:g} runs out before the quickest handshake "
                f"ends (access.handshake_ms = {self.handshake_ms:g})",
            )
        if 1000 * self.drain_s < (quickest := self.slot_ms + self.response_ms + self.handshake_ms):
            yield Conflict(
                keys,
                f"access.drain_s = {self.drain_s:g} leaves the last device no time for one attempt, which can take "
                f"{quickest:g} ms (access.slot_ms + access.response_ms + access.handshake_ms)",
            )
        for name, span in {"slot_ms": self.slot_ms, "response_ms": self.response_ms}.items():
            if self.uses_link and span < frame_ms:
                text = f"access.{name} = {span:g} is shorter than the frame, which lasts {frame_ms:.3g} ms"
                yield Conflict(keys, text)

    def _objection(self, key: str, given: Collection[str]) -> str | None:
        if key.startswith("payload."):
            return "[access] models the preambles alone; remove [payload]"
        if key in _OVERRIDDEN:
            return _OVERRIDDEN[key]
        if key == "access.barring_ms" and "access.barring_factor" not in given:
            return "no device is barred; set access.barring_factor below 1"
        if key == "access.table_frames" and self.decision != "table":
            return f'access.decision = "{self.decision}" builds no table'
        about_link = key in _POWER_AND_LOAD or key.split(".")[0] in _LINK_TABLES
        if about_link and key != "preambles.count" and not self.uses_link:
            return (
                f'access.decision = "{self.decision}" decides slots by a rule, without a link or a detector; '
                'choose "table" or "receiver"'
            )
        return None


_LINK_TABLES = ("frame", "prach", "preambles", "users", "channel", "link", "detection", "detectors")
_POWER_AND_LOAD = ("access.power_ramp_db", "access.power_headroom_db", "access.design_load")
_OVERRIDDEN = {
    **dict.fromkeys(
        ("users.path_loss_exponent", "users.shadowing_db", "users.devices", "detection.known_gains"),
        "the protocol's devices have no place in the cell; use users.power_spread_db",
    ),
    "users.active": "[access] decides how many send in a slot; set access.devices, or access.design_load",
    "users.load": "[access] decides how many send in a slot; set access.devices, or access.design_load",
    "users.arrivals": "[access] has its own arrivals; set access.traffic",
    "users.choice": "devices under [access] always choose their preambles at random",
    "detection.timing_tolerance_us": "[access] does not model timing advance",
    "run.misses": "a trial of [access] is a whole simulation; set run.trials",
    "run.miss_floor": "a trial of [access] is a whole simulation; set run.trials",
}
