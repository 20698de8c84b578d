"""Compare decoded bits with those that were sent."""

from typing import NamedTuple

import numpy as np

from receiver.arrays import Array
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
