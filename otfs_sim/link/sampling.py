"""How a frame's samples lie against its delay and Doppler bins."""

from dataclasses import replace
from typing import NamedTuple

from otfs_sim.link.paths import Paths
from otfs_sim.link.ramps import delay_ramps, doppler_ramps, phasor
from receiver.arrays import Array


class Sampling(NamedTuple):
    """Sample q is taken at time q / oversampling − lead, in delay bins."""

    duration: float
    """In delay bins. A Doppler of one bin turns once in this time."""
    oversampling: float = 1
    lead: float = 0

    def delay_ramps(self, delays: Array, period: int) -> Array:
        """(n,) in bins -> (n, period): each delay's response over frequency."""
        return delay_ramps(delays * self.oversampling, period)

    def doppler_ramps(self, dopplers: Array, samples: int) -> Array:
        """(n,) in bins -> (n, samples): each Doppler's gain over time."""
        return doppler_ramps(self._turns(dopplers, samples), samples) * self._first_phase(dopplers)

    def in_samples(self, paths: Paths, period: int) -> Paths:
        """The same channels as `propagate` takes them: delays in samples, and Dopplers in turns over the period."""
        return replace(
            paths,
            delays=paths.delays * self.oversampling,
            dopplers=self._turns(paths.dopplers, period),
            gains=paths.gains * self._first_phase(paths.dopplers) if self.lead else paths.gains,
        )

    def _turns(self, dopplers: Array, samples: int) -> Array:
        return dopplers * (samples / (self.oversampling * self.duration))

    def _first_phase(self, dopplers: Array) -> Array:
        return phasor(dopplers[..., None] * (-self.lead / self.duration))
