"""Start-up times and the largest problems, through the command line."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path


def command(line: str, cache: str | None = None) -> tuple[float, float, list[dict[str, str]]]:
    """Seconds, peak megabytes, and the rows of results.csv. The cache is cold unless one is named."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, "-m", "otfs_sim", *line.split()],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"OTFS_SIM_CACHE": cache or f"{folder}/cache"},
        )
        _, status, usage = os.wait4(child.pid, 0)
        elapsed = time.perf_counter() - start
        if status:
            raise RuntimeError(f"otfs-sim {line} failed")
        files = Path(folder).glob("results/*/results.csv")
        rows = [row for file in files for row in csv.DictReader(file.read_text("utf-8-sig").splitlines())]
    return elapsed, usage.ru_maxrss / 1024, rows


def settings(values: str) -> str:
    return "".join(f" --set {value}" for value in values.split())


def measure() -> Iterator[tuple[str, float, str, float]]:
    yield "--help, s", command("--help")[0], "<=", 0.5
    yield "list, s", command("list")[0], "<=", 0.5
    yield "massive-access in one process, MB", command("run --jobs 1")[1], "<=", 500
    yield "predict massive-access, s", command("predict massive-access")[0], "<=", 5
    one = "run --jobs 1 --detector sgl --trials 2"
    _, memory, (row,) = command(
        one
        + settings("frame.delay_bins=1024 frame.doppler_bins=100 preambles.count=25600 users.active=4000")
        + settings("link.snr_db=-20 detectors.sgl.iterations=20 detectors.sgl.tolerance=0")
    )
    yield "a million unknowns, s a frame", float(row["ms_per_frame"]) / 1e3, "<=", 5
    yield "a million unknowns, MB", memory, "<=", 2000
    large = settings(
        "frame.delay_bins=512 frame.doppler_bins=32 preambles.count=1024 users.active=200 link.sensing=otfs"
    )
    yield "512x32 OTFS frame with 1,024 preambles, MB", command(one + large)[1], "<=", 2000
