"""Ratios of sums with 95% intervals. The trial is the independent unit, never the user or the preamble."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, gammaincinv, stdtrit

TAIL = 0.025


class Interval(NamedTuple):
    """An estimate and its 95% limits. None stands for undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    def columns(self, name: str) -> dict[str, float | None]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


class Ratio:
    """Σa / Σb over trials, accumulated in constant memory.

    With a of shape (trials, n) it holds n ratios, and `ratio[i]` is one of them.
    """

    def __init__(self, sums: Any = (0.0,) * 6) -> None:
        self._sums = sums

    def add(self, a: ArrayLike, b: ArrayLike = 1.0) -> "Ratio":
        """Take in more trials: a is (trials, ...), and b a number, (trials,) or of a's shape."""
        a, b = np.broadcast_arrays(np.asarray(a, float).T, np.asarray(b, float).T)
        terms = (b != 0, a, b, a * a, a * b, b * b)
        self._sums = tuple(total + term.sum(-1).T for total, term in zip(self._sums, terms, strict=True))
        return self

    def __getitem__(self, index: int) -> "Ratio":
        return Ratio(tuple(total[index] for total in self._sums))

    def __len__(self) -> int:
        return len(self._sums[0]) if np.ndim(self._sums[0]) else 0

    @property
    def trials(self) -> int:
        """The trials that had anything to count."""
        return int(self._sums[0])

    @property
    def numerator(self) -> float:
        return float(self._sums[1])

    @property
    def denominator(self) -> float:
        return float(self._sums[2])

    @property
    def value(self) -> float | None:
        return self.numerator / self.denominator if self.denominator else None

    def mean(self) -> Interval:
        """Student's interval, with the delta method's variance."""
        value = self.value
        if value is None or self.trials < 2:
            return Interval(value)
        return Interval(value, value - self._margin(), value + self._margin())

    def decibels(self) -> Interval:
        """The same on a logarithmic scale, where the interval of a positive ratio is nearer symmetric."""
        value = self.value
        if not value:
            return Interval()
        level = float(10 * np.log10(value))
        if self.trials < 2:
            return Interval(level)
        margin = float(10 / np.log(10) * self._margin() / value)
        return Interval(level, level - margin, level + margin)

    def rate(self) -> Interval:
        """For counts, a out of b: Clopper-Pearson at the effective sample size (Korn and Graubard, 1998)."""
        rate = self.value
        if rate is None:
            return Interval()
        if rate in (0, 1):
            # Nothing shows that errors cluster. A single one would not either, and none must not look worse than one.
            size = self.denominator
        elif self.trials < 2:
            size = 1.0
        else:
            binomial = stdtrit(self.denominator - 1, 1 - TAIL) ** 2 * rate * (1 - rate)
            size = binomial / max(self._margin() ** 2, binomial / self.denominator)
        errors = rate * size
        low = betaincinv(errors, size - errors + 1, TAIL) if rate > 0 else 0
        high = betaincinv(errors + 1, size - errors, 1 - TAIL) if rate < 1 else 1
        return Interval(rate, float(low), float(high))

    def rare(self) -> Interval:
        """For counts of rare and independent events in each trial: the exact Poisson interval (Garwood, 1936)."""
        if self.value is None:
            return Interval()
        count = self.numerator
        low, high = gammaincinv(count, TAIL) if count else 0, gammaincinv(count + 1, 1 - TAIL)
        return Interval(self.value, float(low / self.denominator), float(high / self.denominator))

    def cautious_rate(self) -> Interval:
        """`rate`, but with no errors or nothing else it assumes the worst: that a trial fails as a whole."""
        if self.value in (0, 1):
            return Ratio().add(np.full(self.trials, self.value)).rate()
        return self.rate()

    def difference(self) -> Interval:
        """For a difference of two counts out of the same b."""
        value = self.value
        if value is None or self.trials < 2:
            return Interval(value)
        if self._sums[3] == 0:
            # The two never disagreed, which only bounds how often they might.
            return Interval(0.0, TAIL ** (1 / self.denominator) - 1, 1 - TAIL ** (1 / self.denominator))
        margin = self._margin() + 1 / self.denominator  # the continuity correction
        return Interval(value, max(value - margin, -1.0), min(value + margin, 1.0))

    def _margin(self) -> float:
        trials, a, b, aa, ab, bb = self._sums
        residual = max(aa - 2 * (a / b) * ab + (a / b) ** 2 * bb, 0)
        return float(stdtrit(trials - 1, 1 - TAIL) * np.sqrt(residual * trials / (trials - 1)) / b)
