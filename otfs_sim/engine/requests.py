"""How many trials of a job are wanted, which blocks that takes, and what came of it."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from otfs_sim.engine.blocks import Block
from otfs_sim.engine.code import versions
from otfs_sim.engine.store import Store
from otfs_sim.engine.work import Job
from receiver.arrays import Array

TASK_SECONDS = 0.25
CHUNK_TRIALS = 1000


@dataclass(frozen=True)
class Request:
    """A job's first `trials` trials, or fewer if their errors add up to `errors` sooner."""

    job: Job
    trials: int = 1
    errors: int | None = None
    field: str = "errors"
    """The field of the records that counts them."""


@dataclass(frozen=True)
class Outcome:
    """A job's first trials. The records stay in the store until they are read."""

    store: Store
    job: Job
    trials: int
    stopped_by: str
    """One of "trials", the errors' field, "cap" if too few of them came, or a study's own word."""

    def chunks(self) -> Iterator[Array]:
        """The records in order. Jobs with the same block size are cut at the same places."""
        key, size = self.job.key, self.job.block_size
        blocks, step = range(math.ceil(self.trials / size)), max(CHUNK_TRIALS // size, 1)
        for start in blocks[::step]:
            yield self.store.read(key, blocks[start : start + step])[: self.trials - start * size]

    def record(self) -> np.void:
        """The first record."""
        return next(self.chunks())[0]


class Backlog:
    """The blocks that a request lacks. They arrive in any order but count in their own, so the stop never moves."""

    def __init__(self, request: Request, store: Store) -> None:
        self.request, self.store = request, store
        self.key, self.size = request.job.key, request.job.block_size
        self.cap = math.ceil(request.trials / self.size)
        self.outcome: Outcome | None = None
        self._waiting = store.blocks(self.key, self.cap)  # stored and not yet counted
        self._counted = self._claimed = self._errors = 0
        self._per_task = 1
        if not store.describes(self.key):
            store.describe(self.key, request.job.about | {"versions": versions()})
        self._count()

    @property
    def done(self) -> float:
        """Progress, from 0 to `cap`."""
        if self.outcome:
            return self.cap
        return max(self._counted, self.cap * self._errors / (self.request.errors or math.inf))

    def claim(self) -> list[int]:
        """The blocks of the next task; none if enough are under way."""
        wanted = range(max(self._claimed, self._counted), self._horizon())
        blocks = list(itertools.islice((block for block in wanted if block not in self._waiting), self._per_task))
        if blocks:
            self._claimed = blocks[-1] + 1
        return blocks

    def receive(self, blocks: dict[int, Block], seconds_per_block: float) -> None:
        for block, encoded in blocks.items():
            self.store.add(self.key, block, encoded)
        self._waiting.update(blocks)
        self._per_task = math.ceil(TASK_SECONDS / max(seconds_per_block, 1e-4))
        self._count()

    def _horizon(self) -> int:
        """Run ahead only as far as the errors so far say will be needed."""
        if self.request.errors is None:
            return self.cap
        growth = min(self.request.errors / max(self._errors, 1), 4)
        return min(max(math.ceil(self._counted * growth), self._counted + 1), self.cap)

    def _count(self) -> None:
        job, trials, target = self.request.job, self.request.trials, self.request.errors
        while not self.outcome and self._counted in self._waiting:
            block, before = self._counted, self._counted * self.size
            self._waiting.remove(block)
            self._counted += 1
            if target is not None:
                errors = self.store.read(self.key, range(block, block + 1))[self.request.field][: trials - before]
                totals = self._errors + np.cumsum(errors)
                self._errors = int(totals[-1])
                if self._errors >= target:
                    self.outcome = Outcome(
                        self.store, job, before + int(np.argmax(totals >= target)) + 1, self.request.field
                    )
        if not self.outcome and self._counted == self.cap:
            self.outcome = Outcome(self.store, job, trials, "trials" if target is None else "cap")
        if self.outcome:
            self._waiting = set()
