"""A simulation boiled down to one record."""

import math

import numpy as np

from otfs_sim.scenario.access import Access
from otfs_sim.studies.access.protocol import History
from receiver.arrays import Array

DELAYS_MS = 10 ** (np.arange(-3 * 40, 10 * 40) / 40)
"""Where the distribution of delay is kept: 40 points a decade, over all that the settings allow."""

BINS = 128
EVENTS = ("arrivals", "successes", "failures")
COUNTS = ("offered", "collided", "granted", "wasted")

RECORD = np.dtype(
    [(name, np.int64) for name in ("devices", "succeeded", "unfinished", "transmissions", *COUNTS)]
    + [(name, np.float64) for name in ("delay_ms", "delay_p99_ms", "lasted_ms", "bin_ms")]
    + [("delays", np.int32, DELAYS_MS.shape), ("events", np.int32, (len(EVENTS), BINS))]
)
"""`transmissions` and `delay_ms` are sums over the devices that got in. `delays` and `events` are histograms."""


def record(history: History, access: Access) -> Array:
    """One `RECORD`, as an array of length 1."""
    through, finished = history.succeeded, np.isfinite(history.ended)
    delays = (history.ended - history.started)[through]
    # Widths differ by powers of two, so that trials of different lengths can share the widest.
    slots_a_bin = max(history.lasted_ms / access.slot_ms / (BINS - 1), 1)
    bin_ms = access.slot_ms * 2 ** math.ceil(math.log2(slots_a_bin))
    times = history.arrived, history.ended[through], history.ended[finished & ~through]
    fields = {
        "devices": len(through),
        "succeeded": through.sum(),
        "unfinished": (~finished).sum(),
        "transmissions": history.transmissions[through].sum(),
        **{name: history.counts[name] for name in COUNTS},
        "delay_ms": delays.sum(),
        "delay_p99_ms": np.quantile(delays, 0.99) if len(delays) else 0,
        "lasted_ms": history.lasted_ms,
        "bin_ms": bin_ms,
        "delays": np.bincount(DELAYS_MS.searchsorted(delays), minlength=len(DELAYS_MS)),
        "events": [np.bincount((time / bin_ms).astype(int), minlength=BINS) for time in times],
    }
    return np.array([tuple(fields[name] for name in RECORD.names or ())], RECORD)
