import signal
import subprocess
import sys
import time

import psutil
import pytest
import tomli_w

import otfs_sim
from otfs_sim.cli import main
from otfs_sim.scenario import names


@pytest.fixture(autouse=True)
def workplace(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tiny.toml").write_text(tomli_w.dumps(tiny))


def test_list_and_help_import_nothing_numerical():
    code = "from otfs_sim.cli import main; import sys; main(['list']); main(['--help']); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert set(names.names()) <= set(words)
    assert not {"numpy", "scipy", "numba", "pydantic", "matplotlib"} & set(words)


def test_show_prints_the_file(capsys):
    assert main(["show", "massive-access"]) == 0
    assert capsys.readouterr().out == names.text("massive-access")


@pytest.mark.usefixtures("no_plots")
def test_run_takes_its_options_and_saves_under_the_scenarios_name(capsys, tmp_path):
    command = "run tiny.toml --set link.snr_db=-3:3:0 --set users.active=2 --add-detector oracle --trials 7 --jobs 1"
    assert main(command.split()) == 0
    assert "oracle" in capsys.readouterr().out
    lines = (tmp_path / "results/tiny/results.csv").read_text().splitlines()
    starts = ["link.snr_db,detector,trials", "-3,lasso,7", "-3,oracle,7", "0,lasso,7", "0,oracle,7"]
    assert [",".join(line.split(",")[:3]).replace(".0", "") for line in lines] == starts


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run massive-acess", "massive-access"),
        ("run tiny.toml --set link.snr_bd=10", "snr_db"),
        ("run tiny.toml --trials many", "many"),
        ("run tiny.toml --jobs 0", "--jobs"),
        ("run tiny.toml --out tiny.toml", "tiny.toml"),
        ("run tiny.toml --colour", "--colour"),
        ("walk", "walk"),
        ("predict rach-3gpp", "[access]"),
        ("capacity tiny.toml", "--miss"),
        ("plot nowhere", "nowhere"),
        ("plot", "folder"),
    ],
)
def test_bad_input_is_one_message_and_status_2_and_leaves_nothing(command, cause, capsys, tmp_path):
    assert main(command.split()) == 2
    printed = capsys.readouterr()
    assert cause in printed.err
    assert printed.err.count("otfs-sim: ") == 1
    assert not printed.out
    assert [path.name for path in tmp_path.iterdir()] == ["tiny.toml"]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_stopped_run_leaves_no_worker_and_resumes_to_the_same_results(name, status, tmp_path, untimed):
    store = tmp_path / "out/store.sqlite"
    command = [sys.executable, "-m", "otfs_sim", "run", "tiny.toml", "--trials", "10000000", "--jobs", "2"]
    with subprocess.Popen([*command, "--out", "out"], stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_until(lambda: store.exists() and store.stat().st_size > 40_000)
            children = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(getattr(signal, name))
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == status
    assert len(children) >= 2
    wait_until(lambda: not any(map(alive, children)))
    resumed, unbroken = (otfs_sim.run("tiny.toml", trials=1000, jobs=1, out=out) for out in ("out", None))
    assert untimed(resumed) == untimed(unbroken)
