"""What is stored stays good: through upgrades, edits to the product, and kills."""

import itertools
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import otfs_sim
from otfs_sim.engine import code
from otfs_sim.engine.store import Store
from otfs_sim.report import csv
from receiver.errors import InputError

RELEASED = Path(__file__).with_name("format-1")
"""Written by otfs-sim 0.1.0, less its plots."""
pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.fixture
def released(tmp_path):
    return Path(shutil.copytree(RELEASED, tmp_path / "released"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def query(folder, text):
    with closing(sqlite3.connect(folder / "store.sqlite")) as database:
        return database.execute(text).fetchall()


def test_a_folder_of_format_1_is_read_and_left_as_it_was(released):
    results = otfs_sim.read(released)
    frames = results.to_pandas("frames")
    assert results.rows == csv.read(RELEASED / "results.csv")
    assert frames[["users.active", "detector"]].isna().all(axis=None)
    assert sorted(frames.groupby("key")["misses"].sum()) == sorted(row["misses"] for row in results.rows)
    assert results.records(frames["key"][0])["roc_misses"].shape == (50, 65)
    assert contents(released) == contents(RELEASED)


def test_a_rerun_after_an_upgrade_keeps_every_block_and_table_and_says_so(released, capsys):
    blocks = query(released, "SELECT key, block, records FROM blocks")
    frames = otfs_sim.run(RELEASED / "scenario.toml", out=released, jobs=1).to_pandas("frames")
    said = capsys.readouterr().err
    assert f"{len(blocks)} of the {len(blocks)} stored blocks (200 frames) cannot be reused" in said
    assert "earlier/1, because other code made them" in said
    assert contents(released / "earlier/1").items() | {("store.sqlite", (RELEASED / "store.sqlite").read_bytes())} == (
        contents(RELEASED).items()
    )
    assert query(released, "PRAGMA user_version") == [(2,)]
    assert set(blocks) < set(query(released, "SELECT key, block, records FROM blocks"))
    assert (len(frames), frames["detector"].isna().sum()) == (400, 200)


def test_the_store_says_what_each_key_is_and_the_frames_add_up(tiny, tmp_path):
    made = otfs_sim.run(tiny, set={"link.snr_db": [-9, -6]}, seed=4, out=tmp_path, jobs=1)
    results = otfs_sim.read(tmp_path)
    totals = results.to_pandas("frames").groupby(["link.snr_db", "detector"])["misses"].agg(["sum", "count"])
    assert totals.to_numpy().tolist() == [[row["misses"], 101] for row in made.rows]
    with Store(tmp_path / "store.sqlite") as store:
        assert store.jobs().keys() == store.counts().keys()
        job = store.jobs()[results.jobs[0]["key"]]
    assert (job["point"], job["detector"], job["seed"]) == ({"link.snr_db": -9}, "lasso", 4)
    assert job["settings"]["detectors.lasso.alpha_element"] == 1.3
    assert {"otfs-sim", "numpy", "code"} <= job["versions"].keys()
    with pytest.raises(InputError, match="no finished run"):
        otfs_sim.read(tmp_path / "nowhere")


@pytest.mark.parametrize(
    ("file", "added", "reused"),
    [
        ("otfs_sim/report/plots/style.py", "# A comment\nINK = 'red'\n", True),
        ("otfs_sim/cli/commands.py", "QUIET = True\n", True),
        ("otfs_sim/studies/statistics.py", "TAIL = 0.05\n", True),
        ("receiver/solvers/amp.py", '\n# It\'s a comment\n"""And a "docstring"."""\n', True),
        ("receiver/solvers/amp.py", "DAMPING = '# no comment'\n", False),
        ("otfs_sim/link/channels/profiles.json", "0", False),
    ],
)
def test_trials_depend_only_on_the_code_that_decides_them(tmp_path, monkeypatch, file, added, reused):
    for package in ("otfs_sim", "receiver"):
        shutil.copytree(code.ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / file).open("a") as edited:
        edited.write(added)
    before = code.trial_digest()
    monkeypatch.setattr(code, "ROOT", tmp_path)
    assert (code.trial_digest.__wrapped__() == before) == reused


def test_changed_code_is_named_as_the_reason(tiny, tmp_path, monkeypatch, capsys):
    otfs_sim.run(tiny, out=tmp_path, trials=50, jobs=1)
    for module in ("engine.work", "studies.reuse"):
        monkeypatch.setattr(f"otfs_sim.{module}.trial_digest", lambda: "other")
    otfs_sim.run(tiny, out=tmp_path, trials=50, jobs=1)
    assert "(50 frames) cannot be reused, because the code that decides trials has changed" in capsys.readouterr().err


def killed(run, owner, name, due):
    """Whether a copy of this process died in `run`, just after the call of `owner.name` for which `due` holds."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == signal.SIGKILL
    real = getattr(owner, name)

    def fatal(*args):
        result = real(*args)
        if due(*args):
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    try:
        setattr(owner, name, fatal)
        run()
    finally:
        os._exit(0)


def call(number):
    calls = itertools.count(1)
    return lambda *_: next(calls) == number


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_twenty_kills_change_no_result_and_lose_no_file(released, untimed, monkeypatch):
    def run(out=released):
        return otfs_sim.run(RELEASED / "scenario.toml", trials=200, out=out, jobs=1)

    monkeypatch.setattr("otfs_sim.engine.store.COMMIT_SECONDS", 0)
    unbroken, blocks = run(None), query(released, "SELECT key, block, records FROM blocks")
    assert killed(run, Store, "_query", lambda _, text, *__: text.startswith("ALTER"))
    assert query(released, "PRAGMA user_version") == [(1,)]
    assert killed(run, Store, "_query", lambda _, text, *__: text.startswith("PRAGMA user_version ="))
    assert all(killed(run, Store, "add", call(number)) for number in (1, 2, 1, 3, 2, 1))
    assert all(killed(run, Path, "replace", call(number)) for number in (2, 7, 14))
    assert all(killed(run, Path, "unlink", call(number)) for number in (1, 2))
    assert all(killed(run, Path, "replace", call(number)) for number in (1, 8, 11, 13, 14, 15, 16))
    assert untimed(run()) == untimed(unbroken)
    assert otfs_sim.read(released).rows == run().rows
    assert set(blocks) < set(query(released, "SELECT key, block, records FROM blocks"))
    assert contents(released / "earlier/1").items() == {
        item for item in contents(RELEASED).items() if item[0] != "store.sqlite"
    }
