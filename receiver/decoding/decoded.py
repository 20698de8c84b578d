"""What a receiver has made of the packets: so far in one frame, and at the end."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from receiver.arrays import Array
from receiver.decoding.data import Attempt
from receiver.decoding.packet import PacketFormat
from receiver.model import Detection

CERTAIN = 300.0  # a score above any threshold
Found = TypeVar("Found", bound=Detection)


@dataclass(frozen=True, kw_only=True)
class Decoded(Detection):
    """`estimate` is of the channels themselves, and a preamble whose packet passed its check counts as detected."""

    bits: Array
    """(B, G, bits): the likeliest information bits of each detected preamble, and zeros for the others."""
    checked: Array
    """(B, G) booleans: whether they passed the check."""
    rounds: Array
    """(B,)."""


class Knowledge:
    """Of one frame's data, a row for each preamble."""

    def __init__(self, format: PacketFormat, groups: int) -> None:
        self.format = format
        self.bits = np.zeros((groups, format.bits), np.uint8)
        self.checked = np.zeros(groups, bool)
        self.symbols = np.zeros((groups, format.symbols), np.complex64)

    def add(self, users: Array, tried: Attempt, soft: bool) -> None:
        """Words that pass stay fixed. The others' symbols are the decoder's means if `soft`, or else unknown."""
        self.bits[users], self.checked[users] = tried.words[:, : self.format.bits], tried.passed
        self.symbols[~self.checked] = 0
        self.symbols[users] = tried.mean * soft
        self.symbols[users[tried.passed]] = self.format.modulate(self.bits[users[tried.passed]])

    def beside(self, detection: Detection, false_alarm: float, rounds: int) -> Decoded:
        score = np.where(self.checked, np.maximum(detection.score, CERTAIN), detection.score)
        bits = self.bits * (detection.detected(false_alarm) | self.checked)[..., None]
        found: dict[str, Any] = vars(detection) | {"score": score}
        return Decoded(**found, bits=bits, checked=self.checked[None], rounds=np.array([rounds]))


def frames_of(detection: Found) -> list[Found]:
    """A batch of one for each frame."""
    columns = {field.name: getattr(detection, field.name) for field in fields(detection)}
    return [
        type(detection)(**{name: values[frame : frame + 1] for name, values in columns.items()})
        for frame in range(len(detection.score))
    ]


def joined(frames: list[Found]) -> Found:
    """The inverse of `frames_of`."""
    names = (field.name for field in fields(frames[0]))
    return type(frames[0])(**{name: np.concatenate([getattr(each, name) for each in frames]) for name in names})
