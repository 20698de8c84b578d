"""How every plot looks. Markers tell detectors apart in grey, and dashes are kept for predictions."""

import itertools
import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from otfs_sim.report.rows import shown

INK = "0.25"
PREDICTION: dict[str, Any] = {"linestyle": (0, (4, 2)), "linewidth": 1.2}
TARGET: dict[str, Any] = {"color": INK, "linestyle": (0, (6, 2, 1, 2)), "linewidth": 0.8}
MARKERS = "osD^P<X>ph*"
"""Without "v", which marks an upper bound."""
_turn = threading.RLock()


@contextmanager
def drawing() -> Iterator[None]:
    """Around all that makes or saves a figure. Matplotlib's settings and fonts are shared, so threads take turns."""
    # Labels are plain text, which LaTeX would reject. Publishers refuse the default Type 3 fonts.
    with _turn, matplotlib.rc_context({"text.usetex": False, "pdf.fonttype": 42}):
        yield


class Look(NamedTuple):
    color: Any
    marker: str
    linestyle: Any = "-"
    fillstyle: str = "full"

    def line(self) -> dict[str, Any]:
        return self._asdict() | {"markersize": 7 if self.marker == "*" else 4.5, "linewidth": 1.1}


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
    "oracle": Look("#000000", "h"),
}


def looks(labels: Iterable[str]) -> dict[str, Look]:
    """A built-in type always has its own colour and marker. Other labels take those that are free."""
    labels = list(dict.fromkeys(labels))
    free = [look for name, look in _BUILT_IN.items() if name not in labels] or list(_BUILT_IN.values())
    spare = itertools.cycle(free)
    return {label: _BUILT_IN.get(label) or next(spare) for label in labels}


_AXIS_LABELS = {
    "users.active": "Active users",
    "users.load": "Users per sample",
    "users.power_spread_db": "Power spread (dB)",
    "link.snr_db": "SNR (dB)",
    "channel.model": "Channel model",
    "preambles.count": "Preambles",
    "preambles.family": "Preamble family",
    "detection.false_alarm": "Target false-alarm rate",
    "p_miss": "Miss rate",
    "p_false_alarm": "False-alarm rate",
    "p_user_failure": "User failure rate",
    "nmse_db": "Channel NMSE (dB)",
    "users": "Users served",
    "snr_db": "SNR needed (dB)",
}
_UNITS = {"db": "dB", "kmh": "km/h", "khz": "kHz", "ghz": "GHz", "hz": "Hz", "us": "µs"} | {
    unit: unit for unit in ("m", "ms", "ns", "s")
}


def axis_label(key: str) -> str:
    """A column's name in words, with its unit: channel.speed_kmh is "Speed (km/h)"."""
    if key in _AXIS_LABELS or key.startswith("detectors."):
        return _AXIS_LABELS.get(key) or text(key.removeprefix("detectors."))
    *words, last = key.rpartition(".")[2].split("_")
    words.append(f"({_UNITS[last]})" if words and last in _UNITS else last)
    label = " ".join(words)
    return text(label[:1].upper() + label[1:])


def text(value: Any, most: int = 48) -> str:
    """A user's words, short enough to fit, and not read as mathematics."""
    words = shown(value)
    words = words if len(words) <= most else f"{words[: most // 2]}…{words[1 - most // 2 :]}"
    return words.replace("$", r"\$")


def panels(count: int = 1, shared: bool = True) -> tuple[Figure, list[Axes]]:
    """A figure of this many axes, at most three abreast."""
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    size = (5.6, 3.7) if count == 1 else (0.6 + 2.9 * columns, 0.5 + 2.5 * rows)
    figure = Figure(figsize=size, layout="constrained")
    axes: list[Axes] = []
    for place in range(count):
        first = axes[0] if axes and shared else None
        axes.append(figure.add_subplot(rows, columns, place + 1, sharex=first, sharey=first))
        dress(axes[-1])
    return figure, axes


def dress(axes: Axes) -> None:
    axes.grid(color="0.9", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)


def log_ticks(axis: Axis, low: float, high: float) -> None:
    """Ticks for a log axis, in plain text: typesetting 10^-3 as mathematics would double the time to draw."""
    narrow = high / low < 200
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,), numticks=12))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}" if narrow and low > 5e-5 else _power(value)))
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
    rows = math.ceil(len(entries) / max(1, int(width / (0.62 + 0.068 * longest))))
    figure.set_size_inches(width, height + 0.2 * rows)
    handles, labels = zip(*entries, strict=True)
    columns = math.ceil(len(entries) / rows)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
