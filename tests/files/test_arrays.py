import sys

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

from otfs_sim.files.arrays import ArrayFile, read_array
from receiver.errors import InputError

SQUARE = np.array([[1 + 2j, 3], [4, 2 - 1j]])
CUBE = np.arange(24.0).reshape(2, 3, 4)


def pairs(values):
    return np.rec.fromarrays([values.real, values.imag], names="real,imag")


def save_v73(path, **arrays):
    """As MATLAB does: a 512-byte header, axes reversed, and complex numbers as pairs."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = pairs(array.T) if np.iscomplexobj(array) else array.T
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


WRITERS = {
    "plain.npz": np.savez,
    "packed.npz": np.savez_compressed,
    "v5.mat": lambda path, **arrays: scipy.io.savemat(path, arrays),
    "v7.mat": lambda path, **arrays: scipy.io.savemat(path, arrays, do_compression=True),
    "v73.mat": save_v73,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_back_what_was_saved(tmp_path, name):
    WRITERS[name](tmp_path / name, square=SQUARE, cube=CUBE, whole=np.array([[1, 200]], np.uint8))
    file = ArrayFile.open(tmp_path / name)
    assert np.array_equal(file["square"], SQUARE)
    assert np.array_equal(file["cube"], CUBE)
    assert (file["whole"] * -2).tolist() == [[-2, -400]]


@pytest.mark.parametrize("name", [*WRITERS, "one.npy"])
@pytest.mark.parametrize("share", [0, 0.1, 0.9])
def test_a_cut_off_file_gets_one_message(tmp_path, name, share):
    path, write = tmp_path / name, WRITERS.get(name, lambda path, x: np.save(path, x))
    write(path, x=np.random.default_rng(0).normal(size=(50, 50)))
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="cut off"):
        read_array(path, "x")


def test_struct_fields_sparse_matrices_and_text_read_alike_in_v7_and_v73(tmp_path):
    sparse = scipy.sparse.csc_array(np.array([[0, 2j, 0], [1, 0, 0]]))
    scipy.io.savemat(tmp_path / "old.mat", {"s": {"rx": SQUARE}, "A": sparse, "note": "hi", "none": np.empty((0, 0))})
    save_v73(tmp_path / "new.mat", **{"s/rx": SQUARE}, note=np.array([104, 105]), none=np.zeros(2, np.uint64))
    with h5py.File(tmp_path / "new.mat", "r+") as file:
        file["A/data"], file["A/ir"], file["A/jc"] = pairs(sparse.data), sparse.indices, sparse.indptr
        file["A"].attrs["MATLAB_sparse"] = 2
        file["note"].attrs["MATLAB_class"] = np.bytes_("char")
        file["none"].attrs["MATLAB_empty"] = 1
    for file in map(ArrayFile.open, tmp_path.iterdir()):
        assert np.array_equal(file["s.rx"], SQUARE)
        assert np.array_equal(file["A"], sparse.toarray())
        with pytest.raises(InputError, match="it is text"):
            file["note"]
        with pytest.raises(InputError, match="is empty"):
            file["none"]


def test_the_usual_name_wins_then_the_only_array_and_doubt_lists_the_file(tmp_path):
    np.savez(path := tmp_path / "a.npz", rx=SQUARE, rate=1e6)
    assert np.array_equal(read_array(path, "received"), SQUARE)
    np.savez(path, rx=SQUARE, cube=CUBE)
    assert np.array_equal(read_array(path, "cube"), CUBE)
    with pytest.raises(InputError, match=r"no variable received; it holds rx \(2×2\), cube \(2×3×4\)"):
        read_array(path, "received")


def test_python_objects_are_refused_and_do_not_spoil_the_rest(tmp_path):
    objects = np.array([{"a": 1}, None])
    np.save(tmp_path / "x.npy", objects)
    np.savez(tmp_path / "x.npz", x=objects, square=SQUARE)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="never unpickled"):
            read_array(path, "x")
    assert np.array_equal(read_array(tmp_path / "x.npz", "square"), SQUARE)


def test_nan_a_missing_file_and_an_unknown_format_are_named(tmp_path):
    np.save(tmp_path / "x.npy", [1, np.nan, 3])
    for name, message in {"x.npy": "NaN or infinite values: 1 of 3", "y.npy": "no file", "x.csv": "end in"}.items():
        with pytest.raises(InputError, match=message):
            read_array(tmp_path / name, "x")


def test_v73_without_the_extra_says_what_to_install(tmp_path, monkeypatch):
    save_v73(tmp_path / "x.mat", x=SQUARE)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match=r"\.\[recordings\]"):
        read_array(tmp_path / "x.mat", "x")
