"""The table of 3GPP's PRACH test, for the terminal."""

from rich import box
from rich.table import Table
from rich.text import Text

from otfs_sim.studies.rows import Row

COLUMNS = {
    "spacing_khz": ("kHz", "{:g}"),
    "required_snr_db": ("required\nSNR dB", "{:.1f}"),
    "reached_snr_db": ("99% at\nSNR dB", "{:.1f}"),
    "margin_db": ("margin\ndB", "{:.1f}"),
    "p_detection": ("found at\nrequired", "{:.2%}"),
    "p_false_alarm_frame": ("noise\nalarms", "{:.3%}"),
}


def tables(rows: list[Row]) -> list[Table]:
    """None without rows."""
    if not rows:
        return []
    table = Table(title="TS 38.104, 8.4", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for name in rows[0]:
        table.add_column(Text(COLUMNS.get(name, (name,))[0]), justify="right")
    for row in rows:
        table.add_row(*(Text(_cell(name, value)) for name, value in row.items()))
    return [table]


def _cell(name: str, value: object) -> str:
    if value is None or name == "met":
        return {None: "-", True: "yes", False: "NO"}[value if value is None else bool(value)]
    return COLUMNS.get(name, (name, "{}"))[1].format(value)
