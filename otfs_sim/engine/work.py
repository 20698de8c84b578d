"""What a piece of work is, and what a worker does with one."""

import functools
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import cloudpickle

from otfs_sim.engine.blocks import Block
from otfs_sim.engine.code import trial_digest
from receiver.arrays import Array


@dataclass(frozen=True)
class Step:
    """Preparation, done once for each key: `function(*args)`, with the result of `after` as a last argument."""

    key: str
    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    after: "Step | None" = None
    title: str = "Preparing"
    """Shown while it runs."""


class Job(Protocol):
    """Numbered blocks of trials, each decided by the key and its number alone."""

    @property
    def key(self) -> str:
        """From `key_of`, given everything that decides the records."""

    @property
    def block_size(self) -> int: ...

    @property
    def needs(self) -> Step | None: ...

    @property
    def about(self) -> dict[str, Any]:
        """What the key stands for, as JSON for people to read."""

    def run(self, prepared: Any, block: int) -> Array | tuple[Array, Array]:
        """A structured array of `block_size` records, with the same fields in every block, and perhaps details."""


def key_of(*parts: str | float | None) -> str:
    """A key for whatever these parts, and the code that runs trials, decide."""
    return hashlib.sha256(repr((trial_digest(), *parts)).encode()).hexdigest()[:32]


@functools.lru_cache(2)
def unpack(prepared: bytes | None) -> Any:
    """Consecutive tasks mostly share their preparation, and with it whatever that has cached."""
    return prepared and cloudpickle.loads(prepared)


def run_step(step: Step, previous: bytes | None) -> bytes:
    return cloudpickle.dumps(step.function(*step.args, *([unpack(previous)] if step.after else [])))


def run_blocks(job: Job, prepared: bytes | None, blocks: list[int]) -> tuple[dict[int, Block], float]:
    """Each block, encoded, and the seconds that a block took."""
    ready = unpack(prepared)
    start = time.perf_counter()
    results = ((block, job.run(ready, block)) for block in blocks)
    encoded = {block: Block.of(*parts) if isinstance(parts, tuple) else Block.of(parts) for block, parts in results}
    return encoded, (time.perf_counter() - start) / len(blocks)


def run_item(function: Callable[[Any, Any], Any], prepared: bytes | None, item: Any) -> Any:
    return function(unpack(prepared), item)
