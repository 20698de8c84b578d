"""What a study returns: tables that print, plot and turn into pandas frames."""

import html
import io
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from otfs_sim.engine.store import Store
from otfs_sim.report import conformance, summary, terminal
from otfs_sim.report.selection import Pairs
from otfs_sim.report.study import STUDIES
from otfs_sim.studies import stored
from otfs_sim.studies.rows import Row, Tables
from receiver.errors import InputError, suggestion

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure


class PlotOptions(TypedDict, total=False):
    """The keywords of `Results.plot` and `otfs_sim.plot`."""

    x: str | None
    """A swept key or a column. SNR or load by default, if either is swept."""
    y: str | None
    """Draw this column alone, or this plot, such as "roc"."""
    where: Pairs
    """Only these points or detectors: {"link.snr_db": [-10, -5]}, or ["link.snr_db=-10,-5"]."""
    label: Pairs
    """Other words for a detector, a value, a key or a column: {"sgl": "Proposed"}, or ["sgl=Proposed"]."""
    bands: bool
    """Whether to show the 95% intervals, as by default."""
    width_mm: float | None
    out: str | Path | None
    """A .png, .pdf or .svg file for `y` or the main plot. `otfs_sim.plot` also takes a folder, for all of them."""


@dataclass(frozen=True, repr=False)
class Results:
    """The tables of a run, a prediction or a capacity search. Print it to see the main one."""

    tables: Tables
    """Rows by name: "results", "trace", "roc", "comparison", "capacity" and others. None is an undefined value."""
    swept: tuple[str, ...]
    """The dotted keys that vary from point to point."""
    false_alarm: float | None = None
    """The target, if every point has the same one."""
    picture: "tuple[np.void, str] | None" = field(default=None, compare=False)
    """One frame's channels and scores, and a title."""
    folder: Path | None = None
    """Where the files were written, if anywhere."""
    notes: tuple[str, ...] = ()
    study: str = "curves"
    """Or "capacity", or "access"."""
    jobs: list[Row] | None = field(default=None, compare=False)
    """The store's key, and the trials used, for each point and detector. Version 0.1.0 listed none."""
    store: Store | Path | None = field(default=None, compare=False)

    @property
    def rows(self) -> list[Row]:
        """The main table: a row for each point and detector."""
        return self.tables[STUDIES[self.study].table]

    def to_pandas(self, table: str | None = None) -> "pd.DataFrame":
        """The main table, or the one named. "frames" has a row a frame, and "users" one a user. Undefined is NaN."""
        import pandas as pd

        if table in stored.TABLES:
            return stored.table(table, self._opened(), self.jobs or [], self.swept)
        if table is not None and table not in self.tables:
            raise InputError(
                f"these results have no table {table}; {suggestion(table, [*self.tables, *stored.TABLES])}"
            )
        rows = self.rows if table is None else self.tables[table]
        return pd.DataFrame(
            [{key: float("nan") if cell is None else cell for key, cell in row.items()} for row in rows]
        )

    def plot(self, **options: Unpack[PlotOptions]) -> "dict[str, Figure]":
        """Matplotlib figures by name, to show, restyle or `savefig`. See `PlotOptions` for the keywords."""
        from otfs_sim.report.plots.chosen import chosen, save_as

        for name in options.keys() - PlotOptions.__annotations__.keys():
            raise InputError(f"there is no option {name}; {suggestion(name, PlotOptions.__annotations__)}")
        rest: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        out = rest.pop("out", None)
        figures = chosen(STUDIES[self.study], self.tables, self.swept, self.false_alarm, self.picture, **rest)
        if out:
            save_as(figures, Path(out).expanduser())
        return figures

    def records(self, key: str) -> "np.ndarray":
        """All that is stored under a key of `jobs` or of the frames: a structured array, with a row a trial."""
        return stored.records(self._opened(), key)

    def _opened(self) -> Store:
        if self.jobs is None or self.store is None or (isinstance(self.store, Path) and not self.store.is_file()):
            lacking = STUDIES[self.study].jobs_file if self.jobs is None else self.store
            raise InputError(f"the frames of these results cannot be found without {lacking}")
        return Store(self.store, writable=False) if isinstance(self.store, Path) else self.store

    def __rich__(self) -> Group:
        lines = [
            *summary.remarks(self.tables, self.swept, self.false_alarm),
            *_codebook(self.tables.get("codebook", [])),
            *self.notes,
            *([f"Saved in {self.folder}"] if self.folder else []),
        ]
        table = terminal.table(self.rows, self.swept, STUDIES[self.study].columns(self.rows))
        return Group(table, *conformance.tables(self.tables.get("conformance", [])), *map(Text, lines))

    def _repr_html_(self) -> str:
        """For a notebook: what the terminal shows."""
        return "\n".join(map(_html, self.__rich__().renderables))

    def __repr__(self) -> str:
        """In characters that standard output can take."""
        text = io.TextIOWrapper(io.BytesIO(), getattr(sys.stdout, "encoding", None) or "utf-8", "replace")
        Console(file=text, width=160, force_jupyter=False, color_system=None).print(self)
        text.seek(0)
        return text.read().rstrip()


def _html(part: Any) -> str:
    def tagged(tag: str, text: object) -> str:
        return f"<{tag}>{html.escape(str(text)).replace(chr(10), '<br>')}</{tag}>" if text is not None else ""

    if not isinstance(part, Table):
        return tagged("div", part)
    cells = ([tagged("th", column.header), *(tagged("td", cell) for cell in column.cells)] for column in part.columns)
    rows = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*cells, strict=True))
    return f"<table>{tagged('caption', part.title)}{rows}</table>{tagged('div', part.caption)}"


def _codebook(rows: list[Row]) -> list[str]:
    def span(column: str, form: str = ".3g") -> str:
        low, high = (format(extreme(row[column] for row in rows), form) for extreme in (min, max))
        return low if low == high else f"{low} to {high}"

    if not rows:
        return []
    line = (
        f"Preambles: peak-to-average power {span('papr_db')} dB, worst cross-ambiguity {span('cross_ambiguity')}, "
        f"guard {span('prefix_samples')} samples ({span('prefix_us')} µs)"
    )
    if "overhead" in rows[0]:  # version 0.1.0 did not measure these
        line += f", overhead {span('overhead')}, occupied bandwidth {span('occupied_bandwidth_khz', ',.0f')} kHz"
    return [f"{line}."]
