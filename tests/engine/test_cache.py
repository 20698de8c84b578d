import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import otfs_sim
from otfs_sim.cli import main
from otfs_sim.engine import cache
from otfs_sim.reception import preparation

LINK = {
    "frame": {"delay_bins": 16, "doppler_bins": 4},
    "preambles": {"count": 32},
    "users": {"active": 4},
    "channel": {"model": "EPA", "speed_kmh": 30},
    "run": {"trials": 10},
    "detectors": {"bayes": {"iterations": 8, "basis": "prolate"}},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OTFS_SIM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def fits(monkeypatch):
    calls, real = [], preparation.fit_detector
    monkeypatch.setattr(preparation, "fit_detector", lambda *args: calls.append(args) or real(*args))
    return calls


def frames(**options):
    return otfs_sim.run(LINK, jobs=1, **options).to_pandas("frames").drop(columns="seconds")


def test_results_are_the_same_cold_warm_damaged_or_unwritable(folder, fits, monkeypatch):
    cold = frames()
    assert frames().equals(cold)
    assert len(fits) == 1
    for path in folder.iterdir():
        contents = bytearray(path.read_bytes())
        contents[len(contents) // 2] ^= 1
        path.write_bytes(contents)
    assert frames().equals(cold)
    assert frames().equals(cold)
    assert len(fits) == 2
    monkeypatch.setenv("OTFS_SIM_CACHE", str(next(folder.iterdir()) / "below a file"))
    assert frames().equals(cold)


def test_the_key_is_what_the_detector_is_told_and_the_code(fits, monkeypatch):
    def fitted(values):
        fits.clear()
        otfs_sim.predict(LINK, detectors="sgl", set=values, jobs=1)
        return len(fits)

    assert fitted({"link.snr_db": 3}) == 1
    assert fitted({"link.snr_db": 9, "detectors.sgl.assume.link.snr_db": 3}) == 0
    assert fitted({"link.snr_db": 3, "detection.false_alarm": 0.01}) == 1
    assert fitted({"link.snr_db": 3, "detectors.sgl.iterations": 5}) == 1
    monkeypatch.setattr(preparation, "versions", lambda: {"code": "other"})
    assert fitted({"link.snr_db": 3}) == 1


def test_it_is_bounded_and_drops_what_was_unused_longest(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 30_000)
    for age, name in enumerate("abc"):
        cache.cached(name * 32, lambda: {"x": np.zeros(1000)})
        os.utime(next(folder.glob(f"*{name * 32}*")), (age, age))
    cache.cached("a" * 32, pytest.fail)
    cache.cached("d" * 32, lambda: {"x": np.zeros(1000)})
    assert sorted(path.stem[-1] for path in folder.iterdir()) == ["a", "c", "d"]


def test_a_large_array_is_kept_once_and_its_loss_is_noticed(folder):
    large = np.arange(50_000.0)
    for name in "ab":
        cache.cached(name * 32, lambda: {"large": large, "small": 1})
    assert large.nbytes < sum(cache.entries().values()) < 1.1 * large.nbytes
    assert np.array_equal(cache.cached("a" * 32, pytest.fail)["large"], large)
    max(cache.entries(), key=cache.entries().get).unlink()
    assert cache.cached("a" * 32, lambda: {"again": 1}) == {"again": 1}


def test_runs_that_fill_and_empty_it_at_once_each_get_their_own_arrays():
    def use(number):
        found = cache.cached(f"{number % 3:032}", lambda: {"x": np.full(20_000, number % 3)})
        cache.trim(400_000 * (number % 2))
        return set(found["x"])

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(use, range(60))) == [{number % 3} for number in range(60)]


def test_the_command_shows_it_and_clears_only_its_own_files(folder, capsys):
    cache.cached("a" * 32, lambda: {"x": np.zeros(3)})
    (folder / f"otfs-sim-{'b' * 32}.left-by-a-kill").touch()
    (folder / "mine.npz").touch()
    assert main(["cache"]) == main(["cache", "--clear"]) == 0
    assert [line.split(",")[0] for line in capsys.readouterr().out.splitlines()] == [
        f"{folder}: {count} files" for count in (2, 0)
    ]
    assert [path.name for path in folder.iterdir()] == ["mine.npz"]
