"""A run's folder: the store, tables, plots, the resolved scenario, and a manifest of what made them."""

import json
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from otfs_sim.engine.code import product_digest, versions
from otfs_sim.engine.store import Store
from otfs_sim.files.ledger import EARLIER, Ledger, refusal
from otfs_sim.files.outputs import remove_scratch
from otfs_sim.report import csv
from otfs_sim.report.results import Results
from otfs_sim.report.study import STUDIES
from otfs_sim.studies.rows import Row, Tables
from receiver.errors import InputError

STORE = "store.sqlite"
HEADER = "# Written by otfs-sim\n"
EMPTY_TRACE = ("detector", "iteration", "nmse_db", "predicted_nmse_db")
SIDE_BY_SIDE = ("curves", "capacity")
"""A folder holds one study with the manifest of each of these."""


@dataclass(frozen=True)
class Folder:
    """The files of one kind of study."""

    path: Path
    study: str = "curves"

    def manifest(self) -> dict[str, Any]:
        """Empty if nothing has finished here."""
        try:
            manifest = json.loads((self.path / STUDIES[self.study].manifest_file).read_bytes())
            manifest["versions"]["otfs-sim"]
            return dict(manifest) | {key: [*map(str, manifest[key])] for key in ("tables", "plots", "swept")}
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, KeyError, TypeError):
            return {}

    def claim(self) -> Store:
        """Make sure that no one's file would be replaced, and open the store."""
        ledger(self.path).refuse_others(STUDIES[self.study].files)
        if (self.path / EARLIER).is_file():
            raise refusal(self.path / EARLIER)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"cannot make the folder {self.path}: {error.strerror}") from error
        return Store(self.path / STORE)

    def write(self, results: Results, toml: str, command: list[str], store: Store) -> None:
        """Tables first and then plots, under the store's lock so that two runs' files never mix."""
        study, (verb, *options) = STUDIES[self.study], command
        scenario = str(self.path / study.scenario_file)
        manifest: dict[str, Any] = {
            "command": shlex.join(["otfs-sim", verb, scenario, *options, "--out", str(self.path)]),
            "directory": str(Path.cwd()),
            "simulated": verb != "predict",
            "versions": versions(),
            "source": product_digest(),
            "swept": results.swept,
            "false_alarm": results.false_alarm,
            "tables": list(results.tables),
        }
        files = {study.scenario_file: (HEADER + toml).encode(), study.jobs_file: csv.encode(results.jobs or [])}
        for stem, rows in results.tables.items():
            files[f"{stem}.csv"] = csv.encode(rows, () if rows else (*results.swept, *EMPTY_TRACE))

        def listing(plots: list[str]) -> dict[str, bytes]:
            return {study.manifest_file: json.dumps(manifest | {"plots": plots}, indent=2).encode() + b"\n"}

        with store.lock():
            remove_scratch(self.path)
            book, before = ledger(self.path), self.manifest()
            # The manifest goes first and comes last, so that a kill never leaves one with another run's tables.
            old = book.ours([study.manifest_file, *study.files, *self.listed()])
            book.refuse_others([*files, study.manifest_file])
            same = all(name in old and book.read(name) == contents for name, contents in files.items())
            if why := self._worth_keeping(book.edited(old), same, results.jobs or []) if old else None:
                book.set_aside(old, why)
            drawn = before.get("plots") and set(self.listed()) <= set(old) and before.get("source") == product_digest()
            if same and drawn and not why:
                book.write(listing(before["plots"]))
                return
            book.write(files | listing([]), instead_of=old)
            plots = draw(results, "png")
            book.write(plots | listing([Path(name).stem for name in plots]))

    def read(self) -> Results:
        """Tables that have been deleted are left out, but for the main one."""
        manifest, jobs = self.manifest(), self.path / STUDIES[self.study].jobs_file
        study = "access" if "timeline" in manifest["tables"] else self.study
        files = {stem: self.path / _name(stem, ".csv") for stem in (STUDIES[study].table, *manifest["tables"])}
        tables = {stem: csv.read(file) for stem, file in files.items() if file.exists() or stem == STUDIES[study].table}
        for stem, rows in tables.items():
            _check(rows, files[stem], manifest["swept"] if stem == STUDIES[study].table else None)
        home = self.path.resolve()
        return Results(
            tables,
            tuple(manifest["swept"]),
            manifest.get("false_alarm"),
            folder=self.path,
            study=study,
            jobs=(csv.read(jobs) if jobs.exists() else None) if "code" in manifest["versions"] else [],
            store=(home.parents[1] if home.parent.name == EARLIER and not (home / STORE).exists() else home) / STORE,
        )

    def listed(self) -> list[str]:
        """The files that the manifest names."""
        if not (manifest := self.manifest()):
            return []
        study = STUDIES[self.study]
        tables, plots = ([_name(stem, end) for stem in manifest[key]] for key, end in _SUFFIXES.items())
        jobs = [study.jobs_file] * ("code" in manifest["versions"])
        return [study.manifest_file, study.scenario_file, *jobs, *tables, *plots]

    def _worth_keeping(self, edited: list[str], same: bool, jobs: list[Row]) -> str | None:
        """Why the files here are more than the new ones and the store could give again."""
        before = self.manifest()
        if before and before.get("source") != product_digest() and not same:
            return f"other code made them (otfs-sim {before['versions']['otfs-sim']}, source {before.get('source')})"
        if edited:
            return f"{', '.join(edited)} {'was' if len(edited) == 1 else 'were'} edited"
        if same:
            return None
        file = self.path / STUDIES[self.study].jobs_file
        if not file.exists() or not _covers(csv.decode(csv.encode(jobs), file), csv.read(file)):
            return "they are those of another scenario, or of other plug-ins or files"
        return None


_SUFFIXES = {"tables": ".csv", "plots": ".png"}


def _name(stem: str, suffix: str) -> str:
    return Path(stem + suffix).name  # a manifest cannot point outside its folder


def _check(rows: list[Row], file: Path, swept: list[str] | None) -> None:
    """A spreadsheet may have saved it in another form. Only the main table is sure to have the `swept` columns."""
    advice = "Save it with commas between cells and points in numbers, or repeat the run to write it again"
    if swept is not None and (lacking := [key for key in (*swept, "detector") if not rows or key not in rows[0]]):
        raise InputError(f"{file} has no column {lacking[0]}. {advice}")
    for number, row in enumerate(rows, 2):
        if row.get("detector", "") is None:
            raise InputError(f"row {number} of {file} names no detector. {advice}")
        for name, cell in row.items():
            if isinstance(cell, str) and f"{name.removesuffix('_low').removesuffix('_high')}_low" in row:
                raise InputError(f"row {number} of {file} has {cell!r} for {name}, which is no number. {advice}")


def _covers(new: list[Row], old: list[Row]) -> bool:
    """Whether a study has only grown: every old job is still there, with as many trials or more."""

    def name(job: Row) -> frozenset[tuple[str, Any]]:
        return frozenset(item for item in job.items() if item[0] != "trials")

    trials = {name(job): job["trials"] for job in new}
    return all(trials.get(name(job), -1) >= job["trials"] for job in old)


def ledger(folder: Path) -> Ledger:
    """A manifest vouches for its files where there is no ledger, as in the folders of version 0.1.0."""
    return Ledger(folder, [name for study in SIDE_BY_SIDE for name in Folder(folder, study).listed()])


def draw(results: Results, format: str, **options: Any) -> dict[str, bytes]:
    """Each plot's file, by name."""
    from otfs_sim.report import plots

    return {f"{stem}.{format}": plots.render(figure, format) for stem, figure in results.plot(**options).items()}


def save_plots(files: dict[str, bytes], folder: Path) -> list[Path]:
    """Under the rules for a run's own files."""
    book = ledger(folder)
    book.refuse_others(files)
    if edited := book.edited(files):
        book.set_aside(edited, f"{', '.join(edited)} may have been edited")
    if files:
        book.write(files)
    return [folder / name for name in files]


def finished(folder: Path) -> dict[str, Folder]:
    """The studies that a folder holds, of which there is at least one."""
    studies = {study: Folder(folder, study) for study in SIDE_BY_SIDE if Folder(folder, study).manifest()}
    if not studies:
        raise InputError(f"{folder} holds no finished run: it has no run.json or capacity.json of otfs-sim's")
    return studies


def overlay(folders: list[Path]) -> list[Results]:
    """Each kind of study that the folders hold, with the rows of all of them in one set of tables."""
    distinct = len({folder.resolve().name for folder in folders}) == len(folders)
    held = {folder.resolve().name if distinct else str(folder): finished(folder) for folder in folders}
    kinds = ({name: each[study].read() for name, each in held.items() if study in each} for study in SIDE_BY_SIDE)
    return [_merge(runs) if len(runs) > 1 else next(iter(runs.values())) for runs in kinds if runs]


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
    return replace(first, tables=tables, false_alarm=first.false_alarm if len(targets) == 1 else None)
