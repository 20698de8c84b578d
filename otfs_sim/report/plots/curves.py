"""One column against another: markers for simulation, a band for its interval, dashes for prediction."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from otfs_sim.report.plots import style
from otfs_sim.report.plots.layout import Curve, abscissa, arrange, is_numeric
from otfs_sim.report.rows import distinct, thinned
from otfs_sim.studies.rows import Row
from receiver.arrays import Array

_BOUND: dict[str, Any] = {"marker": "v", "markersize": 6, "fillstyle": "none", "linestyle": "none"}
_LEVEL: dict[str, Any] = {"marker": "_", "markersize": 16, "linestyle": "none"}
_MOST_MARKERS = 16


def curves(
    rows: Sequence[Row],
    y: str,
    swept: Sequence[str],
    *,
    x: str | None = None,
    rate: bool = False,
    target: float | None = None,
    label: str | None = None,
    looks: Mapping[str, style.Look] | None = None,
    most: int = 8,
) -> Figure | None:
    """Column y, with y_low, y_high and predicted_y where there are any, against x. None if y is empty.

    x defaults to the most fitting swept key. A `rate` goes on a log axis, where zero is drawn as its upper bound.
    Of the other swept keys' settings, at most `most` are drawn.
    """
    looks = looks or style.looks(distinct(rows, "detector"))
    rows = [row for row in rows if row.get(y) is not None or row.get(f"predicted_{y}") is not None]
    if not rows:
        return None
    x = x or abscissa(rows, swept)
    values = distinct(rows, x)
    categories = None if is_numeric(rows, x) and all(map(math.isfinite, values)) else values
    panels, note = arrange(rows, x, swept, looks, most)
    figure, all_axes = style.panels(len(panels))

    entries: dict[str, Artist] = {}
    keys: dict[str, Artist] = {}
    for axes, (title, members) in zip(all_axes, panels.items(), strict=True):
        axes.set_title(title, fontsize=9.5, wrap=True)
        axes.set_yscale("log" if rate else "linear")
        for place, curve in enumerate(members):
            # Side by side within a category, unless each has the category to itself.
            peers = [other for other in members if x != "detector" or other.rows[0][x] == curve.rows[0][x]]
            shift = 0.5 * (sum(other in peers for other in members[:place]) - (len(peers) - 1) / 2) / len(peers)
            keys |= _draw(axes, curve, _positions(curve.rows, x, categories, shift), y, rate, categories is None)
            if x != "detector" or len(peers) > 1:
                simulated = bool(distinct(curve.rows, y))
                line = curve.look.line() if simulated else curve.look.line() | style.PREDICTION
                entries.setdefault(curve.label, Line2D([], [], **line))
        if target is not None:
            axes.axhline(target, **style.TARGET)
            keys["target"] = Line2D([], [], **style.TARGET)

    _scale_x(all_axes, x, values, categories is not None)
    if rate:
        _scale_rate(
            all_axes[0], [row for members in panels.values() for curve in members for row in curve.rows], y, target
        )
    _label(all_axes, style.axis_label(x), label or style.axis_label(y))
    if note:
        figure.suptitle(note, fontsize=8, color=style.INK, x=0.99, ha="right")
    style.legend(figure, [(handle, name) for name, handle in [*entries.items(), *sorted(keys.items())]])
    return figure


def _column(rows: Sequence[Row], key: str) -> Array:
    values = np.array([row.get(key) for row in rows], float)
    return np.where(np.isfinite(values), values, np.nan)


def _positions(rows: Sequence[Row], x: str, categories: list[Any] | None, shift: float) -> Array:
    if categories is None:
        return _column(rows, x)
    return np.array([np.nan if row.get(x) is None else categories.index(row[x]) + shift for row in rows])


def _draw(axes: Axes, curve: Curve, xs: Array, y: str, rate: bool, joined: bool) -> dict[str, Artist]:
    """Returns what the legend has to explain."""
    order, color = np.argsort(xs, kind="stable"), curve.look.color
    xs = xs[order]
    value, low, high, predicted = (
        _column(curve.rows, key)[order] for key in (y, f"{y}_low", f"{y}_high", f"predicted_{y}")
    )
    bound = np.where(value == 0, high, np.nan) if rate else np.full(len(xs), np.nan)
    if rate:
        value, predicted = np.where(value > 0, value, np.nan), np.maximum(predicted, 1e-300)
    simulated, keys = bool(distinct(curve.rows, y)), {}
    if np.isnan(xs).all():  # an overlaid run that did not sweep this key
        lines: list[dict[str, Any]] = [{}, _BOUND | {"linestyle": ":"}, style.PREDICTION | {"marker": ""}]
        for levels, line in zip((value, bound, predicted), lines, strict=True):
            for level in levels[np.isfinite(levels)]:
                axes.plot([0.02, 0.98], [level] * 2, transform=axes.get_yaxis_transform(), **curve.look.line() | line)
        return {}

    sparse: dict[str, Any] = {"markevery": math.ceil(len(xs) / _MOST_MARKERS)}
    axes.plot(xs, value, **(curve.look if joined else curve.look._replace(linestyle="none")).line() | sparse)
    seen = np.isfinite(value + low + high)
    # A band needs a neighbour to stretch to.
    alone = seen & ~(joined & (np.r_[False, seen[:-1]] | np.r_[seen[1:], False]))
    if (seen & ~alone).any():
        axes.fill_between(xs, low, high, where=seen, color=color, alpha=0.16, linewidth=0)
    if alone.any():
        axes.vlines(xs[alone], low[alone], high[alone], color=color, linewidth=1.1)
    if np.isfinite(bound).any():
        axes.plot(xs, bound, color=color, **_BOUND | sparse)
        keys["upper bound (95%)"] = Line2D([], [], color=style.INK, **_BOUND)
    if np.isfinite(predicted).any():
        line = style.PREDICTION if joined and np.isfinite(predicted).sum() > 1 else _LEVEL
        plain: dict[str, Any] = {"color": color}
        axes.plot(xs, predicted, **(plain if simulated or line is _LEVEL else curve.look.line() | sparse) | line)
        keys["state evolution"] = Line2D([], [], color=style.INK, **line)
    return dict(keys)


def _scale_x(all_axes: list[Axes], x: str, values: list[Any], categorical: bool) -> None:
    axes = all_axes[0]  # the others share its scale
    if categorical:
        places = thinned(range(len(values)), 20)
        names = [style.text(values[place], 24) for place in places]
        axes.set_xticks(places, names)
        axes.set_xlim(-0.6, len(values) - 0.4)
        if len(names) * max(map(len, names)) > (56 if len(all_axes) == 1 else 30):
            for name in [name for each in all_axes for name in each.get_xticklabels()]:
                name.set(rotation=30, ha="right", rotation_mode="anchor")
        return
    low, middle, high = min(values), float(np.median(values)), max(values)
    geometric = low > 0 and high >= 16 * low and middle < low + 0.3 * (high - low)
    if geometric or x in ("p_false_alarm", "detection.false_alarm"):
        axes.set_xscale("log")
        style.log_ticks(axes.xaxis, low, high)
        if len(values) <= 8 and low >= 1:
            axes.set_xticks(values, [style.text(value) for value in values])
    elif all(value == int(value) for value in values):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))


def _scale_rate(axes: Axes, rows: Sequence[Row], y: str, target: float | None) -> None:
    """The simulation sets the range: a prediction of 1e-30 would flatten it."""
    value, high, predicted = (_column(rows, key) for key in (y, f"{y}_high", f"predicted_{y}"))
    measured = np.where(value > 0, value, high)
    lowest = measured if (measured > 0).any() else np.maximum(predicted, 1e-6)
    bottom = np.nanmin([*lowest[lowest > 0], target or 1]) / 3
    top = min(2 * np.nanmax([*measured, *high, *predicted, target or 0, 5 * bottom]), 1.3)
    axes.set_ylim(bottom, top)
    style.log_ticks(axes.yaxis, bottom, top)


def _label(all_axes: list[Axes], x: str, y: str) -> None:
    """Only the outer panels."""
    columns = sum(spec.is_first_row() for axes in all_axes if (spec := axes.get_subplotspec()))
    for place, axes in enumerate(all_axes):
        left, bottom = place % columns == 0, place + columns >= len(all_axes)
        axes.tick_params(labelleft=left, labelbottom=bottom)
        axes.set(xlabel=x if bottom else "", ylabel=y if left else "")
