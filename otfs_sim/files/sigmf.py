"""SigMF recordings, through the `sigmf` package. One channel is one antenna."""

import math
import warnings
from pathlib import Path
from typing import Any

from otfs_sim.files.arrays import import_extra, reading
from otfs_sim.files.capture import Stream
from otfs_sim.link.waveforms.frame import Frame
from receiver.arrays import Array
from receiver.errors import InputError

SUFFIXES = META, DATA, ARCHIVE = ".sigmf-meta", ".sigmf-data", ".sigmf"
RATE_TOLERANCE = 1e-4  # well above a radio's clock error, and a tenth of a sample over a frame of a thousand


def is_sigmf(path: Path) -> bool:
    return path.suffix in SUFFIXES


def files(path: Path) -> list[Path]:
    """All the files of a recording, the .npz of its other arrays first."""
    return [
        path.with_suffix(suffix) for suffix in ((".npz", ARCHIVE) if path.suffix == ARCHIVE else (".npz", DATA, META))
    ]


def library() -> Any:
    return import_extra("sigmf", "SigMF")


def read(path: Path, sample_rate: float) -> tuple[Stream, list[str]]:
    """The samples, left on disk, and what the user should know about them."""
    metadata = files(path)[-1]
    if not metadata.is_file():
        raise InputError(f"there is no file {metadata}")
    with reading(path), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        recording = library().fromfile(path)
        notes = [str(warning.message) for warning in caught if warning.category is UserWarning]
        _check(recording, path, sample_rate)
    if any("integer number of samples" in note for note in notes):
        raise InputError(f"{path} is cut off: its data end in the middle of a sample")
    if len(recording.get_captures()) > 1:
        notes.append(f"Its {len(recording.get_captures())} capture segments are read as one unbroken stream.")

    def samples(start: int, count: int) -> Array:
        # Slicing would map the file, and memory would grow with every page read.
        return recording.read_samples(start, count).reshape(count, -1)

    return Stream(str(path), recording.sample_count, recording.num_channels, samples), notes


def _check(recording: Any, path: Path, sample_rate: float) -> None:
    if recording.data_file is None and recording.data_buffer is None:
        raise InputError(f"{path} has no samples: there is no file {path.with_suffix(DATA)}")
    if not recording.is_complex_data:
        raise InputError(f"{path} is real ({recording.datatype}), not complex: the receiver needs I and Q")
    rate = recording.get_global_field("core:sample_rate", sample_rate)
    if not math.isclose(rate, sample_rate, rel_tol=RATE_TOLERANCE):
        raise InputError(
            f"{path} has a sample rate of {rate:.10g} Hz, but the frame's is {sample_rate:.10g} Hz "
            "(frame.delay_bins × frame.subcarrier_spacing_khz): resample it, or change the frame with --set"
        )
    captures = recording.get_captures()
    last = max((capture.get("core:sample_start", 0) for capture in captures), default=0) - recording.offset
    if last > recording.sample_count:
        raise InputError(
            f"{path} is cut off: a capture starts at sample {last}, but the data hold {recording.sample_count}"
        )
    # The package skips a header only at the start of a named dataset, and would return any other as samples.
    skipped = 1 if recording.get_global_field("core:dataset") else 0
    if any(capture.get("core:header_bytes") for capture in captures[skipped:]):
        raise InputError(f"{path} has headers among its samples (core:header_bytes): save the samples alone")


def write(path: Path, received: Array, frame: Frame) -> None:
    """(frames, L) or (frames, L, p) as one cf32_le stream of frames end to end."""
    received.astype("<c8", copy=False).tofile(path.with_suffix(DATA))
    fields = {
        "core:datatype": "cf32_le",
        "core:sample_rate": frame.sample_rate_hz,
        "core:num_channels": math.prod(received.shape[2:]),
        "core:recorder": "otfs-sim",
        "core:description": f"{frame.delay_bins}x{frame.doppler_bins} OTFS frames end to end, prefixes removed",
    }
    recording = library().SigMFFile(data_file=path.with_suffix(DATA), global_info=fields, skip_checksum=True)
    recording.add_capture(0, {"core:frequency": frame.carrier_ghz * 1e9})
    recording.tofile(files(path)[-1])
