"""The commands and their options. Nothing numerical is imported until a command needs it."""

import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Parameter

import otfs_sim
from otfs_sim.scenario import names
from receiver.errors import InputError

Repeated = Annotated[tuple[str, ...], Parameter(show_default=False)]
Scenario = Annotated[str, Parameter(help="A name from `otfs-sim list`, or a TOML file.")]


def _version() -> str:
    from importlib.metadata import version

    return version("otfs-sim")


app = App(
    name="otfs-sim",
    help="Simulate OTFS random access: who is detected, and how well their channels are estimated.",
    help_format="plaintext",
    version=_version,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    set: Repeated = ()
    """KEY=VALUE, repeatable. A list sweeps the key: users.active=10,20,40 or link.snr_db=-10:2:0."""
    detector: Repeated = ()
    """Run only this one, repeatable: a label in the scenario, a built-in type or FILE.py:NAME."""
    add_detector: Repeated = ()
    """Run this one beside the scenario's, repeatable."""
    trials: int | None = None
    """Frames a point."""
    seed: int | None = None
    """Decides every frame."""
    out: Path | None = None
    """The folder for results, results/NAME by default. A rerun does only what it lacks."""
    jobs: int | None = None
    """Worker processes, one a core by default."""
    scheduler: str | None = None
    """The address of a Dask scheduler, to run on a cluster."""

    def keywords(self, scenario: str) -> dict[str, Any]:
        return {
            "set": list(self.set),
            "detectors": self.detector,
            "add_detectors": self.add_detector,
            "trials": self.trials,
            "seed": self.seed,
            "out": self.out or Path("results", names.path(scenario).stem),
            "jobs": self.jobs,
            "scheduler": self.scheduler,
        }


DEFAULTS = StudyOptions()


@app.command(name="list", sort_key=0)
def list_scenarios() -> None:
    """List the named scenarios."""
    width = max(map(len, names.names()))
    for name in names.names():
        print(f"{name:{width}}  {tomllib.loads(names.text(names.FOLDER / f'{name}.toml')).get('description', '')}")


@app.command(sort_key=1)
def show(scenario: Scenario, /) -> None:
    """Print a scenario's TOML, ready to save and edit."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # TOML is UTF-8 on every system
    sys.stdout.write(names.text(scenario))


@app.command(sort_key=2)
def run(scenario: Scenario = "massive-access", /, *, study: StudyOptions = DEFAULTS) -> None:
    """Simulate a scenario, and save its tables and plots."""
    keywords = study.keywords(scenario)
    _print(otfs_sim.run(scenario, **keywords))


@app.command(sort_key=3)
def predict(scenario: Scenario, /, *, study: StudyOptions = DEFAULTS) -> None:
    """Predict a scenario by state evolution, without simulating."""
    keywords = study.keywords(scenario)
    _print(otfs_sim.predict(scenario, **keywords))


@app.command(sort_key=4)
def capacity(
    scenario: Scenario,
    /,
    *,
    miss: float | None = None,
    failure: float | None = None,
    loss: float | None = None,
    vary: str = "users.active",
    study: StudyOptions = DEFAULTS,
) -> None:
    """Find the most users that each detector serves, or how far another key can go.

    Args:
        miss: The highest miss rate to accept, such as 0.01.
        failure: Or the highest user-failure rate: missed, collided or mistimed.
        loss: Or the highest share of packets lost.
        vary: The key to search over: any whose value is a number, such as link.snr_db or link.antennas.
    """
    keywords = study.keywords(scenario)
    _print(otfs_sim.capacity(scenario, miss=miss, failure=failure, loss=loss, vary=vary, **keywords))


@app.command(sort_key=5)
def plot(
    *folders: Path,
    x: str | None = None,
    y: str | None = None,
    where: Repeated = (),
    label: Repeated = (),
    no_bands: bool = False,
    width_mm: float | None = None,
    out: Path | None = None,
    format: str = "png",
) -> None:
    """Redraw a run's plots, or overlay several runs, without simulating.

    Args:
        folders: The folder of each run.
        x: The swept key or column along the axis. SNR or load by default, if either is swept.
        y: Draw this column alone, such as p_miss or nmse_db, or this plot alone, such as roc.
        where: KEY=VALUE, repeatable: only these points or detectors, such as detector=sgl,bayes.
        label: OLD=NEW, repeatable: other words for a detector, a value, a key or a column.
        no_bands: Leave out the 95% intervals.
        width_mm: The figure's width, such as 88 for a journal's column.
        out: A .png, .pdf or .svg file for one plot, or a folder: by default the run's, or results/overlay for several.
        format: Of the files in a folder: png, pdf or svg.
    """
    files = otfs_sim.plot(
        *folders, x=x, y=y, where=where, label=label, bands=not no_bands, width_mm=width_mm, out=out, format=format
    )
    print(*files, sep="\n")


@app.command(sort_key=6)
def check(plugin: str, /, *, scenario: Scenario = "massive-access", set: Repeated = ()) -> int:
    """Examine a plug-in before running it.

    Args:
        plugin: FILE.py:NAME or module:NAME.
        set: KEY=VALUE, repeatable: changes to the scenario.
    """

    report = otfs_sim.check(plugin, scenario, set=list(set))
    print(report)
    return 0 if report.passed else 2


@app.command(sort_key=7)
def export(
    scenario: Scenario,
    /,
    *,
    out: Path,
    set: Repeated = (),
    trials: int | None = None,
    seed: int | None = None,
    overwrite: bool = False,
) -> None:
    """Write a scenario's received frames and their truth to a file.

    Args:
        out: A .npz, .mat, .npy or .sigmf-meta file.
        set: KEY=VALUE, repeatable: changes to the scenario.
        trials: How many frames.
        seed: Decides every frame.
        overwrite: Replace the file if it exists.
    """
    print(otfs_sim.export(scenario, out, set=list(set), trials=trials, seed=seed, overwrite=overwrite))


@app.command(sort_key=8)
def detect(
    file: Path,
    /,
    *,
    scenario: str | None = None,
    group_size: int | None = None,
    preambles: Path | None = None,
    out: Path | None = None,
    paths: Path | None = None,
    plot: Path | None = None,
    plot_frame: int = 0,
    detector: str | None = None,
    set: Repeated = (),
    variable: Repeated = (),
    datatype: str | None = None,
    channels: int | None = None,
    sample_rate: float | None = None,
    frequency_offset: float | None = None,
    first_sample: float | None = None,
    frame_spacing: float | None = None,
    false_alarm: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> None:
    """Detect the preambles in a recording.

    Args:
        file: A .npz, .mat, .npy or SigMF recording, or with --datatype any file of raw samples.
        scenario: Gives the frame, the channel statistics and the detector.
        group_size: Instead of a scenario, for a file that holds A and y: the columns in each group.
        preambles: A file of preambles, in place of the recording's or the scenario's.
        out: A CSV file for the detections.
        paths: A CSV file for every path of each detection.
        plot: An image file for the picture of one frame.
        plot_frame: Which frame to picture, from 0.
        detector: In place of the scenario's first: a label, a built-in type or FILE.py:NAME.
        set: KEY=VALUE, repeatable: changes to the scenario.
        variable: ROLE=NAME, repeatable, where the file has other names: received=rx.
        datatype: Of a raw file, by its SigMF name: ci16_le, cf32_le, cu8 and so on.
        channels: How many antennas a raw file holds side by side, 1 by default.
        sample_rate: The file's, in Hz, if it is not the frame's and the file does not state it.
        frequency_offset: Where the frame's band is centred in the file, in Hz.
        first_sample: Where the first frame starts, after its prefix, in the file's own samples.
        frame_spacing: The file's samples from the start of one frame to the next, if they are not back to back.
        false_alarm: The target rate per idle preamble.
        jobs: Worker processes, one a core by default.
        scheduler: The address of a Dask scheduler.
    """
    _print(
        otfs_sim.detect(
            file, scenario=scenario, group_size=group_size, preambles=preambles, out=out, paths=paths, plot=plot,
            plot_frame=plot_frame, detector=detector, set=list(set), variables=list(variable),
            datatype=datatype, channels=channels, sample_rate=sample_rate, frequency_offset=frequency_offset,
            first_sample=first_sample, frame_spacing=frame_spacing, false_alarm=false_alarm, jobs=jobs,
            scheduler=scheduler, progress=True,
        )
    )  # fmt: skip


@app.command(sort_key=9)
def cache(*, clear: bool = False) -> None:
    """Show the cache of priors and thresholds, which OTFS_SIM_CACHE can move.

    Args:
        clear: Empty it. No result changes.
    """
    from otfs_sim.engine import cache

    if clear:
        cache.trim(0)
    sizes = cache.entries().values()
    print(f"{cache.folder()}: {len(sizes):,} files, {sum(sizes) / 1e6:.1f} of at most {cache.MOST_BYTES / 1e6:,.0f} MB")


def dispatch(arguments: Sequence[str] | None) -> int:
    try:
        return app(arguments, exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        raise InputError(str(error)) from None


def _print(result: object) -> None:
    from rich.console import Console

    # A file or a pipe has no width to fit, and 80 columns would break up the table.
    Console(width=None if sys.stdout.isatty() else 160).print(result)
