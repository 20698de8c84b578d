"""A scenario and its points, built from what it states."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from otfs_sim.engine.fingerprint import fingerprint
from otfs_sim.files.preambles import as_preambles
from otfs_sim.link import rules
from otfs_sim.link.section import Conflict, Section, UserArray
from otfs_sim.link.settings import LinkSettings, own_keys, sections
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.reception import memory
from otfs_sim.reception.settings import DetectorSettings, Requirements
from otfs_sim.scenario import sweep
from otfs_sim.scenario.access import Access
from otfs_sim.scenario.detectors import detector_settings
from otfs_sim.scenario.document import override, to_toml
from otfs_sim.scenario.keys import TABLES, Stated, dotted, labels, under
from otfs_sim.scenario.mistakes import Mistakes
from otfs_sim.scenario.references import resolve
from otfs_sim.scenario.run import Run
from receiver.errors import InputError
from receiver.settings import spelled

_OF_THE_RECEIVER = ("frame", "preambles", "link.antennas", "link.sensing", "detection", "run", "access")
"""What a receiver cannot be mistaken about."""


@dataclass(frozen=True)
class Point:
    values: dict[str, Any] = field(compare=False)
    """Each swept key, dotted, with its value here as a number or as text."""
    link: LinkSettings
    detection: Requirements
    detectors: tuple[DetectorSettings, ...]
    access: Access | None = None

    def fingerprint(self) -> str:
        return fingerprint(self.link, self.detection, [each.identity for each in self.detectors], self.access)


@dataclass(frozen=True)
class Scenario:
    name: str
    description: str
    points: tuple[Point, ...] = field(repr=False)
    swept: tuple[str, ...]
    run: Run
    stated: Stated = field(repr=False, compare=False)
    """With every reference looked up, so that nothing is read twice."""

    @property
    def toml(self) -> str:
        """A file that gives this scenario from any folder."""
        return to_toml(self.stated, self.run)

    def with_values(self, values: Mapping[str, Any]) -> "Scenario":
        """The same with some dotted keys set, such as {"users.active": 37}, and checked again."""
        mistakes, stated = Mistakes(), dict(self.stated)
        # A point's values name files and profiles briefly; here they stand for what they were short for.
        lists = sweep.lists(stated)
        meant = {
            (dotted(key), brief): value
            for key, briefs in sweep.column_values(lists).items()
            for brief, value in zip(briefs, lists[key], strict=True)
        }
        changes = [
            (key, meant.get((key, value), value) if isinstance(value, str) else value) for key, value in values.items()
        ]
        override(stated, changes, mistakes)
        return build(self.name, self.name, resolve(stated, lambda _: Path(), mistakes), mistakes)


def build(name: str, source: str, stated: Stated, mistakes: Mistakes, simulate: bool = True) -> Scenario:
    """Raises one InputError with these mistakes and any others."""
    description = stated.get(("description",), "")
    if not isinstance(description, str):
        mistakes.add("description", f"description = {spelled(description)}: should be text")
    stated = {key: value for key, value in stated.items() if key != ("description",)}
    builder = _Builder(stated, mistakes, simulate)
    # One trial of the protocol is thousands of slots.
    few_trials = {("run", "trials"): 10} if under(stated, "access") else {}
    for key in [key for key in stated if key[0] == "run" and key[1] != "together" and isinstance(stated[key], list)]:
        mistakes.add(
            dotted(key), f"{dotted(key)} = {spelled(stated[key])}: should be one value; [run] keys never sweep"
        )
    run = builder.table("run", few_trials | stated)

    lists = sweep.lists(stated)
    shown = sweep.column_values(lists)
    points: dict[str, Point] = {}
    for places in sweep.combinations(stated, run.together, mistakes):
        values = {dotted(key): shown[key][places[key]] for key in shown}
        here = stated | {key: lists[key][place] for key, place in places.items()}
        points.setdefault(repr(values), builder.point(values, here))  # a value listed twice is one point
    mistakes.add_conflicts((builder.idle or {}).values())
    mistakes.report(source)
    stated = ({("description",): description} if description else {}) | stated
    return Scenario(name, description, tuple(points.values()), tuple(map(dotted, shown)), run, stated)


class _Builder:
    def __init__(self, stated: Stated, mistakes: Mistakes, simulate: bool) -> None:
        self.mistakes, self.simulate = mistakes, simulate
        self.labels = labels(stated)
        self.given = [dotted(key[:2]) for key in stated]
        self.available = memory.available_bytes()
        self.idle: dict[str, Conflict] | None = None
        """The keys that no point so far has used."""
        self._tables: dict[str, Any] = {}

    def table(self, name: str, here: Stated, prefix: str = "", section: type[Section] | None = None) -> Any:
        section = section or TABLES[name][0]
        values = own_keys(section, _values(here, name))
        seen = repr((section, values))
        if seen not in self._tables:  # most tables are the same at most points
            self._tables[seen] = self.mistakes.validate(section, values, prefix + name)
        return self._tables[seen]

    def preambles(self, file: UserArray, frame: Frame) -> Stated:
        """The [preambles] keys that follow from a file, whose axes only the frame can tell."""
        seen = repr((file.digest, frame.delay_bins, frame.doppler_bins))
        if seen not in self._tables:
            try:
                array = as_preambles(file.array, f"preambles.family: {file.path}", frame.delay_bins, frame.doppler_bins)
            except InputError as error:
                self.mistakes.add_conflicts([Conflict(("preambles.family", "frame"), str(error))])
                self.mistakes.distrust("preambles.count")
                return {}
            self._tables[seen] = {
                ("preambles", "family"): UserArray.of(file.path, array),
                ("preambles", "count"): len(array),
            }
        return dict(self._tables[seen])

    def link(self, here: Stated, prefix: str = "") -> LinkSettings:
        """The link's tables, with the defaults that depend on other keys."""
        family = here.get(("preambles", "family"))
        if family or here.get(("channel", "model"), "grid") != "grid":
            here = {("link", "sensing"): "otfs"} | here
        types = sections({name: _values(here, name) for name in LinkSettings.model_fields})
        if isinstance(family, UserArray):
            here = {key: value for key, value in here.items() if key != ("preambles", "family")}
            here = self.preambles(family, self.table("frame", here, prefix, types["frame"])) | here
        tables = {name: self.table(name, here, prefix, section) for name, section in types.items()}
        if (load := tables["users"].load) is not None:
            active = {("users", "active"): round(load * tables["frame"].samples)}
            tables["users"] = self.table("users", here | active, prefix)
        return LinkSettings(**tables)

    def point(self, values: dict[str, Any], here: Stated) -> Point:
        access = self.table("access", here) if under(here, "access") else None
        detection = self.table("detection", here)
        if access:
            frame = self.table("frame", here)
            self.mistakes.add_conflicts(access.misfits(frame.doppler_bins / frame.subcarrier_spacing_khz))
            here = here | {("users", name): value for name, value in access.users.items()}
        link = self.link(here)
        idle = access.idle_keys(self.given) if access else {}
        idle |= {conflict.keys[0]: conflict for conflict in rules.idle_keys(link, self.given)}
        self.idle = idle if self.idle is None else {key: self.idle[key] for key in self.idle if key in idle}
        if access and not access.uses_link:
            return Point(values, link, detection, (), access)

        misfits = [*rules.misfits(link), *detection.misfits(link)]
        self.mistakes.add_conflicts([*rules.contradictions(link, self.given), *misfits])
        tables = {label: under(here, "detectors", label) for label in self.labels} or {"sgl": {("type",): "sgl"}}
        detectors = []
        for label, table in tables.items():
            assumed = self.assumed(f"detectors.{label}.assume.", under(table, "assume"), here, link, detection)
            own = {key[0]: value for key, value in table.items() if len(key) == 1}
            if detector := detector_settings(label, own, assumed, self.mistakes):
                detectors.append(detector)
                self.mistakes.add_conflicts(
                    () if misfits else memory.shortage(link, detector, detection, self.available, self.simulate)
                )
        return Point(values, link, detection, tuple(detectors), access)

    def assumed(
        self, prefix: str, changes: Stated, here: Stated, link: LinkSettings, detection: Requirements
    ) -> LinkSettings:
        for key in [key for key in changes if _among(dotted(key), _OF_THE_RECEIVER)]:
            text = "may change only [users], [channel], the SNR and the antenna correlation"
            self.mistakes.add(prefix + dotted(key), f"{prefix[:-1]} {text}, not {dotted(key)}")
            del changes[key]
        if not changes:
            return link
        here = {
            key: value for key, value in here.items() if key != ("users", "load") or ("users", "active") not in changes
        }
        assumed = self.link(here | changes | {("link", "sensing"): link.link.sensing}, prefix)
        # Only its own keys can contradict it: the true link's grid keys, say, may well not apply to what is assumed.
        conflicts = [
            *rules.contradictions(assumed, [*map(dotted, changes)]),
            *rules.misfits(assumed),
            *detection.misfits(assumed),
        ]
        self.mistakes.add_conflicts(Conflict(keys, f"under {prefix[:-1]}, {text}") for keys, text in conflicts)
        return assumed


def _among(key: str, keys_or_tables: Collection[str]) -> bool:
    return key in keys_or_tables or key.partition(".")[0] in keys_or_tables


def _values(here: Stated, table: str) -> dict[str, Any]:
    return {key[1]: value for key, value in here.items() if key[0] == table}
