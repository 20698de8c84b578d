"""Compare decoded bits with those that were sent."""

from typing import NamedTuple

import numpy as np

from otfs_sim.link.frames import Frames
from otfs_sim.scoring.errors import per_frame
from receiver.arrays import Array, Arrays
from receiver.decoding.decoded import Decoded


class PacketErrors(NamedTuple):
    lost: Array
    """For each user: whether no packet that passed the check has its bits."""
    bit_errors: Array
    """For each user. The bits of one who was missed count as coin tosses, so half of them are wrong."""
    false_packets: Array
    """For each frame: packets that passed the check, and that nobody sent."""


def packet_errors(frame: Array, preamble: Array, sent: Array, found: Decoded, detected: Array) -> PacketErrors:
    """Each user has a frame, a preamble and a row of `sent` bits. `detected` is (B, G)."""
    wrong = np.count_nonzero(found.bits[frame, preamble] != sent, axis=1)
    delivered = found.checked[frame, preamble] & (wrong == 0)
    false = found.checked.copy()
    false[frame[delivered], preamble[delivered]] = False
    return PacketErrors(~delivered, np.where(detected[frame, preamble], wrong, sent.shape[1] / 2), false.sum(axis=1))


def score_packets(frames: Frames, found: Decoded, detected: Array) -> tuple[Arrays, Arrays]:
    """Fields for each frame, and for each user."""
    assert frames.bits is not None
    frame = frames.senders.frame
    errors = packet_errors(frame, frames.senders.preamble, frames.bits, found, detected)
    sums = {
        "lost_packets": np.bincount(frame[errors.lost], minlength=len(frames)),
        "bits": np.bincount(frame, minlength=len(frames)) * frames.bits.shape[1],
        "bit_errors": per_frame(frames, frame, errors.bit_errors),
        "false_packets": errors.false_packets,
        "rounds": found.rounds,
    }
    return sums, {"packet_lost": errors.lost, "bit_errors": errors.bit_errors}
