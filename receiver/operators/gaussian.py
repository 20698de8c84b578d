"""An i.i.d. CN(0, 1/L) matrix that is drawn only along the directions it is applied to.

Each side keeps an orthonormal basis of the vectors seen so far, with their images. The part of a new vector inside the
basis has a known image. The rest has an image that is fixed along the other side's basis and fresh across it. This is
exact in distribution (compare Lu's "Householder Dice") and costs O((L + G·S)·t) at step t.

A converging iteration hardly leaves the basis, so a rest that is lost in the frame's noise is left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from receiver.arrays import Array, antenna_rows, complex_normal, joined, split, times
from receiver.compiled import njit
from receiver.operators.orthonormal import absorb, sweep

SLACK = 0.01
"""The most that is left out of a vector, as a share of its own norm and of three times the noise's."""

# Freeing one large block teaches glibc to keep freed memory, so that each batch's bases need no new pages.
# Without it a Gaussian frame takes 20% to 40% longer.
np.empty(30 * 2**20, np.uint8)


@njit(cache=True)
def _reveal(
    basis: Array, images: Array, known: int, other_basis: Array, other_images: Array, other_known: int,
    vectors: Array, slack: float, noise: float, out: Array,
) -> int:  # fmt: skip
    """Write the images of `vectors` to `out`, and return the basis's new length."""
    weights = absorb(basis, known, vectors, slack, 3 * noise)
    count = weights.shape[1]
    if count > known:
        fixed = np.conj(times(np.conj(joined(basis[known:count])), other_images[:other_known].T))
        fresh = split(images[known:count])
        # Newest first, so that rounding falls on the directions that carry the least weight.
        sweep(fresh, other_basis, np.arange(other_known - 1, -1, -1), fixed)
        images[known:count] = joined(fresh)
    out[:] = times(weights, images[:count])
    return count


class _Side:
    """Orthonormal directions on one side of the matrix, split, and their images on the other, as rows.

    The images from `count` up to `drawn` are fresh draws that wait for a direction.
    """

    def __init__(self, length: int, image_length: int) -> None:
        self.count = self.drawn = 0
        self.growing = True
        self.basis: Array = np.empty((0, 2, length), np.float32)
        self.images: Array = np.empty((0, image_length), np.complex64)

    def draw(self, rng: np.random.Generator, more: int, scale: float) -> None:
        length = self.images.shape[1]
        more = max(more, 2**12 // length)  # a short draw is mostly overhead
        if self.drawn + more > len(self.basis):
            known = self.basis[: self.drawn], self.images[: self.drawn]
            rows = max(24, 2 * (self.drawn + more))
            self.basis, self.images = (np.empty((rows, *old.shape[1:]), old.dtype) for old in known)
            self.basis[: self.drawn], self.images[: self.drawn] = known
        self.images[self.drawn : self.drawn + more] = complex_normal(rng, more, length, scale=scale)
        self.drawn += more

    def known(self) -> tuple[Array, Array, Array]:
        """The basis, its dual, since rounding leaves it slightly skew, and the images."""
        basis = joined(self.basis[: self.count])
        return basis, np.linalg.inv(basis @ basis.conj().T) @ basis, self.images[: self.count]


class _Matrix:
    """One frame's matrix. It has its own random stream, so it does not depend on when other frames stop."""

    def __init__(self, seed: np.random.SeedSequence, samples: int, columns: int, noise_power: float) -> None:
        self.rng, self.noise = np.random.default_rng(seed), (samples * noise_power) ** 0.5
        self.shape, self.scale = (samples, columns), samples**-0.5
        self.right, self.left = _Side(columns, samples), _Side(samples, columns)
        self.entries: Array | None = None
        self.limit = 0.8 * samples * columns / (samples + columns)  # with longer bases the entries are quicker

    def condition(self, vectors: Array, images: Array) -> None:
        self.right.draw(self.rng, len(vectors), self.scale)
        weights = absorb(self.right.basis, 0, vectors)
        self.right.count = weights.shape[1]
        self.right.images[: self.right.count] = np.linalg.pinv(weights.astype(complex)) @ images

    def apply(self, vectors: Array, adjoint: bool, out: Array) -> None:
        side, other = (self.left, self.right) if adjoint else (self.right, self.left)
        if self.entries is not None or side.count + 12 * len(vectors) > self.limit:  # a dozen more steps may come
            out[:] = (vectors.conj() @ self.complete()).conj() if adjoint else vectors @ self.complete().T
            return
        if (lacking := side.count + len(vectors) - side.drawn) > 0:
            side.draw(self.rng, lacking, self.scale)
        # Adding a direction disturbs the iteration, which then adds more. A tighter limit while growing ends that.
        slack = SLACK / 3 if side.growing else SLACK
        count = _reveal(
            side.basis, side.images, side.count, other.basis, other.images, other.count, vectors, slack, self.noise, out
        )
        side.count, side.growing = count, count > side.count

    def complete(self) -> Array:
        """Draw all that has not been revealed."""
        if self.entries is None:
            entries = np.empty(self.shape, np.complex64)
            for rows in np.array_split(entries, 1 + entries.size // 2**16):  # in pieces that stay in cache
                rows[:] = complex_normal(self.rng, *rows.shape, scale=self.scale)
            basis, dual, images = self.left.known()
            entries += dual.T @ (images.conj() - basis.conj() @ entries)
            basis, dual, images = self.right.known()
            entries += (images.T - entries @ basis.T) @ dual.conj()
            self.entries = entries
        return self.entries


@dataclass(frozen=True, eq=False)
class GaussianOperator:
    """A fresh matrix for each frame. It stays one fixed matrix however it is used."""

    matrices: tuple[_Matrix, ...]
    shape: tuple[int, int, int]
    iid, shared = True, False

    @classmethod
    def draw(
        cls,
        seeds: Sequence[np.random.SeedSequence],
        shape: tuple[int, int, int],
        x: Array | None = None,
        image: Array | None = None,
        noise_power: float = 0.0,
    ) -> "GaussianOperator":
        """One matrix of shape (L, G, S) a seed, conditioned on A x = image if these are given.

        What a product leaves out of a vector is at least 30 dB under noise of this power, and 40 dB under the vector.
        """
        matrices = tuple(_Matrix(seed, shape[0], shape[1] * shape[2], noise_power) for seed in seeds)
        if x is not None and image is not None:
            for matrix, vectors, images in zip(matrices, antenna_rows(x), antenna_rows(image), strict=True):
                matrix.condition(vectors, images)
        return cls(matrices, shape)

    @property
    def nbytes(self) -> int:
        """What an iteration reads."""
        samples, groups, size = self.shape
        return 8 * (samples + groups * size) * sum(each.left.count + each.right.count for each in self.matrices)

    def forward(self, x: Array) -> Array:
        return self._apply(x, self.shape[0], adjoint=False)

    def adjoint(self, z: Array) -> Array:
        return self._apply(z, self.shape[1] * self.shape[2], adjoint=True).reshape(len(z), *self.shape[1:], -1)

    def _apply(self, values: Array, length: int, adjoint: bool) -> Array:
        rows, images = antenna_rows(values), np.empty((len(values), values.shape[-1], length), np.complex64)
        # Going back and forth starts each product with the bases that are still in the cache.
        for frame in range(len(rows))[:: -1 if adjoint else 1]:
            self.matrices[frame].apply(rows[frame], adjoint, images[frame])
        return np.ascontiguousarray(images.mT)

    def take(self, frames: Array) -> "GaussianOperator":
        return GaussianOperator(
            tuple(self.matrices[frame] for frame in np.arange(len(self.matrices))[frames]), self.shape
        )

    def dense(self, frame: int) -> Array:
        return self.matrices[frame].complete()

    def signatures(self, z: Array) -> None:
        return None


def gaussian_image(rng: np.random.Generator, x: Array, samples: int) -> Array:
    """(B, G, S, p) -> (B, L, p): a draw of A x."""
    free = complex_normal(rng, len(x), x.shape[-1], samples) * samples**-0.5
    weights = [absorb(split(vectors), 0, vectors) for vectors in antenna_rows(x)]
    return np.stack([(each @ rows[: each.shape[1]]).T for each, rows in zip(weights, free, strict=True)])
