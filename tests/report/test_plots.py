import itertools

import numpy as np
import pytest

from otfs_sim.report.plots import curves, figures, frame_figure, save
from otfs_sim.scoring.records import record
from receiver.errors import InputError


def results(sweep, detectors=("sgl", "lasso"), **cells):
    scores = {"p_miss": 0.1, "p_miss_low": 0.05, "p_miss_high": 0.2, "predicted_p_miss": 0.09} | cells
    points = [dict(zip(sweep, values, strict=True)) for values in itertools.product(*sweep.values())]
    return [point | {"detector": detector} | scores for point in points for detector in detectors]


def misses(sweep, **options):
    return figures({"results": results(sweep, **options)}, list(sweep))["misses"]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_markers_dashes_and_band_hold_the_rows_values():
    rows = [results({"link.snr_db": [snr]}, ["sgl"], p_miss=rate)[0] for snr, rate in ((5, 0.06), (-5, 0.15))]
    [axes] = curves(rows, "p_miss", ["link.snr_db"]).axes
    simulated, predicted = axes.lines
    assert simulated.get_xydata().tolist() == [[-5, 0.15], [5, 0.06]] and simulated.get_marker() == "o"
    assert predicted.get_ydata().tolist() == [0.09, 0.09] and predicted.is_dashed()
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {0.05, 0.2}
    assert (axes.get_xlabel(), axes.get_ylabel(), axes.get_yscale()) == ("SNR (dB)", "Miss rate", "log")


def heights(figure):
    return [y for line in figure.axes[0].lines if line.get_marker() == "o" for y in line.get_ydata() if np.isfinite(y)]


def test_a_point_with_no_errors_lies_below_one_with_some_and_shows_its_limit(tmp_path):
    rows = results({"link.snr_db": [0, 5]}, ["$a^$"], p_miss=1e-3, p_miss_low=3e-5, p_miss_high=5.6e-3)
    rows[1] |= {"p_miss": 0, "p_miss_low": 0, "p_miss_high": 3.7e-3, "predicted_p_miss": 0}
    figure = curves(rows, "p_miss", ["link.snr_db"])
    [axes], (some, none) = figure.axes, heights(figure)
    assert axes.get_ylim()[0] < none < some == 1e-3
    assert axes.yaxis.get_major_formatter()(none) == "0"
    assert axes.collections[-1].get_segments()[0][:, 1].tolist() == [none, 3.7e-3]
    assert not any(line.get_linestyle() == "--" for line in axes.lines)  # nor does a line dive to a predicted 0
    for format, start in {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml"}.items():
        [path] = save({"misses": figure}, tmp_path, format)
        assert path.read_bytes().startswith(start)
    with pytest.raises(InputError, match="png"):
        save({"misses": figure}, tmp_path, "bmp")


def test_a_detector_has_one_colour_everywhere():
    alone, among = (misses({"users.active": [1, 2]}, detectors=names) for names in (["sgl"], ["mine", "lasso", "sgl"]))
    colours = [line.get_color() for line in among.axes[0].lines[::2]]
    assert len(set(colours)) == 3 and colours[2] == alone.axes[0].lines[0].get_color()


def test_text_valued_keys_become_curves():
    figure = misses({"channel.model": ["EVA", "ETU", "EPA"], "channel.speed_kmh": [0, 500]}, detectors=["sgl"])
    assert figure.axes[0].get_xlabel() == "Speed (km/h)" and legend(figure)[:3] == ["EVA", "ETU", "EPA"]
    figure = misses({"channel.model": ["EVA", "ETU"]})
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["EVA", "ETU"]


def test_keys_that_advance_together_make_one_curve():
    rows = [row | {"b": 2 * row["a"]} for row in results({"a": [1, 2, 3]})]
    assert legend(curves(rows, "p_miss", ["a", "b"])) == ["sgl", "lasso", "state evolution"]


def test_a_thousand_points_stay_legible():
    figure = misses({"a": range(10), "b": range(10), "c": range(10)})
    assert len(figure.axes) == 12 and legend(figure) == ["sgl", "lasso", "state evolution"]
    assert figure.get_suptitle() == "12 of 100 settings; --where picks others"


def test_overlaid_runs_are_told_apart():
    rows = [
        row | {"run": run}
        for run, sweep in {"a": {"k": [1, 2]}, "b": {"k": [2, 3]}, "c": {}}.items()
        for row in results(sweep, ["sgl"])
    ]
    figure = curves(rows, "p_miss", ["k"])
    assert legend(figure)[:3] == ["sgl, a", "sgl, b", "sgl, c"]
    assert len({line.get_fillstyle() for line in figure.legends[0].legend_handles[:3]}) == 3


def test_predictions_alone_are_told_apart():
    figure = misses({"k": [1, 2, 3], "n": [1, 2]}, p_miss=None, p_miss_low=None, p_miss_high=None)
    lines = [line for line in figure.axes[0].lines if line.is_dashed() and np.isfinite(line.get_ydata()).any()]
    assert len({(line.get_color(), line.get_fillstyle()) for line in lines}) == len(lines) == 4


def test_only_tables_with_data_are_drawn():
    assert list(figures({"results": results({}, p_miss=None, p_miss_low=None, p_miss_high=None), "trace": []}, [])) == [
        "misses"
    ]
    tables = {
        "results": results({"delta": [0.2, 0.4], "rho": [0.1, 0.3]}, ["lasso"], p_recovery=1.0, nmse_db=-3),
        "boundary": [
            {"detector": "lasso", "delta": 0.4, "rho": 0.41},
            {"detector": "lasso", "delta": 0.2, "rho": 0.32},
        ],
        "trace": [{"detector": "lasso", "iteration": step, "nmse_db": -min(step, 9)} for step in range(1, 101)],
        "roc": [{"detector": "lasso", "p_false_alarm": rate, "p_miss": 0.5 - rate} for rate in (0, 0.1, 0.2, 0.5)],
        "capacity": [{"detector": "lasso", "users": 20, "users_low": 18, "users_high": 23}],
    }
    drawn = figures(tables, ["delta", "rho"])
    assert list(drawn) == ["misses", "nmse", "trace", "roc", "capacity", "phase_transition"]
    assert drawn["phase_transition"].axes[0].lines[0].get_xydata().tolist() == [[0.2, 0.32], [0.4, 0.41]]
    assert drawn["roc"].axes[0].lines[0].get_xdata().tolist() == [0.1, 0.2, 0.5]
    assert 9 < drawn["trace"].axes[0].lines[0].get_xdata().max() < 20


@pytest.mark.parametrize("users", [0, 2])
def test_the_picture_of_a_frame_counts_its_decisions(users, tmp_path):
    maps = np.ones((users, 3, 1))
    picture = record(
        truth=maps,
        estimate=maps / 2,
        delay_us=np.arange(3.0),
        doppler_hz=np.zeros(1),
        preambles=np.arange(users),
        score=[np.inf, 1, 4, 0, 0],
        active=[True, True, False, False, False],
        threshold=3.0,
    )
    figure = frame_figure(picture, "sgl")
    assert legend(figure) == ["idle (2)", "detected (1)", "missed (1)", "false alarm (1)", "threshold"]
    assert [image.get_array().max() for axes in figure.axes for image in axes.images] == [1] * users + [0.5] * users
    save({"frame": figure}, tmp_path)


def test_snr_is_the_axis_and_another_detectors_sweep_repeats_no_curve():
    figure = misses({"detectors.mine.alpha": [1, 1.5, 2, 2.5, 3], "link.snr_db": [0, 5]}, detectors=["mine", "sgl"])
    assert [axes.get_xlabel() for axes in figure.axes] == ["SNR (dB)"]
    assert legend(figure)[:-1] == [*(f"mine, α = {alpha}" for alpha in (1, 1.5, 2, 2.5, 3)), "sgl"]


def test_diverged_points_are_marked():
    rows = results({"link.snr_db": [0, 5, 10]}, ["sgl"], diverged=0)
    rows[1]["diverged"] = 2
    figure = curves(rows, "p_miss", ["link.snr_db"])
    assert [line.get_xydata().tolist() for line in figure.axes[0].lines if line.get_marker() == "x"] == [[[5, 0.1]]]
    assert "some frames diverged" in legend(figure)


def test_what_cannot_be_drawn_is_named():
    names = [{"detector": name} for name in ("sgl", "oracle")]
    roc = [name | {"p_false_alarm": rate, "p_miss": 0.1} for name, rate in zip(names, (0.01, 0), strict=True)]
    assert "(no false alarms): oracle" in figures({"results": names, "roc": roc}, [])["roc"].get_suptitle()
    found = results({"users.active": [1, 2]}, snr_db=3, snr_db_low=2, limited_by="rate")
    found = [{key: row[key] for key in row if "p_miss" not in key} for row in found]
    found[3] |= {"snr_db": None, "limited_by": "range"}
    note = figures({"capacity": found}, ["users.active"])["capacity"].get_suptitle()
    assert "(target never met): lasso at 1 of 2 points" in note
