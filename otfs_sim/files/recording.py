"""A user's files, read and checked: the samples, and the preambles and truth that come with them."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from otfs_sim.files import sigmf
from otfs_sim.files.arrays import READERS, ArrayFile, dimensions, finite, read_array
from otfs_sim.files.capture import RATE_TOLERANCE, Capture, Cut
from otfs_sim.files.layout import Hints, array_stream
from otfs_sim.files.preambles import as_preambles
from otfs_sim.link.waveforms.frame import Frame
from receiver.arrays import Array
from receiver.errors import InputError, suggestion


@dataclass(frozen=True)
class Recording:
    path: Path
    arrays: ArrayFile
    """The file itself, or the .npz beside a SigMF recording."""
    names: dict[str, str]
    """The user's own name for a variable, by its role."""

    @classmethod
    def open(cls, path: Path, variables: Mapping[str, str] | Iterable[str], roles: Iterable[str]) -> "Recording":
        """`variables` is {"received": "rx"} or ["received=rx"]."""
        if not sigmf.suffix(path) and path.suffix.lower() not in READERS:
            raise InputError(
                f"{path} is not a recording: the name must end in {', '.join([*READERS, *sigmf.SUFFIXES])}"
            )
        source = sigmf.files(path)[0] if sigmf.suffix(path) else path
        arrays = ArrayFile.open(source) if source == path or source.exists() else ArrayFile(source, {})
        if not isinstance(variables, Mapping):
            pairs = (text.partition("=") for text in ([variables] if isinstance(variables, str) else variables))
            variables = {role: name for role, _, name in pairs}
        for role, name in variables.items():
            if not name:
                raise InputError(f"--variable takes ROLE=NAME, such as {next(iter(roles))}={role}")
            if role not in roles:
                raise InputError(f"--variable {role}={name}: {role} is not a role here; {suggestion(role, roles)}")
        return cls(path, arrays, dict(variables))

    @property
    def files(self) -> list[Path]:
        return sigmf.files(self.path) if sigmf.suffix(self.path) else [self.path]

    def name(self, role: str) -> str | None:
        return self.names.get(role, role if role in self.arrays and role not in self.names.values() else None)

    def capture(self, frame: Frame, cut: Cut, antennas: Collection[int], groups: int) -> tuple[Capture, list[str]]:
        """The frames, all finite, and what the user should know about them. `antennas` are those expected."""
        if sigmf.suffix(self.path):
            stream, notes = sigmf.read(self.path, self.names.get("received"))
        else:
            hint = "For A and y, use --group-size" if "A" in self.arrays else "Name it with --variable received=NAME"
            name = self.name("received") or self.arrays.choose("received", f". {hint}")
            hints = Hints(antennas, self._frames_of_truth(groups))
            stream, notes = array_stream(self.arrays[name], f"{name} in {self.path}", cut, hints), []
        if stream.rate_hz and not math.isclose(stream.rate_hz, frame.sample_rate_hz, rel_tol=RATE_TOLERANCE):
            raise InputError(
                f"{self.path} has a sample rate of {stream.rate_hz:.10g} Hz, but the frame's is "
                f"{frame.sample_rate_hz:.10g} Hz (frame.delay_bins × frame.subcarrier_spacing_khz): "
                "resample it, or change the frame with --set"
            )
        capture = Capture(stream, cut)
        capture.check_finite()
        return capture, capture.notes + notes

    def _frames_of_truth(self, groups: int) -> list[int]:
        shape = getattr(self.arrays.variables.get(self.name("active") or ""), "shape", ())
        return [math.prod(shape) // groups] if groups in shape else []

    def preambles(self, frame: Frame, other_file: Path | None) -> Array | None:
        """(G, M, N): those of the other file if there is one, or else the recording's own."""
        if other_file:
            name = self.names.get("preambles", "preambles")
            array, what = read_array(other_file, name), f"the preambles in {other_file}"
        elif own := self.name("preambles"):
            what = f"{own} in {self.arrays.path}"
            array = finite(self.arrays[own], what)
        else:
            return None
        return as_preambles(array, what, frame.delay_bins, frame.doppler_bins)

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
