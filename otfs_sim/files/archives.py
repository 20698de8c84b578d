"""The files inside a tar or zip archive, each as a stretch of a file on disk."""

import functools
import shutil
import tarfile
import tempfile
import weakref
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Stretch(NamedTuple):
    file: Path
    offset: int
    size: int

    @classmethod
    def whole(cls, file: Path) -> "Stretch":
        return cls(file, 0, file.stat().st_size)

    def read(self, start: int = 0, count: int | None = None) -> bytes:
        with self.file.open("rb") as stream:
            stream.seek(self.offset + start)
            return stream.read(min(self.size - start, self.size if count is None else count))


class Archive:
    """A plain tar is read in place. A compressed file is unpacked to a temporary one, which lasts while this does."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._members: dict[str, Any]
        self._open: Callable[[Any], Any]
        if path.suffix.lower() == ".zip":
            zipped = zipfile.ZipFile(path)
            self._members = {each.filename: each for each in zipped.infolist() if not each.is_dir()}
            self._open, close = zipped.open, zipped.close
        else:
            tar = tarfile.TarFile.open(path)
            self._members = {each.name: each for each in tar if each.isfile()}
            self._open, close = tar.extractfile, tar.close
        weakref.finalize(self, close)
        with path.open("rb") as file:
            self._in_place = file.read(262)[257:] == b"ustar"

    @property
    def names(self) -> list[Path]:
        """Without the companions that macOS adds."""
        return [Path(name) for name in self._members if not Path(name).name.startswith("._")]

    def find(self, name: Path) -> Stretch | None:
        member = next((member for own, member in self._members.items() if Path(own) == name), None)
        if member is None:
            return None
        if self._in_place and not member.issparse():
            return Stretch(self.path, member.offset_data, member.size)
        with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as copy:
            shutil.copyfileobj(self._open(member), copy)
        return Stretch.whole(Path(copy.name))

    @functools.cached_property
    def _scratch(self) -> str:
        folder = tempfile.mkdtemp(prefix="otfs-sim-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return folder


class Disk:
    """The same view of files that lie loose."""

    def find(self, name: Path) -> Stretch | None:
        return Stretch.whole(name) if name.is_file() else None
