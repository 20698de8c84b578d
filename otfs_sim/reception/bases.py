"""How a channel becomes S coefficients.

A channel is Σ_ij c_ij U_i(f) V_j(q): a response over frequency f, then a gain over time q. The columns of U and V are
orthogonal with unit mean power, so ‖c‖² is the channel's energy. A basis turns c into its coefficients by `mix`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from otfs_sim.link.paths import Paths
from otfs_sim.link.ramps import delay_ramps, doppler_ramps, phasor
from otfs_sim.link.settings import LinkSettings
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.window import Window
from receiver.arrays import Array, energy

Ramps = Callable[[Array, int], Array]


@dataclass(frozen=True)
class GridBasis:
    """Whole-sample delays and whole-bin Dopplers. A coefficient is the gain of a path in that bin."""

    samples: int
    delays: range
    dopplers: range

    @property
    def layout(self) -> tuple[int, ...]:
        return len(self.delays), len(self.dopplers)

    @cached_property
    def u(self) -> Array:
        return delay_ramps(np.array(self.delays), self.samples).T

    @cached_property
    def v(self) -> Array:
        return doppler_ramps(np.array(self.dopplers), self.samples).T

    @cached_property
    def phases(self) -> Array:
        """(I, J): c = phases · x."""
        return phasor(np.outer(self.delays, self.dopplers) / -self.samples)

    def mix(self, c: Array) -> Array:
        """(..., I, J) -> (..., S)."""
        return (c * self.phases.conj()).reshape(*c.shape[:-2], self.phases.size)

    def unmix(self, x: Array) -> Array:
        """(..., S) -> (..., I, J)."""
        return x.reshape(*x.shape[:-1], *self.layout) * self.phases

    def project(self, paths: Paths) -> Array:
        return paths.binned(self.delays, self.dopplers) if paths.on_grid else _project(self, paths)


@dataclass(frozen=True, eq=False)
class ProlateBasis:
    """Combinations of the prolate sequences of a delay span and a Doppler span."""

    u: Array
    """(L, I)."""
    v: Array
    """(L, J)."""
    mixing: Array
    """(I·J, S), with orthonormal columns: c = mixing @ x."""
    cut: Array
    """Entry s is the share of the energy beyond the first s coefficients. Empty until `rotated`."""

    @property
    def layout(self) -> tuple[int, ...]:
        return (self.mixing.shape[1],)

    def mix(self, c: Array) -> Array:
        return (c.reshape(-1, len(self.mixing)) @ self.mixing.conj()).reshape(*c.shape[:-2], *self.layout)

    def unmix(self, x: Array) -> Array:
        return (x @ self.mixing.T).reshape(*x.shape[:-1], self.u.shape[1], self.v.shape[1])

    def project(self, paths: Paths) -> Array:
        return _project(self, paths)

    def rotated(self, draws: Array) -> "ProlateBasis":
        """Along the eigenvectors of these (n, S) coefficients, strongest first."""
        wide = draws.astype(complex)
        variances, axes = np.linalg.eigh((wide.T @ wide.conj()).real)  # as it is for independent paths
        cut = np.cumsum(variances)[::-1] / variances.sum()
        return replace(self, mixing=(self.mixing @ axes[:, ::-1]).astype(np.complex64), cut=cut)

    def truncated(self, noise: float) -> "ProlateBasis":
        """As few coefficients as suit this noise, relative to one user. What is cut acts as interference."""
        needed = np.count_nonzero(self.cut > np.clip(2e-3 * noise, 1e-5, 1e-2))
        size = 8 * math.ceil(needed / 8)  # whole SIMD registers
        return replace(self, mixing=np.ascontiguousarray(self.mixing[:, :size]))


Basis = GridBasis | ProlateBasis


@lru_cache(maxsize=4)
def prolate_basis(samples: int, window: Window) -> ProlateBasis:
    """A basis that holds every channel inside the window. In it, any one path is a real vector times a gain."""

    def sequences(ramps: Ramps, middle: float, low: float, high: float, count: int) -> Array:
        # Ramps whose phase is zero at the middle of their axis have real inner products.
        shifts = np.linspace(low, high, 4 * count)
        spanning = ramps(shifts, samples) * phasor(shifts[:, None] * (-middle / samples))
        rows = np.linalg.svd(spanning.astype(complex).view(float), full_matrices=False)[2][:count]
        return (rows.view(complex).T * math.sqrt(samples)).astype(np.complex64, order="C")

    delays, dopplers = window.prolate_shape
    u = sequences(delay_ramps, (1 - samples % 2) / 2, 0, window.delay, delays)
    v = sequences(doppler_ramps, (samples - 1) / 2, -window.doppler, window.doppler, dopplers)
    return ProlateBasis(u, v, np.eye(u.shape[1] * v.shape[1], dtype=np.complex64), np.empty(0))


def grid_basis(frame: Frame, window: Window) -> GridBasis:
    return GridBasis(frame.samples, window.delays, window.dopplers)


def complete_basis(settings: LinkSettings) -> Basis:
    """One that holds all of every channel's energy."""
    window = settings.window
    return grid_basis(settings.frame, window) if window.on_grid else prolate_basis(settings.frame.samples, window)


def _project(basis: Basis, paths: Paths) -> Array:
    antennas = paths.gains.shape[-1]
    x = np.zeros((len(paths), math.prod(basis.layout), antennas), np.complex64)
    if len(paths):
        along_u = _interpolant(delay_ramps, basis.u, paths.delays)
        along_v = _interpolant(doppler_ramps, basis.v, paths.dopplers)
        for some in paths.chunks(basis.v.shape[1] * antennas):
            chunk = paths[some]
            taps = np.einsum("utrp,utrj->uptj", chunk.weights(len(basis.v)), along_v(chunk.dopplers))
            x[some] = basis.mix(along_u(chunk.delays).mT[:, None] @ taps).mT
    return x


def components(ramps: Ramps, sequences: Array, shifts: Array) -> Array:
    """(n, I): the ramps of n shifts along (L, I) sequences."""
    return ramps(shifts, len(sequences)) @ sequences.conj() / len(sequences)


def _interpolant(ramps: Ramps, sequences: Array, shifts: Array) -> Callable[[Array], Array]:
    """`components` over the range of `shifts`, at a cost that does not grow with L.

    A component is band-limited in the shift, so a short Chebyshev series gives it to single precision.
    """
    centre, radius = (shifts.max() + shifts.min()) / 2, max(np.ptp(shifts) / 2, 1e-9)
    reach = 2 * np.pi * radius
    degree = math.ceil(reach + 5 * reach ** (1 / 3) + 3)
    nodes = chebyshev.chebpts1(degree + 1)
    terms = chebyshev.chebvander(nodes, degree).T
    series = terms @ components(ramps, sequences, centre + radius * nodes) / energy(terms)[:, None]
    pairs = series.astype(np.complex64).view(np.float32)

    def evaluate(at: Array) -> Array:
        scaled = ((at.ravel() - centre) / radius).astype(np.float32)
        return (chebyshev.chebvander(scaled, degree) @ pairs).view(np.complex64).reshape(*at.shape, -1)

    return evaluate
