"""One column against another, with a curve for each detector and setting."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from otfs_sim.report.plots import marks, style, words
from otfs_sim.report.plots.layout import abscissa, along, arrange, is_numeric
from otfs_sim.report.plots.marks import column
from otfs_sim.report.rows import distinct, grouped, thinned
from otfs_sim.studies.rows import Row
from receiver.arrays import Array


def is_rate(name: str) -> bool:
    return name.removeprefix("predicted_").startswith(("p_", "ber")) and "recovery" not in name


def curves(
    rows: Sequence[Row],
    y: str,
    swept: Sequence[str],
    *,
    x: str | None = None,
    target: float | None = None,
    looks: style.Looks | None = None,
    most: int = 12,
    absent: str = "no value",
    notes: Sequence[str] = (),
) -> Figure | None:
    """Column y, with y_low, y_high and predicted_y where there are any, against x. None if y is empty.

    x defaults to the most fitting swept key. A rate goes on a log axis, with a place for 0 below all else. Of the other
    swept keys' settings, at most `most` are drawn. A note names the detectors whose rows are empty, as `absent`.
    """
    looks = looks or style.looks(distinct(rows, "detector"))
    x = x or abscissa(rows, swept)
    measured = x not in (*swept, "detector")

    def filled(row: Row) -> bool:
        has_y = not np.isnan([*column([row], y), *column([row], f"predicted_{y}")]).all()
        return has_y and (row.get(x) is not None or not measured)

    notes, rows = [*notes, *_gaps(rows, [*map(filled, rows)], absent)], [*filter(filled, rows)]
    if not rows:
        return None
    values = distinct(rows, x)
    categories = None if is_numeric(rows, x) and all(map(math.isfinite, values)) else values
    panels, left_out = arrange(rows, along(rows, x, swept), swept, looks, most)
    figure, all_axes = style.panels(len(panels))
    drawn = [row for members in panels.values() for curve in members for row in curve.rows]
    zero = _scale_rate(all_axes[0], drawn, y, target) if is_rate(y) else None

    entries: dict[str, Artist] = {}
    keys: dict[str, Artist] = {}
    for axes, (title, members) in zip(all_axes, panels.items(), strict=True):
        axes.set_title(style.wrapped(title, figure.get_figwidth() / _abreast(all_axes) - 0.2))
        for place, curve in enumerate(members):
            # Side by side within a category, unless each has the category to itself.
            peers = [other for other in members if x != "detector" or other.rows[0][x] == curve.rows[0][x]]
            shift = 0.5 * (sum(other in peers for other in members[:place]) - (len(peers) - 1) / 2) / len(peers)
            xs = _positions(curve.rows, x, categories, shift)
            keys |= marks.draw(axes, curve, xs, y, zero, categories is None, aside=shift * min(5 * len(peers), 28))
            if x != "detector" or len(peers) > 1:
                line = curve.look.line() | ({} if distinct(curve.rows, y) else style.PREDICTION)
                entries.setdefault(curve.label, Line2D([], [], **line))
        if target is not None:
            axes.axhline(target, **style.TARGET)
            keys["target"] = Line2D([], [], **style.TARGET)

    if not zero and all(isinstance(value, int) for value in distinct(drawn, y) or [None]):
        all_axes[0].yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    _scale_x(all_axes, x, values, categories is not None)
    _label(all_axes, words.axis_label(x), words.axis_label(y))
    if zero and (column(drawn, f"predicted_{y}") == 0).any() and not distinct(drawn, y):
        notes.append("A predicted rate of 0 is not drawn")
    style.note(figure, [*notes, *left_out])
    style.legend(figure, [(handle, name) for name, handle in [*entries.items(), *sorted(keys.items())]])
    return figure


def _gaps(rows: Sequence[Row], filled: list[bool], absent: str) -> list[str]:
    counts = grouped((row | {"filled": each} for row, each in zip(rows, filled, strict=True)), ["detector"])
    names = [
        words.text(detector) + f" at {empty} of {len(own)} points" * (empty < len(own))
        for (detector,), own in counts.items()
        if (empty := sum(not row["filled"] for row in own))
    ]
    return [f"Not drawn ({absent}): {', '.join(names)}"] if names else []


def _positions(rows: Sequence[Row], x: str, categories: list[Any] | None, shift: float) -> Array:
    if categories is None:
        return column(rows, x)
    return np.array([np.nan if row.get(x) is None else categories.index(row[x]) + shift for row in rows])


def _scale_x(all_axes: list[Axes], x: str, values: list[Any], categorical: bool) -> None:
    axes = all_axes[0]  # the others share its scale
    if categorical:
        places = thinned(range(len(values)), 20)
        names = [words.text(values[place], 24) for place in places]
        axes.set_xticks(places, names)
        axes.set_xlim(-0.6, len(values) - 0.4)
        if len(names) * max(map(len, names)) > 10 * axes.figure.bbox.width / axes.figure.dpi / _abreast(all_axes):
            for name in [name for each in all_axes for name in each.get_xticklabels()]:
                name.set(rotation=30, ha="right", rotation_mode="anchor")
        return
    low, middle, high = min(values), float(np.median(values)), max(values)
    geometric = low > 0 and high >= 16 * low and middle < low + 0.3 * (high - low)
    if geometric or (low > 0 and (is_rate(x) or x == "detection.false_alarm")):
        axes.set_xscale("log")
        style.log_ticks(axes.xaxis, low, high)
        if len(values) <= 8 and low >= 1 and all(value == int(value) for value in values):
            axes.set_xticks(values, [words.text(value) for value in values])
    elif all(value == int(value) for value in values):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def _scale_rate(axes: Axes, rows: Sequence[Row], y: str, target: float | None) -> float:
    """The simulation sets the range: a prediction of 1e-30 would flatten it. Returns the height that stands for 0."""
    value, high, predicted = (column(rows, key) for key in (y, f"{y}_high", f"predicted_{y}"))
    measured = np.where(value > 0, value, high)
    lowest = measured if (measured > 0).any() else np.where(predicted > 0, np.maximum(predicted, 1e-6), np.nan)
    least = np.nanmin([*lowest[lowest > 0], target or 1])
    top = min(2 * np.nanmax([*measured, *high, *predicted, target or 0, 2 * least]), 1.3)
    axes.set_yscale("log")
    if not (value == 0).any():
        axes.set_ylim(least / 3, top)
        style.log_ticks(axes.yaxis, least / 3, top)
        return least / 4
    gap = max((top / least) ** 0.06, 1.3)
    zero = least / 1.5 / gap**2
    axes.set_ylim(zero / gap, top)
    style.log_ticks(axes.yaxis, least / 1.5, top, zero)
    return zero


def _abreast(all_axes: list[Axes]) -> int:
    return sum(spec.is_first_row() for axes in all_axes if (spec := axes.get_subplotspec()))


def _label(all_axes: list[Axes], x: str, y: str) -> None:
    """Only the outer panels."""
    columns = _abreast(all_axes)
    for place, axes in enumerate(all_axes):
        left, bottom = place % columns == 0, place + columns >= len(all_axes)
        axes.tick_params(labelleft=left, labelbottom=bottom)
        axes.set(xlabel=x if bottom else "", ylabel=y if left else "")
