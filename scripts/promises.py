"""Draw links at random, and list each that breaks one of the product's promises: promises.py [--links N] [--seed S].

- False alarms are at most twice the target, also at another load and SNR than the detector was prepared for.
- Neither misses nor NMSE get worse with more SNR, or with more antennas.
- A predicted NMSE is within 1 dB of the simulated one, unless it is left empty.

A link that seems to break one is run again on more, fresh frames. That run is judged at 1% over the whole list.
The script exits with 1 if any promise is broken.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy is imported

import numpy as np
from scipy.special import ndtri

from otfs_sim.link import Link
from otfs_sim.scenario.load import load
from otfs_sim.scoring.scorer import Scorer, prepare
from receiver.arrays import Array
from receiver.detectors.kinds import KINDS
from receiver.errors import InputError

TARGET, IDLE_SCORES, SUSPECT, REPEAT = 0.01, 1500, 1.6, 6
Keys = dict[str, Any]


def draw_link(rng: np.random.Generator) -> tuple[Keys, str, Keys]:
    """A link's keys, a detector, and another load and SNR for the same detector to meet."""

    def pick(*values: Any) -> Any:
        return values[rng.integers(len(values))]

    (delays, dopplers), count = pick((16, 4), (16, 8), (32, 4), (32, 8)), pick(32, 64, 128)
    keys: Keys = {"frame.delay_bins": delays, "frame.doppler_bins": dopplers, "preambles.count": count}
    channel = pick("grid", "grid", "flat", "EVA", "Veh-A", "TDL-D", "AWGN", "CDL-C")
    if channel in ("grid", "flat"):
        taps = (1, 1) if channel == "flat" else (pick(2, 4), pick(1, 3))
        keys |= {"channel.delay_taps": taps[0], "channel.doppler_taps": taps[1], "channel.paths": min(2, taps[0])}
    else:
        keys |= {"channel.model": channel, "channel.cell_radius_m": pick(0, 300)}
        keys |= {} if channel == "AWGN" else {"channel.speed_kmh": pick(3, 120, 500)}
    family = pick("qpsk", "gaussian", "zadoff-chu", "zadoff-chu", "matrix" if channel in ("grid", "flat") else "qpsk")
    if family != "matrix":
        keys |= {"preambles.family": family, "preambles.domain": pick("delay-doppler", "time")}
        keys["frame.waveform"] = pick("otfs", "otfs", "otfs", "cp-otfs", "zp-otfs", "ofdm", "afdm", "zak-otfs")
    if family == "zadoff-chu":
        keys["preambles.shifts_per_root"] = pick(1, 4, 8)
    keys["link.antennas"] = antennas = pick(1, 1, 1, 2, 2, 4, 8, 16, 48)
    if antennas > 1:
        keys |= pick({}, {}, {"link.antenna_correlation": 0.7}, {"link.array": "line"}, {"link.array": "planar"})
    users = [1, 3, count // 16, count // 8, count // 5]
    keys |= {"users.active": pick(*users), "link.snr_db": pick(-12, -6, 0, 10, 20), "detection.false_alarm": TARGET}
    keys |= pick({}, {}, {"users.power_spread_db": 20}, {"users.arrivals": "poisson", "users.choice": "random"})
    if keys.get("channel.cell_radius_m"):
        keys |= pick({}, {"users.path_loss_exponent": 3.76, "detection.known_gains": pick(True, False)})
    detector = pick(*(name for name, kind in KINDS.items() if not kind.told), "sgl", "bayes")
    return keys, detector, {"users.active": pick(0, *users), "link.snr_db": pick(-10, 5, 20, 30)}


class Estimate(NamedTuple):
    value: float
    error: float

    @classmethod
    def of(cls, parts: Array, wholes: Array, least: float = 0.0) -> "Estimate":
        """A ratio of sums over frames. `least` is a floor on the variance of the first sum."""
        whole = max(wholes.sum(), 1e-30)
        ratio = parts.sum() / whole
        return cls(ratio, max(np.sum((parts - ratio * wholes) ** 2), least, 1e-60) ** 0.5 / whole)

    def above(self, other: "Estimate") -> float:
        """In standard errors."""
        return (self.value - other.value) / np.hypot(self.error, other.error)


def promises(keys: Keys, detector: str, elsewhere: Keys) -> dict[str, Callable[[int, int], tuple[float, str]]]:
    """Each takes a seed and a multiple of the usual frames, and gives how far it is broken, in standard errors."""

    @cache
    def prepared(**changes: Any) -> Scorer:
        (point,) = load({}, set=keys | changes, detectors=[detector]).points
        return prepare(point.link, point.detectors[0], point.detection)

    @cache
    def records(seed: int, times: int, **changes: Any) -> Array:
        scorer = prepared(**changes)
        link: Link = scorer.view.link
        blocks = -(-times * max(IDLE_SCORES // keys["preambles.count"], 20) // link.block_size)
        return np.concatenate([scorer.score(link.block(seed, block)) for block in range(blocks)])

    def false_alarms(changes: Keys, seed: int, times: int) -> tuple[float, str]:
        seen = records(seed, times, **changes)
        rate = Estimate.of(seen["false_alarms"], seen["idle"], 2 * TARGET * seen["idle"].sum())
        return rate.above(Estimate(2 * TARGET, 0)), f"{rate.value / TARGET:.1f} times the target"

    def no_worse(changes: Keys, part: str, whole: str, seed: int, times: int) -> tuple[float, str]:
        runs = records(seed, times), records(seed, times, **changes)
        before, after = (Estimate.of(each[part], each[whole], least=part == "misses") for each in runs)
        return after.above(before), f"{before.value:.3g} becomes {after.value:.3g}"

    def predicted(seed: int, times: int) -> tuple[float, str]:
        expected, seen = float(prepared().prediction()["nmse"][0]), records(seed, times)
        nmse = Estimate.of(seen["error"], seen["energy"])
        if np.isnan(expected):
            return 0.0, "empty"
        beyond = abs(np.log(nmse.value / expected)) - np.log(10) / 10
        return beyond * nmse.value / nmse.error, f"{10 * np.log10(expected):.1f} dB for {10 * np.log10(nmse.value):.1f}"

    assumed = {f"detectors.{detector}.assume.{key}": keys[key] for key in elsewhere}
    more = {"SNR": {"link.snr_db": keys["link.snr_db"] + 15}, "antennas": {"link.antennas": 2 * keys["link.antennas"]}}
    return {
        "false alarms": partial(false_alarms, {}),
        f"false alarms at {elsewhere}": partial(false_alarms, elsewhere | assumed),
        **{f"false alarms with more {name}": partial(false_alarms, changes) for name, changes in more.items()},
        **{f"misses with more {name}": partial(no_worse, changes, "misses", "used") for name, changes in more.items()},
        **{f"NMSE with more {name}": partial(no_worse, changes, "error", "energy") for name, changes in more.items()},
        "predicted NMSE": predicted,
    }


def valid_link(seed: int, index: int) -> tuple[Keys, str, Keys]:
    rng = np.random.default_rng([seed, index])
    while True:
        keys, detector, elsewhere = draw_link(rng)
        try:
            load({}, set=keys, detectors=[detector])
        except InputError:
            continue
        return keys, detector, elsewhere


def broken(seed: int, indices: range, links: int) -> Iterator[str]:
    """A report on each promise that these links break, as part of a list of `links`."""
    for index in indices:
        keys, detector, elsewhere = valid_link(seed, index)
        checks = promises(keys, detector, elsewhere)
        for name, check in checks.items():
            if check(1, 1)[0] > SUSPECT and (again := check(2, REPEAT))[0] > -ndtri(0.01 / (links * len(checks))):
                settings = " ".join(f"{key}={value}" for key, value in keys.items())
                repeat = f"python scripts/promises.py --seed {seed} --links {links} --first {index} --last {index}"
                yield f"{detector}, {name}: {again[1]}\n    {settings}\n    {repeat}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"links": 300, "seed": 1, "first": 0, "last": sys.maxsize}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    indices, count = range(given.first, min(given.last + 1, given.links)), 0
    for report in broken(given.seed, indices, given.links):
        print(report, flush=True)
        count += 1
    print(f"{count} broken promises on {len(indices)} links")
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main())
