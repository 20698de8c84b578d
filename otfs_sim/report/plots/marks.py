"""One curve: markers for simulation, a band for its interval, dashes for prediction, and marks for special points."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, BboxBase, ScaledTranslation, TransformedBbox

from otfs_sim.report.plots import style
from otfs_sim.report.plots.layout import Curve
from otfs_sim.report.rows import distinct
from otfs_sim.studies.rows import Row
from receiver.arrays import Array

_LEVEL: dict[str, Any] = {"marker": "_", "markersize": 16, "linestyle": "none"}
_DASHES: dict[str, Any] = style.PREDICTION | {"marker": ""}
_TO_ZERO: dict[str, Any] = {"linestyle": ":", "linewidth": 0.8}
_FLAG: dict[str, Any] = {"color": "black", "linestyle": "none", "markersize": 9, "markeredgewidth": 0.9, "zorder": 4}
_FLAGS = {
    "some frames diverged": ("x", lambda row: row.get("diverged")),
    "end of the search's range": ("s", lambda row: row.get("limited_by") == "range"),
}
_MOST_MARKERS = 16


def column(rows: Sequence[Row], key: str) -> Array:
    values = np.array([row.get(key) for row in rows], float)
    return np.where(np.isfinite(values), values, np.nan)


def draw(
    axes: Axes, curve: Curve, xs: Array, y: str, zero: float | None, joined: bool, aside: float
) -> dict[str, Artist]:
    """On a log axis, 0 is drawn at the height `zero`, and `aside` points to the right so that several can be seen.

    Returns what the legend has to explain.
    """
    order, look = np.argsort(xs, kind="stable"), curve.look if joined else curve.look._replace(linestyle="none")
    xs, rows, color = xs[order], [curve.rows[place] for place in order], look.color
    value, low, high, predicted = (column(rows, key) for key in (y, f"{y}_low", f"{y}_high", f"predicted_{y}"))
    clean, height, bands = np.zeros(len(xs), bool), value, style.CHOSEN.get().bands
    if zero:
        clean, height, low = value == 0, np.maximum(value, zero), np.maximum(low, zero)
        value, predicted = np.where(clean, np.nan, value), np.where(predicted > 0, predicted, np.nan)
    keys: dict[str, Artist] = {}
    if np.isnan(xs).all():  # an overlaid run that did not sweep this key
        for levels, line in ((height, {}), (predicted, _DASHES)):
            for level in levels[np.isfinite(levels)]:
                axes.plot([0.02, 0.98], [level] * 2, transform=axes.get_yaxis_transform(), **curve.look.line() | line)
        return keys

    def alone(values: Array) -> Array:
        """A line or a band needs a neighbour to stretch to."""
        seen = np.isfinite(values)
        return seen & ~(joined & (np.r_[False, seen[:-1]] | np.r_[seen[1:], False]))

    regular = np.arange(len(xs)) % math.ceil(len(xs) / _MOST_MARKERS) == 0
    axes.plot(xs, value, **look.line(), markevery=list(regular | alone(value)))
    seen, lone = np.isfinite(value + low + high), alone(value + low + high)
    if bands and (seen & ~lone).any():
        axes.fill_between(xs, low, high, where=seen, color=color, alpha=0.16, linewidth=0)
    if bands and lone.any():
        axes.vlines(xs[lone], low[lone], high[lone], color=color, linewidth=1.1)
    if clean.any():
        beside = axes.transData + ScaledTranslation(aside * joined / 72, 0, axes.figure.dpi_scale_trans)
        axes.update_datalim(np.c_[xs[clean], height[clean]])
        axes.plot(xs[clean], height[clean], transform=beside, **look._replace(linestyle="none").line())
        for place in np.flatnonzero(clean[1:] != clean[:-1]) if joined else ():
            axes.plot(xs[place : place + 2], height[place : place + 2], color=color, **_TO_ZERO)
        if bands and np.isfinite(high[clean]).any():
            axes.vlines(xs[clean], height[clean], high[clean], color=color, alpha=0.35, lw=1.1, transform=beside)
            keys["95% limit of a 0"] = Line2D([], [], color="0.6", marker="|", markersize=9, ls="none")
    if np.isfinite(predicted).any():
        plain: dict[str, Any] = {"color": color}
        line = plain if distinct(rows, y) else curve.look.line() | {"markevery": list(regular)}
        if (np.isfinite(predicted) & ~alone(predicted)).any():
            axes.plot(xs, predicted, **line | style.PREDICTION)[0].set_clip_box(_above(axes, zero))
            keys["state evolution"] = Line2D([], [], color=style.INK, **style.PREDICTION)
        if alone(predicted).any():
            axes.plot(xs[alone(predicted)], predicted[alone(predicted)], color=color, **_LEVEL)
            keys.setdefault("state evolution", Line2D([], [], color=style.INK, **_LEVEL))
    for name, (marker, applies) in _FLAGS.items():
        if (flagged := np.array([bool(applies(row)) for row in rows]) & np.isfinite(height)).any():
            axes.plot(xs[flagged], height[flagged], marker=marker, fillstyle="none", **_FLAG)
            keys[name] = Line2D([], [], marker=marker, fillstyle="none", **_FLAG)
    return keys


def _above(axes: Axes, zero: float | None) -> BboxBase:
    """A small prediction must not seem to reach 0, or pass it."""
    bottom, top = axes.get_ylim() if zero else (1, 1)
    if not zero or zero < bottom:
        return axes.bbox
    return TransformedBbox(Bbox([[0, zero**2 / bottom], [1, top]]), axes.get_yaxis_transform())
