"""One explicit matrix that all frames share."""

import numpy as np

from receiver.arrays import Array, antenna_rows


def _product(matrix: Array, values: Array) -> Array:
    """(B, ..., p) -> (B, m, p), reading the matrix once."""
    frames, antennas = len(values), values.shape[-1]
    rows = antenna_rows(values).reshape(frames * antennas, -1)
    return np.ascontiguousarray((rows @ matrix.T).reshape(frames, antennas, -1).mT)


class DenseOperator:
    """An (L, G·S) matrix whose columns have about unit norm, in groups of S.

    Set `iid` if its entries were drawn i.i.d. CN(0, 1/L): AMP then takes full steps.
    """

    shared = True

    def __init__(self, matrix: Array, group_size: int, iid: bool = False) -> None:
        self.iid = iid
        self.matrix = np.asarray(matrix, np.complex64)
        self.shape = (len(matrix), matrix.shape[1] // group_size, group_size)

    def forward(self, x: Array) -> Array:
        return _product(self.matrix, x)

    def adjoint(self, z: Array) -> Array:
        return _product(self.matrix.T, z.conj()).conj().reshape(len(z), *self.shape[1:], -1)

    def take(self, frames: Array) -> "DenseOperator":
        return self

    def dense(self, frame: int) -> Array:
        return self.matrix

    def signatures(self, z: Array) -> None:
        return None
