"""How bits become symbols: the check, the code, and Gray-mapped QPSK."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from receiver.arrays import Array
from receiver.decoding.check import CHECK_BITS, with_check
from receiver.decoding.codes import Code, code_of
from receiver.plugins.handle import Plugin


@dataclass(frozen=True)
class PacketFormat:
    bits: int
    """Of information."""
    named_code: str | Plugin

    @property
    def code(self) -> Code:
        return code_of(self.named_code, self.bits + CHECK_BITS)

    @cached_property
    def coded_bits(self) -> int:
        return self.code.encode(np.zeros((1, self.bits + CHECK_BITS), np.uint8)).shape[1]

    @property
    def symbols(self) -> int:
        return (self.coded_bits + 1) // 2

    def modulate(self, bits: Array) -> Array:
        """(n, bits) -> (n, symbols) of unit modulus."""
        if not len(bits):
            return np.zeros((0, self.symbols), np.complex64)
        return self.mean_symbols(1 - np.float32(2) * self.code.encode(with_check(bits)))

    def mean_symbols(self, signs: Array) -> Array:
        """(n, coded bits) means of (−1)^bit -> (n, symbols). An odd number of bits is filled up with a zero."""
        axes = np.ones((len(signs), 2 * self.symbols), np.float32)
        axes[:, : self.coded_bits] = signs
        return axes.view(np.complex64) * np.float32(0.5**0.5)

    def llrs(self, r: Array, noise: float) -> Array:
        """(n, coded bits), for (n, symbols) r = symbol + CN(0, noise)."""
        return np.ascontiguousarray(r * (8**0.5 / noise), np.complex64).view(np.float32)[:, : self.coded_bits]
