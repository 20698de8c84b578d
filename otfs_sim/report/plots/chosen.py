"""The plots that a user has asked for, as they asked."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from otfs_sim.files.outputs import output_path, write_whole
from otfs_sim.report import plots
from otfs_sim.report.plots import fonts, style, words
from otfs_sim.report.plots.layout import is_numeric, looks_of
from otfs_sim.report.rows import distinct, shown
from otfs_sim.report.selection import Pairs, columns, filtered, named, pairs
from otfs_sim.report.study import Study
from otfs_sim.studies.rows import Tables
from receiver.errors import InputError, suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTHS_MM = 40, 1000


def chosen(
    study: Study,
    tables: Tables,
    swept: Sequence[str],
    false_alarm: float | None,
    picture: tuple[Any, str] | None,
    x: str | None = None,
    y: str | None = None,
    where: Pairs = (),
    label: Pairs = (),
    bands: bool = True,
    width_mm: float | None = None,
) -> "dict[str, Figure]":
    """By file stem, the main one first."""
    if width_mm is not None and not WIDTHS_MM[0] <= width_mm <= WIDTHS_MM[1]:
        raise InputError(f"--width-mm is from {WIDTHS_MM[0]} to {WIDTHS_MM[1]}, not {width_mm:g}")
    module, known = import_module(study.plots), columns(tables)
    keys = [key for key in ("run", *swept, "detector") if key in known]
    # A swept option also has a column of the value as used, under its short name.
    short = {key.rpartition(".")[2] for key in swept if "." in key}
    stem, y = (y, None) if y in study.figures and y not in known else (None, y)
    x, y = x and named(x, swept if x in short else known, "--x"), y and named(y, known, "--y")
    if y and not all(is_numeric(rows, y) for rows in tables.values()):
        raise InputError(f"--y {y}: that column does not hold numbers")
    # Before any is left out, so that a detector keeps its colour.
    looks = looks_of(tables[study.table], swept)
    choices = style.Choices(_labels(label, tables, keys), bands, width_mm and width_mm / 25.4)
    tables = filtered(tables, keys, where)
    with style.drawing(choices):
        if y:
            figure = plots.one(tables, y, swept, false_alarm, looks, x)
            figures = {module.STEMS.get(y, y): figure} if figure else {}
        else:
            figures = module.figures(tables, swept, false_alarm, looks, x)
            figures |= {"frame": plots.frame_figure(*picture)} if picture else {}
            figures = {name: figure for name, figure in figures.items() if stem in (None, name)}
        if not figures and (x or y or stem or where):
            raise InputError(
                f"these rows have no value of {y or stem or 'any score'}{f' against {x}' if x else ''} to draw"
            )
        return {stem: fonts.cover(figure) for stem, figure in figures.items()}


def save_as(figures: "dict[str, Figure]", out: Path) -> None:
    """The first of them."""
    output_path(out.with_suffix(out.suffix.lower()), "--out", [f".{format}" for format in plots.FORMATS], ())
    if not figures:
        raise InputError("these results have no value to draw")
    write_whole(out, plots.render(next(iter(figures.values())), out.suffix[1:].lower(), dpi=300))


def _labels(given: Pairs, tables: Tables, keys: Sequence[str]) -> dict[str, str]:
    """OLD is a value, a key or a column, or the words that the plot has for either."""
    rows, known = [row for each in tables.values() for row in each], columns(tables)
    meant = {words.own_name(key): key for key in reversed(known)} | {key: key for key in known}
    meant |= {key.rpartition(".")[2]: key for key in keys} | {words.own_name(key): key for key in keys}
    meant |= {shown(value): shown(value) for key in keys for value in distinct(rows, key)}
    labels = {}
    for old, new in pairs(given, "--label", "OLD=NEW"):
        if old not in meant:
            raise InputError(f"--label {old}: these results have no such name; {suggestion(old, meant)}")
        labels[meant[old]] = str(new)
    names = [labels.get(name, name) for name in distinct(rows, "detector")]
    for name in {name for name in names if names.count(name) > 1}:
        raise InputError(f"--label would give two detectors the name {name}")
    return labels
