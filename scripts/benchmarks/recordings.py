"""Whether `detect` keeps its memory flat on a long SigMF capture, and keeps up with `run` on all cores."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

import otfs_sim

SCENARIO, POINT = "massive-access", ["link.sensing=otfs", "users.active=20"]
SHORT, LONG = 1000, 5000


def peak_bytes(path: Path) -> int:
    """Resident memory of the command, with all of its work in one process."""
    options = ["--scenario", SCENARIO, *(f"--set={change}" for change in POINT), "--jobs=1", f"--out={path}.csv"]
    process = psutil.Popen([sys.executable, "-m", "otfs_sim", "detect", path, *options], stdout=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return peak


def frame_rate(work: Callable[[int], object]) -> float:
    """Frames a second between the two lengths, which leaves out start-up and preparation."""
    seconds = []
    for frames in (SHORT, LONG):
        start = time.perf_counter()
        work(frames)
        seconds.append(time.perf_counter() - start)
    return (LONG - SHORT) / (seconds[1] - seconds[0])


def measure() -> Iterator[tuple[str, float, str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        paths = {frames: Path(folder, f"{frames}.sigmf-meta") for frames in (SHORT, LONG)}
        for frames, path in paths.items():
            otfs_sim.export(SCENARIO, path, set=POINT, trials=frames)
        peak_bytes(paths[SHORT])  # so that both find the detector in the cache
        growth = peak_bytes(paths[LONG]) / peak_bytes(paths[SHORT])
        yield f"detect: peak memory on {LONG} SigMF frames over that on {SHORT}", growth, "<=", 1.05

        def run(frames: int) -> None:
            otfs_sim.run(SCENARIO, set=POINT, detectors="sgl", trials=frames, progress=False)

        def detect(frames: int) -> None:
            otfs_sim.detect(paths[frames], scenario=SCENARIO, set=POINT, out=Path(folder, "found.csv"))

        yield "detect: frame rate over run's, on all cores", frame_rate(detect) / frame_rate(run), ">=", 0.8
