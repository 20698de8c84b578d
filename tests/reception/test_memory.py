import sys
import tracemalloc

import pytest

from otfs_sim.link import Link
from otfs_sim.reception import memory
from otfs_sim.scenario.load import load
from receiver.errors import InputError

OTFS = {"link.sensing": "otfs"}
CROWD = {"users.active": 10**6, "users.choice": "random"}
HUGE = OTFS | {"frame.delay_bins": 4096, "frame.doppler_bins": 128, "preambles.count": 20_000}


@pytest.fixture
def limit(monkeypatch):
    return lambda gigabytes: monkeypatch.setattr(memory, "available_bytes", lambda: gigabytes * 10**9)


def test_vamp_needs_its_matrix_and_eigenvectors(limit):
    limit(24)
    link = OTFS | {"frame.delay_bins": 512, "frame.doppler_bins": 32, "preambles.count": 1024}
    assert load({}, set=link).points
    with pytest.raises(InputError, match="GB of memory"):
        load({}, set=link | {"detectors.sgl.solver": "vamp"})


@pytest.mark.parametrize("link", [{}, OTFS])
def test_a_million_users_do_not_fit_in_4_gb(limit, link):
    limit(4)
    with pytest.raises(InputError, match="for 1,000,000 users"):
        load({}, set=link | CROWD)


@pytest.mark.parametrize("link", [{}, OTFS, {"channel.model": "EVA", "link.antennas": 2}])
def test_the_estimate_for_many_users_is_near_what_their_frames_take(point, link):
    here = point(link | CROWD | {"users.active": 5000, "frame.delay_bins": 16, "preambles.count": 16})
    tracemalloc.start()
    Link(here.link).block(0, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1 <= (memory.worker_bytes(here.link, here.detectors[0], here.detection) - 250e6) / peak < 6


def test_a_prediction_needs_no_codebook(limit):
    limit(2)
    assert load({}, set=HUGE, simulate=False).points
    with pytest.raises(InputError, match="GB of memory"):
        load({}, set=HUGE)


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize(
    ("line", "folder", "names"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        ("4:memory:/docker/1", "memory", ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")),
    ],
)
def test_the_limit_of_a_control_group_or_its_parent_counts(tmp_path, monkeypatch, line, folder, names):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / folder).mkdir(exist_ok=True)
    files = {names[0]: 900_000_000, names[1]: 800_000_000, "memory.stat": f"anon 1\n{names[2]} 200000000"}
    for name, text in files.items():
        (tmp_path / folder / name).write_text(f"{text}\n")
    (tmp_path / "own").write_text(f"1:cpu:/\n{line}\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    assert 300e6 < memory.available_bytes() <= 550e6  # what is left, and what this process holds
