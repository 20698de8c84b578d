"""An [access] scenario, run: first the frames behind its fast tables, then the protocol."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from otfs_sim.engine.requests import Outcome, Request
from otfs_sim.engine.runner import Runner
from otfs_sim.engine.schedule import Plan
from otfs_sim.engine.work import Step, key_of
from otfs_sim.reception.settings import DetectorSettings
from otfs_sim.scenario.points import Point, Scenario
from otfs_sim.studies.about import about, listed
from otfs_sim.studies.access import sampling, scores, table
from otfs_sim.studies.access.jobs import AccessJob, Radio, TableJob
from otfs_sim.studies.access.sampling import Stratum
from otfs_sim.studies.jobs import receiver_step
from otfs_sim.studies.rows import Row
from receiver.arrays import Array

_TABLES = {"results": scores.results, "timeline": scores.timeline, "delays": scores.delays}


def tabulate(scenario: Scenario, runner: Runner) -> dict[str, list[Row]]:
    """The rows of results, timeline, delays and jobs."""
    fits: dict[str, Step] = {}

    def plan(point: Point, detector: DetectorSettings | None) -> Plan[tuple[Row, Outcome]]:
        assert point.access
        step = receiver_step(point, detector) if detector else None
        radio, seed = Radio(point.link, point.detection.false_alarm), scenario.run.seed
        job = AccessJob(point.access, radio, step, seed, about("access", point, detector, seed))
        if detector and point.access.decision == "table":
            fit = yield from _table(job, detector.kind.slow)
            job = replace(job, needs=fits.setdefault(fit.key, fit))  # one copy of the frames for a whole sweep
        (outcome,) = yield [Request(job, scenario.run.trials)]
        return {**point.values, "detector": detector.label if detector else point.access.decision}, outcome

    plans = [plan(point, detector) for point in scenario.points for detector in point.detectors or (None,)]
    tables: dict[str, list[Row]] = {stem: [] for stem in (*_TABLES, "jobs")}
    for names, outcome in runner.run_plans(plans, "Simulating access"):
        records = _records([outcome])
        tables["jobs"].append(names | listed("access", outcome))
        for stem, rows in _TABLES.items():
            tables[stem] += [names | row for row in rows(records)]
    return tables


def _table(job: AccessJob, slow: bool) -> Plan[Step]:
    """Try the job's receiver at every load, measure it where that is needed, and give the step that fits its table."""

    def frames(counts: dict[Stratum, int]) -> list[Request]:
        assert job.needs
        levels = tuple(sampling.ramp_levels(job.access).tolist())
        return [
            Request(TableJob(job.radio, job.needs, levels, each, job.seed, job.about | _of_table(each)), count)
            for each, count in counts.items()
        ]

    counts = sampling.first_frames(job.access, job.radio.settings.preambles.count)
    outcomes = yield frames(counts)
    firsts = {stratum: _records([outcome]) for stratum, outcome in zip(counts, outcomes, strict=True)}
    outcomes = yield frames(sampling.all_frames(job.access, slow, firsts))
    key = key_of("access fit", *(f"{outcome.trials} of {outcome.job.key}" for outcome in outcomes))
    return Step(key, table.RateTable.fit, (_records(outcomes),))


def _of_table(stratum: Stratum) -> Row:
    return {"kind": "access table", "senders": [stratum.least, stratum.most]}


def _records(outcomes: Iterable[Outcome]) -> Array:
    return np.concatenate([chunk for outcome in outcomes for chunk in outcome.chunks()])
