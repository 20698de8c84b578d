"""Frame rates on one core, each as a ratio to a yardstick timed beside it."""

import time
from collections.abc import Iterator

from benchmarks.textbook import seconds_a_frame

import otfs_sim
from otfs_sim.link.frames import Link
from otfs_sim.scenario.load import load
from otfs_sim.scoring.scorer import prepare


def our_frame(scenario: str, detector: str, values: dict, blocks: int) -> float:
    """Seconds to draw, detect and score a frame, once the detector is prepared."""
    (point,) = load(scenario, set=values, detectors=[detector]).points
    receiver, link = prepare(point.link, point.detectors[0], point.detection), Link(point.link)
    receiver.score(link.block(0, 0))
    start = time.perf_counter()
    for block in range(blocks):
        receiver.score(link.block(1, block))
    return (time.perf_counter() - start) / (blocks * link.block_size)


def measure() -> Iterator[tuple[str, float, str, float]]:
    fixed = {"users.active": 40, "link.snr_db": 0, "detectors.sgl.iterations": 20, "detectors.sgl.tolerance": 0}
    ours = our_frame("massive-access", "sgl", fixed, 40)
    yield "Gaussian sensing, 20 iterations: times the yardstick", seconds_a_frame("gaussian", 4) / ours, ">=", 80
    ours = our_frame("massive-access", "sgl", fixed | {"link.sensing": "otfs"}, 40)
    yardstick = seconds_a_frame("otfs", 8)
    yield "OTFS sensing, 20 iterations: times the yardstick", yardstick / ours, ">=", 10
    ours = our_frame("high-speed-train", "mixture", {"users.active": 80}, 8)
    yield "mixture at 80 users: times the OTFS yardstick", yardstick / ours, ">=", 4
    yardstick, start = seconds_a_frame("paper", 40), time.perf_counter()
    stopped = otfs_sim.run("paper-fig2", jobs=1).rows
    ours = time.perf_counter() - start
    yardstick = (yardstick + seconds_a_frame("paper", 40)) / 2  # on both sides, since a machine's speed drifts
    yield "paper-fig2, 5,600 solves: times the yardstick", 5600 * yardstick / ours, ">=", 10
    whole = otfs_sim.run("paper-fig2", set={f"detectors.{row['detector']}.tolerance": 0 for row in stopped}).rows
    moved = max(abs(early["nmse_db"] - late["nmse_db"]) for early, late in zip(stopped, whole, strict=True))
    yield "the most that stopping early moves its NMSE, dB", moved, "<=", 0.05
