"""The phase ramps that delay a frame or shift it in frequency."""

import math

import numpy as np

from receiver.arrays import Array
from receiver.compiled import njit


def phasor(turns: Array) -> Array:
    """exp(j2π turns). Whole turns go first, so that single precision is enough for the rest."""
    angle = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    result = np.empty(angle.shape, np.complex64)
    np.cos(angle, out=result.real)
    np.sin(angle, out=result.imag)
    return result


def doppler_ramps(dopplers: Array, samples: int, signals: Array | None = None) -> Array:
    """(..., n) in bins -> (..., n, L): exp(j2πνq/L) over time q, times the (..., L) signals if given."""
    steps = np.arange(math.isqrt(samples - 1) + 1)
    turns = dopplers.reshape(-1, 1) * (steps / samples)
    rows = np.ones((1, samples), np.complex64) if signals is None else signals.reshape(-1, samples)
    return _ramp(phasor(turns * len(steps)), phasor(turns), rows).reshape(*dopplers.shape, samples)


@njit(cache=True, fastmath=True)
def _ramp(coarse: Array, fine: Array, signals: Array) -> Array:
    """An outer product needs only 2√L phasors. With L, a `correlator` trial takes twice as long."""
    (count, step), samples = fine.shape, signals.shape[1]
    ramped = np.empty((count, samples), np.complex64)
    for n in range(count):
        signal, within = signals[n * len(signals) // count], fine[n]
        for start in range(0, samples, step):
            source, target, phase = signal[start : start + step], ramped[n, start:], coarse[n, start // step]
            for q in range(len(source)):
                target[q] = phase * within[q] * source[q]
    return ramped


def delay_ramps(delays: Array, samples: int, spectra: Array | None = None) -> Array:
    """The same for delays in samples: exp(−j2πfℓ) over the DFT's frequencies f, centred on zero and in FFT order."""
    ramps = doppler_ramps(-delays, samples, spectra)
    ramps[..., (samples + 1) // 2 :] *= phasor(delays[..., None])
    return ramps
