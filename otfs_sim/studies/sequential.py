"""Measure a rate only as well as a search needs it."""

from collections.abc import Callable

from otfs_sim.engine.requests import Outcome, Request
from otfs_sim.engine.schedule import Plan
from otfs_sim.scenario.points import Point
from otfs_sim.studies.jobs import LinkJob
from otfs_sim.studies.scores import RATES, counted
from otfs_sim.studies.statistics import Interval

FIRST_TRIALS = 25


def main_rate(point: Point) -> str:
    """The rate that `run.misses` and `run.miss_floor` watch."""
    return "p_packet_loss" if point.link.payload else "p_miss"


def stopping_field(point: Point) -> str:
    """The field of the records that counts its errors."""
    return RATES[main_rate(point)][0]


def measure_rate(
    job: LinkJob, cap: int, misses: int | None, name: str, enough: Callable[[Interval], bool]
) -> Plan[tuple[Outcome, Interval]]:
    """Measure a rate on twice the frames each time, until its interval is enough or the run's own rule stops it."""
    trials, field = FIRST_TRIALS, stopping_field(job.point)
    while True:
        (outcome,) = yield [Request(job, min(trials, cap), misses, field)]
        ratio = counted(name, outcome.chunks())
        # Near a phase transition whole frames fail, so a few clean ones must not end the measurement.
        if trials >= cap or outcome.stopped_by == field or enough(_stretched(ratio.cautious_rate())):
            return outcome, ratio.rate()
        trials *= 2


def _stretched(interval: Interval) -> Interval:
    """Every test is another chance to be misled, so stopping early takes about three standard errors, not two."""
    value, low, high = interval
    if value is None or low is None or high is None:
        return interval
    return Interval(value, value + 1.5 * (low - value), value + 1.5 * (high - value))
