"""A receiver beside the truth: the records that a run stores."""

import json
import time
from functools import cached_property

import numpy as np

from otfs_sim.link.frames import Frames
from otfs_sim.link.settings import LinkSettings
from otfs_sim.reception.bases import GridBasis
from otfs_sim.reception.preparation import Receiver, prepare_receiver
from otfs_sim.reception.settings import DetectorSettings, Requirements
from otfs_sim.scoring.errors import Trace, Truth, count_decisions, score_users
from otfs_sim.scoring.picture import picture
from otfs_sim.scoring.records import record, records
from receiver.arrays import Array, Arrays
from receiver.model import Prediction


class Scorer(Receiver):
    def score(self, frames: Frames) -> Array:
        """A record for each frame. `error`, `energy` and `trace` are sums over its preambles and antennas."""
        truth, operator = Truth.of(frames, self.view.link, self.view.basis), self.view.operator(frames)
        trace, start = Trace(truth, self.prepared.iterations), time.perf_counter()
        found = self.detect(frames, operator, trace if self.prepared.iterations else None)
        seconds = time.perf_counter() - start - trace.seconds
        detected = found.detected(self.detection.false_alarm)
        return records(
            **count_decisions(frames, found.score, detected),
            **score_users(frames, self.view, found.estimate, detected, self.detection.timing_tolerance_us),
            error=truth.error(found.estimate, np.arange(len(frames))),
            energy=truth.energy,
            leakage_share=np.full(len(frames), self._leakage_share, np.float32),
            iterations=found.iterations.astype(int),
            diverged=found.diverged,
            seconds=np.full(len(frames), seconds / len(frames)),
            trace=trace.completed(found.iterations.astype(int), found.diverged, self.prepared.period),
        )

    @cached_property
    def _leakage_share(self) -> float:
        """What an integer grid leaves out of the users' channels, as a share of that and the noise together."""
        if not isinstance(self.view.basis, GridBasis) or self.view.link.settings.channel.on_grid:
            return 0.0
        cell = self.view.cell
        leaked = cell.load * cell.leakage
        return leaked / (leaked + self.view.link.noise_power * cell.samples * cell.antennas) if leaked else 0.0

    def prediction(self) -> Array:
        """One record: the parameters as used, and what state evolution expects, with NaN where it does not apply."""
        predicted = self.prepared.predict(self.view.cell) if self.view.predictable else None
        predicted = predicted or Prediction(np.full(max(self.prepared.iterations, 1), np.nan), np.nan, np.nan, np.nan)
        parameters = self.prepared.parameters
        alphas = {name: parameters.get(name) for name in ("alpha_element", "alpha_group")}
        return record(
            **{name: float(value) if isinstance(value, int | float) else np.nan for name, value in alphas.items()},
            parameters=json.dumps(dict(parameters), default=repr),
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


def prepare(
    settings: LinkSettings, detector: DetectorSettings, detection: Requirements, learned: Arrays | None = None
) -> Scorer:
    """Tune and calibrate a detector for a link."""
    return Scorer(**vars(prepare_receiver(settings, detector, detection, learned)))
