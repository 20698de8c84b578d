"""A run's plots, from its tables. Figures are made without pyplot, so they need no display and leave no state."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from otfs_sim.report.plots import loading  # noqa: F401

# isort: split
from matplotlib.figure import Figure

from otfs_sim.files.outputs import write_whole
from otfs_sim.report.plots import style, words
from otfs_sim.report.plots.curves import curves
from otfs_sim.report.plots.frame import frame_figure
from otfs_sim.report.plots.phase import phase_figure
from otfs_sim.report.plots.style import Looks
from otfs_sim.report.rows import distinct, failures_differ, grouped, searched
from otfs_sim.studies.rows import Row, Tables
from receiver.errors import InputError, suggestion

__all__ = ["FORMATS", "curves", "figures", "frame_figure", "render", "save", "style"]

FORMATS = ("png", "pdf", "svg")
STEMS = {
    "p_packet_loss": "packets",
    "p_miss": "misses",
    "ber": "ber",
    "p_false_alarm": "false_alarms",
    "p_user_failure": "user_failures",
    "nmse_db": "nmse",
}
"""The columns that are always plotted, the main one first, and their files."""


def figures(
    tables: Tables,
    swept: Sequence[str],
    false_alarm: float | None = None,
    looks: Looks | None = None,
    x: str | None = None,
) -> dict[str, Figure]:
    """Every plot that the tables have data for, by file stem. Rows of overlaid runs carry a `run` column."""
    results, trace, roc, capacity = (tables.get(stem, []) for stem in ("results", "trace", "roc", "capacity"))
    looks = looks or style.looks(distinct([*results, *capacity, *trace, *roc], "detector"))
    wanted = {
        "p_false_alarm": any(row.get("trials") for row in results),  # a prediction only repeats the target
        "p_user_failure": failures_differ(results),
    }
    drawn = {
        stem: one(tables, y, swept, false_alarm, looks, x)
        for y, stem in STEMS.items()
        if results and wanted.get(y, True)
    }
    trace, plotted = _until_settled(trace, swept), _on_log_axes(roc, swept)
    unseen = _lacking(results, trace, "no iterations"), _lacking(results, plotted, "no false alarms", roc, swept)
    drawn |= {
        "trace": curves(trace, "nmse_db", swept, x="iteration", looks=looks, most=3, notes=unseen[0]),
        "roc": curves(plotted, "p_miss", swept, x="p_false_alarm", looks=looks, most=3, notes=unseen[1]),
        "capacity": one(tables, searched(capacity[0]), swept, None, looks, x) if capacity else None,
        "phase_transition": phase_figure(results, tables.get("boundary", []), looks),
    }
    return {stem: figure for stem, figure in drawn.items() if figure is not None}


def one(
    tables: Tables, y: str, swept: Sequence[str], false_alarm: float | None, looks: Looks, x: str | None
) -> Figure | None:
    """From the first table that has both columns."""
    wanted = {y, x or y, "detector"}
    rows = next((rows for rows in tables.values() if wanted <= {name for row in rows for name in row}), [])
    target = false_alarm if y == "p_false_alarm" and "detection.false_alarm" not in swept else None
    absent = "target never met" if distinct(rows, "limited_by") else "no value"
    return curves(rows, y, swept, x=x, target=target, looks=looks, absent=absent)


def _lacking(
    results: list[Row], drawn: list[Row], why: str, whole: Sequence[Row] = (), swept: Sequence[str] = ()
) -> list[str]:
    """A note on the detectors that have no curve, or fewer than `whole` gives them."""
    had, has = (Counter(key[0] for key in grouped(rows, ["detector", "run", *swept])) for rows in (whole, drawn))
    names = [
        words.text(name) + f" at {had[name] - has[name]} of {had[name]} points" * bool(has[name])
        for name in distinct(results, "detector")
        if has[name] < max(had[name], 1)
    ]
    return [f"Not drawn ({why}): {', '.join(names)}"] if names else []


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
    """Thresholds with false alarms. Of those with no misses, the strictest stands for all."""
    groups = grouped((row for row in roc if row.get("p_false_alarm")), ["run", "detector", *swept]).values()
    # The strictest threshold comes first, so that thresholds with equal false alarms join up in order.
    return [
        row
        for rows in groups
        for row in reversed(
            [*[row for row in rows if not row.get("p_miss")][-1:], *(r for r in rows if r.get("p_miss"))]
        )
    ]


def render(figure: Figure, format: str, dpi: int = 150) -> bytes:
    if format not in FORMATS:
        raise InputError(f"plots cannot be saved as {format}; {suggestion(format, FORMATS)}")
    image = io.BytesIO()
    options: dict[str, Any] = {"pil_kwargs": {"compress_level": 3}} if format == "png" else {}
    with style.drawing():
        figure.savefig(image, format=format, dpi=dpi, **options)
    return image.getvalue()


def save(figures: Mapping[str, Figure], folder: Path, format: str = "png") -> list[Path]:
    """Each as folder/stem.format, replaced atomically."""
    paths = [folder / f"{stem}.{format}" for stem in figures]
    for path, figure in zip(paths, figures.values(), strict=True):
        write_whole(path, render(figure, format))
    return paths
