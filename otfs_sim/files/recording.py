"""A user's files, read and checked: the samples, and the preambles and truth that come with them."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from otfs_sim.files import sigmf
from otfs_sim.files.arrays import READERS, ArrayFile, dimensions, finite, read_array
from otfs_sim.files.capture import Capture, Stream
from otfs_sim.files.layout import Hints, array_stream
from otfs_sim.files.preambles import as_preambles
from otfs_sim.files.raw import DATATYPES, raw_file
from otfs_sim.files.tuning import Tuning
from otfs_sim.link.waveforms.frame import Frame
from receiver.arrays import Array
from receiver.errors import InputError, suggestion
from receiver.matrix.normalise import numbers


class Sent(NamedTuple):
    """The packets that were sent, a row for each user, in the order of their frames."""

    frame: Array
    preamble: Array
    bits: Array


@dataclass(frozen=True)
class Recording:
    path: Path
    arrays: ArrayFile
    """The file itself, or the .npz beside a SigMF or raw recording."""
    names: dict[str, str]
    """The user's own name for a variable, by its role."""
    tuning: Tuning

    @classmethod
    def open(
        cls, path: Path, variables: Mapping[str, str] | Iterable[str], roles: Iterable[str], tuning: Tuning
    ) -> "Recording":
        """`variables` is {"received": "rx"} or ["received=rx"]."""
        if tuning.datatype or sigmf.suffix(path):
            beside = sigmf.files(path)[0] if sigmf.suffix(path) else path.parent / f"{path.stem}.npz"
            arrays = ArrayFile.open(beside) if beside != path and beside.exists() else ArrayFile(beside, {})
        elif path.suffix.lower() in READERS:
            arrays = ArrayFile.open(path)
        elif not path.exists():
            raise InputError(f"there is no file {path}")
        else:
            raise InputError(
                f"{path} is not a recording that describes itself ({', '.join([*READERS, *sigmf.SUFFIXES])}). "
                f"If it holds raw samples, give their --datatype: {', '.join(DATATYPES)}"
            )
        if not isinstance(variables, Mapping):
            pairs = (text.partition("=") for text in ([variables] if isinstance(variables, str) else variables))
            variables = {role: name for role, _, name in pairs}
        for role, name in variables.items():
            if not name:
                raise InputError(f"--variable takes ROLE=NAME, such as {next(iter(roles))}={role}")
            if role not in roles:
                raise InputError(f"--variable {role}={name}: {role} is not a role here; {suggestion(role, roles)}")
        return cls(path, arrays, dict(variables), tuning)

    @property
    def files(self) -> list[Path]:
        return sigmf.files(self.path) if sigmf.suffix(self.path) else [self.path, self.arrays.path]

    def name(self, role: str) -> str | None:
        return self.names.get(role, role if role in self.arrays and role not in self.names.values() else None)

    def number(self, name: str) -> float | None:
        """The variable of this name, if it is one real number."""
        if math.prod(getattr(self.arrays.variables.get(name), "shape", (0,))) != 1:
            return None
        value = float(finite(self.arrays[name], f"{name} in {self.arrays.path}").real.item())
        return int(value) if value.is_integer() else value

    def capture(self, frame: Frame, antennas: Collection[int], groups: int) -> tuple[Capture, list[str]]:
        """The frames, and what the user should know about them. `antennas` are those that the scenario states."""
        stream, notes = self._stream(frame, Hints(antennas, self._frames_of_truth(groups)))
        capture = Capture(stream, self.tuning.cut(frame, stream.name, stream.rate_hz))
        return capture, self.tuning.notes(frame, stream, capture.cut) + capture.notes + notes

    def _stream(self, frame: Frame, hints: Hints) -> tuple[Stream, list[str]]:
        if datatype := self.tuning.datatype:
            doubt = not self.tuning.channels and max(hints.antennas, default=1) > 1
            notes = ["The raw file is read as one antenna. For several, side by side, give --channels."] * doubt
            return raw_file(self.path, datatype, self.tuning.channels or 1), notes
        if sigmf.suffix(self.path):
            return sigmf.read(self.path, self.names.get("received"))
        hint = "For A and y, use --group-size" if "A" in self.arrays else "Name it with --variable received=NAME"
        name = self.name("received") or self.arrays.choose("received", f". {hint}")
        what = f"{name} in {self.path}"
        return array_stream(self.arrays[name], what, self.tuning.cut(frame, what), hints), []

    def _frames_of_truth(self, groups: int) -> list[int]:
        shape = getattr(self.arrays.variables.get(self.name("active") or ""), "shape", ())
        return [math.prod(shape) // groups] if groups in shape else []

    def preambles(self, frame: Frame, other: Path | Array | None) -> Array | None:
        """(G, M, N) or (G, samples): the other ones if there are any, or else the recording's own."""
        if isinstance(other, Path):
            array, what = read_array(other, self.names.get("preambles", "preambles")), f"the preambles in {other}"
        elif other is not None:
            array, what = numbers("preambles", other), "preambles"
        elif own := self.name("preambles"):
            what = f"{own} in {self.arrays.path}"
            array = finite(self.arrays[own], what)
        else:
            return None
        return as_preambles(array, what, frame.delay_bins, frame.doppler_bins, frame.samples)

    def active(self, frames: int, groups: int) -> tuple[Array | None, list[str]]:
        """(frames, G) booleans, if the file has the truth."""
        if not (name := self.name("active")):
            return None, []
        array, what = self.arrays.stored(name), f"{name} in {self.arrays.path}"
        if array.dtype != bool and not np.isin(array, (0, 1)).all():
            raise InputError(f"{what} should hold only 0 and 1, with a column for each preamble")
        for layout in (np.atleast_2d(array), np.atleast_2d(array).T):
            if layout.shape == (frames, groups):
                return layout.astype(bool, copy=False), []
        misfit = f"{what} is {dimensions(array.shape)}, but there are {frames} frames and {groups} preambles"
        if groups in array.shape:  # part of a capture is still worth detecting
            return None, [f"Not scored: {misfit}."]
        raise InputError(misfit)

    def sent(self, active: Array, bits: int) -> Sent | None:
        """The packets, if the file has them. Without `senders`, their rows follow the ones in `active`."""
        if not (name := self.name("bits")) or not active.any():
            return None
        own, rows = self.name("senders"), np.atleast_2d(self.arrays.stored(name))
        senders = np.atleast_2d(self.arrays[own].real) if own else np.argwhere(active)
        if senders.shape[1:] != (2,) or not np.array_equal(np.unique(senders, axis=0), np.argwhere(active)):
            raise InputError(f"{own} in {self.arrays.path} should hold the frame and preamble of each active user")
        if rows.shape != (len(senders), bits) or not np.isin(rows, (0, 1)).all():
            raise InputError(
                f"{name} in {self.arrays.path} is {dimensions(rows.shape)}, but should hold zeros and ones for "
                f"{len(senders)} users, with payload.bits = {bits} in each row"
            )
        order = np.argsort(senders[:, 0], kind="stable")
        return Sent(senders[order, 0].astype(int), senders[order, 1].astype(int), rows[order].astype(np.uint8))
