import numpy as np
import pytest
import scipy.io
import sigmf

import otfs_sim
from otfs_sim.studies.recordings import exporting
from receiver.errors import InputError


@pytest.mark.parametrize(
    ("changes", "suffixes"),
    [
        ({}, (".npz", ".mat", ".sigmf-meta", ".sigmf")),
        ({"link.antennas": 3, "link.snr_db": -10}, (".npz", ".mat", ".sigmf-data")),
        ({"preambles.family": "zadoff-chu", "preambles.domain": "time"}, (".mat",)),
    ],
)
def test_export_then_detect_makes_the_decisions_that_run_makes(tmp_path, small, changes, suffixes):
    link = otfs_sim.load(small, set=changes).points[0]
    receiver, source = otfs_sim.prepare(link.link, link.detectors[0], link.detection), otfs_sim.Link(link.link)
    decisions = np.concatenate([receiver.detect(source.block(1, index)).detected(0.05) for index in range(3)])[:23]
    (row,) = otfs_sim.run(small, set=changes, jobs=1).rows
    assert row["misses"] > 0
    for suffix in suffixes:
        otfs_sim.export(small, tmp_path / f"frames{suffix}", set=changes)
        found = otfs_sim.detect(tmp_path / f"frames{suffix}", scenario=small, set=changes, jobs=1)
        assert found.rows[["frame", "preamble"]].tolist() == list(zip(*decisions.nonzero(), strict=True))
        for column in ("misses", "p_miss", "p_miss_high", "p_false_alarm"):
            assert found.scores[column] == pytest.approx(row[column])


def test_the_exported_paths_and_preambles_rebuild_the_frames_by_the_documented_formulas(tmp_path, small, transmit):
    channel = {"model": "EVA", "speed_kmh": 300}
    changes = {"link.snr_db": float("inf"), "link.antennas": 2}
    otfs_sim.export(small | {"channel": channel}, tmp_path / "a.mat", set=changes, trials=3)
    file = scipy.io.loadmat(tmp_path / "a.mat")
    rebuilt, active = np.zeros((3, 128, 2), complex), np.zeros((3, 24), bool)
    for frame, preamble, delay, doppler, gain, antenna in file["paths"]:
        frame, preamble, antenna = int(frame.real), int(preamble.real), int(antenna.real)
        rebuilt[frame, :, antenna] += gain * transmit(file["preambles"][preamble], delay.real, doppler.real)
        active[frame, preamble] = True
    assert np.allclose(file["received"], rebuilt, atol=1e-5)
    assert np.array_equal(file["active"], active)


def test_sigmf_is_valid_and_states_the_rate_and_carrier(tmp_path, small):
    otfs_sim.export(small, tmp_path / "a.b.sigmf-meta", trials=2)
    recording = sigmf.fromfile(tmp_path / "a.b.sigmf-meta")
    recording.validate()
    assert (recording.sample_rate, recording.sample_count) == (240e3, 256)
    assert recording.get_captures()[0]["core:frequency"] == 4e9
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.b.npz", "a.b.sigmf-data", "a.b.sigmf-meta"]


def test_the_suggested_sets_make_any_link_exportable(tmp_path):
    with pytest.raises(InputError, match=r"sweeps users\.active and has Gaussian") as refusal:
        otfs_sim.export("massive-access", tmp_path / "a.npz")
    sets = [text.strip() for text in str(refusal.value).split("--set")[1:]]
    assert otfs_sim.export("massive-access", tmp_path / "a.npz", set=sets, trials=1).frames == 1


def test_nothing_is_replaced_unasked_and_an_input_never(tmp_path, small):
    otfs_sim.export(small, path := tmp_path / "a.npz", trials=2)
    before = path.read_bytes()
    for name in ("a.npz", "a.sigmf-meta"):
        with pytest.raises(InputError, match=r"a\.npz exists.*--overwrite"):
            otfs_sim.export(small, tmp_path / name, trials=3)
        with pytest.raises(InputError, match="which is an input"):
            otfs_sim.export(small, tmp_path / name, set={"preambles.family": str(path)}, overwrite=True)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
    otfs_sim.export(small, path, trials=3, overwrite=True)
    assert len(np.load(path)["received"]) == 3


def test_a_failed_write_leaves_the_old_file(tmp_path, small, monkeypatch):
    def full_disk(path, *_):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    (path := tmp_path / "a.npz").write_bytes(b"old")
    monkeypatch.setitem(exporting.WRITERS, ".npz", full_disk)
    with pytest.raises(OSError, match="No space"):
        otfs_sim.export(small, path, overwrite=True)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"old", [path])


@pytest.mark.parametrize(
    ("name", "trials", "message"), [("a.csv", 1, "must end in .npz"), ("a.mat", 10**9, "too many for")]
)
def test_what_cannot_be_written_is_refused(tmp_path, small, name, trials, message):
    with pytest.raises(InputError, match=message):
        otfs_sim.export(small, tmp_path / name, trials=trials)


def test_sigmf_leaves_a_full_export_of_the_same_frames_standing_beside_it(tmp_path, small):
    for name in ("a.npz", "a.sigmf-meta"):
        otfs_sim.export(small, tmp_path / name, trials=2)
    assert "received" in np.load(tmp_path / "a.npz")
