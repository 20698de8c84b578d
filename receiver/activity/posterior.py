"""The exact posterior of a few groups' Gaussian gains in white noise, with any one group left out."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import get_lapack_funcs

from receiver.arrays import Array, energy

SINGLE_PRECISION_SNR = 3e3


class Explanation(NamedTuple):
    """P = I − B M Bᴴ is σ² Σ⁻¹: it takes from a vector what the members can explain."""

    members: dict[int, slice]
    """Each group's place among the columns."""
    columns: Array
    """(L, m): B."""
    posterior: Array
    """(m, m): M = (BᴴB + diag(1/snrs))⁻¹, the gains' posterior covariance over σ²."""
    snrs: Array
    """(m,): their prior variances over σ²."""
    gram: Array
    """(m, m): BᴴB."""
    least_noise: float = 0.0
    """What the strongest member leaves, however quiet the frame."""

    @classmethod
    def of(cls, blocks: dict[int, Array], snrs: dict[int, float], samples: int, last: Self | None = None) -> Self:
        """`last` may have the same columns, whose products are then not taken again."""
        ends = np.cumsum([0, *(block.shape[1] for block in blocks.values())]).tolist()
        members = {group: slice(*ends[n : n + 2]) for n, group in enumerate(blocks)}
        single = all(snrs[group] * energy(block[:, 0], 0) < SINGLE_PRECISION_SNR for group, block in blocks.items())
        kind: Any = np.complex64 if single else np.complex128
        if last and last.members == members and last.columns.dtype == kind:
            columns, gram = last.columns, last.gram
        else:
            rows = np.concatenate([np.empty((0, samples)), *(block.T for block in blocks.values())], dtype=kind)
            columns, gram = rows.T, rows.conj() @ rows.T
        variances = np.repeat([snrs[group] for group in blocks], np.diff(ends))
        scales = np.sqrt(np.outer(variances, variances), dtype=gram.real.dtype)
        return cls(members, columns, scales * _inverse(scales * gram), variances, gram)

    def means(self, vectors: Array) -> Array:
        """(m, n): the posterior mean of the gains behind (L, n) vectors."""
        return self.posterior @ (vectors.conj().T @ self.columns).conj().T

    def remainder(self, vectors: Array, without: int | None = None) -> Array:
        """P vectors. `without` is a group that is left out of the explanation."""
        means = self.means(vectors)
        if without in self.members:
            own = self.members[without]
            means = means - self.posterior[:, own] @ np.linalg.solve(self.posterior[own, own], means[own])
        return vectors - self.columns @ means

    def noise(self, residual: Array) -> float:
        """σ², from the (L, p) remainder of a frame."""
        return float(energy(residual, 0) / (residual.shape[1] * self.freedom) + self.least_noise)

    def adds(self, y: Array, member: int, residual: Array) -> float:
        """The log likelihood that a member adds to the others."""
        own = self.members[member]
        mean, posterior = self.means(y)[own], self.posterior[own, own]
        noise = self.noise(residual) + 1e-30
        fit = np.vdot(mean, np.linalg.solve(posterior, mean)).real / noise
        return float(fit + y.shape[1] * np.linalg.slogdet(posterior / self.snrs[own])[1])

    @property
    def explained(self) -> Array:
        """(m,): the degrees of freedom that each column takes."""
        return 1 - self.posterior.diagonal().real / self.snrs

    @property
    def freedom(self) -> float:
        """What is left of the L."""
        return max(len(self.columns) - self.explained.sum(), 1e-3)


def _inverse(gram: Array) -> Array:
    """(I + gram)⁻¹."""
    if not len(gram):
        return gram
    potrf, potri = get_lapack_funcs(["potrf", "potri"], [gram])
    factor, failure = potrf(gram + np.eye(len(gram), dtype=gram.dtype))
    if failure:
        raise np.linalg.LinAlgError("the covariance of the samples is not positive definite")
    upper = potri(factor, overwrite_c=True)[0]
    return upper + np.triu(upper, 1).conj().T
