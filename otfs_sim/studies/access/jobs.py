"""The protocol as work for the runner: the frames behind a fast table, and whole simulations."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from otfs_sim.engine.fingerprint import fingerprint
from otfs_sim.engine.work import Step, key_of
from otfs_sim.link import Link, Senders
from otfs_sim.link.settings import LinkSettings
from otfs_sim.reception.preparation import Receiver
from otfs_sim.scenario.access import Access
from otfs_sim.studies.access import records, table
from otfs_sim.studies.access.protocol import simulate
from otfs_sim.studies.access.sampling import Stratum
from otfs_sim.studies.access.slots import RULES, Slot
from receiver.arrays import Array

_TABLE, _PROTOCOL = 0xACCE55, 0xACCE56
"""Keep these draws apart from each other, and from a link's own and its calibration frames."""


@dataclass(frozen=True)
class Radio:
    """The link that a slot's preambles cross, and the rate that the detector is held to."""

    settings: LinkSettings
    false_alarm: float

    def hear(self, receiver: Receiver, seed: np.random.SeedSequence, count: int, senders: Senders) -> Array:
        """(count, G) decisions on real frames."""
        return receiver.detect(Link(self.settings).draw(seed, count, senders)).detected(self.false_alarm)

    def decide(self, receiver: Receiver, slot: Slot, rng: np.random.Generator) -> Array:
        senders = Senders(np.zeros_like(slot.preamble), slot.preamble, slot.power)
        return self.hear(receiver, np.random.SeedSequence(rng.integers(2**63)), 1, senders)[0]


@dataclass(frozen=True)
class TableJob:
    """The frames of one stratum. Every detector gets the same ones."""

    radio: Radio
    needs: Step
    levels: tuple[float, ...]
    stratum: Stratum
    seed: int
    about: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        link = fingerprint(self.radio.settings)
        return key_of(
            "access table", link, self.radio.false_alarm, self.needs.key, *self.stratum, self.seed, *self.levels
        )

    @cached_property
    def block_size(self) -> int:
        """Larger than a link's where frames are small, since the slow detectors gain from it."""
        size = Link(self.radio.settings).block_size
        return size if size == 1 else min(4 * size, 20)

    def run(self, prepared: Receiver, block: int) -> Array:
        for_senders, for_frames = np.random.SeedSequence(self.seed, spawn_key=(_TABLE, *self.stratum, block)).spawn(2)
        rng, settings, count = np.random.default_rng(for_senders), self.radio.settings, self.block_size
        powers = [self.stratum.draw(np.array(self.levels), settings.users, rng) for _ in range(count)]
        frame = np.repeat(np.arange(count), [len(power) for power in powers])
        senders = Senders(frame, rng.integers(settings.preambles.count, size=len(frame)), np.concatenate(powers))
        observed = np.zeros(count, table.observation(settings.preambles.count))
        np.add.at(observed["senders"], (frame, senders.preamble), 1)
        np.add.at(observed["power"], (frame, senders.preamble), senders.power)
        observed["heard"] = self.radio.hear(prepared, for_frames, count, senders)
        return observed


@dataclass(frozen=True)
class AccessJob:
    """A trial is one whole simulation. `needs` gives the receiver or the table, and is None for a rule."""

    access: Access
    radio: Radio
    needs: Step | None
    seed: int
    about: dict[str, Any] = field(default_factory=dict)
    block_size = 1

    @cached_property
    def key(self) -> str:
        protocol = self.access.model_dump_json(exclude={"table_frames"})  # it acts only through a table's own key
        settings = protocol, fingerprint(self.radio.settings), self.radio.false_alarm
        return key_of("access", *settings, self.needs.key if self.needs else None, self.seed)

    def run(self, prepared: Any, block: int) -> Array:
        deciders = {**RULES, "table": prepared, "receiver": partial(self.radio.decide, prepared)}
        settings, seed = self.radio.settings, np.random.SeedSequence(self.seed, spawn_key=(_PROTOCOL, block))
        decide = deciders[self.access.decision]
        history = simulate(self.access, settings.preambles.count, decide, seed, settings.users)
        return records.record(history, self.access)
