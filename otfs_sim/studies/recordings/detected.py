"""What `detect` found: a row for each detection, and scores where the truth is known."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from rich import box
from rich.table import Table
from rich.text import Text

from otfs_sim.files.outputs import drafts
from otfs_sim.studies.recordings.images import FAINT_DB
from otfs_sim.studies.recordings.scores import COUNTS, Marker
from otfs_sim.studies.statistics import Interval
from receiver.arrays import Array

SHOWN_ROWS = 24
DECIMALS = {"score": 1, "power_db": 1, "delay_us": 2, "angle_deg": 1, "elevation_deg": 1}
NO_PATHS = np.empty(0, [("frame", int), ("preamble", int)])


class Part(NamedTuple):
    """What some consecutive frames gave."""

    first: int
    rows: Array
    """Structured, with `frame` counted from the start of the recording."""
    diverged: Array
    """(B,) booleans."""
    paths: Array = NO_PATHS
    images: int = 0
    """How many detections were left out as a radio's images of stronger ones."""


@dataclass(frozen=True)
class Detected:
    title: str
    rows: Array = field(repr=False)
    """A structured array with the CSV's columns. It is kept on disk, so that a long capture needs no memory."""
    paths: Array = field(repr=False)
    """The same with a row for each path of each detection: on an array, from `paths`, or if they were asked for."""
    frames: int
    diverged: int
    """How many frames did. Nothing is detected in them."""
    scores: dict[str, float | None]
    """misses, false_alarms, and p_miss and p_false_alarm with their 95% limits. With sent bits also lost_packets,
    bit_errors, false_packets, p_packet_loss and ber. Empty without the truth."""
    notes: tuple[str, ...] = ()

    @classmethod
    def gather(cls, title: str, parts: Iterable[Part], marker: Marker | None, notes: Iterable[str]) -> "Detected":
        frames, diverged, images = 0, 0, 0
        with tempfile.TemporaryFile() as spool, tempfile.TemporaryFile() as path_spool:
            for first, rows, failed, paths, left_out in parts:
                spool.write(rows.tobytes())
                path_spool.write(paths.tobytes())
                if marker:
                    marker.add(first, len(failed), rows)
                frames, diverged, images = frames + len(failed), diverged + int(failed.sum()), images + left_out
            tables = _mapped(spool, rows), _mapped(path_spool, paths)
        if images:
            why = f"{FAINT_DB} dB or more below a preamble that it resembles, as a radio's image of that one would be"
            notes = [*notes, f"Left out {counted(images, 'detection')}, each {why}."]
        return cls(title, *tables, frames, diverged, marker.scores() if marker else {}, tuple(notes))

    def __rich_console__(self, *_: object) -> Iterator[Text | Table]:
        yield Text(f"{self.title}: {counted(len(self.rows), 'detection')}")
        if len(self.rows):
            table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
            names = [name for name in self.rows.dtype.names or () if name != "bits"]
            for name in names:
                table.add_column(name, justify="right")
            for row in self.rows[:SHOWN_ROWS]:
                table.add_row(*(f"{row[name]:z.{DECIMALS.get(name, 0)}f}" for name in names))
            yield table
        if len(self.rows) > SHOWN_ROWS:
            yield Text(f"The first {SHOWN_ROWS} are shown.")
        for rate, count in COUNTS.items():
            value, low, high = Interval(*(self.scores.get(rate + end) for end in ("", "_low", "_high")))
            if value is not None:
                limits = f" (95%: {low:.2g} to {high:.2g})" if self.frames > 1 else ""
                yield Text(
                    f"{count.replace('_', ' ').capitalize()}: {self.scores[count]}, {rate} = {value:.3g}{limits}"
                )
        if self.scores.get("false_packets"):
            yield Text(f"False packets: {self.scores['false_packets']}")
        if self.diverged:
            yield Text(f"The detector diverged on {counted(self.diverged, 'frame')}, where nothing is detected.")
        yield from map(Text, self.notes)


def _mapped(spool: IO[bytes], like: Array) -> Array:
    spool.flush()
    return np.memmap(spool, like.dtype, "c").view(np.ndarray) if spool.tell() else like


def saved(parts: Iterable[Part], table: str, path: Path) -> Iterator[Part]:
    """Pass the parts on, writing their `rows` or `paths` to a CSV file that appears after the last."""
    with drafts(path) as scratch, (scratch / path.name).open("w") as file:
        for index, part in enumerate(parts):
            rows = getattr(part, table)
            names = rows.dtype.names
            file.write("" if index else ",".join(names) + "\n")
            file.writelines(",".join(row) + "\n" for row in zip(*(_cells(rows[name]) for name in names), strict=True))
            yield part


def _cells(column: Array) -> list[str]:
    if column.ndim == 2:  # bits, which a spreadsheet would otherwise round as a number
        return ["0b" + (row + ord("0")).tobytes().decode() for row in column]
    if column.dtype.kind == "f":
        return ["" if math.isnan(value) else f"{value:.7g}" for value in column.tolist()]  # undefined is empty
    return [*map(str, column.astype(int).tolist())]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
