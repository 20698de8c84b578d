"""A detector made ready for a link: learn from the channel's statistics, fit to the cell, and build."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from otfs_sim.link.frames import Frames, Link
from otfs_sim.link.settings import LinkSettings
from otfs_sim.reception.bases import ProlateBasis
from otfs_sim.reception.samples import check_samples
from otfs_sim.reception.settings import DetectorSettings, Requirements
from otfs_sim.reception.view import View, known_channels, untruncated_basis, view
from receiver.arrays import Array, Arrays, prefixed, unprefixed
from receiver.detectors.preparation import build_detector, fit_detector
from receiver.errors import InputError
from receiver.model import Detection, Operator, Prepared, Watch


@dataclass(frozen=True)
class Receiver:
    view: View
    prepared: Prepared
    detection: Requirements

    def detect(self, frames: Frames, operator: Operator | None = None, watch: Watch | None = None) -> Detection:
        detector: Any = self.prepared.detector
        detector = detector.told(frames.active) if hasattr(detector, "told") else detector
        return detector.detect(operator or self.view.operator(frames), frames.y, watch)

    def detect_samples(self, y: Array) -> Detection:
        """y is (B, L, p)."""
        return self.prepared.detector.detect(self.view.operator(), y)


def learned_from(detector: DetectorSettings, detection: Requirements) -> tuple[Any, ...]:
    """All that `learn` depends on, so that a sweep over anything else can share it."""
    assumed = detector.assumed
    return detector.type, detector.basis, assumed.frame, assumed.channel, detection.window(assumed)


def learn(detector: DetectorSettings, detection: Requirements) -> Arrays:
    """The detector's basis, and any prior that is written in it."""
    basis = untruncated_basis(detector, detection)
    learned = detector.kind.learn(partial(known_channels, detector.assumed, basis))
    return learned | (prefixed("basis", vars(basis)) if isinstance(basis, ProlateBasis) else {})


def prepare_receiver(
    settings: LinkSettings, detector: DetectorSettings, detection: Requirements, learned: Arrays | None = None
) -> Receiver:
    """Tune and calibrate a detector. `learned` saves learning again."""
    learned = learn(detector, detection) if learned is None else learned
    basis = unprefixed("basis", learned)
    seen = view(Link(settings), detector, detection, ProlateBasis(**basis) if basis else None)
    given = detector.kind, detector.options, seen.cell, detection.false_alarm
    return Receiver(seen, build_detector(*given, fit_detector(*given, learned)), detection)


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
