"""Run a detector on a user's recording."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from otfs_sim.engine.runner import Runner
from otfs_sim.engine.store import Store
from otfs_sim.files.outputs import output_path
from otfs_sim.files.recording import Recording
from otfs_sim.files.tuning import Tuning
from otfs_sim.reception.settings import Requirements
from otfs_sim.scenario.load import load
from otfs_sim.studies.recordings.design import files_read_by
from otfs_sim.studies.recordings.detected import Detected, Part, counted, saved
from otfs_sim.studies.recordings.scores import Marker
from otfs_sim.studies.recordings.tasks import MatrixTask, OtfsTask
from receiver.arrays import Array
from receiver.errors import InputError


def detect(
    file: str | Path,
    *,
    scenario: Any = None,
    group_size: int | None = None,
    preambles: str | Path | Array | None = None,
    out: str | Path | None = None,
    paths: str | Path | None = None,
    plot: str | Path | None = None,
    plot_frame: int = 0,
    detector: Any = None,
    set: dict[str, Any] | list[str] | None = None,
    variables: Mapping[str, str] | Iterable[str] = (),
    datatype: str | None = None,
    channels: int | None = None,
    sample_rate: float | None = None,
    frequency_offset: float | None = None,
    first_sample: float | None = None,
    frame_spacing: float | None = None,
    false_alarm: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Detected:
    """Detect the preambles in OTFS frames, given a `scenario`, or the active groups of A and y, given `group_size`.

    The keywords are the command's options. `detector` may be a callable, `preambles` an array, and `variables` is
    {"received": "rx"}.
    """
    if (scenario is None) == (group_size is None):
        raise InputError("detect needs either --scenario, for OTFS frames, or --group-size, for a file of A and y")
    path = Path(file).expanduser()
    tuning = Tuning(datatype, channels, sample_rate, frequency_offset, first_sample, frame_spacing)
    task: OtfsTask | MatrixTask
    if group_size is None:
        loaded = load(scenario, set=set, detectors=detector)
        if false_alarm is not None:
            loaded = loaded.with_values({"detection.false_alarm": false_alarm})
        recording = Recording.open(path, variables, ("received", "preambles", "active", "bits", "senders"), tuning)
        codebook = Path(preambles).expanduser() if isinstance(preambles, str | Path) else preambles
        task = OtfsTask.of(recording, loaded, codebook)
        inputs = [*recording.files, *files_read_by(loaded), codebook if isinstance(codebook, Path) else path]
    else:
        given = {"preambles": preambles is not None, "paths": paths, "set": set, **vars(tuning)}
        for option in filter(given.get, given):
            raise InputError(f"--{option.replace('_', '-')} goes with --scenario, not with --group-size")
        recording = Recording.open(path, variables, ("y", "A", "active"), tuning)
        target = Requirements.model_fields["false_alarm"].default if false_alarm is None else false_alarm
        task, inputs = MatrixTask.of(recording, group_size, detector or "sgl", target), recording.files

    outline = task.outline
    active, truth_notes = recording.active(outline.span, outline.groups)
    marker = None if active is None else Marker(active, recording.sent(active, outline.bits) if outline.bits else None)
    asked = {"rows": ("--out", out), "paths": ("--paths", paths)}
    tables = {table: output_path(name, option, [".csv"], inputs) for table, (option, name) in asked.items() if name}
    if len({each.resolve() for each in tables.values()}) < len(tables):
        raise InputError(f"--out and --paths both name {out}")
    image = output_path(plot, "--plot", [".png", ".pdf", ".svg"], inputs) if plot else None
    if not 0 <= plot_frame < outline.span:
        raise InputError(f"--plot-frame is {plot_frame}, but {path} has frames 0 to {outline.span - 1}")

    title = f"{outline.detector} on {counted(outline.frames, 'frame')} and {counted(outline.antennas, 'antenna')}"
    with Store() as store, Runner(store, jobs, scheduler, progress) as runner:
        parts = _tracked(task.parts(runner, bool(paths)), outline.frames, progress)
        for table, target in tables.items():
            parts = saved(parts, table, target)
        found = Detected.gather(title, parts, marker, outline.notes + truth_notes)
        if image:
            title = f"{outline.detector}, frame {plot_frame} of {path.name}"
            _draw(task.picture(runner, plot_frame), title, None if active is None else active[plot_frame], image)
    written = " and ".join(str(each) for each in (*tables.values(), image) if each)
    return replace(found, notes=(*found.notes, f"Wrote {written}" if written else "--out FILE.csv saves every row."))


def _tracked(parts: Iterator[Part], frames: int, wanted: bool) -> Iterator[Part]:
    console, first = Console(stderr=True), next(parts)  # until then the runner shows that it is preparing
    with Progress(console=console, transient=True, disable=not (wanted and console.is_terminal)) as bar:
        task = bar.add_task("Detecting", total=frames)
        for part in itertools.chain([first], parts):
            bar.advance(task, len(part.diverged))
            yield part


def _draw(picture: Array, title: str, active: Array | None, path: Path) -> None:
    from otfs_sim.report.plots import frame_figure, save

    save({path.stem: frame_figure(picture, title, active)}, path.parent, path.suffix[1:])
