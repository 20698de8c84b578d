"""A run's plots, from its tables. Figures are made without pyplot, so they need no display and leave no state."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from otfs_sim.report.plots import loading  # noqa: F401

# isort: split
from matplotlib.figure import Figure

from otfs_sim.files.outputs import write_whole
from otfs_sim.report.plots import style
from otfs_sim.report.plots.curves import curves
from otfs_sim.report.plots.frame import frame_figure
from otfs_sim.report.plots.phase import phase_figure
from otfs_sim.report.rows import distinct, failures_differ, grouped
from otfs_sim.studies.rows import Row, Tables
from receiver.errors import InputError, suggestion

__all__ = ["FORMATS", "curves", "figures", "frame_figure", "render", "save", "style"]

FORMATS = ("png", "pdf", "svg")


def figures(tables: Tables, swept: Sequence[str], false_alarm: float | None = None) -> dict[str, Figure]:
    """Every plot that the tables have data for, by file stem. Rows of overlaid runs carry a `run` column."""
    results, trace, roc, capacity = (tables.get(stem, []) for stem in ("results", "trace", "roc", "capacity"))
    looks = style.looks(distinct([*results, *capacity, *trace, *roc], "detector"))
    target = None if "detection.false_alarm" in swept else false_alarm
    failures = results if failures_differ(results) else []
    alarms = results if any(row.get("trials") for row in results) else []  # a prediction only repeats the target
    trace, roc = _until_settled(trace, swept), _on_log_axes(roc, swept)
    drawn = {
        "misses": curves(results, "p_miss", swept, rate=True, looks=looks),
        "false_alarms": curves(alarms, "p_false_alarm", swept, rate=True, target=target, looks=looks),
        "user_failures": curves(failures, "p_user_failure", swept, rate=True, looks=looks),
        "nmse": curves(results, "nmse_db", swept, looks=looks),
        "trace": curves(trace, "nmse_db", swept, x="iteration", looks=looks, most=3),
        "roc": curves(roc, "p_miss", swept, x="p_false_alarm", rate=True, looks=looks, most=3),
        "capacity": curves(capacity, "users" if distinct(capacity, "users") else "snr_db", swept, looks=looks),
        "phase_transition": phase_figure(results, tables.get("boundary", [])),
    }
    return {stem: figure for stem, figure in drawn.items() if figure is not None}


def _until_settled(trace: list[Row], swept: Sequence[str]) -> list[Row]:
    """Without the long flat tail up to the cap on iterations, which would squeeze all that happens into a corner."""
    moving = [
        row["iteration"]
        for rows in grouped(trace, ["run", "detector", *swept]).values()
        for column in ("nmse_db", "predicted_nmse_db")
        for row in rows
        if row.get(column) is not None and abs(row[column] - (rows[-1].get(column) or 0)) > 0.05
    ]
    last = max(10, 2 * max(moving, default=0))
    return [row for row in trace if row["iteration"] <= last]


def _on_log_axes(roc: list[Row], swept: Sequence[str]) -> list[Row]:
    """Thresholds with errors of both kinds. A curve with no misses at all stays, to be drawn as its upper bound."""
    groups = grouped((row for row in roc if row.get("p_false_alarm")), ["run", "detector", *swept]).values()
    # The strictest threshold comes first, so that thresholds with equal false alarms join up in order.
    return [row for rows in groups for row in reversed([row for row in rows if row.get("p_miss")] or rows)]


def render(figure: Figure, format: str) -> bytes:
    if format not in FORMATS:
        raise InputError(f"plots cannot be saved as {format}; {suggestion(format, FORMATS)}")
    image = io.BytesIO()
    options: dict[str, Any] = {"pil_kwargs": {"compress_level": 3}} if format == "png" else {}
    with style.drawing():
        figure.savefig(image, format=format, dpi=150, **options)
    return image.getvalue()


def save(figures: Mapping[str, Figure], folder: Path, format: str = "png") -> list[Path]:
    """Each as folder/stem.format, replaced atomically."""
    paths = [folder / f"{stem}.{format}" for stem in figures]
    for path, figure in zip(paths, figures.values(), strict=True):
        write_whole(path, render(figure, format))
    return paths
