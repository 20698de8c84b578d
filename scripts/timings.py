"""Print the table of docs/performance.md: each detector's cost at three sizes, with 1 and 16 antennas."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tomli_w

LIMIT_S = 30
SIZES = {  # delay bins, Doppler bins, preambles, users
    "8×4": (8, 4, 16, 2),
    "64×16": (64, 16, 256, 20),
    "256×40": (256, 40, 256, 100),
}
DETECTORS = {
    **{name: {"type": name} for name in ("sgl", "lasso", "group-lasso", "real-sgl")},
    **{f"sgl by {solver}": {"type": "sgl", "solver": solver} for solver in ("ista", "fista", "vamp")},
    **{
        name: {"type": name}
        for name in (
            "bayes",
            "mixture",
            "paths",
            "correlator",
            "matched",
            "block-omp",
            "covariance-ml",
            "sbl",
            "oracle",
            "bound",
        )
    },
}


def case(size: str, antennas: int, name: str) -> str:
    """Seconds for the whole command, with a cold cache and on one core / milliseconds a frame."""
    delay_bins, doppler_bins, count, users = SIZES[size]
    scenario = {
        "frame": {"delay_bins": delay_bins, "doppler_bins": doppler_bins},
        "preambles": {"count": count},
        "users": {"active": users},
        "channel": {"model": "Veh-A", "speed_kmh": 120},
        "link": {"antennas": antennas},
        "detectors": {"it": DETECTORS[name]},
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.toml").write_text(tomli_w.dumps(scenario))
        command = [sys.executable, "-m", "otfs_sim", "run", "case.toml", "--trials", "1", "--jobs", "1", "--out", "out"]
        cold, start = os.environ | {"OTFS_SIM_CACHE": str(Path(folder, "cache"))}, time.perf_counter()
        if subprocess.run(command, cwd=folder, env=cold, capture_output=True, timeout=LIMIT_S).returncode:
            return "refused"
        seconds = time.perf_counter() - start
        (row,) = csv.DictReader(Path(folder, "out", "results.csv").read_text("utf-8-sig").splitlines())
    frame = float(row["ms_per_frame"])
    return f"{seconds:.1f} / {frame:.{0 if frame > 10 else 1}f}"


def main() -> None:
    columns = [(size, antennas) for antennas in (1, 16) for size in SIZES]
    print("| Detector |", " | ".join(f"{size}, p = {antennas}" for size, antennas in columns), "|")
    print("|---" * (1 + len(columns)) + "|")
    for name in sys.argv[1:] or DETECTORS:
        cells, slow = [], set()
        for size, antennas in columns:
            try:
                if size in slow or (cells and size != "8×4" and cells[-1].startswith(">")):
                    raise subprocess.TimeoutExpired(name, LIMIT_S)  # a smaller case was too slow already
                cells.append(case(size, antennas, name))
            except subprocess.TimeoutExpired:
                slow.add(size)
                cells.append(f"> {LIMIT_S}")
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
