"""What `detect` found, against a recording's truth."""

from collections import defaultdict

import numpy as np

from otfs_sim.files.recording import Sent
from otfs_sim.studies.statistics import Ratio
from receiver.arrays import Array

COUNTS = {"p_miss": "misses", "p_false_alarm": "false_alarms", "p_packet_loss": "lost_packets", "ber": "bit_errors"}
"""Each rate, and what it counts."""


class Marker:
    def __init__(self, active: Array, sent: Sent | None) -> None:
        self.active, self.sent, self.false_packets = active, sent, 0
        self.ratios: dict[str, Ratio] = defaultdict(Ratio)

    def add(self, first: int, frames: int, rows: Array) -> None:
        truth = self.active[first : first + frames]
        place = np.full(truth.shape, -1)
        place[rows["frame"] - first, rows["preamble"]] = np.arange(len(rows))
        self.ratios["p_miss"].add((truth & (place < 0)).sum(axis=1), truth.sum(axis=1))
        self.ratios["p_false_alarm"].add((~truth & (place >= 0)).sum(axis=1), (~truth).sum(axis=1))
        if self.sent is None:
            return
        users = slice(*np.searchsorted(self.sent.frame, [first, first + frames]))
        frame, sent = self.sent.frame[users] - first, self.sent.bits[users]
        row = place[frame, self.sent.preamble[users]]
        # As in a run, a missed user's bits count as coin tosses.
        seen, wrong, delivered = row >= 0, np.full(len(row), sent.shape[1] / 2), np.zeros(len(row), bool)
        wrong[seen] = np.count_nonzero(rows["bits"][row[seen]] != sent[seen], axis=1)
        delivered[seen] = rows["checked"][row[seen]] & (wrong[seen] == 0)
        self.false_packets += int(rows["checked"].sum()) - len(set(row[delivered]))
        counts = np.bincount(frame, minlength=frames)
        self.ratios["p_packet_loss"].add(np.bincount(frame[~delivered], minlength=frames), counts)
        self.ratios["ber"].add(np.bincount(frame, wrong, frames), counts * sent.shape[1])

    def scores(self) -> dict[str, float | None]:
        scores: dict[str, float | None] = {COUNTS[name]: int(ratio.numerator) for name, ratio in self.ratios.items()}
        for name, ratio in self.ratios.items():
            scores |= ratio.rate().columns(name)
        return scores | ({} if self.sent is None else {"false_packets": self.false_packets})
