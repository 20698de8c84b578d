"""Which axis of a user's array holds the frames, which the samples and which the antennas."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from otfs_sim.files.arrays import dimensions
from otfs_sim.files.capture import Cut, Stream
from receiver.arrays import Array
from receiver.errors import InputError


class Hints(NamedTuple):
    """What settles doubts."""

    antennas: Collection[int] = ()
    """The values that the scenario states for `link.antennas`."""
    frames: Collection[int] = ()
    """How many the truth may be for."""


def array_stream(array: Array, name: str, cut: Cut, hints: Hints) -> Stream:
    """Frames laid end to end, whichever axis holds what."""
    if np.isrealobj(array) and array.any():
        raise InputError(f"{name} ({dimensions(array.shape)}) is real, not complex: the receiver needs I and Q")
    width = round(cut.step)
    frames = _of_three_axes(array, name, width, hints) if array.ndim == 3 else None
    frames = _arranged(array, width, hints) if frames is None else frames
    if frames is None:
        raise InputError(
            f"{name} is {dimensions(array.shape)}, which does not fit frames of {width} samples: it should be "
            f"(frames, {width}) or (frames, {width}, antennas). Remove any prefix, or skip it with "
            "--first-sample and --frame-spacing. For one stream on several antennas, set link.antennas"
        )
    samples = frames.reshape(-1, frames.shape[-1])
    # With nothing said about where frames lie, a ragged length more likely means a wrong frame than a long capture.
    if cut == Cut(width) and len(samples) > width and len(samples) % width:
        raise InputError(
            f"{name} has {len(samples)} samples, not a whole number of frames of {width}. Remove any prefix, "
            "or say where the frames lie with --first-sample and --frame-spacing"
        )
    return Stream(name, len(samples), samples.shape[1], lambda start, count: samples[start : start + count])


def _arranged(array: Array, width: int, hints: Hints) -> Array | None:
    """(frames, width, 1), or (1, any length, p) for one long capture."""
    shape = array.shape
    if array.size == max(shape, default=1):
        return array.reshape(1, -1, 1)
    if array.ndim != 2:
        return None
    rows = (array if shape[1] == width else array.T)[..., None] if width in shape else None
    if rows is not None and len(rows) in hints.frames:
        return rows
    # Of a sweep's several values, none says enough to make frames into antennas.
    sides = [side for side in shape if side in hints.antennas and (rows is None or len(hints.antennas) == 1)]
    if sides and max(shape) >= width:
        return (array if shape[1] == min(sides) else array.T)[None]
    return rows


def _of_three_axes(array: Array, name: str, width: int, hints: Hints) -> Array | None:
    """(frames, width, p)."""
    shape = array.shape
    orders = [(0, 1, 2), (2, 1, 0), (1, 0, 2), (2, 0, 1), (0, 2, 1), (1, 2, 0)]
    fits = [array.transpose(order) for order in orders if shape[order[1]] == width]
    if not fits or array.size == width:
        return None
    usual = [each for each in fits[:1] if shape[1] == width]
    fits = [each for each in fits if len(each) in hints.frames] or fits
    fits = [each for each in fits if each.shape[2] in hints.antennas] or fits
    if len(fits) == 1:
        return fits[0]
    # The documented order stands, unless it makes more antennas than frames.
    if usual and fits[0] is usual[0] and shape[2] <= shape[0]:
        return usual[0]
    if fits[0].shape == fits[1].shape:
        raise InputError(
            f"{name} is {dimensions(shape)}, which does not fit one order of frames and antennas alone: "
            f"save it as (frames, {width}, antennas)"
        )
    either, other = (f"{len(each)} frames on {each.shape[2]} antennas" for each in fits[:2])
    raise InputError(
        f"{name} is {dimensions(shape)}, which may be {either} or {other}: "
        f"say which, as in --set link.antennas={fits[0].shape[2]}"
    )
