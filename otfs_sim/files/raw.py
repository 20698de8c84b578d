"""Bytes on disk as samples, for any of SigMF's complex datatypes. The `sigmf` package decodes them."""

import re
from pathlib import Path
from typing import Any

from otfs_sim.files.archives import Stretch
from otfs_sim.files.arrays import import_extra, reading
from otfs_sim.files.capture import Stream
from receiver.arrays import Array
from receiver.errors import InputError

_WIDE = "cf32", "cf64", "ci16", "ci32", "cu16", "cu32"
DATATYPES = (*(kind + order for order in ("_le", "_be") for kind in _WIDE), "ci8", "cu8")


def library() -> Any:
    return import_extra("sigmf", "a SigMF or raw file")


def raw_file(path: Path, datatype: str, channels: int) -> Stream:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    with reading(path):
        data = Stretch.whole(path)
        if re.fullmatch(rb"(?=.*\d[,;\s])[-+.,;()\deEij\s]{256,}", data.read(0, 4096), re.DOTALL):
            raise InputError(f"{path} holds numbers as text, not {datatype} bytes: save them as .npy or .mat")
        return raw_stream(data, datatype, channels, str(path))


def raw_stream(data: Stretch, datatype: str, channels: int, name: str) -> Stream:
    """I then Q, and each sample's channels side by side."""
    kind = datatype.lower()
    if re.match(r"r[fiu]\d", kind):
        raise InputError(f"{name} is real ({datatype}), not complex: the receiver needs I and Q, as in {DATATYPES[2]}")
    if kind.replace("8_le", "8").replace("8_be", "8") not in DATATYPES:
        raise InputError(f"{name}: there is no datatype {datatype}; choose from {', '.join(DATATYPES)}")
    recording = library().SigMFFile(global_info={"core:datatype": kind, "core:num_channels": channels})
    length, rest = divmod(data.size, recording.get_sample_size() * channels)
    if rest or length < 1:
        problem = "its data end in the middle of a sample" if rest else "it holds no samples"
        raise InputError(f"{name} is cut off, or is not {datatype}: {problem}")
    recording.set_data_file(data.file, skip_checksum=True, offset=data.offset, size_bytes=data.size)

    def samples(start: int, count: int) -> Array:
        # Slicing would map the file, and memory would grow with every page read.
        return recording.read_samples(start, count).reshape(count, -1)

    return Stream(name, length, channels, samples)
