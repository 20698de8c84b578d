"""An [access] scenario, run: first the frames behind its fast tables, then the protocol."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from otfs_sim.access import sampling, scores, table
from otfs_sim.access.jobs import AccessJob, Radio, TableJob
from otfs_sim.access.sampling import Stratum
from otfs_sim.scenario.points import Scenario
from otfs_sim.studies.jobs import receiver_step
from otfs_sim.studies.runner import Demand, Outcome, Runner
from otfs_sim.studies.work import Step, key_of
from receiver.arrays import Array

_TABLES = {"results": scores.results, "timeline": scores.timeline, "delays": scores.delays}


def tabulate(scenario: Scenario, runner: Runner) -> dict[str, list[scores.Row]]:
    """The rows of results.csv, timeline.csv and delays.csv."""
    labels, jobs, kinds = [], [], list[object]()
    for point in scenario.points:
        assert point.access
        radio = Radio(point.link, point.detection.false_alarm)
        for detector in point.detectors or (None,):
            step = receiver_step(point, detector) if detector else None
            labels.append({**point.values, "detector": detector.label if detector else point.access.decision})
            jobs.append(AccessJob(point.access, radio, step, scenario.run.seed))
            kinds.append(detector and detector.kind)

    demands = [Demand(job, scenario.run.trials) for job in _with_tables(jobs, kinds, runner)]
    tables: dict[str, list[scores.Row]] = {stem: [] for stem in _TABLES}
    for names, outcome in zip(labels, runner.fulfil(demands, "Simulating access"), strict=True):
        records = _records([outcome])
        for stem, rows in _TABLES.items():
            tables[stem] += [names | row for row in rows(records)]
    return tables


def _with_tables(jobs: list[AccessJob], kinds: list[object], runner: Runner) -> list[AccessJob]:
    """The jobs, those that decide by a table needing it in place of the receiver."""

    def simulate(plans: list[dict[Stratum, int]], title: str) -> list[dict[Stratum, Outcome]]:
        demands = [_frames(job, *part) for job, plan in zip(jobs, plans, strict=True) for part in plan.items()]
        outcomes = iter(runner.fulfil(demands, title))
        return [{stratum: next(outcomes) for stratum in plan} for plan in plans]

    plans = [
        sampling.first_frames(job.access, job.radio.settings.preambles.count) if job.access.decision == "table" else {}
        for job in jobs
    ]
    plans = [
        sampling.all_frames(job.access, kind, {key: _records([first]) for key, first in firsts.items()})
        if firsts
        else {}
        for job, kind, firsts in zip(jobs, kinds, simulate(plans, "Trying detectors"), strict=True)
    ]
    fits: dict[str, Step] = {}
    ready = []
    for job, frames in zip(jobs, simulate(plans, "Measuring detectors"), strict=True):
        if frames:
            key = key_of("access fit", *(f"{outcome.trials} of {outcome.job.key}" for outcome in frames.values()))
            if key not in fits:
                fits[key] = Step(key, table.Table.fit, (_records(frames.values()),))
            job = replace(job, needs=fits[key])
        ready.append(job)
    return ready


def _frames(job: AccessJob, stratum: Stratum, count: int) -> Demand:
    assert job.needs
    levels = tuple(sampling.ramp_levels(job.access).tolist())
    return Demand(TableJob(job.radio, job.needs, levels, stratum, job.seed), count)


def _records(outcomes: Iterable[Outcome]) -> Array:
    return np.concatenate([chunk for outcome in outcomes for chunk in outcome.chunks()])
