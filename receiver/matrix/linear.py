"""A sparse matrix or a matrix-free SciPy operator, shared by all frames."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator

from receiver.arrays import Array


@dataclass(frozen=True, eq=False)
class ScipyOperator:
    matrix: LinearOperator
    """(L, G·S), real or complex."""
    group_size: int
    gains: Array
    """(G·S,): each column is multiplied by its gain, in double precision, so the matrix may have any scale."""
    iid, shared = False, True

    @property
    def shape(self) -> tuple[int, int, int]:
        samples, columns = self.matrix.shape
        return samples, columns // self.group_size, self.group_size

    def forward(self, x: Array) -> Array:
        columns = x.reshape(len(x), -1, x.shape[-1]) * self.gains[:, None]
        return self._apply(self.matrix.matmat, columns).astype(np.complex64, order="C")

    def adjoint(self, z: Array) -> Array:
        columns = self._apply(self.matrix.rmatmat, z) * self.gains[:, None]
        return columns.astype(np.complex64, order="C").reshape(len(z), *self.shape[1:], -1)

    def take(self, frames: Array) -> "ScipyOperator":
        return self

    def dense(self, frame: int) -> Array:
        return self.adjoint(np.eye(self.shape[0], dtype=np.complex64)[None]).reshape(-1, self.shape[0]).conj().T

    def signatures(self, z: Array) -> None:
        return None

    def _apply(self, product: Callable[[Array], Array], values: Array) -> Array:
        """(B, n, p) -> (B, m, p), in one product."""
        frames, length, antennas = values.shape
        block = values.transpose(1, 0, 2).astype(np.complex128, order="C").reshape(length, -1)
        if np.issubdtype(self.matrix.dtype, np.complexfloating):
            image = product(block)
        else:
            # A real operator may cast its input to real, so it gets the two parts as separate columns.
            parts = np.asarray(product(block.view(np.float64)))
            image = parts[:, 0::2] + 1j * parts[:, 1::2]
        return np.asarray(image).reshape(-1, frames, antennas).transpose(1, 0, 2)
