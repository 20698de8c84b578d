"""How each kind of study is shown and saved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from otfs_sim.report.terminal import Column, access_columns, capacity_columns, curve_columns
from otfs_sim.studies.rows import Row


@dataclass(frozen=True)
class Study:
    tables: tuple[str, ...]
    """The stems of those that it may write, the main one first."""
    columns: Callable[[Sequence[Row]], list[Column]]
    """For the terminal."""
    plots: str
    """The module whose `figures` draws it, which is imported only then."""
    figures: tuple[str, ...]
    """The stems of those that it may draw."""
    scenario_file: str = "scenario.toml"
    manifest_file: str = "run.json"
    jobs_file: str = "jobs.csv"

    @property
    def table(self) -> str:
        return self.tables[0]

    @property
    def files(self) -> list[str]:
        stems = [f"{stem}.csv" for stem in self.tables] + [f"{stem}.png" for stem in self.figures]
        return [*stems, self.scenario_file, self.manifest_file, self.jobs_file]


STUDIES = {
    "curves": Study(
        ("results", "trace", "roc", "comparison", "codebook", "boundary", "conformance"),
        curve_columns,
        "otfs_sim.report.plots",
        (
            "misses",
            "false_alarms",
            "user_failures",
            "nmse",
            "trace",
            "roc",
            "phase_transition",
            "frame",
            "packets",
            "ber",
        ),
    ),
    "access": Study(
        ("results", "timeline", "delays"),
        access_columns,
        "otfs_sim.report.plots.access",
        ("success", "collision", "transmissions", "delay", "delays", "timeline"),
    ),
    # A search has files of its own, so that it can share a run's store.
    "capacity": Study(
        ("capacity",),
        capacity_columns,
        "otfs_sim.report.plots",
        ("capacity",),
        "capacity.toml",
        "capacity.json",
        "probes.csv",
    ),
}
