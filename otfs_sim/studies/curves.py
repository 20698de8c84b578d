"""A scenario's points and detectors, simulated or only predicted, as tables."""

import itertools
import json
import math
from collections import defaultdict
from typing import Any

import numpy as np

from otfs_sim.engine.requests import Outcome, Request
from otfs_sim.engine.runner import Runner
from otfs_sim.link.frames import Link
from otfs_sim.scenario.points import Point, Scenario
from otfs_sim.studies import conformance, floor
from otfs_sim.studies.about import listed
from otfs_sim.studies.jobs import CodebookJob, LinkJob, PictureJob, PredictionJob
from otfs_sim.studies.rows import Row, Tables
from otfs_sim.studies.scores import Pair, Scores, eb_n0_db
from otfs_sim.studies.sequential import stopping_field


def tabulate(scenario: Scenario, runner: Runner, simulate: bool = True) -> Tables:
    """The rows of results, trace, roc, comparison, codebook, boundary, conformance and jobs, where there are any."""
    run = scenario.run
    jobs = [LinkJob(point, detector, run.seed) for point in scenario.points for detector in point.detectors]
    requests: dict[tuple[str, int], Request] = {}
    for index, job in enumerate(jobs):
        if job.detector.kind.predicts:
            requests["prediction", index] = Request(PredictionJob(job.point, job.detector))
        if simulate and run.miss_floor is None:
            requests["frames", index] = Request(
                job, run.trials * job.point.repeats, run.misses, stopping_field(job.point)
            )
    title = "Simulating" if simulate else "Predicting"
    outcomes = dict(zip(requests, runner.run(list(requests.values()), title), strict=True))
    if simulate and run.miss_floor is not None:
        outcomes |= {("frames", i): end for i, end in enumerate(floor.walk(scenario, jobs, run.miss_floor, runner))}

    tables: Tables = defaultdict(list)
    indices = itertools.count()
    for point in scenario.points:
        places = [next(indices) for _ in point.detectors]
        frames, predictions = ([outcomes.get((name, i)) for i in places] for name in ("frames", "prediction"))
        _add_point(tables, point, frames, predictions)
    tables["boundary"] = _distinct(tables["boundary"])
    if simulate:
        tables["codebook"] = _codebooks(scenario, runner)
        tables["conformance"] = conformance.verdicts(scenario, tables["results"])
    return {stem: rows for stem, rows in tables.items() if rows or stem == "trace"}


def picture(scenario: Scenario, runner: Runner) -> tuple[np.void, str]:
    """The first frame of a point in the middle of the sweep, as the first detector sees it, and a title."""
    points = [point for point in scenario.points if point.link.users.active] or list(scenario.points)
    point = points[(len(points) - 1) // 2]
    [outcome] = runner.run([Request(PictureJob(point, point.detectors[0], scenario.run.seed))], "Picturing a frame")
    where = (f"{key} = {value}" for key, value in point.values.items())
    return outcome.record(), ", ".join([point.detectors[0].label, *where])


def _add_point(tables: Tables, point: Point, frames: list[Outcome | None], predictions: list[Outcome | None]) -> None:
    labels = [detector.label for detector in point.detectors]
    scores = [Scores() for _ in labels]
    pairs = {both: Pair() for both in itertools.combinations(range(len(labels)), 2)}
    for chunks in itertools.zip_longest(*(outcome.chunks() if outcome else () for outcome in frames)):
        for score, records in zip(scores, chunks, strict=True):
            if records is not None:
                score.add(records)
        for (first, second), pair in pairs.items():
            if chunks[first] is not None and chunks[second] is not None:
                pair.add(chunks[first], chunks[second])

    link, target = point.link, point.detection.false_alarm
    for detector, score, outcome, prediction in zip(point.detectors, scores, frames, predictions, strict=True):
        name = point.values | {"detector": detector.label}
        record = prediction.record() if prediction else None
        row = name | {"trials": outcome and outcome.trials, "misses": score.misses}
        row |= {"stopped_by": outcome and outcome.stopped_by} | score.quality(target, link.link.snr_db == math.inf)
        row |= _predicted(record) | score.effort() | {"told": detector.kind.told or None}
        if link.payload:
            row["eb_n0_db"] = eb_n0_db(link)
        if link.users.load is not None:
            row |= _phase(point, link.users.active / link.frame.samples)
            if record is not None and math.isfinite(limit := float(record["recovery_limit"])):
                edge = (
                    {"detector": detector.label} | _phase(point, limit) | json.loads(str(record["recovery_parameters"]))
                )
                tables["boundary"].append(edge)
        tuned = {} if record is None else json.loads(str(record["parameters"]))
        tables["results"].append(row | {key: _as_cell(value) for key, value in tuned.items() if key not in row})
        sources = {LinkJob.name: outcome, PredictionJob.name: prediction}
        tables["jobs"] += [name | listed(kind, source) for kind, source in sources.items() if source]
        tables["trace"] += [name | step for step in _trace(score, record)]
        tables["roc"] += [name | rung for rung in score.roc.rows()]
    for (first, second), pair in pairs.items():
        name = point.values | {"detector": labels[first], "versus": labels[second]}
        tables["comparison"] += [name | row for row in pair.rows()]


def _as_cell(value: Any) -> Any:
    """A plug-in's option may be a list or a table."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def _predicted(record: np.void | None) -> Row:
    def cell(field: str) -> float | None:
        return None if record is None or not np.isfinite(record[field]) else float(record[field])

    return {
        "predicted_p_miss": cell("p_miss"),
        "predicted_p_false_alarm": cell("p_false_alarm"),
        "predicted_nmse_db": _decibels(cell("nmse")),
        "alpha_element": cell("alpha_element"),
        "alpha_group": cell("alpha_group"),
    }


def _trace(score: Scores, record: np.void | None) -> list[Row]:
    measured = [score.trace[step].value for step in range(len(score.trace))]
    both = itertools.zip_longest(measured, [] if record is None else record["trace"])
    levels = ((_decibels(nmse), _decibels(predicted)) for nmse, predicted in both)
    return [
        {"iteration": step, "nmse_db": nmse_db, "predicted_nmse_db": predicted_db}
        for step, (nmse_db, predicted_db) in enumerate(levels, 1)
        if nmse_db is not None or predicted_db is not None
    ]


def _decibels(ratio: float | None) -> float | None:
    return 10 * math.log10(ratio) if ratio is not None and 0 < ratio < math.inf else None


def _phase(point: Point, load: float) -> Row:
    """The axes of a phase diagram: samples per unknown, and nonzero coefficients per sample."""
    link = point.link
    nonzeros = link.channel.paths_per_user if link.channel.on_grid else 1
    return {"delta": link.frame.samples / Link(link).unknowns, "rho": load * nonzeros}


def _distinct(boundary: list[Row]) -> list[Row]:
    """One row for each detector and δ: every load gives one."""
    best = {(row["detector"], row["delta"]): row for row in boundary}
    return [best[place] for place in sorted(best)]


def _codebooks(scenario: Scenario, runner: Runner) -> list[Row]:
    points = [point for point in scenario.points if point.link.frame.physical]
    outcomes = runner.run([Request(CodebookJob(point.link)) for point in points], "Examining preambles")
    records = (outcome.record() for outcome in outcomes)
    return [
        point.values | {name: float(record[name]) for name in record.dtype.names or ()}
        for point, record in zip(points, records, strict=True)
    ]
