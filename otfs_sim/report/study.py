"""How each kind of study is shown and saved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from otfs_sim.report.terminal import Column, access_columns, capacity_columns, curve_columns
from otfs_sim.studies.rows import Row


@dataclass(frozen=True)
class Study:
    table: str
    """The stem of its main table."""
    columns: Callable[[Sequence[Row]], list[Column]]
    """For the terminal."""
    plots: str
    """The module whose `figures` draws it, which is imported only then."""
    scenario_file: str = "scenario.toml"
    manifest_file: str = "run.json"


STUDIES = {
    "curves": Study("results", curve_columns, "otfs_sim.report.plots"),
    "access": Study("results", access_columns, "otfs_sim.report.plots.access"),
    # A search has files of its own, so that it can share a run's store.
    "capacity": Study("capacity", capacity_columns, "otfs_sim.report.plots", "capacity.toml", "capacity.json"),
}
