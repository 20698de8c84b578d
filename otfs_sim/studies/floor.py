"""`run.miss_floor`: walk each curve from hard to easy, and end it once the miss rate is shown to be below."""

from collections import defaultdict
from dataclasses import replace

from otfs_sim.engine.requests import Outcome
from otfs_sim.engine.runner import Runner
from otfs_sim.engine.schedule import Plan
from otfs_sim.scenario.points import Scenario
from otfs_sim.studies.jobs import LinkJob
from otfs_sim.studies.sequential import main_rate, measure_rate
from otfs_sim.studies.statistics import Interval
from receiver.errors import InputError

EASIER = {"link.snr_db": 1, "users.active": -1, "users.load": -1, "link.antennas": 1}
"""The keys that a curve can run along, in order of preference, and the direction in which misses fall."""


def axis(scenario: Scenario) -> str:
    for key in EASIER:
        if key in scenario.swept:
            return key
    raise InputError(f"run.miss_floor ends a curve, so it needs a sweep of one of {', '.join(EASIER)}")


def walk(scenario: Scenario, jobs: list[LinkJob], floor: float, runner: Runner) -> list[Outcome]:
    """An outcome for each job. Those beyond the end of their curve have no trials."""
    along = axis(scenario)
    moving = {along}.union(*(keys for keys in scenario.run.together if along in keys))
    curves = defaultdict(list)
    for index, job in sorted(enumerate(jobs), key=lambda entry: EASIER[along] * entry[1].point.values[along]):
        others = [value for key, value in job.point.values.items() if key not in moving]
        curves[job.detector.label, repr(others)].append(index)
    outcomes = [Outcome(runner.store, job, 0, "floor") for job in jobs]

    def below(rate: Interval) -> bool:
        return rate.high is not None and rate.high < floor

    def descend(curve: list[int]) -> Plan[None]:
        run = scenario.run
        for index in curve:
            job = jobs[index]
            outcome, rate = yield from measure_rate(job, run.trials, run.misses, main_rate(job.point), below)
            cut_short = outcome.stopped_by in ("trials", "cap") and outcome.trials < run.trials
            outcomes[index] = replace(outcome, stopped_by="floor") if cut_short else outcome
            if below(rate):
                return

    runner.run_plans([descend(curve) for curve in curves.values()], "Simulating curves")
    return outcomes
