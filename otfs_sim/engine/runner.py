"""Runs whatever the store lacks, with a bounded amount of work in flight."""

import functools
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    Task,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.text import Text

from otfs_sim.engine.requests import Backlog, Outcome, Request
from otfs_sim.engine.schedule import Plan, Schedule, T
from otfs_sim.engine.store import Store
from otfs_sim.engine.work import Step, run_blocks, run_item, run_step
from otfs_sim.engine.workers import start_workers

KEPT_BYTES = 2**26
Flight = dict[Future[Any], Step | Backlog]


class _Left(TimeRemainingColumn):
    def render(self, task: Task) -> Text:
        return super().render(task) + " left" if task.time_remaining else Text()


def _display(wanted: bool) -> Progress:
    """A bar for the trials, and a line for each preparation under way."""
    console = Console(stderr=True)
    title = TextColumn("{task.description}", markup=False)
    columns = title, BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), _Left()
    shown = wanted and (console.is_terminal or console.is_jupyter)
    return Progress(*columns, console=console, transient=True, disable=not shown, refresh_per_second=4)


class Runner:
    """`jobs` local workers (None: one a core), or the Dask cluster at `scheduler`. Closing leaves the store open.

    `before_work` is called once, if and when anything has to be computed.
    """

    def __init__(
        self,
        store: Store,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: bool = False,
        before_work: Callable[[], None] = lambda: None,
    ) -> None:
        self.store, self._before_work = store, functools.cache(before_work)
        self._display, self._lines = _display(progress), dict[str, TaskID]()
        self._workers = start_workers(jobs, scheduler)
        self._prepared: OrderedDict[str, bytes] = OrderedDict()

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self._workers.close()

    def run(self, requests: Sequence[Request], title: str = "Simulating") -> list[Outcome]:
        """An outcome for each request. Work goes in their order, so put those that share a step together."""

        def plan() -> Plan[list[Outcome]]:
            return (yield requests)

        return self.run_plans([plan()], title)[0]

    def run_plans(self, plans: Sequence[Plan[T]], title: str) -> list[T]:
        """Each plan's answer. They share the workers, and each goes on as soon as its own requests are met."""
        schedule = Schedule(plans, self.store)
        if schedule.unmet:
            self._before_work()
            try:
                self._work(schedule, len(plans), title)
            finally:
                self.store.commit()
        return [schedule.answers[index] for index in range(len(plans))]

    def map(
        self, function: Callable[[Any, Any], Any], items: Iterable[Any], needs: Step | None = None
    ) -> Iterator[Any]:
        """`function(prepared, item)` for each item, in order. Few items are read ahead, and nothing is stored."""
        flight: Flight = {}
        with self._display:
            while not self._ready(needs, flight):
                self._collect(flight)
        prepared = self._result_of(needs)
        queue: deque[Future[Any]] = deque()
        for item in items:
            queue.append(self._workers.submit(run_item, function, prepared, item))
            if len(queue) >= self._workers.slots:
                yield self._workers.result(queue.popleft())
        yield from (self._workers.result(future) for future in queue)

    def _work(self, schedule: Schedule[T], plans: int, title: str) -> None:
        flight: Flight = {}
        with self._display as bar:
            task = bar.add_task(title)
            while schedule.unmet:
                heading = f"{title} ({len(schedule.answers)} of {plans} done)" if plans > 1 else title
                bar.update(task, description=heading, total=schedule.blocks)
                self._launch(schedule.unmet, flight)
                for backlog, advance in self._collect(flight):
                    bar.advance(task, advance)
                    if backlog.outcome:
                        schedule.settle(backlog)
            bar.remove_task(task)

    def _launch(self, unmet: Iterable[Backlog], flight: Flight) -> None:
        slots = self._workers.slots
        for backlog in unmet:
            job = backlog.request.job
            while len(flight) < slots and self._ready(job.needs, flight) and (blocks := backlog.claim()):
                flight[self._workers.submit(run_blocks, job, self._result_of(job.needs), blocks)] = backlog
            if len(flight) >= slots:
                return

    def _collect(self, flight: Flight) -> list[tuple[Backlog, float]]:
        """Wait for a task to finish, and say by how many blocks each backlog shrank."""
        moved = []
        for future in wait(flight, return_when=FIRST_COMPLETED).done:
            owner, result = flight.pop(future), self._workers.result(future)
            if isinstance(owner, Step):
                self._display.remove_task(self._lines.pop(owner.key))
                self._prepared[owner.key] = result
                self._forget()
            else:
                before = owner.done
                owner.receive(*result)
                moved.append((owner, owner.done - before))
        return moved

    def _forget(self) -> None:
        """Drop the preparations longest unused, once they are large and more than the work in flight can need."""
        while len(self._prepared) > 2 + 2 * self._workers.slots and sum(map(len, self._prepared.values())) > KEPT_BYTES:
            self._prepared.popitem(last=False)

    def _ready(self, step: Step | None, flight: Flight) -> bool:
        """Whether the step's result is at hand. If not, start it, or whatever it waits for."""
        if step is None or step.key in self._prepared:
            return True
        started = any(isinstance(owner, Step) and owner.key == step.key for owner in flight.values())
        if not started and self._ready(step.after, flight):
            self._lines[step.key] = self._display.add_task(step.title, total=None)
            flight[self._workers.submit(run_step, step, self._result_of(step.after))] = step
        return False

    def _result_of(self, step: Step | None) -> bytes | None:
        if step is None:
            return None
        self._prepared.move_to_end(step.key)
        return self._prepared[step.key]
