"""Take tones and pulses out of a frame, so that the users under them are still found."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import fft, ifft

from receiver.arrays import Array, energy
from receiver.model import Detection, Detector, Operator, Watch

OUTLYING = 16.0
"""Times the median power. Gaussian noise gets there once in 65,000 samples."""
MATTERS = 0.2
"""The share of a frame's energy that outliers must hold before anything is done about them."""
SURELY = 4.0
"""The score of a group whose estimate may fill a gap. An idle one would confirm itself."""


def outliers(y: Array, domains: Array) -> Array:
    """The part of y (B, L, p) that stands out in frequency and in time, where those two booleans allow."""
    rest = y
    for _ in range(2):  # what is left of a tone between two bins is a pulse at the frame's ends
        if domains[0]:
            spectra = fft(rest, axis=1)
            if (peaks := _peaks(spectra)).any():
                rest = ifft(spectra * ~peaks, axis=1)
        if domains[1] and (peaks := _peaks(rest)).any():
            rest = rest * ~peaks
        if not (energy(y - rest) > MATTERS / 4 * energy(y)).any():
            break
    return y - rest


def _peaks(values: Array) -> Array:
    powers = energy(values, 2)
    median = np.partition(powers, powers.shape[1] // 2)[:, [powers.shape[1] // 2]]
    return (powers > OUTLYING * median)[..., None]


def spread_domains(signals: Array) -> Array:
    """Whether these (n, L, 1) signals of single users are free of outliers in frequency, and in time."""
    return np.array([energy(outliers(signals, one), 0) < MATTERS / 2 * energy(signals, 0) for one in np.eye(2)])


@dataclass(frozen=True)
class Excised:
    """Detects a frame with outliers both with and without them, and keeps what explains the frame better."""

    detector: Detector
    domains: Array

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        detection = self.detector.detect(operator, y, watch)
        cut = outliers(y, self.domains)
        struck = np.flatnonzero(energy(cut) > MATTERS * energy(y))
        if not len(struck):
            return detection
        operator, y = operator.take(struck), y[struck]
        clean = y - cut[struck]
        # The users' own part of what was cut comes back with their estimates.
        first = self.detector.detect(operator, clean)
        rest = y - operator.forward(first.estimate * (first.score > SURELY)[..., None, None])
        clean = y - outliers(rest, self.domains)
        second = self.detector.detect(operator, clean)
        misfits = y - operator.forward(detection.estimate[struck]), clean - operator.forward(second.estimate)
        better = (energy(misfits[0]) * (1 - MATTERS) > energy(misfits[1])) & ~second.diverged
        merged = [values.copy() for values in vars(detection).values()]
        for values, new in zip(merged, vars(second).values(), strict=True):
            values[struck[better]] = new[better]
        return Detection(*merged)
