"""The two things that `detect` can be asked, each checked and ready to run: OTFS frames, or a plain A and y."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from otfs_sim.engine.runner import Runner
from otfs_sim.files.arrays import dimensions, finite
from otfs_sim.files.capture import Capture
from otfs_sim.files.recording import Recording
from otfs_sim.link import Link
from otfs_sim.scenario.checks import settled_plugins, with_plugins
from otfs_sim.scenario.points import Point, Scenario
from otfs_sim.scoring.records import record, records
from otfs_sim.studies.jobs import receiver_step
from otfs_sim.studies.recordings.adaptation import adapted
from otfs_sim.studies.recordings.design import assumed_keys, design_point, fitted, stated_antennas, with_stated_frame
from otfs_sim.studies.recordings.detected import Part
from otfs_sim.studies.recordings.frames import decibels, detect_frames, picture_frame
from receiver.arrays import Array
from receiver.errors import InputError
from receiver.matrix.problem import Problem

MOST_BLOCKS = 8
"""In one message to a worker. More would save nothing, and take memory."""


@dataclass(frozen=True)
class Outline:
    detector: str
    frames: int
    span: int
    """The frames, and any that dropped samples have spoilt."""
    antennas: int
    groups: int
    false_alarm: float
    notes: list[str]
    bits: int = 0
    """Of a packet, where there is a payload."""


@dataclass(frozen=True)
class OtfsTask:
    outline: Outline
    capture: Capture
    point: Point

    @classmethod
    def of(cls, recording: Recording, scenario: Scenario, given: Path | Array | None) -> "OtfsTask":
        """`given` are preambles, or their file, in place of the recording's or the scenario's."""
        scenario, warnings = with_stated_frame(scenario, recording)
        point, assumptions = design_point(scenario, given is not None or bool(recording.name("preambles")))
        preambles = recording.preambles(point.link.frame, given)
        groups = point.link.preambles.count if preambles is None else len(preambles)
        capture, notes = recording.capture(point.link.frame, stated_antennas(scenario), groups)
        antennas = capture.stream.antennas
        point = fitted(point, antennas, preambles, given if isinstance(given, Path) else recording.arrays.path)
        point, changes = adapted(point, capture, assumed_keys(scenario))
        point = with_plugins(point, settled_plugins([point]))
        label, target = point.detectors[0].label, point.detection.false_alarm
        notes += warnings + assumptions + changes
        bits = point.link.payload.bits if point.link.payload else 0
        return cls(Outline(label, capture.frames, capture.span, antennas, groups, target, notes, bits), capture, point)

    def parts(self, runner: Runner, paths: bool) -> Iterator[Part]:
        (detector,), block = self.point.detectors, Link(self.point.link).block_size
        # A short recording goes in small pieces, so that every worker gets some.
        size = block * min(1 + self.capture.frames // (100 * block), MOST_BLOCKS)
        work = partial(
            detect_frames, resolve=paths or bool(self.point.link.link.geometry) or detector.basis == "window"
        )
        return runner.map(work, self.capture.blocks(size), receiver_step(self.point, detector))

    def picture(self, runner: Runner, frame: int) -> Array:
        step = receiver_step(self.point, *self.point.detectors)
        return next(runner.map(picture_frame, [self.capture.read(frame, frame + 1)], step))


@dataclass(frozen=True)
class MatrixTask:
    """It runs in this process, where the matrix already is."""

    outline: Outline
    problem: Problem
    y: Array
    """(frames, n, p)."""

    @classmethod
    def of(cls, recording: Recording, group_size: int, detector: Any, false_alarm: float) -> "MatrixTask":
        file, names = recording.arrays, [recording.name(role) for role in "Ay"]
        if None in names:
            raise InputError(
                f"--group-size needs the variables A and y in an .npz or .mat file, and {file.path} holds "
                f"{file.contents()}. Name them with --variable A=NAME --variable y=NAME"
            )
        A, y = (finite(file[name], f"{name} in {file.path}") for name in names if name)
        problem = Problem(A, group_size, detector=detector, false_alarm=false_alarm)
        samples, groups, _ = problem.operator.shape
        layouts = (y, y[None], y[..., None], y[None, ..., None])
        frames = next((each for each in layouts if each.ndim == 3 and each.shape[1] == samples), None)
        if frames is None:
            raise InputError(f"in {file.path}, A has {samples} rows, but y is {dimensions(y.shape)}")
        label = problem.name
        return cls(Outline(label, len(frames), len(frames), frames.shape[2], groups, false_alarm, []), problem, frames)

    def parts(self, runner: Runner, paths: bool) -> Iterator[Part]:
        for frame, found in enumerate(map(self.problem.detect, self.y)):
            rows = records(
                frame=np.full(len(found.detected), frame),
                preamble=found.detected,
                score=found.score[found.active].astype(float),
                power_db=decibels(found.power[found.active]),
            )
            yield Part(frame, rows, np.array([found.diverged]))

    def picture(self, runner: Runner, frame: int) -> Array:
        """Scores alone: a plain matrix has no delay-Doppler maps."""
        return record(score=self.problem.detect(self.y[frame]).score, threshold=-np.log10(self.outline.false_alarm))
