"""A finished folder as a paper's figure, and as data in a notebook."""

import re
import shutil

import numpy as np
import pytest

import otfs_sim
from otfs_sim.cli import main
from otfs_sim.report.plots import render
from receiver.errors import InputError

ALPHA, SNR = "detectors.lasso.alpha_element", "link.snr_db"
SCENARIO = {
    "frame": {"delay_bins": 16, "doppler_bins": 4},
    "preambles": {"count": 32},
    "users": {"active": 4},
    "channel": {"delay_taps": 2, "doppler_taps": 1, "paths": 1},
    "link": {"snr_db": [-9, -6]},
    "detection": {"false_alarm": 0.02},
    "detectors": {"lasso": {"alpha_element": [1.0, 1.5, 2.0], "iterations": 8}, "oracle": {}},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    run = otfs_sim.run  # imported before the patch, which its module would otherwise keep
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("otfs_sim.report.folder.draw", lambda *_: {})
        return run(SCENARIO, trials=60, jobs=1, out=tmp_path_factory.mktemp("sweep")).folder


@pytest.fixture
def results(folder, monkeypatch):
    monkeypatch.setattr("otfs_sim.engine.runner.Runner.__init__", lambda *_: pytest.fail("computing"))
    return otfs_sim.read(folder)


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_one_command_makes_an_88_mm_pdf_of_misses_against_snr(results, tmp_path):
    assert main(["plot", str(results.folder), "--width-mm", "88", "--out", str(tmp_path / "figure.pdf")]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["figure.pdf"]
    points = re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", (tmp_path / "figure.pdf").read_bytes())[1]
    assert float(points) / 72 * 25.4 == pytest.approx(88, abs=0.05)
    figure = results.plot(y="p_miss", width_mm=88)["misses"]
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("SNR (dB)", "Miss rate")
    assert legend(figure)[:4] == [*(f"lasso, α element = {alpha}" for alpha in (1, 1.5, 2)), "oracle"]


def test_the_axis_column_points_labels_and_bands_are_chosen(results):
    where, label = ["snr_db=-6", "detector=lasso"], {"lasso": "Ours", ALPHA: "Threshold", "nmse_db": "Error"}
    [figure] = results.plot(x="alpha_element", y="nmse_db", where=where, label=label, bands=False).values()
    [axes], rows = figure.axes, [row for row in results.rows if (row[SNR], row["detector"]) == (-6, "lasso")]
    assert axes.lines[0].get_xydata().tolist() == [[row[ALPHA], row["nmse_db"]] for row in rows]
    assert (axes.get_xlabel(), axes.get_ylabel(), legend(figure)[0]) == ("Threshold", "Error", "Ours")
    assert not axes.collections


def test_a_measured_column_is_an_axis_too(results):
    figure = results.plot(x="nmse_db", y="p_miss", where={"detector": "lasso", ALPHA: [1.5]})["misses"]
    rows = [row for row in results.rows if (row[ALPHA], row["detector"]) == (1.5, "lasso")]
    assert figure.axes[0].lines[0].get_xydata().tolist() == sorted([row["nmse_db"], row["p_miss"]] for row in rows)


@pytest.mark.filterwarnings("error:Glyph")
def test_a_label_in_a_script_that_only_another_font_has(results):
    figure = results.plot(y="p_miss", label={"oracle": "\N{MATHEMATICAL SCRIPT CAPITAL O}racle"})["misses"]
    assert render(figure, "png")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"x": "link.snr"}, "did you mean link.snr_db"),
        ({"y": "stopped_by"}, "does not hold numbers"),
        ({"y": "p_recovery"}, "no value of p_recovery"),
        ({"where": "snr_db=7"}, "is -9, -6"),
        ({"where": "snr_db"}, "KEY=VALUE"),
        ({"label": "laso=Ours"}, "did you mean lasso"),
        ({"label": "lasso=oracle"}, "two detectors"),
        ({"width_mm": 3.5}, "--width-mm"),
        ({"y": "p_miss", "out": "figure.bmp"}, "must end in"),
        ({"width": 88}, "did you mean width_mm"),
    ],
)
def test_a_choice_that_makes_no_sense_is_refused(results, options, cause):
    with pytest.raises(InputError, match=cause):
        results.plot(**options)


def test_users_and_frames_add_up_to_the_table(results):
    table, keys = results.to_pandas(), [SNR, ALPHA, "detector"]
    users, frames = results.to_pandas("users"), results.to_pandas("frames")
    assert np.allclose(1 - users.groupby(keys)["detected"].mean(), table.groupby(keys)["p_miss"].mean())
    missed = users.assign(missed=~users["detected"]).groupby([*keys, "frame"])["missed"].sum()
    assert missed.tolist() == frames.groupby([*keys, "frame"])["misses"].sum().tolist()
    assert len(users) == 4 * len(frames) == 4 * 60 * 12


def test_a_notebook_gets_a_table_in_which_labels_stay_text():
    row = {"detector": "<script>", "trials": 1, "p_miss": 0.25}
    page = otfs_sim.Results({"results": [row]}, ())._repr_html_()
    assert "<tr><td>&lt;script&gt;</td><td>0.250</td></tr>" in page


@pytest.mark.parametrize(
    ("old", "new", "cause"), [(",", ";", "no column link.snr_db"), (",trials,0.", ",trials,0'", "p_miss")]
)
def test_a_table_saved_in_another_form_is_refused_by_name(folder, tmp_path, old, new, cause):
    table = shutil.copytree(folder, tmp_path / "copy") / "results.csv"
    table.write_text(table.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        otfs_sim.read(table.parent)
