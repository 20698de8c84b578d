"""The studies, from Python. Each function takes what the command of the same name takes."""

import sys
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

import loky

from otfs_sim.engine.runner import Runner
from otfs_sim.engine.store import Store
from otfs_sim.engine.workers import check_choice
from otfs_sim.reception import memory
from otfs_sim.report.folder import Folder, draw, finished, overlay, save_plots
from otfs_sim.report.results import PlotOptions, Results
from otfs_sim.report.selection import columns, is_image
from otfs_sim.scenario.checks import prechecked
from otfs_sim.scenario.load import load
from otfs_sim.scenario.points import Scenario
from otfs_sim.studies import axis, curves, floor
from otfs_sim.studies import capacity as search
from otfs_sim.studies.reuse import unusable
from otfs_sim.studies.rows import Tables
from receiver.errors import InputError, suggestion

Source = str | Path | dict[str, Any] | Scenario


class RunOptions(TypedDict, total=False):
    """The keywords of `run`, `predict` and `capacity`."""

    set: dict[str, Any] | list[str]
    """Values that replace the scenario's: {"link.snr_db": [-10, -5]}, or ["link.snr_db=-10,-5"]."""
    detectors: Any
    """Run only these: labels, types, "FILE.py:NAME" or callables, in a list or as {label: detector}."""
    add_detectors: Any
    """Run these beside the scenario's."""
    trials: int | None
    seed: int | None
    out: str | Path | None
    """The folder for the store, tables and plots. Without it nothing is written, and nothing is resumed."""
    jobs: int | None
    """Worker processes: one a core by default, as far as memory allows; 1 runs in this process."""
    scheduler: str | None
    """The address of a Dask scheduler."""
    progress: bool
    """Whether a terminal or notebook shows a progress bar, as it does by default."""


def run(scenario: Source = "massive-access", **options: Unpack[RunOptions]) -> Results:
    """Simulate a scenario, given as a name, a path or a dict. See `RunOptions` for the keywords."""
    loaded = _load(scenario, options)
    if loaded.run.miss_floor is not None:
        floor.axis(loaded)

    kind = "access" if loaded.points[0].access else "curves"

    def study(runner: Runner) -> Results:
        if kind == "access":
            from otfs_sim.studies.access.study import tabulate

            return _results(loaded, tabulate(loaded, runner), kind)
        return replace(_results(loaded, curves.tabulate(loaded, runner)), picture=curves.picture(loaded, runner))

    return _conduct(study, loaded, _folder(options, kind), ["run"], options)


def predict(scenario: Source, **options: Unpack[RunOptions]) -> Results:
    """What state evolution expects, with no frames simulated. Fills only the `predicted_` columns."""
    loaded, folder, notes = _load(scenario, options, "predict"), _folder(options), []
    if folder and folder.manifest().get("simulated"):
        notes.append(f"{folder.path} holds simulated results, which are left as they are.")
        folder = Folder(folder.path / "predicted")

    def study(runner: Runner) -> Results:
        results = _results(loaded, curves.tabulate(loaded, runner, simulate=False))
        cells = ("predicted_p_miss", "predicted_p_false_alarm", "predicted_nmse_db")
        if labels := dict.fromkeys(row["detector"] for row in results.rows if all(row[c] is None for c in cells)):
            notes.append(f"State evolution does not describe {', '.join(labels)} on this link; `run` simulates it.")
        return replace(results, notes=(*results.notes, *notes))

    return _conduct(study, loaded, folder, ["predict"], options)


def capacity(
    scenario: Source,
    *,
    miss: float | None = None,
    failure: float | None = None,
    loss: float | None = None,
    vary: str = "users.active",
    **options: Unpack[RunOptions],
) -> Results:
    """The most users that each detector serves at a `miss`, user `failure` or packet `loss` rate. `vary` searches over
    another numeric key, such as "link.snr_db". `trials` caps the frames of each probe."""
    loaded = _load(scenario, options, "capacity")
    targets = {"p_miss": miss, "p_user_failure": failure, "p_packet_loss": loss}
    goal = search.Goal.of(targets, vary, loaded, fixed=options.get("trials") is not None)
    pinned, target = axis.pinned(loaded, vary), search.OPTIONS[goal.rate]
    command = ["capacity", target, str(goal.target), "--vary", vary, *(["--trials", str(goal.trials)] * goal.fixed)]

    def study(runner: Runner) -> Results:
        return _results(pinned, search.tabulate(pinned, goal, runner), "capacity")

    return _conduct(study, pinned, _folder(options, "capacity"), command, options, [vary])


def read(folder: str | Path, study: str | None = None) -> Results:
    """The results in a finished folder, whichever version wrote it. Nothing is computed, and nothing written.

    Where it holds both a run and a search, `study="capacity"` gives the search.
    """
    studies = finished(Path(folder).expanduser())
    if study is not None and study not in studies:
        raise InputError(f"{folder} holds no {study} study; {suggestion(study, studies)}")
    return studies[study or next(iter(studies))].read()


def plot(*folders: str | Path, format: str = "png", **options: Unpack[PlotOptions]) -> list[Path]:
    """Redraw one run's plots, or overlay several, without simulating. See `PlotOptions` for the keywords.

    Returns the files written. They go by default to the run's own folder, or to results/overlay for several.
    """
    if not folders:
        raise InputError("plot needs the folder of at least one run, such as results/massive-access")
    studies = overlay([Path(folder).expanduser() for folder in folders])
    rest: dict[str, Any] = dict(options)
    out, format = rest.pop("out", None), format.lower()
    target = Path(out or (folders[0] if len(folders) == 1 else "results/overlay")).expanduser()
    if any(rest.get(name) for name in ("x", "y", "where", "label")):  # these name the columns of one study
        studies = [next((each for each in studies if rest.get("y") in columns(each.tables)), studies[0])]
    if is_image(target):
        studies[0].plot(out=target, **rest)
        return [target]
    return save_plots({name: file for each in studies for name, file in draw(each, format, **rest).items()}, target)


def _load(scenario: Source, options: RunOptions, link_only: str | None = None) -> Scenario:
    for name in options.keys() - RunOptions.__annotations__.keys():
        raise InputError(f"there is no option {name}; {suggestion(name, RunOptions.__annotations__)}")
    changes: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    names = ("set", "detectors", "add_detectors", "trials", "seed")
    loaded = load(
        scenario, simulate=link_only != "predict", **{name: changes[name] for name in names if name in changes}
    )
    if link_only and loaded.points[0].access:
        raise InputError(f"{link_only} works on a link, and {loaded.name} has an [access] table. Use run")
    return prechecked(loaded)


def _folder(options: RunOptions, study: str = "curves") -> Folder | None:
    out = options.get("out")
    return None if out is None else Folder(Path(out).expanduser(), study)


def _results(scenario: Scenario, tables: Tables, study: str = "curves") -> Results:
    targets, jobs = {point.detection.false_alarm for point in scenario.points}, tables.pop("jobs", [])
    target = targets.pop() if len(targets) == 1 else None
    return Results(tables, scenario.swept, target, notes=tuple(scenario.remarks), study=study, jobs=jobs)


def _workers_that_fit(scenario: Scenario, simulate: bool) -> int:
    needs = (memory.worker_bytes(p.link, each, p.detection, simulate) for p in scenario.points for each in p.detectors)
    return max(min(loky.cpu_count(), memory.available_bytes() // max(needs, default=1)), 1)


def _conduct(
    study: Callable[[Runner], Results],
    scenario: Scenario,
    folder: Folder | None,
    command: list[str],
    options: RunOptions,
    searched: Collection[str] = (),
) -> Results:
    jobs, scheduler = options.get("jobs"), options.get("scheduler")
    check_choice(jobs, scheduler)
    if jobs is None and scheduler is None:
        jobs = _workers_that_fit(scenario, simulate=command[0] != "predict")

    def announce() -> None:
        for line in unusable(store, scenario, searched):
            print(line, file=sys.stderr)

    # A temporary store lives on in the results.
    with folder.claim() if folder else nullcontext(Store()) as store:
        with Runner(store, jobs, scheduler, options.get("progress", True), announce) as runner:
            results = study(runner)
        if folder:
            folder.write(results, scenario.toml, command, store)
    return replace(results, folder=folder.path if folder else None, store=store.path.resolve() if store.path else store)
