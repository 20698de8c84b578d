"""How long a user waits for a first result, through the command line and on one core."""

import tempfile
from collections.abc import Iterator

from benchmarks.commands import command

LOOKS = (
    *("massive-access", "massive-mimo", "abstraction-check", "high-speed-train", "leo-satellite", "urban-near-far"),
    *("why-otfs", "paper-fig1", "paper-fig2", "paper-fig2-tuned", "phase-transition"),
)


def measure() -> Iterator[tuple[str, float, str, float]]:
    first = "run high-speed-train --jobs 1 --trials 1 --set users.active=80 --detector mixture"
    with tempfile.TemporaryDirectory() as cache:
        yield "first result of mixture on high-speed-train, cold, s", command(first, cache)[0], "<=", 6
        yield "the same, warm, s", command(first, cache)[0], "<=", 2
    for name in LOOKS:
        yield f"{name} --trials 5, cold, s", command(f"run {name} --jobs 1 --trials 5")[0], "<=", 15
    search = "capacity high-speed-train --miss 0.01 --detector mixture --jobs 1"
    yield "capacity of mixture on high-speed-train, cold, s", command(search)[0], "<=", 60
