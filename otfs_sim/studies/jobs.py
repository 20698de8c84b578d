"""The jobs of one detector at one point. They share a step, so the detector is prepared once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from otfs_sim.engine.fingerprint import fingerprint
from otfs_sim.engine.work import Step, key_of
from otfs_sim.link.frames import Link
from otfs_sim.link.settings import LinkSettings
from otfs_sim.reception.codebook import describe
from otfs_sim.reception.preparation import learn, learned_from
from otfs_sim.reception.settings import DetectorSettings
from otfs_sim.scenario.points import Point
from otfs_sim.scoring.scorer import Scorer, prepare
from otfs_sim.studies.about import about, readable
from receiver.arrays import Array


def receiver_step(point: Point, detector: DetectorSettings) -> Step:
    """Prepares a `Scorer`. What it learns from channel statistics is shared by the whole sweep."""
    args = (point.link, detector, point.detection)
    key = key_of("receiver", fingerprint(point.link, detector.identity, point.detection))
    learning = key_of("learn", fingerprint(learned_from(*args[1:])))
    prior = Step(learning, learn, args[1:], title=f"Learning the channel for {detector.label}")
    return Step(key, prepare, args, prior, f"Preparing {detector.label}")


@dataclass(frozen=True)
class ReceiverJob:
    point: Point
    detector: DetectorSettings
    seed: int = 0
    name: ClassVar[str]

    @cached_property
    def needs(self) -> Step:
        return receiver_step(self.point, self.detector)

    @cached_property
    def key(self) -> str:
        return key_of(self.name, self.needs.key, self.seed)

    @property
    def about(self) -> dict[str, Any]:
        return about(self.name, self.point, self.detector, self.seed)

    @cached_property
    def block_size(self) -> int:
        return 1


class LinkJob(ReceiverJob):
    """A record for each frame, and as details a row for each user."""

    name = "frames"

    @cached_property
    def block_size(self) -> int:
        return Link(self.point.link).block_size

    def run(self, prepared: Scorer, block: int) -> tuple[Array, Array]:
        return prepared.score_with_users(Link(self.point.link).block(self.seed, block))


class PredictionJob(ReceiverJob):
    """One record: the parameters as tuned, and what state evolution expects."""

    name = "prediction"

    def run(self, prepared: Scorer, block: int) -> Array:
        return prepared.prediction()


class PictureJob(ReceiverJob):
    """One record: a frame's channels, estimates and scores."""

    name = "picture"

    def run(self, prepared: Scorer, block: int) -> Array:
        return prepared.picture(Link(self.point.link).block(self.seed, block))


class CodebookJob:
    """One record: what the preambles ask of a radio. Points that differ in load or SNR share it."""

    block_size, needs = 1, None

    def __init__(self, link: LinkSettings) -> None:
        self.link = LinkSettings(frame=link.frame, preambles=link.preambles, channel=link.channel).replace(
            {"link.sensing": "otfs"}
        )
        self.key = key_of("codebook", fingerprint(self.link))

    @property
    def about(self) -> dict[str, Any]:
        return {"kind": "codebook", "point": {}, "detector": None, "seed": None, "settings": readable(self.link)}

    def run(self, prepared: None, block: int) -> Array:
        report = describe(Link(self.link))
        return np.array([tuple(report.values())], [(name, float) for name in report])
