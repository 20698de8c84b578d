"""What a waveform costs beside `otfs`, and whether the correlator keeps up with the PRACH."""

import time
from collections.abc import Callable, Iterator

from otfs_sim.link.frames import Link
from otfs_sim.scenario.load import load
from otfs_sim.scoring.scorer import Scorer, prepare

WAVEFORMS = {
    **{name: {"frame.waveform": name} for name in ("cp-otfs", "zp-otfs", "ofdm", "afdm")},
    **{
        f"zak-otfs, {name}": {"frame.waveform": "zak-otfs", "frame.pulse": name} for name in ("sinc", "rrc", "gaussian")
    },
}


def prepared(scenario: str, detector: str, values: dict) -> tuple[Scorer, Link]:
    (point,) = load(scenario, set=values, detectors=[detector]).points
    return prepare(point.link, point.detectors[0], point.detection), Link(point.link)


def seconds_a_frame(link: Link, frames: int, action: Callable[[int], object]) -> float:
    """`action` takes a block's index."""
    action(0)
    start = time.process_time()
    for block in range(frames // link.block_size):
        action(block)
    return (time.process_time() - start) / frames


def seconds_a_sample(values: dict) -> float:
    """To draw, detect and score."""
    receiver, link = prepared("high-speed-train", "mixture", {"users.active": 20} | values)
    return seconds_a_frame(link, 20, lambda block: receiver.score(link.block(1, block))) / link.settings.frame.samples


def measure() -> Iterator[tuple[str, float, str, float]]:
    otfs = seconds_a_sample({})
    for name, values in WAVEFORMS.items():
        yield f"mixture on {name}: times otfs, for as many samples", seconds_a_sample(values) / otfs, "<=", 2
    for channel in ("AWGN", "TDLC300"):
        row = {"prach.format": "0", "channel.model": channel, "users.active": 1, "conformance.margin_db": 0}
        receiver, link = prepared("nr-prach-conformance", "correlator", row)
        blocks = [link.block(1, block).y for block in range(500 // link.block_size)]
        seconds = seconds_a_frame(link, 500, lambda block, r=receiver, y=blocks: r.detect_samples(y[block]))
        yield f"correlator on PRACH format 0, 2 antennas, {channel}: ms a frame", 1e3 * seconds, "<=", 1
