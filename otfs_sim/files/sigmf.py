"""SigMF recordings, archives and collections. One channel is one antenna."""

import hashlib
import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from otfs_sim.files.archives import Archive, Disk, Stretch
from otfs_sim.files.arrays import reading
from otfs_sim.files.capture import Segment, Stream
from otfs_sim.files.raw import library, raw_stream
from otfs_sim.link.waveforms.frame import Frame
from receiver.arrays import Array
from receiver.errors import InputError, suggestion

META, DATA, COLLECTION = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
ARCHIVES = ".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"
SUFFIXES = META, DATA, *ARCHIVES, COLLECTION
WRITTEN = META, DATA, ARCHIVES[0]


def suffix(path: Path) -> str:
    """Empty for a file that is not SigMF."""
    return next((each for each in SUFFIXES if path.name.lower().endswith(each)), "")


def files(path: Path) -> list[Path]:
    """All the files of a recording, the .npz of its other arrays first."""
    beside = [_renamed(path, each) for each in (".npz", DATA, META)]
    return beside if suffix(path) in (META, DATA) else [beside[0], path]


def _renamed(path: Path, ending: str) -> Path:
    return path.with_name(path.name[: -len(suffix(path)) or None] + ending)


def read(path: Path, chosen: str | None = None) -> tuple[Stream, list[str]]:
    """The samples, left on disk, and what the user should know about them. `chosen` names one of several."""
    library()
    if not (first := files(path)[-1]).is_file():
        raise InputError(f"there is no file {first}")
    with reading(path):
        place = Archive(path) if suffix(path) in ARCHIVES else Disk()
        listed = place.names if isinstance(place, Archive) else [first]
        metas, collections = ([name for name in listed if suffix(name) == each] for each in (META, COLLECTION))
        if len(collections) == 1:
            members = _members(place, collections[0])
            # In an archive each recording may have a folder of its own.
            metas = [next((meta for meta in metas if meta.name == each.name), each) for each in members]
        if not metas:
            raise InputError(f"{path} holds no recording")
        names = _names(metas)
        if chosen is not None and chosen not in names:
            raise InputError(f"{path} holds no recording {chosen}; {suggestion(chosen, names)}")
        choice = f"{path} holds {len(names)} recordings, {', '.join(names)}"
        how = f"choose one, as in --variable received={next(iter(names))}"
        if chosen is None and len(names) > 1 and len(collections) != 1:
            raise InputError(f"{choice}: {how}")
        wanted = names if chosen is None else [chosen]
        found = [
            _recording(place, names[name], f"{name} in {path}" if len(names) > 1 else str(path)) for name in wanted
        ]
    streams, notes = [stream for stream, _ in found], list(dict.fromkeys(note for _, own in found for note in own))
    if len({(stream.length, stream.rate_hz, stream.centre_hz, stream.segments) for stream in streams}) > 1:
        raise InputError(f"{choice}, which differ in length, rate, frequency or start, so they are no array: {how}")
    if len(streams) > 1:
        notes.append(f"{choice}, which are read as the antennas of one array. For one alone, {how}.")

    def samples(start: int, count: int, place: object = place) -> Array:  # an archive's unpacked files must last
        return np.hstack([stream.read(start, count) for stream in streams])

    return replace(streams[0], antennas=sum(stream.antennas for stream in streams), read=samples), notes


def _names(metas: list[Path]) -> dict[str, Path]:
    """By their own names, or with their folders where those repeat."""
    names = {_renamed(meta, "").name: meta for meta in metas}
    return names if len(names) == len(metas) else {_renamed(meta, "").as_posix(): meta for meta in metas}


def _json(place: Archive | Disk, name: Path) -> Any:
    """A field that is null is one that is not stated."""
    if (file := place.find(name)) is None:
        raise InputError(f"there is no file {name}")
    return json.loads(file.read(), object_hook=lambda table: {k: v for k, v in table.items() if v is not None})


def _members(place: Archive | Disk, collection: Path) -> list[Path]:
    streams = _json(place, collection)["collection"].get("core:streams", [])
    names = (stream["name"] if isinstance(stream, dict) else stream[0] for stream in streams)  # or [name, hash]
    return [_renamed(collection.parent / name, META) for name in names]


def _recording(place: Archive | Disk, meta: Path, name: str) -> tuple[Stream, list[str]]:
    document = _json(place, meta)
    fields, captures = document["global"], document.get("captures", [])
    source = meta.parent / fields["core:dataset"] if "core:dataset" in fields else _renamed(meta, DATA)
    if (data := place.find(source)) is None:
        raise InputError(f"{name} has no samples: there is no file {source}")
    if "core:datatype" not in fields:
        raise InputError(f"{name} does not say what its samples are (core:datatype)")
    # Only a header at the start of a named dataset can be skipped.
    if any(capture.get("core:header_bytes") for capture in captures["core:dataset" in fields :]):
        raise InputError(f"{name} has headers among its samples (core:header_bytes): save the samples alone")
    header = captures[0].get("core:header_bytes", 0) if captures else 0
    samples = Stretch(data.file, data.offset + header, data.size - header - fields.get("core:trailing_bytes", 0))
    stream = raw_stream(samples, fields["core:datatype"], int(fields.get("core:num_channels", 1)), name)
    if "core:sha512" in fields and fields["core:sha512"].lower() != _sha512(data):
        raise InputError(f"{name} is damaged: its data's hash does not match core:sha512")
    segments, notes = _segments(captures, int(fields.get("core:offset", 0)), stream)
    centres = [float(capture["core:frequency"]) for capture in captures if "core:frequency" in capture]
    if len(set(centres)) > 1:
        notes.append("Its captures differ in core:frequency, but are all taken to be tuned alike.")
    rate = float(fields["core:sample_rate"]) if "core:sample_rate" in fields else None
    return replace(stream, rate_hz=rate, centre_hz=next(iter(centres), None), segments=segments), notes


def _sha512(data: Stretch) -> str:
    digest, step = hashlib.sha512(), 2**20
    for start in range(0, data.size, step):
        digest.update(data.read(start, step))
    return digest.hexdigest()


def _segments(captures: list[dict[str, Any]], offset: int, stream: Stream) -> tuple[tuple[Segment, ...], list[str]]:
    """Each unbroken run of samples. A capture without core:global_index follows on from the one before."""
    captures = sorted(captures, key=lambda capture: capture.get("core:sample_start", 0))
    starts = [int(capture.get("core:sample_start", 0)) - offset for capture in captures]
    if starts and starts[-1] > stream.length:
        raise InputError(
            f"{stream.name} is cut off: a capture starts at sample {starts[-1]}, but the data hold {stream.length}"
        )
    segments, notes, origin = [Segment(max(starts[0], 0) if starts else 0, 0)], [], offset
    for index, (start, capture) in enumerate(zip(starts, captures, strict=True)):
        ahead = int(capture.get("core:global_index", start + origin + segments[-1].lost)) - start
        if index == 0:
            origin = ahead
        elif ahead - origin < segments[-1].lost:
            raise InputError(f"{stream.name} goes back in time at sample {start}, by its core:global_index")
        elif ahead - origin > segments[-1].lost:
            segments.append(Segment(start, ahead - origin))
    if origin != offset:
        notes.append(f"Its core:global_index starts at {origin + starts[0]}; frames are counted from the file's start.")
    if unknown := sum("core:global_index" not in capture for capture in captures[1:]):
        notes.append(f"Its {unknown + 1} capture segments are read as one unbroken stream.")
    return tuple(segments), notes


def write(path: Path, received: Array, frame: Frame) -> None:
    """(frames, L) or (frames, L, p) as one cf32_le stream of frames end to end."""
    received.astype("<c8", copy=False).tofile(path.with_suffix(DATA))
    size = f"{frame.delay_bins}x{frame.doppler_bins} {frame.waveform} frames of {frame.samples} samples end to end"
    fields = {
        "core:datatype": "cf32_le",
        "core:sample_rate": frame.sample_rate_hz,
        "core:num_channels": math.prod(received.shape[2:]),
        "core:recorder": "otfs-sim",
        "core:description": ", ".join([size, *(f"{key} = {value}" for key, value in frame.own_keys().items())]),
    }
    recording = library().SigMFFile(data_file=path.with_suffix(DATA), global_info=fields, skip_checksum=True)
    recording.add_capture(0, {"core:frequency": frame.carrier_ghz * 1e9})
    recording.tofile(files(path)[-1])
