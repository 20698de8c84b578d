"""What `detect` found: a row for each detection, and scores where the truth is known."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich import box
from rich.table import Table
from rich.text import Text

from otfs_sim.files.outputs import drafts
from otfs_sim.studies.statistics import Interval, Ratio
from receiver.arrays import Array

SHOWN_ROWS = 24
DECIMALS = {"frame": 0, "preamble": 0, "score": 1, "power_db": 1, "delay_us": 2, "doppler_hz": 0}


class Part(NamedTuple):
    """What some consecutive frames gave."""

    first: int
    rows: Array
    """Structured, with `frame` counted from the start of the recording."""
    diverged: Array
    """(B,) booleans."""


@dataclass(frozen=True)
class Detected:
    title: str
    rows: Array = field(repr=False)
    """A structured array with the CSV's columns. It is kept on disk, so that a long capture needs no memory."""
    frames: int
    diverged: int
    """How many frames did. Nothing is detected in them."""
    scores: dict[str, float | None]
    """misses, false_alarms, and p_miss and p_false_alarm with their 95% limits. Empty without the truth."""
    notes: tuple[str, ...] = ()

    @classmethod
    def gather(cls, title: str, parts: Iterable[Part], active: Array | None, notes: Iterable[str]) -> "Detected":
        misses, false_alarms, frames, diverged = Ratio(), Ratio(), 0, 0
        with tempfile.TemporaryFile() as spool:
            for first, rows, failed in parts:
                spool.write(rows.tobytes())
                if active is not None:
                    truth = active[first : first + len(failed)]
                    found = np.zeros_like(truth)
                    found[rows["frame"] - first, rows["preamble"]] = True
                    misses.add((truth & ~found).sum(axis=1), truth.sum(axis=1))
                    false_alarms.add((found & ~truth).sum(axis=1), (~truth).sum(axis=1))
                frames, diverged = frames + len(failed), diverged + int(failed.sum())
            spool.flush()
            every = np.memmap(spool, rows.dtype, "c").view(np.ndarray) if spool.tell() else rows
        scores: dict[str, float | None] = {}
        if active is not None:
            scores = {"misses": int(misses.numerator), "false_alarms": int(false_alarms.numerator)}
            scores |= misses.rate().columns("p_miss") | false_alarms.rate().columns("p_false_alarm")
        return cls(title, every, frames, diverged, scores, tuple(notes))

    def __rich_console__(self, *_: object) -> Iterator[Text | Table]:
        yield Text(f"{self.title}: {counted(len(self.rows), 'detection')}")
        if len(self.rows):
            table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
            for name in self.rows.dtype.names or ():
                table.add_column(name, justify="right")
            for row in self.rows[:SHOWN_ROWS]:
                table.add_row(*(f"{row[name]:z.{DECIMALS[name]}f}" for name in row.dtype.names))
            yield table
        if len(self.rows) > SHOWN_ROWS:
            yield Text(f"The first {SHOWN_ROWS} are shown.")
        for words, count, rate in (("Misses", "misses", "p_miss"), ("False alarms", "false_alarms", "p_false_alarm")):
            value, low, high = Interval(*(self.scores.get(rate + end) for end in ("", "_low", "_high")))
            if value is not None:
                limits = f" (95%: {low:.2g} to {high:.2g})" if self.frames > 1 else ""
                yield Text(f"{words}: {self.scores[count]}, {rate} = {value:.3g}{limits}")
        if self.diverged:
            yield Text(f"The detector diverged on {counted(self.diverged, 'frame')}, where nothing is detected.")
        yield from map(Text, self.notes)


def saved(parts: Iterable[Part], path: Path) -> Iterator[Part]:
    """Pass the parts on, writing their rows to a CSV file that appears after the last."""
    with drafts(path) as scratch, (scratch / path.name).open("w") as file:
        for index, part in enumerate(parts):
            names = part.rows.dtype.names or ()
            line = ",".join("%d" if part.rows.dtype[name].kind == "i" else "%.7g" for name in names) + "\n"
            file.write("" if index else ",".join(names) + "\n")
            file.writelines((line % row).replace("nan", "") for row in part.rows.tolist())  # undefined is empty
            yield part


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
