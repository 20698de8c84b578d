"""How a channel becomes S coefficients.

A channel is Σ_ij c_ij U_i(f) V_j(q): a response over frequency f, then a gain over time q. The columns of U and V are
orthonormal under the signal's own spread of power, so ‖c‖² is the energy that a preamble arrives with. A basis turns c
into its coefficients by `mix`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from otfs_sim.link.paths import Paths
from otfs_sim.link.ramps import phasor
from otfs_sim.link.sampling import Sampling
from otfs_sim.link.settings import LinkSettings
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.window import Window
from otfs_sim.reception.axes import Dimension, delay_axis, doppler_axis, orthonormal, prolate, staircase
from receiver.arrays import Array, energy


@dataclass(frozen=True)
class GridBasis:
    """Whole bins of delay and Doppler. A coefficient is the gain of a path in that bin."""

    frame: Frame
    delays: range
    dopplers: range
    on_grid: bool = True
    """Whether paths lie on the bins. If not, bins that pulses make overlap give way to an orthonormal set."""

    @property
    def layout(self) -> tuple[int, ...]:
        return len(self.delays), len(self.dopplers)

    @property
    def sampling(self) -> Sampling:
        return self.frame.sampling

    @cached_property
    def band(self) -> Array:
        return delay_axis(self.frame, self.delays[-1]).weights

    @cached_property
    def envelope(self) -> Array:
        return doppler_axis(self.frame).weights

    @cached_property
    def u(self) -> Array:
        return self._bins(delay_axis(self.frame, self.delays[-1]), self.delays)

    @cached_property
    def v(self) -> Array:
        return self._bins(doppler_axis(self.frame), self.dopplers)

    @cached_property
    def phases(self) -> Array:
        """(I, J): c = phases · x."""
        return phasor(np.outer(self.delays, self.dopplers) / -self.sampling.duration)

    def along_delay(self, delays: Array) -> Array:
        return _along(self.sampling.delay_ramps, delays, self._dual(self.u, self.band), self.band)

    def along_doppler(self, dopplers: Array) -> Array:
        return _along(self.sampling.doppler_ramps, dopplers, self._dual(self.v, self.envelope), self.envelope)

    @property
    def overlapping(self) -> bool:
        """Whether neighbouring bins resemble each other, as under a Gaussian pulse."""
        return self.on_grid and bool(self.frame.pulse_power(np.array(0.0)) > 1)

    def _dual(self, bins: Array, weights: Array) -> Array:
        """What picks out each bin's gain."""
        return bins @ np.linalg.inv(bins.conj().T @ (bins * weights[:, None])) if self.overlapping else bins

    def _bins(self, axis: Dimension, shifts: range) -> Array:
        ramps = axis.ramps(np.array(shifts)).T
        return ramps if self.on_grid or self.sampling.oversampling == 1 else orthonormal(ramps, axis.weights)

    def mix(self, c: Array) -> Array:
        """(..., I, J) -> (..., S)."""
        return (c * self.phases.conj()).reshape(*c.shape[:-2], self.phases.size)

    def unmix(self, x: Array) -> Array:
        """(..., S) -> (..., I, J)."""
        return x.reshape(*x.shape[:-1], *self.layout) * self.phases

    def project(self, paths: Paths) -> Array:
        return paths.binned(self.delays, self.dopplers) if paths.on_grid and self.on_grid else _project(self, paths)


@dataclass(frozen=True, eq=False)
class ProlateBasis:
    """Combinations of the prolate sequences of a delay span and a Doppler span."""

    u: Array
    """(P, I), over the frequencies of the frame's period."""
    v: Array
    """(L, J)."""
    mixing: Array
    """(I·J, S), with orthonormal columns: c = mixing @ x."""
    cut: Array
    """Entry s is the share of the energy beyond the first s coefficients. Empty until `rotated`."""
    band: Array
    """(P,): each frequency's share of the signal's energy."""
    envelope: Array
    """(L,): each sample's."""
    sampling: Sampling

    def __post_init__(self) -> None:
        vars(self)["sampling"] = Sampling(*map(float, self.sampling))  # it is stored as an array

    @property
    def layout(self) -> tuple[int, ...]:
        return (self.mixing.shape[1],)

    def mix(self, c: Array) -> Array:
        return (c.reshape(-1, len(self.mixing)) @ self.mixing.conj()).reshape(*c.shape[:-2], *self.layout)

    def unmix(self, x: Array) -> Array:
        return (x @ self.mixing.T).reshape(*x.shape[:-1], self.u.shape[1], self.v.shape[1])

    def along_delay(self, delays: Array) -> Array:
        """(n,) in bins -> (n, I): each delay's components along U."""
        return _along(self.sampling.delay_ramps, delays, self.u, self.band)

    def along_doppler(self, dopplers: Array) -> Array:
        """(n,) in bins -> (n, J): each Doppler's components along V."""
        return _along(self.sampling.doppler_ramps, dopplers, self.v, self.envelope)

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
def prolate_basis(frame: Frame, window: Window) -> ProlateBasis:
    """A basis that holds every channel inside the window. In it, any one path is a real vector times a gain."""
    return _product(frame, window, doppler_axis(frame), window.prolate_shape[1])


def symbols_basis(frame: Frame, window: Window) -> ProlateBasis:
    """The same for channels that are constant within each symbol, as a conventional OFDM receiver assumes."""
    return _product(frame, window, staircase(frame), min(window.prolate_shape[1], frame.doppler_bins))


SMOOTH_BASES: dict[str, Callable[[Frame, Window], ProlateBasis]] = {
    "prolate": prolate_basis,
    "symbols": symbols_basis,
    "window": prolate_basis,
}


def _product(frame: Frame, window: Window, time: Dimension, dopplers: int) -> ProlateBasis:
    frequency = delay_axis(frame, window.delay)
    u = prolate(frequency, 0, window.delay, window.prolate_shape[0])
    v = prolate(time, -window.doppler, window.doppler, dopplers)
    mixing = np.eye(u.shape[1] * v.shape[1], dtype=np.complex64)
    return ProlateBasis(u, v, mixing, np.empty(0), frequency.weights, time.weights, frame.sampling)


def grid_basis(frame: Frame, window: Window) -> GridBasis:
    return GridBasis(frame, window.delays, window.dopplers, window.on_grid)


def complete_basis(settings: LinkSettings) -> Basis:
    """One that holds all of every channel's energy."""
    window = settings.window
    return grid_basis(settings.frame, window) if window.on_grid else prolate_basis(settings.frame, window)


def _project(basis: Basis, paths: Paths) -> Array:
    antennas = paths.gains.shape[-1]
    x = np.zeros((len(paths), math.prod(basis.layout), antennas), np.complex64)
    if len(paths):
        along_u = _interpolant(basis.along_delay, paths.delays, basis.sampling.oversampling)
        along_v = _interpolant(basis.along_doppler, paths.dopplers, basis.sampling.oversampling)
        for some in paths.chunks(basis.v.shape[1] * antennas):
            chunk = paths[some]
            taps = np.einsum("utrp,utrj->uptj", chunk.weights(round(basis.sampling.duration)), along_v(chunk.dopplers))
            x[some] = basis.mix(along_u(chunk.delays).mT[:, None] @ taps).mT
    return x


def _along(ramps: Callable[[Array, int], Array], shifts: Array, sequences: Array, weights: Array) -> Array:
    return ramps(shifts, len(sequences)) @ (sequences.conj() * weights[:, None])


def _interpolant(components: Callable[[Array], Array], shifts: Array, extent: float) -> Callable[[Array], Array]:
    """`components` over the range of `shifts`, at a cost that does not grow with L.

    A component is band-limited in the shift, so a short Chebyshev series gives it to single precision. `extent` is that
    of the axis, as a multiple of the nominal one.
    """
    centre, radius = (shifts.max() + shifts.min()) / 2, max(np.ptp(shifts) / 2, 1e-9)
    reach = 2 * np.pi * radius * extent
    degree = math.ceil(reach + 5 * reach ** (1 / 3) + 3)
    nodes = chebyshev.chebpts1(degree + 1)
    terms = chebyshev.chebvander(nodes, degree).T
    series = terms @ components(centre + radius * nodes) / energy(terms)[:, None]
    pairs = series.astype(np.complex64).view(np.float32)

    def evaluate(at: Array) -> Array:
        scaled = ((at.ravel() - centre) / radius).astype(np.float32)
        return (chebyshev.chebvander(scaled, degree) @ pairs).view(np.complex64).reshape(*at.shape, -1)

    return evaluate
