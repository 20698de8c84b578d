"""The users that `paths` serves, and how long it takes over them."""

import time
from collections.abc import Iterator

import numpy as np
from benchmarks.commands import command

from otfs_sim.link import Link
from otfs_sim.scenario.load import load
from otfs_sim.scoring.scorer import prepare

PATHS = "--jobs 1 --detector paths"


def measure() -> Iterator[tuple[str, float, str, float]]:
    (row,) = command(f"run array-train {PATHS} --set users.active=200 --trials 40")[2]
    yield "paths on array-train with 200 users: miss rate", float(row["p_miss"]), "<=", 0.01
    yield "its false alarms", float(row["p_false_alarm"]), "<=", 0.002
    yield "its s a frame", float(row["ms_per_frame"]) / 1e3, "<=", 3
    (row,) = command(f"run high-speed-train {PATHS} --set users.active=72 --trials 200")[2]
    yield "paths on high-speed-train with 72 users: miss rate", float(row["p_miss"]), "<=", 0.01
    # At a load of its own, so that no preparation is found in the cache.
    start = time.perf_counter()
    (point,) = load("high-speed-train", set={"users.active": 71}, detectors=["paths"]).points
    prepare(point.link, point.detectors[0], point.detection).score(Link(point.link).draw(np.random.SeedSequence(1), 1))
    yield "its preparation and one frame, s", time.perf_counter() - start, "", 0
    whole = command(f"run high-speed-train {PATHS} --set users.active=70 --trials 1")[0]
    yield "its first result through the command line, s", whole, "<=", 3
