"""Channels and data in turn, after any detector, until nothing more decodes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from receiver.arrays import Array, energy
from receiver.decoding.data import Attempt, Carrier, Sensing, attempt
from receiver.decoding.decoded import Decoded, Knowledge, frames_of, joined
from receiver.model import Detection, Detector, Operator

MOST_ROUNDS = 100
CANDIDATE = 0.02
"""Preambles are decoded down to this false-alarm rate, since the check weeds out the idle ones."""
PROGRESS = 0.97
"""A round that decodes nothing has still made progress if the residual's power falls to this share."""


@dataclass(frozen=True)
class Rounds:
    """A stage that decodes, and runs its detector again with the data found so far as part of each preamble.

    While there is progress, symbols that have not passed the check go back too, as posterior means. They echo the noise
    that they were estimated in, as the channels do, so each side hands the other the Onsager terms of bilinear AMP
    (Parker, Schniter and Cevher, 2014). The last round takes checked words alone, so that false alarms stay true.
    """

    detector: Detector
    carrier: Carrier
    false_alarm: float
    rounds: int | None = None

    def __call__(self, operator: Operator, y: Array, detection: Detection) -> Decoded:
        return joined([self._frame(frame[None], found) for frame, found in zip(y, frames_of(detection), strict=True)])

    def _frame(self, y: Array, detection: Detection) -> Decoded:
        known, most = Knowledge(self.carrier.format, detection.score.shape[1]), self.rounds or MOST_ROUNDS
        sensing, seen, soft, least = self.carrier.sensing(known.symbols), y, False, np.inf
        for count in range(1, most + 1):
            channels = detection.estimate[0] / sensing.norms[:, None, None]
            if count == 1 or not (soft or detection.diverged[0]):
                final = replace(detection, estimate=channels[None])
            chosen = detection.detected(max(self.false_alarm, CANDIDATE))[0] | known.checked
            users = np.flatnonzero(chosen & ~known.checked & (energy(channels) > 0))
            fit = _Fit.of(sensing.operator, seen, detection.estimate * chosen[:, None, None])
            before = known.symbols[users] * (1 - fit.echo[users, None])
            tried = attempt(self.carrier, users, channels[users], y - fit.signal, before)

            pending = np.any(detection.detected(self.false_alarm)[0, users] & ~tried.passed)
            progress = tried.passed.any() or (pending and tried.noise < PROGRESS * least)
            last = count == most or not (progress or soft)
            soft, least = bool(progress and pending and count < most - 1), min(least, tried.noise)
            known.add(users, tried, soft)
            if last:
                break
            sensing = self.carrier.sensing(known.symbols)
            seen = y + _handed_back(sensing, users, channels, tried) if soft else y
            detection = self.detector.detect(sensing.operator, seen)
        return known.beside(final, self.false_alarm, count)


def with_true_channels(
    carrier: Carrier, y: Array, channels: Array, detection: Detection, false_alarm: float, rounds: int | None
) -> Decoded:
    """The same for one frame whose (G, S, p) channels are given, so that a round only takes out what has decoded."""
    known, count = Knowledge(carrier.format, len(channels)), 0
    while count < (rounds or MOST_ROUNDS):
        count += 1
        sensing, users = carrier.sensing(known.symbols), np.flatnonzero((energy(channels) > 0) & ~known.checked)
        rest = y - sensing.operator.forward((channels * sensing.norms[:, None, None])[None])
        tried = attempt(carrier, users, channels[users], rest, known.symbols[users])
        known.add(users, tried, soft=False)
        if tried.passed.all() or not tried.passed.any():
            break
    return known.beside(detection, false_alarm, count)


class _Fit(NamedTuple):
    signal: Array
    """What a channel estimate explains of a frame, less the noise that it took for signal."""
    echo: Array
    """(G,): each estimate's error over its own energy. So much of a user's symbols comes back as evidence."""

    @classmethod
    def of(cls, operator: Operator, y: Array, x: Array) -> "_Fit":
        """A detector does not tell its Jacobian J, but a posterior mean gives it away: by Stein's lemma
        ⟨x, Aᴴz⟩ = τ² tr J, where z = (y − Ax) / (1 − tr J / L) is AMP's residual and τ² its power.
        """
        signal = operator.forward(x)
        misfit = y - signal
        onsager = misfit * np.clip(np.vdot(signal, misfit).real / (energy(misfit)[0] + 1e-30), 0, 1)
        errors = np.sum(x.conj() * operator.adjoint(misfit + onsager), axis=(0, 2, 3)).real
        return cls(signal - onsager, np.clip(errors / (energy(x[0]) + 1e-30), 0, 1))


def _handed_back(sensing: Sensing, users: Array, channels: Array, tried: Attempt) -> Array:
    """The noise that the soft symbols took for signal, less their echo of the channels that they were decoded with."""
    errors, echo = tried.errors * ~tried.passed, np.zeros_like(channels)
    echo[users] = channels[users] * (errors / (energy(channels[users]) * sensing.norms[users]))[:, None, None]
    return tried.z * (errors.sum() / (tried.z.size * tried.noise)) - sensing.operator.forward(echo[None])
