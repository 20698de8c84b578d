"""A run's folder: the store, tables, plots, the resolved scenario, and a manifest of what made them."""

import hashlib
import json
import platform
import shlex
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from otfs_sim.engine.store import Store
from otfs_sim.engine.work import product_digest
from otfs_sim.files.outputs import drafts, write_whole
from otfs_sim.report import csv
from otfs_sim.report.results import Results
from otfs_sim.report.study import STUDIES
from otfs_sim.studies.rows import Tables
from receiver.errors import InputError

STORE = "store.sqlite"
HEADER = "# Written by otfs-sim, checksum "
EMPTY_TRACE = ("detector", "iteration", "nmse_db", "predicted_nmse_db")
PACKAGES = ("otfs-sim", "numpy", "scipy", "numba")


@dataclass(frozen=True)
class Folder:
    """The files of one kind of study."""

    path: Path
    study: str = "curves"

    @property
    def scenario_file(self) -> Path:
        return self.path / STUDIES[self.study].scenario_file

    @property
    def manifest_file(self) -> Path:
        return self.path / STUDIES[self.study].manifest_file

    def manifest(self) -> dict[str, Any]:
        """Empty if nothing has finished here."""
        if not self.manifest_file.exists():
            return {}
        try:
            manifest = json.loads(self.manifest_file.read_bytes())
            manifest["versions"]["otfs-sim"], manifest["tables"], manifest["plots"], manifest["swept"]
        except (ValueError, KeyError, TypeError):
            raise self._refusal(self.manifest_file, "was not written by otfs-sim") from None
        return dict(manifest)

    def claim(self, source: object) -> Store:
        """Make sure that no one's file would be replaced, and open the store. `source` is the scenario as given."""
        if not self.manifest() and not (self.path / STORE).exists():
            for table in ("capacity",) if self.study == "capacity" else ("results", "trace", "roc", "comparison"):
                if (file := self.path / f"{table}.csv").exists():
                    raise self._refusal(file, "was not written by otfs-sim")
        if (file := self.scenario_file).exists():
            text = file.read_text("utf-8", "replace")
            being_run = isinstance(source, str | Path) and Path(source).resolve() == file.resolve()
            if not text.startswith(HEADER):
                raise self._refusal(file, "was not written by otfs-sim")
            if text != _signed(text.partition("\n")[2]) and not being_run:
                raise self._refusal(file, "has been edited")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"cannot make the folder {self.path}: {error.strerror}") from error
        return Store(self.path / STORE)

    def write(self, results: Results, toml: str, command: list[str], store: Store) -> None:
        """Tables first and then plots, under the store's lock so that two runs' files never mix."""
        verb, *options = command
        manifest: dict[str, Any] = {
            "command": shlex.join(["otfs-sim", verb, str(self.scenario_file), *options, "--out", str(self.path)]),
            "directory": str(Path.cwd()),
            "simulated": verb != "predict",
            "versions": {"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
            "source": product_digest(),
            "swept": results.swept,
            "false_alarm": results.false_alarm,
            "tables": list(results.tables),
            "checksum": _checksum(repr((product_digest(), toml, results.tables))),
        }
        with store.lock():
            before: dict[str, Any] = {"tables": [], "plots": [], "checksum": None} | self.manifest()
            self._write_tables(results, toml)
            self._remove([stem for stem in before["tables"] if stem not in results.tables], ".csv")
            if before["checksum"] != manifest["checksum"] or not self._has(before["plots"]):
                self._remove(before["plots"], ".png")
                self._record(manifest | {"plots": []})
                before["plots"] = [path.stem for path in draw(results, self.path, "png")]
            self._record(manifest | {"plots": before["plots"]})

    def read(self) -> Results:
        manifest = self.manifest()
        tables = {stem: csv.read(self._file(stem, ".csv")) for stem in manifest["tables"]}
        return Results(
            tables,
            tuple(manifest["swept"]),
            manifest.get("false_alarm"),
            study="access" if "timeline" in tables else self.study,
        )

    def _write_tables(self, results: Results, toml: str) -> None:
        """None takes its place until all are written, so that a full disk leaves the old set whole."""
        with drafts(*(self._file(stem, ".csv") for stem in results.tables), self.scenario_file) as scratch:
            for stem, rows in results.tables.items():
                csv.write(scratch / f"{stem}.csv", rows, () if rows else (*results.swept, *EMPTY_TRACE))
            (scratch / self.scenario_file.name).write_bytes(_signed(toml).encode())

    def _file(self, stem: str, suffix: str) -> Path:
        return self.path / Path(stem + suffix).name  # a manifest cannot point outside its folder

    def _has(self, plots: list[str]) -> bool:
        return bool(plots) and all(self._file(stem, ".png").exists() for stem in plots)

    def _remove(self, stems: list[str], suffix: str) -> None:
        for stem in stems:
            self._file(stem, suffix).unlink(missing_ok=True)

    def _record(self, manifest: dict[str, Any]) -> None:
        write_whole(self.manifest_file, json.dumps(manifest, indent=2).encode() + b"\n")

    def _refusal(self, file: Path, reason: str) -> InputError:
        return InputError(f"{file} {reason}, and a run would replace it. Move it, or choose another --out folder")


def draw(results: Results, folder: Path, format: str) -> list[Path]:
    from otfs_sim.report import plots

    return plots.save(results.plot(), folder, format)


def overlay(folders: list[Path]) -> list[Results]:
    """Each kind of study that the folders hold, with the rows of all of them in one set of tables."""
    for folder in folders:
        if not any(Folder(folder, study).manifest() for study in ("curves", "capacity")):
            raise InputError(f"{folder} holds no finished run: it has no run.json or capacity.json")
    distinct = len({folder.resolve().name for folder in folders}) == len(folders)
    merged = []
    for study in ("curves", "capacity"):
        places = [Folder(folder, study) for folder in folders]
        runs = {f.path.resolve().name if distinct else str(f.path): f.read() for f in places if f.manifest()}
        if runs:
            merged.append(_merge(runs) if len(runs) > 1 else next(iter(runs.values())))
    return merged


def _merge(runs: dict[str, Results]) -> Results:
    first = next(iter(runs.values()))
    if len({(frozenset(run.swept), run.study) for run in runs.values()}) > 1:
        sweeps = "; ".join(f"{name} sweeps {', '.join(run.swept) or 'nothing'}" for name, run in runs.items())
        raise InputError(f"only runs of one kind that sweep the same keys can be overlaid: {sweeps}")
    tables: Tables = {}
    for name, run in runs.items():
        for stem, rows in run.tables.items():
            tables.setdefault(stem, []).extend({"run": name} | row for row in rows)
    targets = {run.false_alarm for run in runs.values()}
    return Results(tables, first.swept, first.false_alarm if len(targets) == 1 else None, study=first.study)


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _signed(toml: str) -> str:
    return f"{HEADER}{_checksum(toml)}\n{toml}"
