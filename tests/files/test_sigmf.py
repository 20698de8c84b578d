"""The files are written by the specification, without the package."""

import hashlib
import json
import shutil
import tarfile

import numpy as np
import pytest

from otfs_sim.files import sigmf
from otfs_sim.files.capture import Capture, Cut
from receiver.errors import InputError

SAMPLES = np.arange(80) * (1 + 2j)


def save(path, samples=SAMPLES, datatype="cf32_le", captures=(), **fields):
    path.parent.mkdir(exist_ok=True)
    part, scale = {"cf32_le": ("<f4", 1), "ci16_le": ("<i2", 2**15)}[datatype]
    (np.stack([samples.real, samples.imag], axis=-1) * scale).astype(part).tofile(path.with_suffix(".sigmf-data"))
    captures = [{f"core:{key}": value for key, value in capture.items()} for capture in captures]
    fields = {f"core:{key}": value for key, value in {"datatype": datatype, "version": "1.2.0", **fields}.items()}
    path.with_suffix(".sigmf-meta").write_text(json.dumps({"global": fields, "captures": captures, "annotations": []}))
    return path.with_suffix(".sigmf-meta")


def pack(folder, suffix):
    kind = {".sigmf": "tar", ".sigmf.gz": "gztar", ".sigmf.xz": "xztar", ".sigmf.zip": "zip"}[suffix]
    return shutil.move(shutil.make_archive(folder, kind, folder.parent, folder.name), folder.with_name("all" + suffix))


def collect(folder, *names):
    streams = [{"name": name, "hash": "0"} for name in names]
    (folder / "all.sigmf-collection").write_text(json.dumps({"collection": {"core:streams": streams}}))
    return folder / "all.sigmf-collection"


def samples(path, chosen=None):
    stream, _ = sigmf.read(path, chosen)
    return stream.read(0, stream.length)


@pytest.mark.parametrize("suffix", sigmf.ARCHIVES)
def test_each_recording_of_an_archive_is_read_with_its_own_datatype(tmp_path, suffix):
    save(tmp_path / "in/a")
    assert np.array_equal(samples(pack(tmp_path / "in", suffix))[:, 0], SAMPLES)
    save(tmp_path / "in/b", SAMPLES / 256, "ci16_le")
    archive = pack(tmp_path / "in", suffix)
    with pytest.raises(InputError, match=r"holds 2 recordings.*--variable received="):
        sigmf.read(archive)
    assert np.array_equal(samples(archive, "a")[:, 0], SAMPLES)
    assert np.array_equal(samples(archive, "b")[:, 0], SAMPLES / 256)
    with pytest.raises(InputError, match="no recording c"):
        sigmf.read(archive, "c")


def test_a_collection_is_an_array_if_its_recordings_agree(tmp_path):
    for name, values in {"a": SAMPLES, "b": -SAMPLES, "short": SAMPLES[:64]}.items():
        save(tmp_path / "in" / name, values)
    both = np.column_stack([-SAMPLES, SAMPLES])
    assert np.array_equal(samples(collect(tmp_path / "in", "b", "a")), both)
    assert np.array_equal(samples(pack(tmp_path / "in", ".sigmf")), both)
    assert np.array_equal(samples(collect(tmp_path / "in", "a", "short"), "short")[:, 0], SAMPLES[:64])
    with pytest.raises(InputError, match="differ in length"):
        sigmf.read(collect(tmp_path / "in", "a", "short"))


def test_an_upper_case_hash_and_null_fields_are_read(tmp_path):
    digest = hashlib.sha512(SAMPLES.astype("<c8").tobytes()).hexdigest().upper()
    nulls = dict.fromkeys(["sample_rate", "num_channels", "offset", "trailing_bytes", "dataset", "author"])
    captures = [{"sample_start": 0, "frequency": None, "global_index": None, "header_bytes": None}]
    meta = save(tmp_path / "in/a", captures=captures, sha512=digest, **nulls)
    for path in (meta, pack(tmp_path / "in", ".sigmf")):
        assert np.array_equal(samples(path)[:, 0], SAMPLES)


def test_a_named_dataset_loses_its_header_and_trailer(tmp_path):
    meta = save(tmp_path / "a", dataset="a.bin", captures=[{"sample_start": 0, "header_bytes": 3}], trailing_bytes=5)
    (tmp_path / "a.bin").write_bytes(b"abc" + SAMPLES.astype("<c8").tobytes() + b"defgh")
    assert np.array_equal(samples(meta)[:, 0], SAMPLES)


def first_samples(path, **cut):
    capture = Capture(sigmf.read(path)[0], Cut(16, **cut))
    return {frame: int(y[0, 0, 0].real) for frame, y in capture.blocks(1)}, " ".join(capture.notes)


@pytest.mark.parametrize("origin", [0, 1000])
@pytest.mark.parametrize(
    ("start", "stop", "whole"), [(20, 25, [0, 2, 3, 4]), (16, 48, [0, 3, 4]), (3, 4, [1, 2, 3, 4])]
)
def test_frames_stay_in_step_after_dropped_samples(tmp_path, origin, start, stop, whole):
    captures = [{"sample_start": 0, "global_index": origin}, {"sample_start": start, "global_index": origin + stop}]
    frames, notes = first_samples(save(tmp_path / "a", np.delete(SAMPLES, range(start, stop)), captures=captures))
    assert frames == {frame: 16 * frame for frame in whole}
    assert f"core:global_index shows {stop - start} dropped" in notes


@pytest.mark.parametrize("offset", [0, 500])
def test_frames_start_with_the_first_capture_unless_told_otherwise(tmp_path, offset):
    meta = save(tmp_path / "a", captures=[{"sample_start": offset + 37}], offset=offset)
    assert first_samples(meta)[0] == {0: 37, 1: 53}
    assert first_samples(meta, first=40)[0] == {0: 40, 1: 56}


def test_an_archives_names_never_become_paths(tmp_path):
    save(tmp_path / "in/a")
    with tarfile.open(tmp_path / "in/all.sigmf.gz", "w:gz") as tar:
        for suffix in (".sigmf-meta", ".sigmf-data"):
            tar.add(tmp_path / f"in/a{suffix}", f"../b{suffix}")
    assert np.array_equal(samples(tmp_path / "in/all.sigmf.gz")[:, 0], SAMPLES)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
