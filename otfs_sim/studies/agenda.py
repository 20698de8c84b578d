"""Plans whose next demands depend on the outcomes so far. None waits for another."""

from collections.abc import Generator, Sequence
from typing import Generic, TypeVar

from otfs_sim.studies.demands import Demand, Outcome, Tally
from otfs_sim.studies.store import Store

T = TypeVar("T")
Plan = Generator[Sequence[Demand], list[Outcome], T]
"""Yields demands, is sent their outcomes, and in the end returns its answer."""


class Agenda(Generic[T]):
    """Plans under way. Equal demands share a tally."""

    def __init__(self, plans: Sequence[Plan[T]], store: Store) -> None:
        self.answers: dict[int, T] = {}
        self.unmet: dict[Tally, None] = {}
        """In the order asked for."""
        self.blocks = 0.0
        """How many have been asked for that the store lacked."""
        self._plans, self._store = plans, store
        self._tallies: dict[tuple[str, int, int | None], Tally] = {}
        self._asked: dict[int, list[Tally]] = {}
        self._awaited: dict[int, set[Tally]] = {}
        for index in range(len(plans)):
            self._advance(index)

    def settle(self, tally: Tally) -> None:
        """Go on with the plans that waited only for this tally, which has its outcome."""
        self.unmet.pop(tally, None)
        for index, awaited in list(self._awaited.items()):
            awaited.discard(tally)
            if not awaited:
                del self._awaited[index]
                self._advance(index)

    def _advance(self, index: int) -> None:
        plan = self._plans[index]
        while index not in self._awaited:
            outcomes = [tally.outcome for tally in self._asked.get(index, ()) if tally.outcome]
            try:
                demands = plan.send(outcomes) if index in self._asked else next(plan)
            except StopIteration as end:
                self.answers[index] = end.value
                return
            self._asked[index] = [self._tally(demand) for demand in demands]
            if awaited := self.unmet.keys() & self._asked[index]:
                self._awaited[index] = awaited

    def _tally(self, demand: Demand) -> Tally:
        name = demand.job.key, demand.trials, demand.misses
        if name not in self._tallies:
            self._tallies[name] = tally = Tally(demand, self._store)
            if not tally.outcome:
                self.unmet[tally] = None
                self.blocks += tally.cap - tally.done
        return self._tallies[name]
