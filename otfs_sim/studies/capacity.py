"""How far one key can go, such as the users up or the SNR down, while each detector still meets a target rate."""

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
from otfs_sim.studies.axis import LEAST, MOST, USERS, Axis, axis_of, column, moved
from otfs_sim.studies.jobs import LinkJob, PredictionJob
from otfs_sim.studies.rows import Row, Tables
from otfs_sim.studies.sequential import measure_rate
from otfs_sim.studies.statistics import Interval
from receiver.errors import InputError

OPTIONS = {"p_miss": "--miss", "p_user_failure": "--failure", "p_packet_loss": "--loss"}
ERRORS = 50
"""A probe that expects this many at its target knows its rate to about 30%."""


@dataclass(frozen=True)
class Goal:
    """`rate` at most `target`, by varying one key, on at most `trials` frames a probe."""

    rate: str
    target: float
    vary: str
    trials: int
    fixed: bool = True
    """If not, a probe of many users needs fewer frames."""

    @classmethod
    def of(cls, targets: dict[str, float | None], vary: str, scenario: Scenario, fixed: bool) -> "Goal":
        """Unless the trials are `fixed`, they rise to what a probe with no errors needs to show the target met."""
        given = [(rate, target) for rate, target in targets.items() if target is not None]
        if len(given) > 1:
            raise InputError(f"give {OPTIONS[given[0][0]]} or {OPTIONS[given[1][0]]}, not both")
        if not given:
            raise InputError("capacity needs a target, such as --miss 0.01, --failure 0.1 or --loss 0.05")
        [(rate, target)], trials = given, scenario.run.trials
        if not 0 < target < 1:
            raise InputError(f"{OPTIONS[rate]} is a rate between 0 and 1, such as 0.01, not {target}")
        if rate == "p_packet_loss" and not scenario.points[0].link.payload:
            raise InputError(f"--loss counts packets, and {scenario.name} has no [payload] table")
        return cls(rate, target, vary, trials if fixed else max(trials, math.ceil(4 / target)), fixed)


def tabulate(scenario: Scenario, goal: Goal, runner: Runner) -> Tables:
    """`scenario` is pinned. A search over one detector's option leaves the other detectors out."""
    axes = ((point, axis_of(scenario, point, goal.vary)) for point in scenario.points)
    searches = [
        Search(scenario, goal, point, which, axis)
        for point, axis in axes
        for which, detector in enumerate(point.detectors)
        if not goal.vary.startswith("detectors.")
        or goal.vary.lower().startswith(f"detectors.{detector.label.lower()}.")
    ]
    rows = runner.run_plans([search.plan() for search in searches], "Searching")
    return {"capacity": rows, "jobs": [row for search in searches for _, row in sorted(search.probes.items())]}


class Search:
    """One detector at one point. Steps count the axis's values from easy to hard."""

    def __init__(self, scenario: Scenario, goal: Goal, point: Point, which: int, axis: Axis) -> None:
        self.scenario, self.goal, self.point, self.which, self.axis = scenario, goal, point, which, axis
        self.name = point.values | {"detector": point.detectors[which].label}
        self.aim = {"metric": goal.rate, "target": goal.target}
        self.rates: dict[float, Interval] = {}
        self.probes: dict[float, Row] = {}

    def plan(self) -> Plan[Row]:
        goal, axis, steps = self.goal, self.axis, range(len(self.axis.values))
        if not self.point.link.users.active:  # no rate is defined, at any value
            return self.name | Interval().columns(column(goal.vary)) | self.aim | {"vary": goal.vary}
        most = goal.vary in MOST or (goal.vary not in LEAST and (yield from self._harder_upwards()))
        values, start = (axis.values, axis.start) if most else (axis.values[::-1], steps[-1] - axis.start)

        def edge(rate: Callable[[float], Plan[float]], start: int, stride: int) -> Plan[int]:
            return last_within(goal.target, lambda step: rate(values[step]), steps, start, stride)

        stride = axis.stride
        predicts = self.point.detectors[self.which].kind.predicts and goal.rate != "p_packet_loss"
        if goal.vary not in MOST + LEAST:  # the rate may turn back further off, so stay by the edge that was found
            start, stride = values.index(min(self.rates, key=lambda value: self.rates[value].value or 0)), 1
        elif predicts and not math.isnan((yield from self._predicted(values[start]))):
            start, stride = (yield from edge(self._predicted, start, stride)), 2
        best = yield from edge(functools.partial(self._simulated, "value"), start, stride)
        sure = yield from edge(functools.partial(self._simulated, "high"), best, 1)
        possible = yield from edge(functools.partial(self._simulated, "low"), best, 1)

        # Between whole numbers there is nothing; otherwise the answer lies anywhere up to the first step that fails.
        ends = best, min(sure, best), max(possible, best) + (not axis.whole)
        value, easy, hard = (values[end] if end in steps else 0 if goal.vary == USERS else None for end in ends)
        hard = None if value is None and possible < 0 else hard  # every value is shown to fail
        found = Interval(value, easy, hard) if most else Interval(value, hard, easy)
        row = self.name | found.columns(column(goal.vary)) | self.aim
        row |= {"limited_by": "rate" if best in steps[:-1] else "range", "vary": goal.vary}
        row |= {"seeks": "most" if most else "least", "best_rate": None, "best_at": None}
        if best < 0 and (reached := [(rate.value, at) for at, rate in self.rates.items() if rate.value is not None]):
            row["best_rate"], row["best_at"] = min(reached)
        return row

    def _harder_upwards(self) -> Plan[bool]:
        """Look ever further to both sides, for a value that fares otherwise than the scenario's own."""
        values, start, target = self.axis.values, self.axis.start, self.goal.target
        met = (yield from self._simulated("value", values[start])) <= target
        for power in range(len(values).bit_length() + 1):
            for sign in (1, -1):
                step = _clamp(start + sign * self.axis.stride * 2**power, range(len(values)))
                if ((yield from self._simulated("value", values[step])) <= target) != met:
                    return met == (sign > 0)
        return (self.rates[values[-1]].value or 0) >= (self.rates[values[0]].value or 0)

    def _at(self, value: float) -> tuple[Point, DetectorSettings]:
        probe = moved(self.scenario, self.point, self.goal.vary, value)
        return replace(probe, values=self.point.values | {self.goal.vary: value}), probe.detectors[self.which]

    def _predicted(self, value: float) -> Plan[float]:
        (outcome,) = yield [Request(PredictionJob(*self._at(value)))]
        return float(outcome.record()["p_miss"])

    def _simulated(self, limit: str, value: float) -> Plan[float]:
        goal, run = self.goal, self.scenario.run

        def decided(rate: Interval) -> bool:
            return rate.low is not None and rate.high is not None and not rate.low <= goal.target <= rate.high

        if value not in self.rates:
            job = LinkJob(*self._at(value), run.seed)
            enough = max(run.trials, math.ceil(ERRORS / goal.target / max(job.point.link.users.active, 1)))
            cap = goal.trials if goal.fixed else min(goal.trials, enough)
            outcome, self.rates[value] = yield from measure_rate(job, cap, run.misses, goal.rate, decided)
            self.probes[value] = job.point.values | self.name | self.aim | listed(job.name, outcome)
        rate = getattr(self.rates[value], limit)
        return float(limit == "high") if rate is None else rate  # None: no user came in any frame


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
