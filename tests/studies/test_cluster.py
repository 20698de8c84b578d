import os
import socket

import distributed
import pytest

import otfs_sim
from otfs_sim.scenario.load import load
from receiver.errors import InputError

# Ends the first worker that meets a frame, once the test has left the fuse for it.
PLUGIN = """
import os
import numpy as np

class Shrink:
    def __init__(self, cell, parent, folder):
        self.parent, self.fuse = parent, os.path.join(folder, "fuse")

    def __call__(self, r, tau):
        if os.getpid() != self.parent:
            try:
                os.remove(self.fuse)
                os._exit(1)
            except FileNotFoundError:
                pass
        return r * np.maximum(1 - 1.3 * tau / (abs(r) + 1e-30), 0)
"""


def test_a_cluster_that_loses_a_worker_agrees_with_one_process(tiny, tmp_path, untimed):
    (tmp_path / "mine.py").write_text(PLUGIN)
    mine = {"type": f"{tmp_path / 'mine.py'}:Shrink", "parent": os.getpid(), "folder": str(tmp_path / "fuses")}
    tiny["detectors"]["mine"] = mine | {"iterations": 4}
    tiny["run"] = {"misses": 40}
    scenario = load(tiny)
    alone = otfs_sim.run(scenario, jobs=1)

    (tmp_path / "mine.py").unlink()  # the workers have only what the run sends them
    (tmp_path / "fuses").mkdir()
    (tmp_path / "fuses/fuse").touch()
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        shared = otfs_sim.run(scenario, scheduler=cluster.scheduler_address)
    assert not (tmp_path / "fuses/fuse").exists()
    assert untimed(shared) == untimed(alone)


@pytest.fixture(params=["refuses", "accepts"])
def silent_address(request):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if request.param == "accepts":
            held.listen()
        yield f"tcp://127.0.0.1:{held.getsockname()[1]}"


def test_an_unreachable_scheduler_is_named(tiny, silent_address, monkeypatch):
    monkeypatch.setattr("otfs_sim.engine.workers.CONNECT_SECONDS", 0.3)
    with pytest.raises(InputError, match=silent_address):
        otfs_sim.run(tiny, scheduler=silent_address)


def test_a_cluster_takes_no_jobs(tiny, silent_address):
    with pytest.raises(InputError, match="contradict"):
        otfs_sim.run(tiny, scheduler=silent_address, jobs=2)
