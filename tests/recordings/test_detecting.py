import csv
import json
import re
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.io

import otfs_sim
from otfs_sim.cli import main
from receiver.errors import InputError

DOCS = Path(__file__).parents[2] / "docs" / "recordings.md"


@pytest.fixture(scope="module")
def exported(tmp_path_factory, small):
    otfs_sim.export(small, path := tmp_path_factory.mktemp("export") / "frames.npz", trials=6)
    return dict(np.load(path)), otfs_sim.detect(path, scenario=small, jobs=1).rows


@pytest.fixture
def detect(tmp_path, small):
    def of(name="a.npz", arrays=None, **options):
        if arrays is not None:
            (scipy.io.savemat if name.endswith(".mat") else lambda p, a: np.savez(p, **a))(tmp_path / name, arrays)
        return otfs_sim.detect(tmp_path / name, **{"scenario": small, "jobs": 1} | options)

    return of


def decisions(rows):
    return rows[["frame", "preamble"]].tolist()


def save_sigmf(folder, samples, datatype="cf32_le", captures=(), **fields):
    """By the specification, without the package."""
    part = {"cf32_le": "<f4", "cf64_be": ">f8", "ci16_le": "<i2", "ci32_le": "<i4", "rf32_le": "<f4"}[datatype]
    pairs = np.stack([samples.real, samples.imag], axis=-1).astype(float)
    if "i" in part:
        pairs = np.round(pairs / np.abs(pairs).max() * np.iinfo(part).max)
    pairs.astype(part).tofile(folder / "a.sigmf-data")
    fields = {f"core:{key}": value for key, value in {"datatype": datatype, "version": "1.0.0", **fields}.items()}
    (folder / "a.sigmf-meta").write_text(json.dumps({"global": fields, "captures": captures, "annotations": []}))


@pytest.mark.parametrize(("scale", "dtype"), [(1e-6, "c8"), (1e6, "c8"), (1e-200, "c16"), (1e200, "c16")])
def test_scale_precision_and_orientation_change_only_the_power(detect, exported, scale, dtype):
    arrays, rows = exported
    twisted = {
        "received": arrays["received"].astype(dtype).T * scale,
        "preambles": np.moveaxis(arrays["preambles"].astype(dtype), 0, -1) * scale,
        "active": arrays["active"].T.astype(float),
    }
    found = detect("a.mat", twisted)
    assert decisions(found.rows) == decisions(rows)
    assert found.rows["power_db"] == pytest.approx(rows["power_db"] + 20 * np.log10(scale), abs=0.01)
    assert found.scores["misses"] + len(rows) - found.scores["false_alarms"] == arrays["active"].sum()


@pytest.mark.parametrize("datatype", ["cf32_le", "cf64_be", "ci16_le", "ci32_le"])
def test_a_sigmf_capture_with_prefixes_that_ends_mid_frame(tmp_path, detect, exported, datatype):
    (arrays, rows), y = exported, exported[0]["received"]
    stream = np.concatenate([np.ones(7), np.hstack([y[:, -4:], y]).ravel(), np.ones(54)])
    save_sigmf(tmp_path, stream, datatype)
    np.savez(tmp_path / "a.npz", truth=arrays["active"])
    found = detect("a.sigmf-meta", first_sample=11, frame_spacing=132, variables=["active=truth"])
    assert decisions(found.rows) == decisions(rows)
    assert "50 samples were left over" in found.notes[0]
    assert found.scores


@pytest.mark.parametrize(
    ("fields", "cut", "message"),
    [
        ({"sample_rate": 1e5}, 0, "100000 Hz, too low for the frame's band of 240000 Hz"),
        ({"datatype": "rf32_le"}, 0, "real .*not complex"),
        ({"sha512": "0" * 128}, 0, "hash does not match"),
        ({"captures": [{"core:sample_start": 900}]}, 0, "cut off: a capture starts at sample 900"),
        ({"captures": [{"core:sample_start": 0, "core:header_bytes": 8}]}, 0, "headers among its samples"),
        ({}, 3, "cut off"),
        ({}, 8 * 700, "68 samples, too few for a frame of 128"),
    ],
)
def test_a_bad_sigmf_recording_is_refused_for_its_reason(tmp_path, detect, exported, fields, cut, message):
    save_sigmf(tmp_path, exported[0]["received"].ravel(), **fields)
    data = tmp_path / "a.sigmf-data"
    data.write_bytes(data.read_bytes()[: -cut or None])
    with pytest.raises(InputError, match=message):
        detect("a.sigmf-meta")


def test_sigmf_without_its_data_or_the_extra(tmp_path, detect, small, monkeypatch):
    save_sigmf(tmp_path, np.ones(128))
    (tmp_path / "a.sigmf-data").unlink()
    with pytest.raises(InputError, match=r"no file .*a\.sigmf-data"):
        detect("a.sigmf-meta")
    monkeypatch.setitem(sys.modules, "sigmf", None)
    for call in (lambda: detect("a.sigmf-meta"), lambda: otfs_sim.export(small, tmp_path / "b.sigmf-meta")):
        with pytest.raises(InputError, match=r"\.\[recordings\]"):
            call()


def test_memory_does_not_grow_with_a_sigmf_capture(tmp_path, detect):
    peaks = []
    for frames in (10, 3000, 9000):
        save_sigmf(tmp_path, np.zeros(128 * frames))
        tracemalloc.start()
        detect("a.sigmf-meta", frame_spacing=128 * 10, out=tmp_path / "a.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 1e6  # the samples grow by 6 MB


@pytest.mark.parametrize("detector", ["sgl", "mixture"])
def test_another_transmitter_is_found_and_timed_to_a_quarter_of_a_bin_at_10_db(detect, small, transmit, detector):
    rng, count = np.random.default_rng(3), 16
    preambles = rng.choice([1, -1, 1j, -1j], (count, 16, 8)) / np.sqrt(128)
    y = (rng.normal(size=(8, 128)) + 1j * rng.normal(size=(8, 128))) * np.sqrt(0.1 / 128 / 2)
    sent = {}
    for frame in range(8):
        for preamble in rng.choice(count, 2, replace=False):
            delay, doppler = sent[frame, preamble] = rng.uniform(0, 2.4), rng.uniform(-1, 1)
            y[frame] += np.exp(2j * np.pi * rng.random()) * transmit(preambles[preamble], delay, doppler)
    channel = {"model": {"delays_ns": [0], "powers_db": [0]}, "delay_offset_us": 10, "doppler_offset_hz": 1875}
    scenario = small | {"channel": channel, "link": {"snr_db": [-20, -10]}, "users": {"active": [1, 20]}}
    rows = detect("a.mat", {"rx": y, "codes": preambles}, scenario=scenario, detector=detector,
                  variables={"received": "rx", "preambles": "codes"}, false_alarm=0.01).rows  # fmt: skip
    found = {(row["frame"], row["preamble"]): row for row in rows}
    assert len(found) <= len(sent) + 5  # 112 idle preambles, so about one false alarm
    for user, (delay, doppler) in sent.items():
        assert found[user]["delay_us"] * 0.24 == pytest.approx(delay, abs=0.25)
        assert found[user]["doppler_hz"] / 1875 == pytest.approx(doppler, abs=0.25)


def test_the_values_in_a_sweep_of_load_or_snr_do_not_matter_and_other_sweeps_are_named(detect, exported):
    arrays, sweeps = exported[0], ["users.active=1,2 link.snr_db=-30,-20", "users.load=0.1,0.15 link.snr_db=40,50"]
    first, second = (detect(arrays=arrays, set=sweep.split()) for sweep in sweeps)
    assert np.array_equal(first.rows, second.rows)
    assert "channel.delay_taps=4" in detect(set=["channel.delay_taps=2,4,3"]).notes[0]
    with pytest.raises(InputError, match=r"--set frame\.delay_bins=16"):
        detect(set=["frame.delay_bins=16,32"])


def test_another_file_of_preambles_comes_before_the_recordings_own(tmp_path, detect, exported):
    arrays, _ = exported
    np.save(tmp_path / "codes.npy", arrays["preambles"][::-1])
    found = detect(arrays=arrays | {"active": arrays["active"][:, ::-1]}, preambles=tmp_path / "codes.npy")
    assert found.scores["p_miss"] < 0.3


def test_silence_gives_no_detections_and_a_csv_with_its_header(tmp_path, detect):
    found = detect(arrays={"received": np.zeros(128)}, out=tmp_path / "a.csv", plot=tmp_path / "a.svg")
    assert len(found.rows) == 0
    assert (tmp_path / "a.csv").read_text() == "frame,preamble,score,power_db,delay_us,doppler_hz\n"


ONES = np.ones((2, 128), complex)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"a": ONES, "b": ONES.T}, {}, r"holds a \(2×128\), b \(128×2\). Name it with --variable"),
        ({"a": ONES}, {"variables": ["received=b"]}, r"no variable b; it holds a \(2×128\)"),
        ({"a": ONES}, {"variables": ["recieved=a"]}, "did you mean received"),
        ({"a": ONES}, {"variables": ["a"]}, "ROLE=NAME"),
        ({"a": ONES * [[1], [np.nan]]}, {}, "NaN or infinite samples, first in frame 1"),
        ({"received": ONES, "preambles": np.ones((4, 8, 15))}, {}, r"4×8×15 does not fit .*\(count, 16, 8\)"),
        ({"received": ONES, "preambles": np.zeros((4, 16, 8))}, {}, "preamble 0 is all zeros"),
        ({"received": ONES, "active": [[3, 7], [1, 2]]}, {}, "only 0 and 1"),
        ({"received": ONES, "active": np.eye(2)}, {}, "2×2, but there are 2 frames and 24 preambles"),
        ({"A": ONES, "y": [1, 2]}, {}, "use --group-size"),
        ({"a": ONES}, {"scenario": None}, "either --scenario"),
        ({"a": ONES}, {"scenario": None, "group_size": 2}, r"needs the variables A and y.*holds a \(2×128\)"),
        ({"A": ONES, "y": [1, 2, 3]}, {"scenario": None, "group_size": 2}, "A has 2 rows, but y is 3"),
        ({"A": ONES, "y": [1, 2]}, {"scenario": None, "group_size": 2, "first_sample": 1}, "goes with --scenario"),
        ({"a": ONES}, {"detector": "oracle"}, "must be told"),
        ({"a": ONES}, {"plot_frame": 2}, "frames 0 to 1"),
    ],
)
def test_bad_input_gets_one_message(detect, arrays, options, message):
    with pytest.raises(InputError, match=message):
        detect(arrays=arrays, **options)


def test_an_input_is_never_an_output(tmp_path, detect):
    (tmp_path / "link.csv").symlink_to(tmp_path / "a.npz")
    for options in ({"out": tmp_path / "a.npz"}, {"out": tmp_path / "link.csv"}, {"plot": tmp_path / "a.npz"}):
        with pytest.raises(InputError, match="which is an input"):
            detect(arrays={"received": ONES}, **options)
        assert np.array_equal(np.load(tmp_path / "a.npz")["received"], ONES)


def test_the_command_finds_the_groups_of_a_plain_matrix(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, x = np.random.default_rng(0), np.zeros((40, 4), complex)
    A, x[[3, 17]] = rng.normal(size=(80, 160)), 10j
    scipy.io.savemat(
        "a.mat", {"A": A, "y": A @ x.ravel() + 0.1 * rng.normal(size=(80, 2)) @ [1, 1j], "active": x.any(axis=1)}
    )
    assert main(["detect", "a.mat", "--group-size", "4", "--out", "a.csv", "--plot", "a.png"]) == 0
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert len(rows) <= 3  # 38 idle groups give a false alarm 4% of the time
    rows = [row for row in rows if float(row["score"]) > 6]
    assert [(row["frame"], row["preamble"]) for row in rows] == [("0", "3"), ("0", "17")]
    assert [float(row["power_db"]) for row in rows] == pytest.approx([10 * np.log10(400)] * 2, abs=0.1)
    assert "Misses: 0" in capsys.readouterr().out
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs Octave")
def test_the_matlab_lines_in_the_docs_make_a_valid_file(tmp_path):
    (lines,) = re.findall(r"```matlab\n(.*?)```", DOCS.read_text("utf-8"), re.DOTALL)
    (tmp_path / "make.m").write_text("rand('state', 1); randn('state', 1);\n" + lines)
    subprocess.run(["octave-cli", "--norc", "--no-history", "make.m"], cwd=tmp_path, check=True, timeout=120)
    quick = {"detectors.sgl.alpha_element": 1.2, "detectors.sgl.alpha_group": 0.3, "detection.false_alarm": 0.02}
    found = otfs_sim.detect(tmp_path / "mine.mat", scenario="high-speed-train", detector="sgl", set=quick, jobs=1)
    best = found.rows[found.rows["score"].argmax()]
    assert (best["preamble"], found.scores["misses"]) == (5, 0)
    assert best["delay_us"] == pytest.approx(2.5, abs=0.25 / 0.96)
    assert best["doppler_hz"] == pytest.approx(375, abs=937.5 / 4)


def test_a_scenario_reads_a_file_of_preambles_as_detect_does(tmp_path, detect, exported):
    arrays, rows = exported
    np.save(tmp_path / "codes.npy", np.moveaxis(arrays["preambles"], 0, -1))
    found = detect(arrays={"received": arrays["received"]}, set={"preambles.family": tmp_path / "codes.npy"})
    given = detect(preambles=tmp_path / "codes.npy")
    strong = [decisions(each[each["score"] > 3]) for each in (found.rows, given.rows, rows)]
    assert set(strong[0]) <= set(decisions(rows))
    assert strong[1] == strong[2] != []


def test_link_antennas_says_which_axis_holds_them(detect):
    arrays = {"received": np.zeros((2, 128, 8), complex)}
    assert "8 frames and 2 antennas" in detect(arrays=arrays, set={"link.antennas": 2}).title
    with pytest.raises(InputError, match=r"link\.antennas"):
        detect()
