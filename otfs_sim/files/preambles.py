"""A user's own preambles, whichever file or option they come through."""

import numpy as np

from otfs_sim.files.arrays import dimensions
from receiver.arrays import Array
from receiver.errors import InputError


def as_preambles(array: Array, what: str, delay_bins: int, doppler_bins: int) -> Array:
    """(count, M, N), each with a peak of 1, which keeps any scale within single precision."""
    # MATLAB drops a last axis of length 1, and its users often count along the last.
    layouts = (array, array[None], array[..., None], np.moveaxis(array, -1, 0) if array.ndim else array)
    preambles = next((layout for layout in layouts if layout.shape[1:] == (delay_bins, doppler_bins)), None)
    if preambles is None:
        raise InputError(
            f"{what}: {dimensions(array.shape)} does not fit the scenario's frame, which needs (count, "
            f"{delay_bins}, {doppler_bins}). For another frame, set frame.delay_bins and frame.doppler_bins"
        )
    peaks = np.abs(preambles).max(axis=(1, 2), keepdims=True)
    if not peaks.all():
        raise InputError(f"{what}: preamble {peaks.argmin()} is all zeros")
    return np.ascontiguousarray(preambles / peaks, np.complex64)
