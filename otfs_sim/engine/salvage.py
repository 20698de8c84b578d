"""The rows of a damaged store, found without SQLite, which gives up at the first page that it cannot follow.

A row is recognised by its key, so damage to a header, an index or another row does not hide it. The layout is that of
"Database File Format" in SQLite's documentation. What comes out may be nonsense: the caller checks each row.
"""

import mmap
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PAGE = 4096
_ROW = re.compile(rb"(?=[\x04-\x10]\x4d.{2,14}?[0-9a-f]{32})", re.DOTALL)
"""The length of a record's header, the type of a text of 32 bytes, the other columns' types, and that text."""
_VARINT = re.compile(rb"[\x80-\xff]*[\x00-\x7f]")
_NUMBER_BYTES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0)
_CONSTANTS = {0: None, 8: 0, 9: 1}


def rows_in(path: Path) -> Iterator[tuple[Any, ...]]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for start in [match.start() for match in _ROW.finditer(data)]:
            header = data[start : start + data[start]]
            types = [_varint(each) for each in _VARINT.findall(header[1:])]
            sizes = [_NUMBER_BYTES[type] if type < 12 else (type - 12) // 2 for type in types]
            if len(header) + sum(sizes) < len(data):
                payload, place, row = _payload(data, start, len(header) + sum(sizes)), len(header), []
                for type, size in zip(types, sizes, strict=True):
                    row.append(_value(type, payload[place : place + size]))
                    place += size
                yield tuple(row)


def _varint(encoded: bytes) -> int:
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(reversed(encoded)))


def _payload(data: mmap.mmap, start: int, size: int) -> bytes:
    """A record too long for its page goes on in a chain of others, each of which begins with the number of the next."""
    most, least = PAGE - 35, (PAGE - 12) * 32 // 255 - 23
    local = next(each for each in (size, least + (size - least) % (PAGE - 4), least) if each <= most)
    parts, link = [data[start : start + local]], start + local
    for _ in range(local, size, PAGE - 4):
        link = PAGE * (int.from_bytes(data[link : link + 4]) - 1)
        parts.append(data[link + 4 : link + PAGE])
    return b"".join(parts)


def _value(type: int, encoded: bytes) -> Any:
    if type < 12:
        return _CONSTANTS.get(type, int.from_bytes(encoded, signed=True))
    return encoded.decode(errors="replace") if type % 2 else encoded
