"""A detector made ready for a link: learn from the channel's statistics, fit to the cell, and build.

The first two are cached, under keys made only of what the detector is told.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from otfs_sim.engine.cache import cached, digest
from otfs_sim.engine.code import versions
from otfs_sim.engine.fingerprint import fingerprint
from otfs_sim.link.frames import Frames, Link
from otfs_sim.link.settings import LinkSettings
from otfs_sim.reception.bases import ProlateBasis
from otfs_sim.reception.packets import with_packets
from otfs_sim.reception.samples import check_samples
from otfs_sim.reception.settings import DetectorSettings, Requirements
from otfs_sim.reception.view import View, known_channels, untruncated_basis, view
from receiver.arrays import Array, Arrays, prefixed, unprefixed
from receiver.detectors.preparation import build_detector, fit_detector
from receiver.errors import InputError
from receiver.model import Detection, Detector, Operator, Prepared, Watch
from receiver.plugins.handle import Plugin


@dataclass(frozen=True)
class Receiver:
    view: View
    prepared: Prepared
    detection: Requirements
    rounds: int | None = None

    def detect(self, frames: Frames, operator: Operator | None = None, watch: Watch | None = None) -> Detection:
        detector = self._whole(self.view.informed(self.prepared.detector, frames))
        return detector.detect(operator or self.view.operator(frames), frames.y, watch)

    def detect_samples(self, y: Array) -> Detection:
        """y is (B, L, p)."""
        return self._whole(self.prepared.detector).detect(self.view.operator(), y)

    def _whole(self, detector: Detector) -> Detector:
        return with_packets(detector, self.view, self.detection.false_alarm, self.rounds)


def learned_from(detector: DetectorSettings, detection: Requirements) -> tuple[Any, ...]:
    """All that `learn` depends on, so that a sweep over anything else can share it."""
    assumed = detector.assumed
    return detector.type, detector.basis, assumed.frame, assumed.channel, detection.window(assumed)


def learn(detector: DetectorSettings, detection: Requirements) -> Arrays:
    """The detector's basis, and any prior that is written in it."""

    def compute() -> Arrays:
        basis = untruncated_basis(detector, detection)
        learned = detector.kind.learn(partial(known_channels, detector.assumed, basis))
        return learned | (prefixed("basis", vars(basis)) if isinstance(basis, ProlateBasis) else {})

    return cached(fingerprint("learn", versions(), learned_from(detector, detection)), compute)


def prepare_receiver(
    settings: LinkSettings, detector: DetectorSettings, detection: Requirements, learned: Arrays | None = None
) -> Receiver:
    """Tune and calibrate a detector. `learned` saves learning again."""
    learned = learn(detector, detection) if learned is None else learned
    basis = unprefixed("basis", learned)
    seen = view(Link(settings), detector, detection, ProlateBasis(**basis) if basis else None)
    given = detector.kind, detector.options, seen.cell, detection.false_alarm
    fit = partial(fit_detector, *given, learned)
    if isinstance(detector.type, Plugin):  # it may depend on what no key covers, and the cache outlives any folder
        arrays = fit()
    else:
        # Another machine that shares the cache may have learned a basis with other signs.
        told = replace(detector, rounds=None).identity, detection
        arrays = cached(fingerprint("fit", versions(), told, digest(learned)), fit)
    return Receiver(seen, build_detector(*given, arrays), detection, detector.rounds)


def precheck(settings: LinkSettings, detector: DetectorSettings, detection: Requirements) -> None:
    """Raise `InputError` for the faults that show only once files and plug-ins meet the link."""
    assumed = detector.assumed
    if not settings.frame.physical and assumed.window != settings.window:
        raise InputError(
            f"detector {detector.label} assumes another delay-Doppler window, which a Gaussian matrix does not have;"
            ' set link.sensing = "otfs"'
        )
    if assumed.channel.samples:
        check_samples(assumed.channel.samples, detection.window(assumed))
    if check := detector.kind.check:
        check(view(Link(settings), detector, detection).cell, detector.options)
