"""Every recording is a stream of samples on some antennas, cut into frames."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from otfs_sim.files.resampling import Resampler, without_offset
from receiver.arrays import Array
from receiver.errors import InputError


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
    """Where a stream's frames lie, in its own samples."""

    samples: float
    first: float | None = None
    """None for where the stream's first segment starts."""
    spacing: float | None = None
    resampler: Resampler | None = None

    def __post_init__(self) -> None:
        if (self.first or 0) < 0:
            raise InputError(f"--first-sample counts from 0, so it cannot be {self.first:.15g}")
        if self.step < math.floor(self.samples):
            raise InputError(
                f"--frame-spacing is {self.step:.15g}, less than the {self.samples:.15g} samples of a frame"
            )

    @property
    def step(self) -> float:
        return self.samples if self.spacing is None else self.spacing


@dataclass(frozen=True)
class Capture:
    """Frames keep their numbers across dropped samples, and those that lack a sample are left out."""

    stream: Stream
    cut: Cut

    def __post_init__(self) -> None:
        if self.frames < 1:
            start = f" from sample {self.first:.15g} on" if self.first else ""
            gaps = " between the gaps in its core:global_index" if self.stream.segments[1:] else ""
            raise InputError(
                f"{self.stream.name} has {self.stream.length} samples, "
                f"too few for a frame of {self.cut.samples:.15g}{start}{gaps}"
            )

    @property
    def first(self) -> float:
        return self.stream.segments[0].start if self.cut.first is None else self.cut.first

    @cached_property
    def runs(self) -> dict[range, float]:
        """The numbers of each segment's whole frames, and the sample from which their places are counted."""
        segments, cut = self.stream.segments, self.cut
        edges = itertools.pairwise([0, *(segment.start for segment in segments[1:]), self.stream.length])
        before = max((segment.lost for segment in segments if segment.start <= self.first), default=0)
        runs: dict[range, float] = {}
        for (start, stop), segment in zip(edges, segments, strict=True):
            origin = self.first + before - segment.lost
            last = (stop - origin - cut.samples + 0.99) // cut.step  # a frame may end within a last sample
            numbers = range(max(0, math.ceil((start - origin) / cut.step)), int(last) + 1)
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
        return max(0, int(self.stream.length - [*self.runs.values()][-1] - self.span * self.cut.step))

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
        """(B, L, p): these frames at the frame's rate and the file's scale, up to the end of their segment."""
        for run, origin in self.runs.items():
            if start in run:
                return self._read(range(start, min(stop, run.stop)), origin)
        raise InputError(f"frame {start} of {self.stream.name} lacks samples that the radio dropped")

    def blocks(self, size: int) -> Iterator[tuple[int, Array]]:
        """Each block's first frame and samples."""
        for run, origin in self.runs.items():
            yield from ((run[at], self._read(run[at : at + size], origin)) for at in range(0, len(run), size))

    def _read(self, frames: range, origin: float) -> Array:
        return np.stack([self._frame(frame, origin + frame * self.cut.step) for frame in frames])

    def _frame(self, frame: int, place: float) -> Array:
        start, resampler = math.floor(place), self.cut.resampler
        if resampler is None:
            return self._finite(frame, start, start, int(self.cut.samples))
        edges = [0, *(segment.start for segment in self.stream.segments[1:]), self.stream.length]
        after, begin = bisect.bisect_right(edges, start), start - resampler.margin
        low, high = max(begin, edges[after - 1]), min(begin + resampler.length, edges[after])
        stretch = self._finite(frame, start, low, high - low)
        # In a silent frame the filter's ringing would be all there is.
        silent = not stretch[start - low :][: int(self.cut.samples)].any()
        stretch = np.pad(without_offset(stretch), [(low - begin, begin + resampler.length - high), (0, 0)])
        return resampler(stretch, place - start) * (not silent)

    def _finite(self, frame: int, start: int, first: int, count: int) -> Array:
        y = self.stream.read(first, count)
        if not np.isfinite(y).all():
            sample = np.argwhere(~np.isfinite(y))[0, 0] + first - start
            raise InputError(f"{self.stream.name} has NaN or infinite samples, first in frame {frame} at {sample}")
        return y
