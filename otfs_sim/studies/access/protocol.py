"""Four-step random access in SimPy. Time is in ms, and one process carries all the devices of a slot."""

from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
import simpy

from otfs_sim.link.users import Users, draw_powers
from otfs_sim.scenario.access import Access
from otfs_sim.studies.access import traffic
from otfs_sim.studies.access.slots import Decision, Slot
from receiver.arrays import Array

EQUALS = Users()


@dataclass(frozen=True)
class History:
    """One simulation. The arrays have an entry for each device, and times are in ms."""

    arrived: Array
    started: Array
    """The first slot that the device was ready for, whether it was barred there or not."""
    ended: Array
    """When it got in or gave up; infinite if it was still trying when time ran out."""
    succeeded: Array
    transmissions: Array
    lasted_ms: float
    counts: Counter[str]
    """Of preambles, over all slots: `offered`, `collided`, `granted`, and `wasted` on a collision or a false alarm."""


def simulate(
    access: Access, preambles: int, decide: Decision, seed: np.random.SeedSequence, users: Users = EQUALS
) -> History:
    """Run the protocol until every device is in or out, or `drain_s` after the arrivals end.

    Each device draws its power from `users` once, and keeps it.
    """
    return _Cell(access, preambles, decide, seed, users).run()


class _Cell:
    def __init__(
        self, access: Access, preambles: int, decide: Decision, seed: np.random.SeedSequence, users: Users
    ) -> None:
        self.access, self.preambles, self.decide = access, preambles, decide
        self.rng = np.random.default_rng(seed)
        # Drawn first, so that every detector meets the same devices.
        self.arrived = traffic.arrivals(access, self.rng)
        self.power = draw_powers(self.rng, users, len(self.arrived))
        self.ended = np.full(len(self.arrived), np.inf)
        self.succeeded = np.zeros(len(self.arrived), bool)
        self.transmissions = np.zeros(len(self.arrived), np.int64)
        self.counts: Counter[str] = Counter()
        self.waiting: dict[int, list[Array]] = {}
        self.clock = simpy.Environment()

    def run(self) -> History:
        access = self.access
        horizon = access.arrivals_ms + 1000 * access.drain_s
        self.queue(np.arange(len(self.arrived)), self.arrived)
        self.clock.run(until=horizon)
        self.ended[self.ended > horizon] = np.inf
        self.succeeded &= np.isfinite(self.ended)
        lasted = min(horizon, self.ended.max(initial=access.arrivals_ms))
        self.counts["offered"] = self.preambles * (int(lasted / access.slot_ms) + 1)
        started = self.next_slot(self.arrived) * access.slot_ms
        return History(self.arrived, started, self.ended, self.succeeded, self.transmissions, lasted, self.counts)

    def next_slot(self, ready: Array) -> Array:
        # The margin keeps rounding from pushing a device that is ready just in time to the slot after.
        return np.ceil(ready / self.access.slot_ms - 1e-6).astype(np.int64)

    def queue(self, devices: Array, ready: Array) -> None:
        """Hand each device to the first slot at or after its time, and start the slots that had none."""
        slots = self.next_slot(ready)
        order = slots.argsort(kind="stable")
        slots, devices = slots[order], devices[order]
        start = 0
        while start < len(slots):
            number = int(slots[start])
            stop = int(slots.searchsorted(number, "right"))
            if number not in self.waiting:
                self.waiting[number] = []
                self.clock.process(self.slot(number))
            self.waiting[number].append(devices[start:stop])
            start = stop

    def slot(self, number: int) -> Generator[simpy.Event, None, None]:
        access = self.access
        yield self.clock.timeout(max(0, number * access.slot_ms - self.clock.now))
        devices = self.bar(np.concatenate(self.waiting.pop(number)))
        if not len(devices):
            return
        granted, alone = self.send(devices)

        yield self.clock.timeout(access.response_ms)
        through, took = self.handshake(alone)
        through &= granted
        self.succeeded[devices[through]] = True
        self.ended[devices[through]] = self.clock.now + took[through]
        # A device with no grant knows at once. One whose message 3 collided or was lost waits out the timer.
        self.back_off(devices[~through], self.clock.now + (took * granted)[~through])

    def bar(self, devices: Array) -> Array:
        """Access class barring, which holds back first attempts only. Returns the devices that may send."""
        access = self.access
        if access.barring_factor == 1:
            return devices
        barred = (self.transmissions[devices] == 0) & (self.rng.random(len(devices)) >= access.barring_factor)
        wait = access.barring_ms * self.rng.uniform(0.7, 1.3, barred.sum())
        self.queue(devices[barred], self.clock.now + np.maximum(wait, access.slot_ms))
        return devices[~barred]

    def send(self, devices: Array) -> tuple[Array, Array]:
        """Messages 1 and 2. Returns whether each device got a grant, and whether it had its preamble to itself."""
        self.transmissions[devices] += 1
        attempt = self.transmissions[devices]
        preamble = self.rng.integers(self.preambles, size=len(devices))
        senders = np.bincount(preamble, minlength=self.preambles)
        power = self.power[devices] * traffic.ramp(self.access, attempt)
        granted = self.decide(Slot(preamble, attempt, power, senders), self.rng)
        (heard,) = granted.nonzero()
        if len(heard) > self.access.grants:
            granted[self.rng.permutation(heard)[self.access.grants :]] = False
        self.counts["collided"] += int(np.count_nonzero(senders > 1))
        self.counts["granted"] += min(len(heard), self.access.grants)
        self.counts["wasted"] += int(np.count_nonzero(senders[granted] != 1))
        return granted[preamble], senders[preamble] == 1

    def handshake(self, alone: Array) -> tuple[Array, Array]:
        """Messages 3 and 4. Returns whether each device gets through, and how long until it knows.

        The timer restarts at each repeat of message 3 (TS 36.321, 5.1.5). Every try of a collided one is lost.
        """
        access, timer = self.access, self.access.contention_timer_ms
        lost3, lost4 = self.rng.geometric(1 - access.message_failure, (2, len(alone))) - 1
        most = access.message_tries - 1 if access.message3_repeat_ms <= timer else 0
        last_sent = access.message3_repeat_ms * np.where(alone, np.minimum(lost3, most), most)
        answered = access.handshake_ms + access.message4_repeat_ms * lost4
        through = alone & (lost3 <= most) & (lost4 < access.message_tries) & (answered <= timer)
        return through, last_sent + np.where(through, answered, timer)

    def back_off(self, devices: Array, failed_at: Array) -> None:
        spent = self.transmissions[devices] >= self.access.attempts
        self.ended[devices[spent]] = failed_at[spent]
        ready = failed_at + self.access.backoff_ms * self.rng.random(len(devices))
        self.queue(devices[~spent], ready[~spent])
