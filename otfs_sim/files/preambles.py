"""A user's preambles, in whichever order of axes leaves no doubt."""

import numpy as np

from otfs_sim.files.arrays import dimensions
from receiver.arrays import Array
from receiver.errors import InputError


def as_preambles(array: Array, what: str, delay_bins: int, doppler_bins: int, samples: int | None = None) -> Array:
    """(count, M, N) grids, or else (count, samples) sequences, with or without their guards and pulses.

    Each has a peak of 1, which keeps any scale within single precision.
    """
    cells = delay_bins * doppler_bins
    shapes = [(delay_bins, doppler_bins), (samples or cells,), (cells,)]
    # MATLAB drops a last axis of length 1, and its users often count along the last.
    layouts = (array, array[None], array[..., None], np.moveaxis(array, -1, 0) if array.ndim else array)
    preambles = next((layout for shape in shapes for layout in layouts if layout.shape[1:] == shape), None)
    if preambles is None:
        raise InputError(
            f"{what}: {dimensions(array.shape)} does not fit the scenario's frame, which needs (count, {delay_bins}, "
            f"{doppler_bins}), or (count, {samples or cells}) as samples. For another frame, set frame.delay_bins and "
            "frame.doppler_bins"
        )
    peaks = np.abs(preambles).max(axis=tuple(range(1, preambles.ndim)), keepdims=True)
    if not peaks.all():
        raise InputError(f"{what}: preamble {peaks.argmin()} is all zeros")
    return np.ascontiguousarray(preambles / peaks, np.complex64)
