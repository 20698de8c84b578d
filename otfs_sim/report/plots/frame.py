"""One frame: the strongest users' channels beside their estimates, and every preamble's score."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from otfs_sim.report.plots import fonts, style, words
from receiver.arrays import Array


@style.drawing()
def frame_figure(picture: Array | np.void, title: str, active: Array | None = None) -> Figure:
    """From a picture record. A recording's has no truth, though `active` may be known, and a plain matrix's no maps."""
    record = picture[0] if picture.ndim else picture
    fields = record.dtype.names or ()
    maps = {name: record[field] for name, field in (("True", "truth"), ("Estimated", "estimate")) if field in fields}
    users = len(record["preambles"]) if maps else 0
    rows = len(maps) if users else 0
    figure = style.new_figure(8, 2.6 + 1.7 * rows)
    figure.suptitle(words.text(title, 90), fontsize=10)
    grid = figure.add_gridspec(rows + 1, max(users, 1), height_ratios=[1] * rows + [1.15])

    peak = max((magnitudes.max(initial=0) for magnitudes in maps.values()), default=0) or 1
    for row, (name, magnitudes) in enumerate(maps.items()):
        extent = (*_reach(record["doppler_hz"]), *_reach(record["delay_us"]))
        for user, preamble in enumerate(record["preambles"]):
            axes = figure.add_subplot(grid[row, user])
            image = axes.imshow(
                magnitudes[user], origin="lower", extent=extent, aspect="auto", cmap="Blues", vmin=0, vmax=peak,
                interpolation="nearest",
            )  # fmt: skip
            axes.locator_params(nbins=4)
            if magnitudes[user].shape[1] == 1:
                axes.set_xticks(record["doppler_hz"])
            if magnitudes[user].shape[0] == 1:
                axes.set_yticks(record["delay_us"])
            axes.tick_params(labelsize=8, labelleft=user == 0, labelbottom=row == rows - 1)
            axes.set_title(f"Preamble {preamble}" if row == 0 else "", fontsize=9)
            axes.set_xlabel("Doppler (Hz)" if row == rows - 1 else "", fontsize=9)
            axes.set_ylabel(f"{name}\ndelay (µs)" if user == 0 else "", fontsize=9)
    if users:
        figure.colorbar(image, ax=figure.axes, label="Magnitude", aspect=30, pad=0.02).ax.tick_params(labelsize=8)

    axes = figure.add_subplot(grid[-1, :])
    _scores(axes, record["score"], record["active"] if "active" in fields else active, float(record["threshold"]))
    style.legend(figure, list(zip(*axes.get_legend_handles_labels(), strict=True)))
    return fonts.cover(figure)


def _reach(centres: Array) -> tuple[float, float]:
    half = (centres[1] - centres[0]) / 2 if len(centres) > 1 else 0.5
    return centres[0] - half, centres[-1] + half


def _scores(axes: Axes, score: Array, active: Array | None, threshold: float) -> None:
    style.dress(axes)
    detected = score > threshold
    active = detected if active is None else active
    # Strong users score in the hundreds, and would squash all that happens near the threshold.
    ceiling = 4 * threshold + 2
    kinds = [
        ("idle", ~active & ~detected, ".", "0.6"),
        ("detected", active & detected, "o", "#0072B2"),
        ("missed", active & ~detected, "x", "#D55E00"),
        ("false alarm", ~active & detected, "s", "#E69F00"),
    ]
    for name, members, marker, color in kinds:
        if members.any():
            label = f"{name} ({members.sum()})"
            shown = np.minimum(score[members], ceiling)
            axes.plot(np.flatnonzero(members), shown, marker, color=color, markersize=4.5, label=label)
    axes.axhline(threshold, label="threshold", **style.TARGET)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlabel("Preamble", fontsize=9)
    axes.set_ylabel("Score, −log₁₀ p" + (f"\n(cut at {ceiling:.3g})" if (score > ceiling).any() else ""), fontsize=9)
