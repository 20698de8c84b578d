"""Results on the terminal: the few columns that matter."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from otfs_sim.report.rows import distinct, failures_differ, grouped, searched, short_names, shown, thinned
from otfs_sim.report.summary import once
from otfs_sim.studies.rows import Row

WIDTH = 80
SMALL_POINTS, SMALL_ROWS = 40, 200
"""A sweep within either is shown whole."""
ABRIDGED_ROWS = 48
MOST_LISTED = 12
_GAP = 2


class Column(NamedTuple):
    header: str
    cell: Callable[[Row], str]
    need: int = 0
    """When the table is too wide, the highest go first. 0 stays."""
    aside: Callable[[Sequence[Row]], list[str]] = lambda rows: []
    """What is said under the table in its place, if it has to go."""


def table(rows: Sequence[Row], swept: Sequence[str], columns: Sequence[Column]) -> Table:
    """Those of the columns that have values and fit."""
    keys = [key for key in ("run", *swept) if distinct(rows, key)]
    points = list(grouped(rows, keys).values())
    small = len(points) <= SMALL_POINTS or len(rows) <= SMALL_ROWS
    kept = points if small else thinned(points, max(2, ABRIDGED_ROWS * len(points) // len(rows)))
    visible = once([row for point in kept for row in point], keys)

    names = [
        Column("\n".join(name.rsplit(".", 1)), _text(key)) for key, name in short_names([*keys, "detector"]).items()
    ]
    scores = [column for column in columns if any(map(column.cell, visible))]
    while _width(names + scores, visible) > WIDTH and any(column.need for column in scores):
        scores.remove(max(scores, key=lambda column: column.need))

    notes = [line for column in columns if column not in scores for line in column.aside(visible)]
    notes += _notes(once(rows, keys), [column.cell(row) for column in scores for row in visible])
    if len(kept) < len(points):
        notes.append(f"{len(kept)} of {len(points):,} points are shown; the CSV file has them all.")
    result = Table(box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False, caption_justify="left")
    result.caption = Text("\n".join(notes)) if notes else None
    result.width = WIDTH if _width(names + scores, visible) > WIDTH else None
    for column, key in zip(names, [*keys, "detector"], strict=True):
        textual = any(isinstance(row.get(key), str) for row in visible)
        result.add_column(Text(column.header), justify="left" if textual else "right", overflow="fold")
    for column in scores:
        result.add_column(Text(column.header), justify="right", no_wrap=True)
    for row in visible:
        result.add_row(*(Text(column.cell(row)) for column in names + scores))
    return result


def access_columns(rows: Sequence[Row]) -> list[Column]:
    return [
        Column("success", _number("success", ".3f")),
        Column("95%\ninterval", _interval("success", ".3f"), 3),
        Column("collision", _number("collision", ".3g"), 2),
        Column("trans-\nmissions", _number("transmissions", ".2f"), 1),
        Column("delay\nms", _number("delay_ms", ".1f")),
        Column("99% delay\nms", _number("delay_p99_ms", ".0f"), 4),
        *_if(any(distinct(rows, "unfinished")), Column("unfinished", _number("unfinished", ".3g"))),
    ]


def capacity_columns(rows: Sequence[Row]) -> list[Column]:
    name = searched(rows[0])
    header, form = {"users": ("users\nserved", ".0f"), "snr_db": ("SNR needed\ndB", ".1f")}.get(
        name, (f"{rows[0].get('seeks') or ''}\n{name}", "g")
    )
    return [
        Column(header, lambda row: (_number(name, form)(row) or "none") + "†" * (row.get("limited_by") == "range")),
        Column("95%\ninterval", _interval(name, form)),
        Column("best rate\nreached", _number("best_rate", ".3g")),
        Column(f"at\n{name}", _number("best_at", form)),
    ]


def curve_columns(rows: Sequence[Row]) -> list[Column]:
    beside = int(any(distinct(rows, "trials")))  # without a simulation the predictions are all there is
    stopping = len(distinct(rows, "trials")) > 1 or any(map(_mark, rows))
    packets = int(bool(distinct(rows, "p_packet_loss")))
    main = "p_packet_loss" if packets else "p_miss"
    interval = Column(
        "95%\ninterval", lambda row: _interval(main, ".2g")(row) if row.get(main) else "", 7 - 2 * packets
    )
    return [
        *_if(stopping, Column("frames", lambda row: _number("trials", "d")(row) + _mark(row))),
        Column("packets\nlost", _rate("p_packet_loss")),
        *_if(bool(packets), interval),
        Column("bit\nerrors", _rate("ber")),
        *_if(any(distinct(rows, "false_packets")), Column("false\npackets", _number("false_packets", ".2g"), 1)),
        Column("miss\nrate", _rate("p_miss")),
        *_if(not packets, interval),
        Column("pred." if beside else "predicted\nmiss rate", _prediction("predicted_p_miss"), 3 * beside),
        *_if(failures_differ(rows) and not packets, Column("users\nfailed", _rate("p_user_failure"), 1)),
        Column("false\nalarms", _rate("p_false_alarm"), 2 * packets),
        *_if(not beside, Column("predicted\nfalse alarms", _prediction("predicted_p_false_alarm"), 1)),
        Column("NMSE\ndB", _number("nmse_db", ".1f")),
        Column("pred." if beside else "predicted\nNMSE dB", _number("predicted_nmse_db", ".1f"), 2 * beside),
        Column("frames\nrecovered", _number("p_recovery", ".0%"), 1),
        Column("timing\nRMS µs", _number("delay_rms_us", ".2f"), 8),
        *map(_tuned, dict.fromkeys(name for names in distinct(rows, "tuned") for name in names.split())),
        *_if(any(distinct(rows, "diverged")), Column("diverged", _number("diverged", "d"))),
        Column("ms per\nframe", _number("ms_per_frame", ".1f"), 6),
    ]


def _tuned(name: str) -> Column:
    def cell(row: Row) -> str:
        return _number(name, ".3g")(row) if name in (row.get("tuned") or "").split() else ""

    def listed(rows: Sequence[Row]) -> list[str]:
        lines = []
        for (label,), own in grouped(filter(cell, rows), ["detector"]).items():
            ends = (cell(extreme(own, key=lambda row: row[name])) for extreme in (min, max))
            values = ", ".join(map(cell, own)) if len(own) <= MOST_LISTED else " to ".join(ends)
            lines.append(f"Tuned {name} of {shown(label)}: {values}")
        return lines

    return Column(name.replace("_", "\n", 1), cell, 9, listed)


def _notes(rows: Sequence[Row], cells: list[str]) -> list[str]:
    notes = []
    if any(cell.startswith("<") for cell in cells) and distinct(rows, "trials"):
        notes.append("< marks a 95% upper bound, where no error was seen.")
    if capped := sum(row.get("stopped_by") == "cap" for row in rows):
        notes.append(f"* The cap on trials came before enough errors, in {capped} of {len(rows)} rows.")
    if "floor" in distinct(rows, "stopped_by"):
        notes.append("‡ The rate was shown to be under run.miss_floor, which ends the curve.")
    if any(cell.endswith("†") for cell in cells):
        notes.append("† The search reached the end of its range.")
    for (label,), unmet in grouped((row for row in rows if row.get("best_rate") is not None), ["detector"]).items():
        where = f" at {len(unmet)} of the points" if len(unmet) < sum(row["detector"] == label for row in rows) else ""
        best = min(row["best_rate"] for row in unmet)
        notes.append(f"{shown(label)} never meets the target of {unmet[0]['target']:g}{where}; its best is {best:.3g}.")
    return notes


def _mark(row: Row) -> str:
    return {"cap": "*", "floor": "‡"}.get(row.get("stopped_by", ""), "")


def _if(wanted: bool, column: Column) -> list[Column]:
    return [column] if wanted else []


def _text(key: str) -> Callable[[Row], str]:
    return lambda row: shown(row.get(key))


def _number(key: str, form: str) -> Callable[[Row], str]:
    return lambda row: "" if row.get(key) is None else format(row[key], form).replace("e-0", "e-")


def _interval(key: str, form: str) -> Callable[[Row], str]:
    low, high = _number(f"{key}_low", form), _number(f"{key}_high", form)
    return lambda row: f"{low(row) or '?'} to {high(row) or '?'}" if low(row) or high(row) else ""


def _small(rate: float) -> str:
    return f"{rate:#.3g}" if rate >= 0.00995 else f"{rate:.1e}".replace("e-0", "e-")


def _rate(key: str) -> Callable[[Row], str]:
    def cell(row: Row) -> str:
        if row.get(key) == 0:
            return f"<{_small(row[f'{key}_high'])}" if row.get(f"{key}_high") else "0"
        return "" if row.get(key) is None else _small(row[key])

    return cell


def _prediction(key: str) -> Callable[[Row], str]:
    return lambda row: "" if row.get(key) is None else _small(row[key]) if row[key] >= 1e-9 else "0"


def _width(columns: list[Column], rows: list[Row]) -> int:
    widths = (max(map(cell_len, [*column.header.split("\n"), *map(column.cell, rows)])) for column in columns)
    return sum(widths) + _GAP * (len(columns) - 1)
