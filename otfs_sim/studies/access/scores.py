"""From the records of simulations to the rows of the output tables."""

import math

import numpy as np

from otfs_sim.studies.access.records import BINS, DELAYS_MS, EVENTS
from otfs_sim.studies.rows import Row
from otfs_sim.studies.statistics import Interval, Ratio
from receiver.arrays import Array


def results(records: Array) -> list[Row]:
    through = records["succeeded"]

    def ratio(name: str, over: str) -> Ratio:
        return Ratio().add(records[name], records[over])

    scores = {
        "success": ratio("succeeded", "devices").rate(),
        "collision": ratio("collided", "offered").rate(),
        "transmissions": _mean(ratio("transmissions", "succeeded"), least=1),
        "delay_ms": _mean(ratio("delay_ms", "succeeded")),
        "delay_p99_ms": _mean(Ratio().add(records["delay_p99_ms"], through > 0)),
        "wasted_grants": ratio("wasted", "granted").rate(),
    }
    columns = {key: value for name, score in scores.items() for key, value in score.columns(name).items()}
    return [{"trials": len(records), **columns, "unfinished": ratio("unfinished", "devices").value}]


def timeline(records: Array) -> list[Row]:
    """Means over the trials, for bins that end at `time_s`: events a second, and the devices still trying."""
    bin_ms = float(records["bin_ms"].max())
    events = np.zeros((BINS, len(EVENTS)))
    for trial in records:
        np.add.at(events, np.arange(BINS) // round(bin_ms / trial["bin_ms"]), trial["events"].T)
    backlog = np.cumsum(events @ (1, -1, -1)) / len(records)
    rates = events / len(records) / (bin_ms / 1000)
    return [
        {
            "time_s": (index + 1) * bin_ms / 1000,
            **{f"{name}_per_s": float(rate) for name, rate in zip(EVENTS, rates[index], strict=True)},
            "backlog": float(backlog[index]),
        }
        for index in range(math.ceil(records["lasted_ms"].max() / bin_ms + 1e-9))
    ]


def delays(records: Array) -> list[Row]:
    """The share of the devices that got in whose delay was at most `delay_ms`."""
    seen = np.flatnonzero(records["delays"].any(axis=0))
    within = Ratio().add(records["delays"].cumsum(axis=1), records["succeeded"])
    span = range(max(seen[0] - 1, 0), seen[-1] + 1) if len(seen) else ()
    return [{"delay_ms": float(DELAYS_MS[index]), **within[index].rate().columns("share")} for index in span]


def _mean(ratio: Ratio, least: float = 0.0) -> Interval:
    mean = ratio.mean()
    return mean if mean.low is None else mean._replace(low=max(mean.low, least))
