"""Every recording is a stream of samples on some antennas, cut into frames."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from receiver.arrays import Array
from receiver.errors import InputError

RATE_TOLERANCE = 1e-4  # well above a radio's clock error, and a tenth of a sample over a frame of a thousand


class Segment(NamedTuple):
    """An unbroken run of samples."""

    start: int
    lost: int
    """How many samples the radio had dropped by then."""


@dataclass(frozen=True)
class Stream:
    name: str
    """What messages call it."""
    length: int
    antennas: int
    read: Callable[[int, int], Array]
    """(start, count) -> (count, antennas)."""
    rate_hz: float | None = None
    centre_hz: float | None = None
    segments: tuple[Segment, ...] = (Segment(0, 0),)


@dataclass(frozen=True)
class Cut:
    """Where a stream's frames lie, in samples."""

    samples: int
    first: int | None = None
    """None for where the stream's first segment starts."""
    spacing: int | None = None

    def __post_init__(self) -> None:
        if (self.first or 0) < 0:
            raise InputError(f"--first-sample counts from 0, so it cannot be {self.first}")
        if self.step < self.samples:
            raise InputError(f"--frame-spacing is {self.step}, less than the {self.samples} samples of a frame")

    @property
    def step(self) -> int:
        return self.samples if self.spacing is None else self.spacing


@dataclass(frozen=True)
class Capture:
    """Frames keep their numbers across dropped samples, and those that lack a sample are left out."""

    stream: Stream
    cut: Cut

    def __post_init__(self) -> None:
        if self.frames < 1:
            start = f" from sample {self.first} on" if self.first else ""
            gaps = " between the gaps in its core:global_index" if self.stream.segments[1:] else ""
            raise InputError(
                f"{self.stream.name} has {self.stream.length} samples, "
                f"too few for a frame of {self.cut.samples}{start}{gaps}"
            )

    @property
    def first(self) -> int:
        return self.stream.segments[0].start if self.cut.first is None else self.cut.first

    @cached_property
    def runs(self) -> dict[range, int]:
        """The numbers of each segment's whole frames, and the sample from which their places are counted."""
        segments, cut = self.stream.segments, self.cut
        edges = itertools.pairwise([0, *(segment.start for segment in segments[1:]), self.stream.length])
        before = max((segment.lost for segment in segments if segment.start <= self.first), default=0)
        runs: dict[range, int] = {}
        for (start, stop), segment in zip(edges, segments, strict=True):
            origin = self.first + before - segment.lost
            numbers = range(
                max(0, math.ceil((start - origin) / cut.step)), (stop - origin - cut.samples) // cut.step + 1
            )
            runs |= {numbers: origin} if numbers else {}
        return runs

    @property
    def frames(self) -> int:
        return sum(map(len, self.runs))

    @property
    def span(self) -> int:
        """How many frames there were, those left out included."""
        return max(run.stop for run in self.runs)

    @property
    def left_over(self) -> int:
        """Samples of a last, unfinished frame."""
        return max(0, self.stream.length - [*self.runs.values()][-1] - self.span * self.cut.step)

    @property
    def notes(self) -> list[str]:
        notes, lost = [], self.stream.segments[-1].lost
        if self.cut.first is None and self.first:
            notes.append(f"Frames are counted from sample {self.first}, where its first capture starts.")
        if lost:
            notes.append(
                f"Its core:global_index shows {lost} dropped samples. Later frames keep their places and numbers, "
                f"and {self.span - self.frames} that lack samples are left out."
            )
        if self.left_over:
            notes.append(f"The recording ends mid-frame: {self.left_over} samples were left over.")
        return notes

    def read(self, start: int, stop: int) -> Array:
        """(B, L, p): these frames as stored, up to the end of their segment."""
        for run, origin in self.runs.items():
            if start in run:
                return self._read(range(start, min(stop, run.stop)), origin)
        raise InputError(f"frame {start} of {self.stream.name} lacks samples that the radio dropped")

    def blocks(self, size: int) -> Iterator[tuple[int, Array]]:
        """Each block's first frame and samples."""
        for run, origin in self.runs.items():
            yield from ((run[at], self._read(run[at : at + size], origin)) for at in range(0, len(run), size))

    def _read(self, frames: range, origin: int) -> Array:
        return np.stack([self.stream.read(origin + frame * self.cut.step, self.cut.samples) for frame in frames])

    def check_finite(self) -> None:
        for start, y in self.blocks(1):
            if not np.isfinite(y).all():
                sample = np.argwhere(~np.isfinite(y))[0, 1]
                raise InputError(f"{self.stream.name} has NaN or infinite samples, first in frame {start} at {sample}")
