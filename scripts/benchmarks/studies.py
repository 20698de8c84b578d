"""What the runner and the store cost. Each function yields (name, measured, comparison, target)."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import psutil

import otfs_sim
from otfs_sim.engine.requests import Request
from otfs_sim.engine.runner import Runner
from otfs_sim.engine.store import Store
from otfs_sim.reception.preparation import Receiver
from otfs_sim.scenario.load import load
from otfs_sim.studies.jobs import LinkJob
from otfs_sim.studies.scores import Scores
from receiver.arrays import Array

Lines = Iterator[tuple[str, float, str, float]]

SMALL = {
    "frame": {"delay_bins": 16, "doppler_bins": 4},
    "preambles": {"count": 32},
    "users": {"active": 4},
    "channel": {"delay_taps": 2, "doppler_taps": 1, "paths": 1},
    "detection": {"false_alarm": 0.05},
    "detectors": {"lasso": {"alpha_element": 1.3, "iterations": 8}},
}
"""Frames so cheap that whatever the runner keeps of them would show."""


class TimedJob(LinkJob):
    seconds: ClassVar[list[float]] = []

    def run(self, prepared: Receiver, block: int) -> Array:
        start = time.perf_counter()
        records = super().run(prepared, block)
        self.seconds.append(time.perf_counter() - start)
        return records


def study_seconds(kind: type[LinkJob], jobs: int, frames: int) -> float:
    """To simulate, store, read back and sum frames of massive-access at 40 users, once the workers have started."""
    [point] = load("massive-access", set={"users.active": 40}, detectors="sgl").points
    warm_up, job = LinkJob(point, point.detectors[0], seed=0), kind(point, point.detectors[0], seed=1)
    with tempfile.TemporaryDirectory() as folder, Store(Path(folder, "store")) as store, Runner(store, jobs) as runner:
        runner.run([Request(warm_up, 600)])
        start, scores = time.perf_counter(), Scores()
        for records in runner.run([Request(job, frames)])[0].chunks():
            scores.add(records)
        return time.perf_counter() - start


def workers(frames: int = 3000) -> Lines:
    TimedJob.seconds.clear()
    one = study_seconds(TimedJob, 1, frames)
    yield "runner and store, % of a study's time", 100 * (1 - sum(TimedJob.seconds) / one), "<=", 5
    yield "two workers against one, speed-up", one / study_seconds(LinkJob, 2, frames), ">=", 1.8


def rerun() -> Lines:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "otfs_sim", "run", "massive-access", "--out", folder]
        subprocess.run(command, check=True, capture_output=True)
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        yield "rerun of a finished massive-access, s", time.perf_counter() - start, "<=", 3


def peak_bytes(frames: int) -> int:
    """Of one process that simulates, stores and tabulates. It draws no plots, whose memory would hide the rest."""
    code = f"import otfs_sim; otfs_sim.run({json.dumps(SMALL)}, trials={frames}, jobs=1)"
    peak = 0
    with psutil.Popen([sys.executable, "-c", code]) as process:
        while process.status() != psutil.STATUS_ZOMBIE and process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise RuntimeError(f"the run of {frames} frames failed")
    return peak


def memory() -> Lines:
    yield "peak memory at 100,000 frames over that at 1,000", peak_bytes(100_000) / peak_bytes(1000), "<=", 1.1


def sweep() -> Lines:
    values = {"users.active": list(range(1, 21)), "link.snr_db": [step / 2 - 10 for step in range(50)]}
    with tempfile.TemporaryDirectory() as folder:
        rows = otfs_sim.run(SMALL, set=values, trials=20, out=folder, progress=False).rows
    yield "points finished in a 1,000-point sweep", sum(row["trials"] == 20 for row in rows), ">=", 1000


def measure() -> Lines:
    for lines in (workers, rerun, memory, sweep):
        yield from lines()
