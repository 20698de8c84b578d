"""One scale for every detector's score: −log10 of the chance that an idle preamble scores higher."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from receiver.arrays import Array, complex_normal, mix_antennas
from receiver.evolution.state import scattered
from receiver.model import Cell


class Statistic(NamedTuple):
    """How a detector weighs the evidence for a group."""

    score: Callable[[Array], Array]
    """(B, G, S, p) -> (B, G), for an input whose idle groups are CN(0, I)."""
    separable: bool = True
    """Whether a group's score depends on that group alone."""
    jointly: bool = True
    """False if it takes only the peak of a group's entries. Correlation between them then lowers idle scores."""

    def of_any(self, white: Array, groups: int) -> Array:
        """The scores of any number of groups, where a frame has `groups`."""
        frames, count, *shape = white.shape
        if self.separable:
            return self.score(white)
        whole = white[:, np.arange(count + -count % groups) % count]
        return self.score(whole.reshape(-1, groups, *shape)).reshape(frames, -1)[:, :count]


@dataclass(frozen=True)
class IdleLaw:
    """The survival function of idle scores: empirical while the draws are many, and exponential beyond."""

    scores: Array
    rarity: Array
    """−log10 of the chance of each of `scores` or more."""
    decade: float
    """In the tail, the rise in score that makes it ten times rarer."""

    @classmethod
    def fit(cls, idle: Array) -> "IdleLaw":
        ordered = np.sort(idle, axis=None).astype(float)
        count = len(ordered)
        ranks = np.geomspace(count, min(50, -(-count // 10)), 200).round().astype(int)
        scores = np.unique(ordered[count - ranks])
        # A greedy detector gives most idle groups the same score. The least step above it is as rare as any.
        tied = scores[np.searchsorted(ordered, scores, "right") - np.searchsorted(ordered, scores) > count / 100]
        scores = np.union1d(scores, np.nextafter(tied.astype(np.float32), np.float32(np.inf)))
        rarity = -np.log10(np.maximum(count - np.searchsorted(ordered, scores), 1) / count)
        top = ordered[-1 - min(200, count // 5) :]
        decade = np.log(10) * (top - top[0]).sum() / max(np.count_nonzero(top > top[0]), 1)
        return cls(scores, rarity, max(decade, 1e-30))

    @classmethod
    def of_noise(cls, statistic: Statistic, cell: Cell, false_alarm: float, gain: float = 1.0) -> "IdleLaw":
        """On white noise. Only a statistic that couples the groups needs users beside it, which have this gain."""
        used = 0 if statistic.separable else min(round(cell.load), cell.groups // 2)
        entries = cell.size * cell.antennas
        # Sixty false alarms fix their rate to 13%. Large groups are costly, and their scores have smooth tails.
        count = max(min(60 / false_alarm, max(2**24 / entries, 20_000)), min(2e5, 2**22 / entries))
        batches = white_scores(
            statistic,
            cell,
            gain * np.eye(cell.antennas, dtype=np.float32),
            used,
            int(count * cell.groups / (cell.groups - used)),
        )
        return cls.fit(np.concatenate([scores[:, used:] for scores in batches]))

    def __call__(self, score: Array) -> Array:
        beyond = np.maximum(score - self.scores[-1], 0) / self.decade
        return np.minimum(np.interp(score, self.scores, self.rarity) + beyond, 1e6).astype(np.float32)


@lru_cache(maxsize=40)
def _noise(index: int, shape: tuple[int, ...]) -> Array:
    """Kept, because each point of a sweep asks for the same."""
    return complex_normal(np.random.default_rng([0x1D1E, index]), *shape)


def white_scores(statistic: Statistic, cell: Cell, whitener: Array, used: int, count: int) -> Iterator[Array]:
    """Scores (frames, G) of `count` or more groups: unit noise, plus whitened x in the first `used` of each frame."""
    frames = max(1, 2**18 // (cell.groups * cell.size * cell.antennas))
    shape, rng = (frames, cell.groups, cell.size, cell.antennas), np.random.default_rng(0x5C02E)
    for index in range(-(-count // (frames * cell.groups))):
        white = _noise(index, shape) if np.prod(shape) <= 2**18 else _noise.__wrapped__(index, shape)
        if cell.real:
            white = (white.real + white.imag).astype(np.complex64)
        if used:
            x = cell.draw(rng, frames * used).reshape(frames, used, *shape[2:])
            white = white.copy()
            white[:, :used] += mix_antennas(x, whitener[None])
        yield scattered(statistic.score, white, statistic.separable, index)


def against_decoys(rarity: Array, decoys: Array) -> Array:
    """Rarities (B, G), corrected by those (B, D) that decoys got in the same frames.

    As normal deviates, the decoys' upper third gives the place and the width of the idle scores' tail. Each moves
    from where it should be only by what chance does not explain.
    """
    count = decoys.shape[1]
    expected = ndtri((np.arange(count) + 0.5) / count)[-count // 3 :]
    seen, middle = np.sort(_deviate(decoys))[:, -len(expected) :], expected.mean()
    shift = _beyond_chance(seen.mean(axis=1) - middle, 1.3 / count**0.5)
    width = 1 + _beyond_chance(seen @ (expected - middle) / (expected.var() * len(expected)) - 1, 1.7 / count**0.5)
    deviates = middle + (_deviate(rarity) - middle - shift[:, None]) / np.maximum(width, 0.5)[:, None]
    return np.where(rarity > 0, -log_ndtr(-deviates) / np.log(10), 0).astype(np.float32)


def _deviate(rarity: Array) -> Array:
    return -ndtri_exp(-np.log(10) * np.maximum(rarity.astype(float), 1e-3))


def _beyond_chance(values: Array, error: float) -> Array:
    """Shrunk as by James and Stein. A change that would raise the false alarms needs twice the evidence."""
    return values * np.maximum(1 - (np.where(values > 0, 1, 2) * error) ** 2 / (values**2 + 1e-30), 0)
