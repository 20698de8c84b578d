"""Whether groups are as unlike each other as random ones, so that no user leaves a ghost on another's group."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from receiver.arrays import Array
from receiver.model import Operator

EFFORT = 2**31
"""In products with an entry of a dense matrix."""


def looks_random(powers: Iterable[Array], real: bool = False) -> bool:
    """`powers` are L·|⟨a, b⟩|² for pairs of unit columns: Exp(1) between random ones, or χ² between real ones.

    They must match its first two moments and its maximum.
    """
    counts, sums, squares, peaks = np.array([(p.size, p.sum(), np.sum(p**2), p.max(initial=0)) for p in powers]).T
    if (count := counts.sum()) < 1000:
        return False
    moments_fit = abs(sums.sum() / count - 1) < 0.1 and abs(squares.sum() / count / (2 + real) - 1) < 0.15
    return bool(moments_fit and peaks.max() < (1 + real) * (math.log(count) + 7))


def column_powers(operator: Operator) -> Iterator[Array]:
    """The powers for `looks_random`, between all columns and as many as are affordable."""
    samples, groups, size = operator.shape
    columns = groups * size
    probes = np.random.default_rng(0).permutation(columns)[: max(EFFORT // (samples * columns), 32)]
    for some in np.array_split(probes, -(-len(probes) // 32)):
        x = np.zeros((columns, len(some)), np.complex64)
        x[some, range(len(some))] = 1
        products = operator.adjoint(operator.forward(x.reshape(1, groups, size, -1))).reshape(x.shape)
        yield samples * np.abs(products[x == 0]) ** 2
