"""A frame's two axes, and the sequences along them that a channel is written in."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from otfs_sim.link.ramps import phasor
from otfs_sim.link.waveforms.frame import Frame
from receiver.arrays import Array

LEAST_WEIGHT = 1e-3
"""Where the pulse has next to no power a channel still counts this much, so that the sequences hold it there too."""


class Dimension(NamedTuple):
    """Frequency, along which a delay is a ramp, or time, along which a Doppler is."""

    ramps: Callable[[Array], Array]
    """(n,) shifts in bins -> (n, points)."""
    weights: Array
    """Each point's share of the signal's energy."""
    middle: float
    """The turns that a shift of one bin makes at the signal's middle."""


def delay_axis(frame: Frame, longest: float) -> Dimension:
    """The frequencies of a period that holds delays up to `longest`."""
    period, sampling = frame.period(longest).length, frame.sampling
    frequencies = np.fft.fftfreq(period) * sampling.oversampling
    return _axis(partial(sampling.delay_ramps, period=period), -frequencies, frame.pulse_power(frequencies))


def doppler_axis(frame: Frame) -> Dimension:
    times, sampling = _times(frame), frame.sampling
    power = frame.pulse_power(times - (sampling.duration - 1) / (2 * sampling.duration))
    return _axis(partial(sampling.doppler_ramps, samples=frame.samples), times, power)


def staircase(frame: Frame) -> Dimension:
    """The Doppler axis as a conventional OFDM receiver sees it: each ramp is its mean over each symbol.

    Prefixes do not count, since that receiver's FFTs leave them out.
    """
    axis, count = doppler_axis(frame), frame.doppler_bins
    axis = _axis(axis.ramps, _times(frame), axis.weights / axis.weights.max() * ~frame.in_prefix)
    symbol = np.clip(_times(frame) * count + 1e-9, 0, count - 1).astype(int)
    starts = np.searchsorted(symbol, np.arange(count))

    def ramps(dopplers: Array) -> Array:
        sums = np.add.reduceat(axis.ramps(dopplers) * axis.weights, starts, axis=1)
        return (sums / np.add.reduceat(axis.weights, starts))[:, symbol]

    return axis._replace(ramps=ramps)


def prolate(axis: Dimension, low: float, high: float, count: int) -> Array:
    """(points, count): the orthonormal sequences that best hold the ramps of shifts from `low` to `high`."""
    shifts, scale = np.linspace(low, high, 4 * count), np.sqrt(axis.weights, dtype=float)
    # Ramps whose phase is zero at the middle of their axis have real inner products.
    spanning = axis.ramps(shifts) * phasor(shifts[:, None] * -axis.middle) * scale
    rows = np.linalg.svd(np.ascontiguousarray(spanning).view(float), full_matrices=False)[2][:count]
    return (rows.view(complex) / scale).T.astype(np.complex64, order="C")


def orthonormal(sequences: Array, weights: Array) -> Array:
    """The orthonormal columns nearest to these (Löwdin)."""
    scale = np.sqrt(weights)[:, None]
    left, _, right = np.linalg.svd(sequences * scale, full_matrices=False)
    return left @ right / scale


def _times(frame: Frame) -> Array:
    """Of the samples, as a share of the nominal frame."""
    duration, oversampling, lead = frame.sampling
    return (np.arange(frame.samples) / oversampling - lead) / duration


def _axis(ramps: Callable[[Array], Array], turns: Array, power: Array) -> Dimension:
    weights = np.maximum(power, LEAST_WEIGHT)
    return Dimension(ramps, (weights / weights.sum()).astype(np.float32), float(np.average(turns, weights=weights)))
