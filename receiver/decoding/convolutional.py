"""Terminated convolutional codes, and their exact soft decoder (Bahl, Cocke, Jelinek and Raviv, 1974)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from receiver.arrays import Array
from receiver.compiled import njit

SUREST = 30.0
"""Log likelihood ratios are clipped here, which keeps the trellis's probabilities within double precision."""


@dataclass(frozen=True)
class Convolutional:
    """Two outputs a step, of which `kept` sends some. Zeros after the word bring the register back to zero."""

    generators: tuple[int, int] = (0o133, 0o171)
    """The highest bit taps the newest input, and the lowest the oldest. Both must be set."""
    kept: tuple[int, ...] = (1, 1)
    """The puncturing pattern, repeated along the outputs."""

    @property
    def memory(self) -> int:
        return self.generators[0].bit_length() - 1

    @cached_property
    def _outputs(self) -> Array:
        """(registers, 2): what each content of the register puts out, with the newest input as its lowest bit."""
        taps = [int(f"{generator:b}"[::-1], 2) for generator in self.generators]
        return np.bitwise_count(np.arange(2 << self.memory)[:, None] & taps) & 1

    def encode(self, bits: Array) -> Array:
        padded = np.pad(bits, ((0, 0), (self.memory, self.memory)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, self.memory + 1, axis=1)
        outputs = self._outputs[windows @ (1 << np.arange(self.memory, -1, -1))].reshape(
            len(bits), 2 * windows.shape[1]
        )
        return outputs[:, self._sent(outputs.shape[1])]

    def decode(self, llrs: Array) -> tuple[Array, Array]:
        places = np.flatnonzero(self._sent(2 * llrs.shape[1]))[: llrs.shape[1]]
        steps = places[-1] // 2 + 1
        zero = np.full((len(llrs), 2 * steps), 0.5)
        zero[:, places] = 1 / (1 + np.exp(-np.clip(llrs, -SUREST, SUREST, dtype=float)))
        sums = _forward_backward(zero.reshape(len(llrs), steps, 2), self._outputs[: 1 << self.memory] @ [2, 1])
        logs = np.log(np.maximum(sums, 1e-300))
        ratios = (logs[..., 0] - logs[..., 1]).astype(np.float32)
        return ratios[:, : steps - self.memory, 0], ratios[:, :, 1:].reshape(len(llrs), 2 * steps)[:, places]

    def _sent(self, outputs: int) -> Array:
        return np.tile(np.array(self.kept, bool), -(-outputs // len(self.kept)))[:outputs]


@njit(cache=True, fastmath=True, error_model="numpy")
def _forward_backward(zero: Array, labels: Array) -> Array:
    """(n, steps, 2) chances that each output is 0 -> (n, steps, 3, 2) posterior weights of the input and both outputs.

    States j and j + half both lead to 2j and 2j + 1. The branch from j to 2j has the two-bit label `labels[2j]`, as has
    that from j + half to 2j + 1, and the other two have its complement.
    """
    (count, steps, _), states = zero.shape, len(labels)
    half, own = states // 2, labels[::2].copy()
    sums = np.zeros((count, steps, 3, 2))
    forward, chances = np.zeros((steps + 1, states)), np.empty((steps, 4))
    backward, earlier, by_label = np.empty(states), np.empty(states), np.empty(4)
    forward[0, 0] = 1
    for n in range(count):
        for t in range(steps):
            a, b, now, later, chance = zero[n, t, 0], zero[n, t, 1], forward[t], forward[t + 1], chances[t]
            scale = 1 / now.sum()
            chance[0], chance[1], chance[2], chance[3] = a * b, a * (1 - b), (1 - a) * b, (1 - a) * (1 - b)
            for j in range(half):
                same, other = scale * chance[own[j]], scale * chance[3 - own[j]]
                later[2 * j] = now[j] * same + now[j + half] * other
                later[2 * j + 1] = now[j] * other + now[j + half] * same
        backward[:] = 0
        backward[0] = 1
        for t in range(steps - 1, -1, -1):
            now, later, chance, scale = forward[t], forward[t + 1], chances[t], 1 / backward.sum()
            by_label[:] = 0
            even = odd = 0.0
            for j in range(half):
                same, other = chance[own[j]], chance[3 - own[j]]
                to_even, to_odd = scale * backward[2 * j], scale * backward[2 * j + 1]
                earlier[j], earlier[j + half] = same * to_even + other * to_odd, other * to_even + same * to_odd
                by_label[own[j]] += same * (now[j] * to_even + now[j + half] * to_odd)
                by_label[3 - own[j]] += other * (now[j] * to_odd + now[j + half] * to_even)
                even, odd = even + later[2 * j] * to_even, odd + later[2 * j + 1] * to_odd
            backward, earlier = earlier, backward
            weights = sums[n, t]
            weights[0, 0], weights[0, 1] = even, odd
            weights[1, 0], weights[1, 1] = by_label[0] + by_label[1], by_label[2] + by_label[3]
            weights[2, 0], weights[2, 1] = by_label[0] + by_label[2], by_label[1] + by_label[3]
    return sums
