"""Every recording is a stream of samples on some antennas, cut into frames."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from otfs_sim.files.arrays import dimensions
from receiver.arrays import Array
from receiver.errors import InputError


@dataclass(frozen=True)
class Stream:
    name: str
    """What messages call it."""
    length: int
    antennas: int
    read: Callable[[int, int], Array]
    """(start, count) -> (count, antennas)."""


@dataclass(frozen=True)
class Cut:
    """Where a stream's frames lie, in samples."""

    samples: int
    first: int = 0
    spacing: int | None = None

    def __post_init__(self) -> None:
        if self.first < 0:
            raise InputError(f"--first-sample counts from 0, so it cannot be {self.first}")
        if self.step < self.samples:
            raise InputError(f"--frame-spacing is {self.step}, less than the {self.samples} samples of a frame")

    @property
    def step(self) -> int:
        return self.samples if self.spacing is None else self.spacing


@dataclass(frozen=True)
class Capture:
    stream: Stream
    cut: Cut

    def __post_init__(self) -> None:
        if self.frames < 1:
            start = f" from sample {self.cut.first} on" if self.cut.first else ""
            raise InputError(
                f"{self.stream.name} has {self.stream.length} samples, too few for a frame of {self.cut.samples}{start}"
            )

    @property
    def frames(self) -> int:
        return (self.stream.length - self.cut.first - self.cut.samples) // self.cut.step + 1

    @property
    def left_over(self) -> int:
        """Samples of a last, unfinished frame."""
        return max(0, self.stream.length - self.cut.first - self.frames * self.cut.step)

    def read(self, start: int, stop: int) -> Array:
        """(B, L, p): these frames, as stored."""
        starts = self.cut.first + self.cut.step * np.arange(start, min(stop, self.frames))
        return np.stack([self.stream.read(int(sample), self.cut.samples) for sample in starts])

    def blocks(self, size: int) -> Iterator[tuple[int, Array]]:
        """Each block's first frame and samples."""
        return ((start, self.read(start, start + size)) for start in range(0, self.frames, size))

    def check_finite(self) -> None:
        for start, y in self.blocks(1):
            if not np.isfinite(y).all():
                sample = np.argwhere(~np.isfinite(y))[0, 1]
                raise InputError(f"{self.stream.name} has NaN or infinite samples, first in frame {start} at {sample}")


def array_stream(array: Array, name: str, cut: Cut, antennas: int) -> Stream:
    """Frames laid end to end, whichever axis holds what. `antennas` is the number expected, which settles doubts."""
    if np.isrealobj(array) and array.any():
        raise InputError(f"{name} ({dimensions(array.shape)}) is real, not complex: the receiver needs I and Q")
    frames = _arranged(array, cut.step, antennas)
    if frames is None:
        raise InputError(
            f"{name} is {dimensions(array.shape)}, which does not fit frames of {cut.step} samples: it should be "
            f"(frames, {cut.step}) or (frames, {cut.step}, antennas). Remove any prefix, or skip it with "
            "--first-sample and --frame-spacing"
        )
    samples = frames.reshape(-1, frames.shape[-1])
    # With nothing said about where frames lie, a ragged length more likely means a wrong frame than a long capture.
    if cut == Cut(cut.samples) and len(samples) > cut.samples and len(samples) % cut.samples:
        raise InputError(
            f"{name} has {len(samples)} samples, not a whole number of frames of {cut.samples}. Remove any prefix, "
            "or say where the frames lie with --first-sample and --frame-spacing"
        )
    return Stream(name, len(samples), samples.shape[1], lambda start, count: samples[start : start + count])


def _arranged(array: Array, width: int, antennas: int) -> Array | None:
    """(frames, width, p), or (1, any length, p) for one long capture. None if the shape fits neither, or two ways."""
    shape = array.shape
    if array.size == max(shape, default=1):
        return array.reshape(1, -1, 1)
    if array.ndim == 2:
        if antennas in shape and max(shape) >= width:
            return (array if shape[1] == antennas else array.T)[None]
        if width in shape:
            return (array if shape[1] == width else array.T)[..., None]
    if array.ndim == 3:
        if shape[1] == width:
            return array
        orders = [(1, 0, 2), (2, 0, 1), (0, 2, 1), (1, 2, 0)]
        fits = [array.transpose(order) for order in orders if (shape[order[1]], shape[order[2]]) == (width, antennas)]
        if len(fits) == 1:
            return fits[0]
    return None
