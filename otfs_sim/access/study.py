"""An [access] scenario, run: first the frames behind its fast tables, then the protocol."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from otfs_sim.access import scores, table
from otfs_sim.access.jobs import AccessJob, Radio, TableJob
from otfs_sim.scenario.points import Scenario
from otfs_sim.studies.jobs import receiver_step
from otfs_sim.studies.runner import Demand, Outcome, Runner
from otfs_sim.studies.work import Step, key_of
from receiver.arrays import Array

_TABLES = {"results": scores.results, "timeline": scores.timeline, "delays": scores.delays}


def tabulate(scenario: Scenario, runner: Runner) -> dict[str, list[scores.Row]]:
    """The rows of results.csv, timeline.csv and delays.csv."""
    labels, jobs = [], []
    for point in scenario.points:
        assert point.access
        radio = Radio(point.link, point.detection.false_alarm)
        for detector in point.detectors or (None,):
            step = receiver_step(point, detector) if detector else None
            labels.append({**point.values, "detector": detector.label if detector else point.access.decision})
            jobs.append(AccessJob(point.access, radio, step, scenario.run.seed))

    demands = [Demand(job, scenario.run.trials) for job in _with_tables(jobs, runner)]
    tables: dict[str, list[scores.Row]] = {stem: [] for stem in _TABLES}
    for names, outcome in zip(labels, runner.fulfil(demands, "Simulating access"), strict=True):
        records = _records([outcome])
        for stem, rows in _TABLES.items():
            tables[stem] += [names | row for row in rows(records)]
    return tables


def _with_tables(jobs: list[AccessJob], runner: Runner) -> list[AccessJob]:
    """The jobs, those that decide by a table needing it in place of the receiver."""

    def fulfil(wanted: list[list[Demand]], title: str) -> list[list[Outcome]]:
        outcomes = iter(runner.fulfil([demand for demands in wanted for demand in demands], title))
        return [[next(outcomes) for _ in demands] for demands in wanted]

    wanted = []
    for job, firsts in zip(jobs, fulfil([_first_frames(job) for job in jobs], "Trying detectors"), strict=True):
        counts = table.frames_needed(job.access, (_records([first]) for first in firsts))
        wanted.append([Demand(first.job, count) for first, count in zip(firsts, counts, strict=True)])
    fits: dict[str, Step] = {}
    ready = []
    for job, frames in zip(jobs, fulfil(wanted, "Measuring detectors"), strict=True):
        if frames:
            key = key_of("access fit", *(f"{outcome.trials} of {outcome.job.key}" for outcome in frames))
            if key not in fits:
                fits[key] = Step(key, table.Table.fit, (_records(frames),))
            job = replace(job, needs=fits[key])
        ready.append(job)
    return ready


def _first_frames(job: AccessJob) -> list[Demand]:
    access = job.access
    if access.decision != "table" or not job.needs:
        return []
    levels = tuple(table.ramp_levels(access).tolist())
    return [
        Demand(TableJob(job.radio, job.needs, levels, octave, job.seed), table.first_frames(access))
        for octave in table.octaves(access, job.radio.settings.preambles.count)
    ]


def _records(outcomes: Iterable[Outcome]) -> Array:
    return np.concatenate([chunk for outcome in outcomes for chunk in outcome.chunks()])
