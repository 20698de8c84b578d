"""The 16-bit cyclic redundancy check, by which alone a receiver knows that a packet is right."""

import binascii

import numpy as np

from receiver.arrays import Array

CHECK_BITS = 16


def with_check(bits: Array) -> Array:
    """(n, k) -> (n, k + 16). CRC-16-CCITT, x¹⁶ + x¹² + x⁵ + 1, of the bits padded with zeros to whole bytes.

    The register starts at all ones, so that the word of all zeros fails.
    """
    sums = np.array([binascii.crc_hqx(row.tobytes(), 0xFFFF) for row in np.packbits(bits, axis=1)], ">u2")
    return np.hstack([bits, np.unpackbits(sums.view(np.uint8)).reshape(-1, CHECK_BITS)], dtype=np.uint8)


def passes(words: Array) -> Array:
    """(n, k + 16) -> (n,) booleans."""
    return np.all(with_check(words[:, :-CHECK_BITS]) == words, axis=1)
