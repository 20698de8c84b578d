"""Which of a folder's files otfs-sim wrote, so that it replaces no one else's, and nothing that has been edited."""

import hashlib
import json
import os.path
import shutil
import sys
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from otfs_sim.files.outputs import drafts, scratch_folder, write_whole
from receiver.errors import InputError

LEDGER, EARLIER = "otfs-sim-files.json", "earlier"


class Ledger:
    """`unhashed` are files known to be ours, but perhaps not whether they have changed since."""

    def __init__(self, folder: Path, unhashed: Iterable[str] = ()) -> None:
        self.folder = folder
        self._hashes: dict[str, list[str]] = {name: [] for name in unhashed}
        """A file has two while it is being replaced, since a kill may leave either."""
        if self.holds(LEDGER):
            try:
                written = json.loads((folder / LEDGER).read_bytes())["sha256"]
                self._hashes |= {name: list(hashes) for name, hashes in written.items()}
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                raise refusal(folder / LEDGER) from None

    def holds(self, name: str) -> bool:
        return os.path.lexists(self.folder / name)

    def ours(self, names: Iterable[str]) -> list[str]:
        """Those that we wrote, and that are still files."""
        return [name for name in dict.fromkeys(names) if name in self._hashes and (self.folder / name).is_file()]

    def edited(self, names: Iterable[str]) -> list[str]:
        """Those of ours that cannot be shown to be as we left them."""
        return [name for name in self.ours(names) if _hash(self.read(name)) not in self._hashes[name]]

    def read(self, name: str) -> bytes:
        return (self.folder / name).read_bytes()

    def refuse_others(self, names: Iterable[str]) -> None:
        for name in names:
            if self.holds(name) and not self.ours([name]):
                raise refusal(self.folder / name)

    def set_aside(self, names: Collection[str], why: str) -> None:
        """Copy these into a new earlier/N, which appears whole, and say so."""
        earlier = self.folder / EARLIER
        earlier.mkdir(exist_ok=True)
        last = max((int(path.name) for path in earlier.iterdir() if path.name.isdecimal()), default=0)
        place = earlier / str(last + 1)
        with scratch_folder(self.folder) as scratch:
            for name in names:
                write_whole(scratch / place.name / name, self.read(name))
                shutil.copystat(self.folder / name, scratch / place.name / name)
            (scratch / place.name).replace(place)
        print(f"The earlier results are now in {place}, because {why}.", file=sys.stderr)

    def write(self, files: Mapping[str, bytes], instead_of: Iterable[str] = ()) -> None:
        """Nothing changes until all are on the disk. Then `instead_of` are removed and these appear, each in order."""
        self.refuse_others(files)
        new, old = {name: [_hash(contents)] for name, contents in files.items()}, self.ours(instead_of)
        with drafts(*(self.folder / name for name in files)) as scratch:
            for name, contents in files.items():
                write_whole(scratch / name, contents)
            self._save(self._hashes | {name: self._hashes.get(name, []) + new[name] for name in files})
            for name in old:
                (self.folder / name).unlink()
        self._save({name: hashes for name, hashes in self._hashes.items() if name not in old} | new)

    def _save(self, hashes: dict[str, list[str]]) -> None:
        write_whole(self.folder / LEDGER, json.dumps({"sha256": dict(sorted(hashes.items()))}, indent=1).encode())
        self._hashes = hashes


def refusal(file: Path) -> InputError:
    return InputError(
        f"{file} was not written by otfs-sim, and would be replaced. Move it, or choose another --out folder"
    )


def _hash(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()
