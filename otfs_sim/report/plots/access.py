"""An access run's plots: its scores against the sweep, the distribution of delay, and the burst over time."""

from collections.abc import Sequence
from itertools import cycle

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from otfs_sim.report.plots import curves, style, words
from otfs_sim.report.plots.style import Looks
from otfs_sim.report.rows import distinct, grouped, thinned
from otfs_sim.studies.rows import Row, Tables

MOST_SETTINGS = 6
STEMS = {"success": "success", "collision": "collision", "transmissions": "transmissions", "delay_ms": "delay"}


def figures(
    tables: Tables,
    swept: Sequence[str],
    false_alarm: float | None = None,
    looks: Looks | None = None,
    x: str | None = None,
) -> dict[str, Figure]:
    """By file stem. Rows of overlaid runs carry a `run` column."""
    results, delays, timeline = (tables.get(stem, []) for stem in ("results", "delays", "timeline"))
    looks = looks or style.looks(distinct(results, "detector"))
    drawn = {stem: curves(results, y, swept, x=x, looks=looks) for y, stem in STEMS.items()}
    drawn["delays"] = curves(delays, "share", swept, x="delay_ms", looks=looks, most=MOST_SETTINGS)
    drawn["timeline"] = _timeline(timeline, swept, looks) if timeline else None
    return {stem: figure for stem, figure in drawn.items() if figure is not None}


def _timeline(rows: Sequence[Row], swept: Sequence[str], looks: Looks) -> Figure:
    """For each setting, arrivals and successes on the left and the backlog on the right."""
    every = list(grouped(rows, swept).items())
    settings, runs = thinned(every, MOST_SETTINGS), distinct(rows, "run")
    dashes = dict(zip(runs or [None], cycle(["-", ":", "-."]), strict=False))
    figure = style.new_figure(8, 0.5 + 1.9 * len(settings))
    entries: dict[str, Artist] = {}
    for (values, members), (rates, backlog) in zip(
        settings, figure.subplots(len(settings), 2, squeeze=False), strict=True
    ):
        lines = grouped(members, ["run", "detector"])
        first = next(iter(lines.values()))
        entries["arrivals"] = rates.fill_between(_middles(first), _column(first, "arrivals_per_s"), color="0.85")
        for (run, detector), line in lines.items():
            look = looks[detector].line() | {"linestyle": dashes[run], "markevery": 0.12}
            label = words.text(detector) + (f", {words.text(run)}" if len(runs) > 1 else "")
            (entries[label],) = rates.plot(_middles(line), _column(line, "successes_per_s"), **look)
            backlog.plot(_column(line, "time_s"), _column(line, "backlog"), **look)
        rates.set_title(words.described(swept, values), loc="left", wrap=True)
        for axes, label in ((rates, "Successes a second"), (backlog, "Backlog (devices)")):
            style.dress(axes)
            axes.set(xlabel="Time (s)", ylabel=label, xlim=(0, None), ylim=(0, None))
    if len(settings) < len(every):
        style.note(figure, [f"{len(settings)} of {len(every):,} settings; --where picks others"])
    style.legend(figure, [(artist, label) for label, artist in entries.items()])
    return figure


def _column(rows: Sequence[Row], key: str) -> list[float]:
    return [row[key] for row in rows]


def _middles(rows: Sequence[Row]) -> list[float]:
    """A row's time is the end of its bin."""
    return [row["time_s"] - rows[0]["time_s"] / 2 for row in rows]
