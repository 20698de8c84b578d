"""An access run's plots: its scores against the sweep, the distribution of delay, and the burst over time."""

from collections.abc import Mapping, Sequence
from itertools import cycle

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from otfs_sim.report.plots import curves, style
from otfs_sim.report.rows import distinct, grouped, short_names, thinned
from otfs_sim.studies.rows import Row, Tables

MOST_SETTINGS = 6

_SCORES = {
    "success": ("success", "Share of devices that get in"),
    "collision": ("collision", "Share of preambles that collide"),
    "transmissions": ("transmissions", "Preambles sent to get in"),
    "delay": ("delay_ms", "Mean delay (ms)"),
}


def figures(tables: Tables, swept: Sequence[str], false_alarm: float | None = None) -> dict[str, Figure]:
    """By file stem. Rows of overlaid runs carry a `run` column."""
    results, delays = tables["results"], tables.get("delays", [])
    looks = style.looks(distinct(results, "detector"))
    drawn = {stem: curves(results, y, swept, label=label, looks=looks) for stem, (y, label) in _SCORES.items()}
    drawn["delays"] = curves(
        delays, "share", swept, x="delay_ms", label="Share within this delay", looks=looks, most=MOST_SETTINGS
    )
    drawn["timeline"] = _timeline(tables["timeline"], swept, looks)
    return {stem: figure for stem, figure in drawn.items() if figure is not None}


def _timeline(rows: Sequence[Row], swept: Sequence[str], looks: Mapping[str, style.Look]) -> Figure:
    """For each setting, arrivals and successes on the left and the backlog on the right."""
    every = list(grouped(rows, swept).items())
    settings, runs = thinned(every, MOST_SETTINGS), distinct(rows, "run")
    dashes = dict(zip(runs or [None], cycle(["-", ":", "-."]), strict=False))
    figure = Figure(figsize=(8, 0.5 + 1.9 * len(settings)), layout="constrained")
    entries: dict[str, Artist] = {}
    for (values, members), (rates, backlog) in zip(
        settings, figure.subplots(len(settings), 2, squeeze=False), strict=True
    ):
        lines = grouped(members, ["run", "detector"])
        first = next(iter(lines.values()))
        entries["arrivals"] = rates.fill_between(_middles(first), _column(first, "arrivals_per_s"), color="0.85")
        for (run, detector), line in lines.items():
            look = looks[detector].line() | {"linestyle": dashes[run], "markevery": 0.12}
            label = style.text(detector) + (f", {style.text(run)}" if len(runs) > 1 else "")
            (entries[label],) = rates.plot(_middles(line), _column(line, "successes_per_s"), **look)
            backlog.plot(_column(line, "time_s"), _column(line, "backlog"), **look)
        named = zip(short_names(swept).values(), values, strict=True)
        title = ", ".join(f"{style.text(name)} = {style.text(value)}" for name, value in named if value is not None)
        rates.set_title(title, fontsize=9.5, loc="left", wrap=True)
        for axes, label in ((rates, "Successes a second"), (backlog, "Backlog (devices)")):
            style.dress(axes)
            axes.set(xlabel="Time (s)", ylabel=label, xlim=(0, None), ylim=(0, None))
    if len(settings) < len(every):
        figure.suptitle(f"{len(settings)} of {len(every):,} settings", fontsize=8, color=style.INK, x=0.99, ha="right")
    style.legend(figure, [(artist, label) for label, artist in entries.items()])
    return figure


def _column(rows: Sequence[Row], key: str) -> list[float]:
    return [row[key] for row in rows]


def _middles(rows: Sequence[Row]) -> list[float]:
    """A row's time is the end of its bin."""
    return [row["time_s"] - rows[0]["time_s"] / 2 for row in rows]
