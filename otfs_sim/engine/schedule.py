"""Plans whose next requests depend on the outcomes so far. None waits for another."""

from collections.abc import Generator, Sequence
from typing import Generic, TypeVar

from otfs_sim.engine.requests import Backlog, Outcome, Request
from otfs_sim.engine.store import Store

T = TypeVar("T")
Plan = Generator[Sequence[Request], list[Outcome], T]
"""Yields requests, is sent their outcomes, and in the end returns its answer."""


class Schedule(Generic[T]):
    """Advances each plan as soon as its requests are met. Equal requests are computed once."""

    def __init__(self, plans: Sequence[Plan[T]], store: Store) -> None:
        self.answers: dict[int, T] = {}
        self.unmet: dict[Backlog, None] = {}
        """In the order asked for."""
        self.blocks = 0.0
        """How many have been asked for that the store lacked."""
        self._plans, self._store = plans, store
        self._backlogs: dict[tuple[str, int, int | None], Backlog] = {}
        self._asked: dict[int, list[Backlog]] = {}
        self._awaited: dict[int, set[Backlog]] = {}
        for index in range(len(plans)):
            self._advance(index)

    def settle(self, backlog: Backlog) -> None:
        """Go on with the plans that waited only for this backlog, which has its outcome."""
        self.unmet.pop(backlog, None)
        for index, awaited in list(self._awaited.items()):
            awaited.discard(backlog)
            if not awaited:
                del self._awaited[index]
                self._advance(index)

    def _advance(self, index: int) -> None:
        plan = self._plans[index]
        while index not in self._awaited:
            outcomes = [backlog.outcome for backlog in self._asked.get(index, ()) if backlog.outcome]
            try:
                requests = plan.send(outcomes) if index in self._asked else next(plan)
            except StopIteration as end:
                self.answers[index] = end.value
                return
            self._asked[index] = [self._backlog(request) for request in requests]
            if awaited := self.unmet.keys() & self._asked[index]:
                self._awaited[index] = awaited

    def _backlog(self, request: Request) -> Backlog:
        name = request.job.key, request.trials, request.errors
        if name not in self._backlogs:
            self._backlogs[name] = backlog = Backlog(request, self._store)
            if not backlog.outcome:
                self.unmet[backlog] = None
                self.blocks += backlog.cap - backlog.done
        return self._backlogs[name]
