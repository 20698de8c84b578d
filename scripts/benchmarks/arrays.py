"""The users that `paths` serves, and how long it takes over them."""

from collections.abc import Iterator

from benchmarks.commands import command

PATHS = "--jobs 1 --detector paths"


def measure() -> Iterator[tuple[str, float, str, float]]:
    (row,) = command(f"run array-train {PATHS} --set users.active=200 --trials 40")[2]
    yield "paths on array-train with 200 users: miss rate", float(row["p_miss"]), "<=", 0.01
    yield "its false alarms", float(row["p_false_alarm"]), "<=", 0.002
    yield "its s a frame", float(row["ms_per_frame"]) / 1e3, "<=", 3
    (row,) = command(f"run high-speed-train {PATHS} --set users.active=72 --trials 200")[2]
    yield "paths on high-speed-train with 72 users: miss rate", float(row["p_miss"]), "<=", 0.01
    # At a load of its own, so that no preparation is found in the cache.
    yield "its first result, s", command(f"run high-speed-train {PATHS} --set users.active=71 --trials 1")[0], "<=", 3
