"""How every plot looks. Markers tell detectors apart in grey, and dashes are kept for predictions."""

import itertools
import math
import textwrap
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, NullLocator

INK = "0.25"
PREDICTION: dict[str, Any] = {"linestyle": (0, (4, 2)), "linewidth": 1.2}
TARGET: dict[str, Any] = {"color": INK, "linestyle": (0, (6, 2, 1, 2)), "linewidth": 0.8}
MARKERS = "osD^P<X>ph*"
_turn = threading.RLock()


class Choices(NamedTuple):
    labels: Mapping[str, str] = {}
    """The user's words for a key, a column, or a value such as a detector's label."""
    bands: bool = True
    width: float | None = None
    """In inches."""


USUAL = Choices()
CHOSEN = ContextVar("choices", default=USUAL)


@contextmanager
def drawing(choices: Choices | None = None) -> Iterator[None]:
    """Around all that makes or saves a figure. Matplotlib's settings and fonts are shared, so threads take turns."""
    token = CHOSEN.set(choices := choices or CHOSEN.get())
    # Labels are plain text, which LaTeX would reject. Publishers refuse the default Type 3 fonts.
    settings: Any = {"text.usetex": False, "pdf.fonttype": 42, "savefig.bbox": "standard", "axes.titlesize": "medium"}
    try:
        with _turn, matplotlib.rc_context(settings | {"font.size": 8 if (choices.width or 9) < 5 else 9.5}):
            yield
    finally:
        CHOSEN.reset(token)


class Look(NamedTuple):
    color: Any
    marker: str
    linestyle: Any = "-"
    fillstyle: str = "full"

    def line(self) -> dict[str, Any]:
        return self._asdict() | {"markersize": 7 if self.marker == "*" else 4.5, "linewidth": 1.1}


Looks = Mapping[Any, Look]
"""By a detector's label, or by that and the values of its swept options."""

_BUILT_IN = {
    "sgl": Look("#0072B2", "o"),
    "lasso": Look("#E69F00", "s"),
    "group-lasso": Look("#009E73", "^"),
    "real-sgl": Look("#CC79A7", "D"),
    "bayes": Look("#882255", "P"),
    "mixture": Look("#D55E00", "*"),
    "correlator": Look("#777777", "X"),
    "block-omp": Look("#999933", "<"),
    "covariance-ml": Look("#332288", "p"),
    "sbl": Look("#56B4E9", ">"),
    "paths": Look("#117733", "d"),
    "oracle": Look("#000000", "h"),
    "bound": Look("#444444", "v"),
}


def looks(labels: Iterable[str]) -> dict[str, Look]:
    """A built-in type always has its own colour and marker. Other labels take those that are free."""
    labels = list(dict.fromkeys(labels))
    free = [look for name, look in _BUILT_IN.items() if name not in labels] or list(_BUILT_IN.values())
    # Once the colours run out, they return with other markers.
    spare = (
        look._replace(marker=free[(place + turn) % len(free)].marker)
        for turn in itertools.count()
        for place, look in enumerate(free)
    )
    return {label: _BUILT_IN.get(label) or next(spare) for label in labels}


def new_figure(width: float, height: float) -> Figure:
    """In inches. At a chosen width it keeps its shape, as far as its text allows."""
    chosen = CHOSEN.get().width or width
    return Figure(figsize=(chosen, height * max(chosen / width, 0.72)), layout="constrained")


def panels(count: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure of this many axes with one scale, at most three abreast."""
    columns = min(2 if count == 4 else count, 3, max(int((CHOSEN.get().width or 9) / 1.6), 1))
    rows = math.ceil(count / columns)
    figure = new_figure(*((5.6, 3.7) if count == 1 else (0.6 + 2.9 * columns, 0.5 + 2.5 * rows)))
    axes: list[Axes] = []
    for place in range(count):
        first = axes[0] if axes else None
        axes.append(figure.add_subplot(rows, columns, place + 1, sharex=first, sharey=first))
        dress(axes[-1])
    return figure, axes


def wrapped(words: str, inches: float) -> str:
    """At its commas, where it has any."""
    most = max(int(inches * 125 / _points()), 12)
    lines = [words] if len(words) <= most else words.replace(", ", ",\n").split("\n")
    return "\n".join(textwrap.fill(line, most) for line in lines)


def note(figure: Figure, notes: Sequence[str]) -> None:
    """What the plot leaves out, above it."""
    if notes:
        lines = "\n".join(textwrap.fill(each, int(figure.get_figwidth() * 140 / _points())) for each in notes)
        figure.suptitle(lines, fontsize="small", color=INK, x=0.99, ha="right")
        figure.set_figheight(figure.get_figheight() + 0.14 * (lines.count("\n") + 1))


def _points() -> float:
    return matplotlib.rcParams["font.size"]


def dress(axes: Axes) -> None:
    axes.grid(color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=_points())


def log_ticks(axis: Axis, low: float, high: float, zero: float | None = None) -> None:
    """Ticks for a log axis, in plain text: typesetting 10^-3 as mathematics would double the time to draw."""
    narrow = high / low < 200

    def label(value: float, _: int) -> str:
        return "0" if value == zero else f"{value:g}" if narrow and low > 5e-5 else _power(value)

    locator = LogLocator(subs=(1, 2, 5) if narrow else (1,), numticks=12)
    above = [tick for tick in locator.tick_values(low, high) if low <= tick <= high] if zero else []
    axis.set_major_locator(FixedLocator([zero, *above]) if zero else locator)
    axis.set_major_formatter(FuncFormatter(label))
    axis.set_minor_locator(NullLocator())


def _power(value: float) -> str:
    digit, exponent = f"{value:.0e}".split("e")
    power = "10" + str(int(exponent)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return power if digit == "1" else f"{digit}×{power}"


def legend(figure: Figure, entries: Sequence[tuple[Artist, str]]) -> None:
    """Under the axes, where it hides nothing. The figure grows to make room."""
    if not entries:
        return
    width, height = figure.get_size_inches()
    longest = max(len(label) for _, label in entries)
    rows = math.ceil(len(entries) / max(1, int(width / (_points() * (0.05 + 0.0075 * longest)))))
    figure.set_size_inches(width, height + _points() / 48 * rows)
    handles, labels = zip(*entries, strict=True)
    columns = math.ceil(len(entries) / rows)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, columnspacing=1.2)
