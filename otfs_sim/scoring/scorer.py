"""A receiver beside the truth: the records that a run stores."""

import json
import time
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from otfs_sim.link.frames import Frames
from otfs_sim.link.settings import LinkSettings
from otfs_sim.reception.bases import GridBasis
from otfs_sim.reception.packets import Superposition
from otfs_sim.reception.preparation import Receiver, prepare_receiver
from otfs_sim.reception.settings import DetectorSettings, Requirements
from otfs_sim.scoring.errors import Trace, Truth, count_decisions
from otfs_sim.scoring.packets import score_packets
from otfs_sim.scoring.picture import picture
from otfs_sim.scoring.records import compact, record, records
from otfs_sim.scoring.users import user_outcomes, user_sums
from receiver.arrays import Array, Arrays
from receiver.decoding.decoded import Decoded, frames_of, joined
from receiver.decoding.rounds import with_true_channels
from receiver.model import Detection, Operator, Prediction, Watch

_warm: set[Hashable] = set()
"""The types of detector that this process has run. A first run also loads kernels, so it is not the one timed."""


@dataclass(frozen=True, kw_only=True)
class Scorer(Receiver):
    settings: DetectorSettings

    def score(self, frames: Frames) -> Array:
        """A record for each frame. `error`, `energy` and `trace` are sums over its preambles and antennas."""
        return self.score_with_users(frames)[0]

    def score_with_users(self, frames: Frames) -> tuple[Array, Array]:
        """The same, and a row for each user."""
        truth = Truth.of(frames, self.view.link, self.view.basis)
        found, trace, seconds = self._timed(frames, truth)
        detected = found.detected(self.detection.false_alarm)
        users = user_outcomes(frames, self.view, truth, found, detected, self.detection.timing_tolerance_us)
        packets, own_packets = score_packets(frames, found, detected) if isinstance(found, Decoded) else ({}, {})
        return records(
            **count_decisions(frames, found.score, detected),
            **user_sums(frames, users),
            **packets,
            error=truth.error(found.estimate, np.arange(len(frames))),
            energy=truth.energy,
            leakage_share=np.full(len(frames), self._leakage_share, np.float32),
            iterations=found.iterations.astype(int),
            diverged=found.diverged,
            seconds=np.full(len(frames), seconds / len(frames)),
            trace=trace.completed(found.iterations.astype(int), found.diverged, self.prepared.period),
        ), compact(**users, **own_packets)

    def detect(self, frames: Frames, operator: Operator | None = None, watch: Watch | None = None) -> Detection:
        """A bound knows the whole waveforms while it detects, and the true channels while it decodes."""
        link, payload = self.view.link, self.view.link.settings.payload
        if not (payload and self.settings.kind.exact):
            return super().detect(frames, operator, watch)
        operator, channels = operator or self.view.operator(frames), frames.coefficients(self.view.basis)
        signal = operator.forward(channels)
        bare = replace(frames, y=frames.y - frames.signal + signal, signal=signal)
        found = self.view.informed(self.prepared.detector, bare).detect(operator, bare.y)
        carrier, target = Superposition(link, payload, self.view.basis), self.detection.false_alarm
        return joined([
            with_true_channels(carrier, y[None], x, each, target, self.settings.rounds)
            for y, x, each in zip(frames.y, channels, frames_of(found), strict=True)
        ])  # fmt: skip

    def _timed(self, frames: Frames, truth: Truth) -> tuple[Detection, Trace, float]:
        """In this thread's CPU time, without what is done once for all frames."""
        operator, payload = self.view.operator(frames), self.view.link.settings.payload
        if self.settings.kind.dense and operator.shared and not payload:
            operator.dense(0)
        # With a payload, only the last of many runs of the solver gives the estimate.
        iterations = 0 if payload else self.prepared.iterations
        if (name := (self.settings.type, payload is None)) not in _warm:
            self.detect(frames)  # with an operator of its own, since a Gaussian one keeps state
            _warm.add(name)
        trace, start = Trace(truth, iterations), time.thread_time()
        found = self.detect(frames, operator, trace if iterations else None)
        return found, trace, max(time.thread_time() - start - trace.seconds, 0)

    @cached_property
    def _leakage_share(self) -> float:
        """What an integer grid leaves out of the users' channels, as a share of that and the noise together."""
        if not isinstance(self.view.basis, GridBasis) or self.view.link.settings.channel.on_grid:
            return 0.0
        cell = self.view.cell
        leaked = cell.load * cell.leakage
        return leaked / (leaked + self.view.link.disturbance * cell.samples * cell.antennas) if leaked else 0.0

    def prediction(self) -> Array:
        """One record: the parameters as used, and what state evolution expects, with NaN where it does not apply."""
        predicted = self.prepared.predict(self.view.cell) if self.view.predictable else None
        predicted = predicted or Prediction(np.full(max(self.prepared.iterations, 1), np.nan), np.nan, np.nan, np.nan)
        parameters, stated = dict(self.prepared.parameters), dict(self.settings.options)
        if tuned := [name for name, value in parameters.items() if _is_tuned(value, stated.get(name))]:
            parameters["tuned"] = " ".join(tuned)
        alphas = {name: parameters.get(name) for name in ("alpha_element", "alpha_group")}
        return record(
            **{name: float(value) if isinstance(value, int | float) else np.nan for name, value in alphas.items()},
            parameters=json.dumps(parameters, default=repr),
            p_miss=predicted.p_miss,
            p_false_alarm=predicted.p_false_alarm,
            nmse=predicted.nmse[-1],
            recovery_limit=predicted.recovery_limit,
            recovery_parameters=json.dumps(dict(predicted.recovery_parameters)),
            # On a waveform the step rule slows the first iterations, though not where they end.
            trace=predicted.nmse[: self.prepared.iterations]
            if not self.view.link.settings.frame.physical
            else np.full(self.prepared.iterations, np.nan),
        )

    def picture(self, frames: Frames) -> Array:
        return picture(self.view, self.detect(frames), self.detection.false_alarm, frames)


def _is_tuned(used: Any, stated: Any) -> bool:
    return isinstance(used, float) and not isinstance(stated, int | float)


def prepare(
    settings: LinkSettings, detector: DetectorSettings, detection: Requirements, learned: Arrays | None = None
) -> Scorer:
    """Tune and calibrate a detector for a link."""
    return Scorer(**vars(prepare_receiver(settings, detector, detection, learned)), settings=detector)
