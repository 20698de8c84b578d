"""What one path looks like to the receiver: across an array's antennas, and in a group's coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from receiver.arrays import Array


@dataclass(frozen=True)
class AntennaArray:
    """Isotropic elements in an upright plane, half a wavelength apart, numbered row by row. A line has one row."""

    rows: int
    columns: int

    @property
    def positions(self) -> Array:
        """(p, 2): each element's column and row."""
        return np.stack(np.divmod(np.arange(self.rows * self.columns), self.columns)[::-1], axis=1)

    def steering(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike = 0) -> Array:
        """(..., p): exp(jπ(column · sin azimuth · cos elevation + row · sin elevation)), from broadside."""
        azimuth, elevation = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
        return self.towards(np.stack([np.sin(azimuth) * np.cos(elevation), np.sin(elevation)], axis=-1))

    def towards(self, cosines: Array) -> Array:
        """The same for (..., 2) direction cosines along a row and up a column."""
        phases = (np.pi * cosines @ self.positions.T).astype(np.float32)
        return np.cos(phases) + 1j * np.sin(phases)

    def mesh(self, density: int = 1) -> Array:
        """(rows' points, columns' points, 2): direction cosines, `density` to a beam. One gives the DFT's beams."""
        up, across = (2 * np.fft.fftfreq(density * size if size > 1 else 1) for size in (self.rows, self.columns))
        return np.stack(np.meshgrid(across, up), axis=-1)

    def beams(self, density: int = 1) -> Array:
        """(n, p): unit steering vectors towards the `mesh`."""
        return self.towards(self.mesh(density).reshape(-1, 2)) / np.float32(np.sqrt(self.rows * self.columns))

    @staticmethod
    def angles(cosines: Array) -> tuple[Array, Array]:
        """(..., 2) direction cosines -> azimuth and elevation in degrees, in front of the array."""
        across, up = np.moveaxis((cosines + 1) % 2 - 1, -1, 0)
        level = np.sqrt(np.maximum(1 - up**2, 1e-12))
        return np.degrees(np.arcsin(np.clip(across / level, -1, 1))), np.degrees(np.arcsin(up))


@dataclass(frozen=True, eq=False)
class Atoms:
    """The window's dictionary: the S coefficients of a path at any delay and Doppler, which are counted in bins."""

    delays: tuple[float, float]
    """The window's first and last."""
    dopplers: tuple[float, float]
    on_grid: bool
    """Whether paths lie on whole bins."""
    along_delay: Callable[[Array], Array]
    """(n,) -> (n, I)."""
    along_doppler: Callable[[Array], Array]
    """(n,) -> (n, J)."""
    mixing: Callable[[], Array]
    """(I·J, S): takes the outer product of those two to the coefficients."""

    def __call__(self, delays: ArrayLike, dopplers: ArrayLike) -> Array:
        """(..., S): a path of unit gain at each delay and Doppler, but for a phase."""
        delay, doppler = np.broadcast_arrays(np.asarray(delays, float), np.asarray(dopplers, float))
        outer = self.along_delay(delay.ravel())[:, :, None] * self.along_doppler(doppler.ravel())[:, None]
        return (outer.reshape(delay.size, -1) @ self.mixing()).reshape(*delay.shape, -1)

    def mesh(self, density: int) -> tuple[Array, Array]:
        """Delays and Dopplers from edge to edge: at least `density` to a bin, or on the grid the bins themselves."""
        steps = 1 if self.on_grid else density
        delays, dopplers = (
            np.linspace(low, high, 1 + int(np.ceil(steps * (high - low)))) for low, high in (self.delays, self.dopplers)
        )
        return delays, dopplers


class Rays(NamedTuple):
    """The law of one preamble's channel once its m rays are known: only their gains are left to chance."""

    atoms: Array
    """(m, S): each ray's coefficients, times the root of its mean power."""
    steering: Array | None
    """(m, p) on an array. Otherwise a ray has a gain for each antenna."""
    correlation: float = 0.0
    """Of those gains at neighbouring antennas."""
