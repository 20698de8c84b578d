"""What a piece of work is, and what a worker does with one."""

import functools
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

import cloudpickle

import otfs_sim
import receiver
from otfs_sim.engine.store import encode
from receiver.arrays import Array


@dataclass(frozen=True)
class Step:
    """Preparation, done once for each key: `function(*args)`, with the result of `after` as a last argument."""

    key: str
    function: Callable[..., Any]
    args: tuple[Any, ...] = ()
    after: "Step | None" = None


class Job(Protocol):
    """Numbered blocks of trials, each decided by the key and its number alone."""

    @property
    def key(self) -> str:
        """From `key_of`, given everything that decides the records."""

    @property
    def block_size(self) -> int: ...

    @property
    def needs(self) -> Step | None: ...

    def run(self, prepared: Any, block: int) -> Array:
        """A structured array of `block_size` records, with the same fields in every block."""


@functools.cache
def product_digest() -> str:
    """The version and the source, so that an edited checkout never reuses old counts."""
    digest = hashlib.sha256(version("otfs-sim").encode())
    for package in (otfs_sim, receiver):
        for path in sorted(Path(package.__path__[0]).rglob("*.*"), key=Path.as_posix):
            if path.suffix in (".py", ".json"):
                digest.update(path.read_text("utf-8").encode())
    return digest.hexdigest()[:16]


def key_of(*parts: str | float | None) -> str:
    """A key for whatever these parts, and this version of the product, decide."""
    return hashlib.sha256(repr((product_digest(), *parts)).encode()).hexdigest()[:32]


@functools.lru_cache(2)
def unpack(prepared: bytes | None) -> Any:
    """Consecutive tasks mostly share their preparation, and with it whatever that has cached."""
    return prepared and cloudpickle.loads(prepared)


def run_step(step: Step, previous: bytes | None) -> bytes:
    return cloudpickle.dumps(step.function(*step.args, *([unpack(previous)] if step.after else [])))


def run_blocks(job: Job, prepared: bytes | None, blocks: list[int]) -> tuple[dict[int, bytes], float]:
    """The encoded records of each block, and the seconds that a block took."""
    ready = unpack(prepared)
    start = time.perf_counter()
    encoded = {block: encode(job.run(ready, block)) for block in blocks}
    return encoded, (time.perf_counter() - start) / len(blocks)


def run_item(function: Callable[[Any, Any], Any], prepared: bytes | None, item: Any) -> Any:
    return function(unpack(prepared), item)
