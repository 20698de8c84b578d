"""The phase transition: how often recovery is exact, over undersampling and sparsity."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from otfs_sim.report.plots import style, words
from otfs_sim.report.rows import distinct, grouped
from otfs_sim.studies.rows import Row
from receiver.arrays import Array


def phase_figure(results: Sequence[Row], boundary: Sequence[Row], looks: style.Looks) -> Figure | None:
    """A map for each detector, with state evolution's boundary. Either may be missing."""
    cells = [row for row in results if all(row.get(key) is not None for key in ("delta", "rho", "p_recovery"))]
    maps, edges = (grouped(rows, ["detector", "run"]) for rows in (cells, boundary))
    if not (sources := list(maps | edges)):
        return None
    figure, all_axes = style.panels(len(sources))
    line: dict[str, Any] = style.PREDICTION | {"color": style.INK, "marker": "o", "markersize": 3, "linewidth": 1.5}
    mesh = None
    for axes, source in zip(all_axes, sources, strict=True):
        rows = maps.get(source, [])
        deltas = sorted(distinct(rows, "delta"))
        sides = _edges(deltas) if deltas else np.empty(0)
        # Users come in whole numbers, so each δ has its own values of ρ.
        for (delta,), column in grouped(rows, ["delta"]).items():
            rhos = sorted(distinct(column, "rho"))
            shares = [[np.mean([row["p_recovery"] for row in column if row["rho"] == rho])] for rho in rhos]
            place = deltas.index(delta)
            mesh = axes.pcolormesh(sides[place : place + 2], _edges(rhos), shares, cmap="Greys", vmin=0, vmax=2)
        edge = sorted((row["delta"], row["rho"]) for row in edges.get(source, []))
        if edge:
            own = line | {"color": looks[source[0]].color}
            axes.plot(*zip(*edge, strict=True), **own, path_effects=[withStroke(linewidth=3, foreground="white")])
        axes.grid(not rows)
        axes.set(xlabel=words.axis_label("delta"), ylabel=words.axis_label("rho"))
        axes.set_title(", ".join(words.text(part) for part in source if part is not None))
    if mesh is not None:
        # The scale stops short of black, on which the boundary would be lost.
        figure.colorbar(mesh, ax=all_axes, label="Share of frames recovered").ax.set_ylim(0, 1)
    style.legend(figure, [(Line2D([], [], **line), "state evolution")] if edges else [])
    return figure


def _edges(centres: Sequence[float]) -> Array:
    """Cell boundaries, halfway between sorted centres."""
    if len(centres) == 1:
        return np.array([centres[0] - 0.025, centres[0] + 0.025])
    padded = np.r_[2 * centres[0] - centres[1], centres, 2 * centres[-1] - centres[-2]]
    return (padded[1:] + padded[:-1]) / 2
