"""The access protocol: its speed, its memory, and how well the fast table stands in for the receiver."""

import time
from collections.abc import Iterator

from benchmarks.commands import command, settings

import otfs_sim

BURST = "run rach-3gpp --jobs 1 --trials 1" + settings("access.traffic=beta")


def simulation_seconds(devices: int) -> float:
    start = time.perf_counter()
    otfs_sim.run("rach-3gpp", set={"access.traffic": "beta", "access.devices": devices}, trials=1, jobs=1)
    return time.perf_counter() - start


def measure() -> Iterator[tuple[str, float, str, float]]:
    simulation_seconds(1)  # the imports
    burst = simulation_seconds(30_000)
    yield "30,000-device burst, s", burst, "<=", 2
    yield "300,000 devices, times that", simulation_seconds(300_000) / burst, "<=", 15
    yield "300,000 devices, MB", command(BURST + settings("access.devices=300000"))[1], "<=", 1000
    for name in ("rach-3gpp", "rach-otfs"):
        yield f"{name}, s", command(f"run {name}")[0], "<=", 120

    # A burst just large enough to overload the detector, where an error in the table tells most.
    overload = ["access.duration_s=3", "access.devices=12000", "access.decision=table,receiver"]
    fast, real = otfs_sim.run("rach-otfs", detectors=["sgl"], set=overload, trials=8).rows
    yield "fast table against the receiver, success", abs(fast["success"] - real["success"]), "<=", 0.02
    yield "fast table against the receiver, delay, %", 100 * abs(fast["delay_ms"] / real["delay_ms"] - 1), "<=", 10
