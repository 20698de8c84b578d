import math
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otfs_sim.files.outputs import write_whole
from otfs_sim.report import csv
from receiver.errors import InputError


def write(path, *table):
    write_whole(path, csv.encode(*table))


def test_cells_are_plain_and_undefined_ones_empty(tmp_path):
    rows = [{"snr": math.inf, "a": np.float32(0.5), "b": None}, {"snr": -3, "a": math.nan, "c": "=1+1", "b": True}]
    write(tmp_path / "t.csv", rows)
    assert (tmp_path / "t.csv").read_text().splitlines() == ["snr,a,b,c", "inf,0.5,,", "-3,,true,'=1+1"]
    write(tmp_path / "t.csv", [], ["detector", "iteration"])
    assert (tmp_path / "t.csv").read_text() == "detector,iteration\n" and csv.read(tmp_path / "t.csv") == []


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    label=st.text("=+-'\",\n\r µ01e.inf", min_size=1), value=st.none() | st.integers(-9, 9) | st.floats(allow_nan=False)
)
def test_what_is_written_is_read_back(tmp_path_factory, label, value):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    write(path, [{"detector": label, "value": value}])
    assert csv.read(path) == [{"detector": label, "value": value}]


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    write(tmp_path / "t.csv", [{"a": 1}])
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write(tmp_path / "t.csv", [{"a": 2}])
    assert [csv.read(path) for path in tmp_path.iterdir()] == [[{"a": 1}]]


def test_a_missing_or_torn_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        csv.read(tmp_path / "t.csv")
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3")
    with pytest.raises(InputError, match="row 3"):
        csv.read(tmp_path / "t.csv")
