"""When devices wake, and how strongly they send."""

import numpy as np

from otfs_sim.scenario.access import Access
from receiver.arrays import Array

BURST = (3, 4)
"""The Beta shape of TR 37.868's synchronised traffic."""

_BURST_PEAK = 60 * 0.4**2 * 0.6**3  # its density at the mode


def arrivals(access: Access, rng: np.random.Generator) -> Array:
    """Sorted wake-up times in ms. Poisson traffic has `devices` of them on average."""
    count = rng.poisson(access.devices) if access.traffic == "poisson" else access.devices
    shares = rng.beta(*BURST, count) if access.traffic == "beta" else rng.random(count)
    return np.sort(shares) * access.arrivals_ms


def peak_arrivals(access: Access) -> float:
    """Mean number of new devices in the busiest slot."""
    peak = _BURST_PEAK if access.traffic == "beta" else 1
    return access.devices * min(1, peak * access.slot_ms / access.arrivals_ms)


def ramp(access: Access, attempt: Array) -> Array:
    """The power of each attempt, counted from 1, over that of the first."""
    return 10 ** (np.minimum((attempt - 1) * access.power_ramp_db, access.power_headroom_db) / 10)
