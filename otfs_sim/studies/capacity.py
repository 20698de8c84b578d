"""The most users, or the least SNR, at which each detector meets a target rate."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from otfs_sim.engine.requests import Request
from otfs_sim.engine.runner import Runner
from otfs_sim.engine.schedule import Plan
from otfs_sim.reception.settings import DetectorSettings
from otfs_sim.scenario.points import Point, Scenario
from otfs_sim.studies.about import listed
from otfs_sim.studies.jobs import LinkJob, PredictionJob
from otfs_sim.studies.rows import Row, Tables
from otfs_sim.studies.sequential import measure_rate
from otfs_sim.studies.statistics import Interval
from receiver.errors import InputError, suggestion


@dataclass(frozen=True)
class Axis:
    """A key's values as whole steps, a higher step being harder."""

    column: str
    value: Callable[[int], float]
    steps: Callable[[Point], range]
    start: int
    stride: int
    """The first stride away from the start, when state evolution has no better guess."""


def _users(point: Point) -> range:
    # Users who pick at random may outnumber the preambles.
    return range(1, point.link.preambles.count * (1 if point.link.users.choice == "distinct" else 4) + 1)


AXES = {
    "users.active": Axis("users", int, _users, start=16, stride=16),
    "link.snr_db": Axis("snr_db", lambda step: -step / 10, lambda _: range(-600, 601), start=0, stride=50),
}


@dataclass(frozen=True)
class Goal:
    """`rate` at most `target`, by varying one key, on at most `trials` frames a probe."""

    rate: str
    target: float
    vary: str
    trials: int

    @classmethod
    def of(cls, miss: float | None, failure: float | None, vary: str, trials: int, fixed: bool) -> "Goal":
        """Unless `trials` is `fixed`, it rises to what a probe with no errors needs to show the target met."""
        if miss is not None and failure is not None:
            raise InputError("give --miss or --failure, not both")
        rate, option, target = (
            ("p_miss", "--miss", miss) if failure is None else ("p_user_failure", "--failure", failure)
        )
        if target is None:
            raise InputError("capacity needs a target, such as --miss 0.01 or --failure 0.1")
        if not 0 < target < 1:
            raise InputError(f"{option} is a rate between 0 and 1, such as 0.01, not {target}")
        if vary not in AXES:
            raise InputError(f"capacity cannot vary {vary}; {suggestion(vary, AXES)}")
        return cls(rate, target, vary, trials if fixed else max(trials, math.ceil(4 / target)))


def pinned(scenario: Scenario, vary: str) -> Scenario:
    """The scenario without its own sweep of the key that the search varies."""
    return scenario.with_values({vary: AXES[vary].value(1)})


def tabulate(scenario: Scenario, goal: Goal, runner: Runner) -> Tables:
    axis, run = AXES[goal.vary], scenario.run
    points_at = functools.cache(lambda step: scenario.with_values({goal.vary: axis.value(step)}).points)

    probes: dict[tuple[int, int, int], Row] = {}

    def search(place: int, which: int) -> Plan[Row]:
        point = points_at(1)[place]
        detector, steps = point.detectors[which], axis.steps(point)
        measured: dict[int, Interval] = {}

        def at(step: int) -> tuple[Point, DetectorSettings]:
            probe = points_at(step)[place]
            return replace(probe, values=probe.values | {goal.vary: axis.value(step)}), probe.detectors[which]

        def predicted(step: int) -> Plan[float]:
            (outcome,) = yield [Request(PredictionJob(*at(step)))]
            return float(outcome.record()["p_miss"])

        def decided(rate: Interval) -> bool:
            return rate.low is not None and rate.high is not None and not rate.low <= goal.target <= rate.high

        def simulated(limit: str, step: int) -> Plan[float]:
            if step not in measured:
                job = LinkJob(*at(step), run.seed)
                outcome, measured[step] = yield from measure_rate(job, goal.trials, run.misses, goal.rate, decided)
                probes[place, which, step] = job.point.values | name | aim | listed(job.name, outcome)
            rate = getattr(measured[step], limit)
            return float(limit == "high") if rate is None else rate  # None: no user came in any frame

        name = point.values | {"detector": detector.label}
        aim = {"metric": goal.rate, "target": goal.target}
        if not point.link.users.active:  # no rate is defined, at any SNR
            return name | Interval().columns(axis.column) | aim
        start, stride = _clamp(axis.start, steps), axis.stride
        if detector.kind.predicts and not math.isnan((yield from predicted(start))):
            start, stride = (yield from last_within(goal.target, predicted, steps, start, stride)), 2
        best = yield from last_within(goal.target, functools.partial(simulated, "value"), steps, start, stride)
        sure = yield from last_within(goal.target, functools.partial(simulated, "high"), steps, best, 1)
        possible = yield from last_within(goal.target, functools.partial(simulated, "low"), steps, best, 1)
        found = _interval(goal.vary, steps, min(sure, best), best, max(possible, best))
        return name | found.columns(axis.column) | aim | {"limited_by": "rate" if best in steps[:-1] else "range"}

    searches = [
        search(place, which) for place, point in enumerate(points_at(1)) for which in range(len(point.detectors))
    ]
    return {"capacity": runner.run_plans(searches, "Searching"), "jobs": [probes[each] for each in sorted(probes)]}


def last_within(target: float, rate: Callable[[int], Plan[float]], steps: range, start: int, stride: int) -> Plan[int]:
    """The last step whose rate is within the target, or the one before the first: gallop from `start`, then bisect."""
    good, bad, step = steps.start - 1, steps.stop, _clamp(start, steps)
    while bad - good > 1:
        if (yield from rate(step)) <= target:
            good, step = step, step + stride
        else:
            bad, step = step, step - stride
        stride *= 2
        if not good < step < bad:
            step = (good + bad) // 2
    return good


def _clamp(step: int, steps: range) -> int:
    return min(max(step, steps[0]), steps[-1])


def _interval(vary: str, steps: range, sure: int, best: int, possible: int) -> Interval:
    if vary == "users.active":
        return Interval(best, sure, possible)
    # The SNR that is needed lies anywhere down to the first step that is shown to fail.
    return Interval(*(AXES[vary].value(step) if step in steps else None for step in (best, possible + 1, sure)))
