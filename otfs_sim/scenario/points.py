"""A scenario and its points, built from what it states."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from otfs_sim.engine.fingerprint import fingerprint
from otfs_sim.link import rules
from otfs_sim.link.section import Conflict
from otfs_sim.link.settings import LinkSettings
from otfs_sim.link.waveforms.prach.settings import Prach
from otfs_sim.reception import memory
from otfs_sim.reception.settings import DetectorSettings, Requirements
from otfs_sim.scenario import conformance, sweep
from otfs_sim.scenario.access import Access
from otfs_sim.scenario.detectors import detector_settings
from otfs_sim.scenario.document import override, to_toml
from otfs_sim.scenario.keys import Stated, dotted, labels, under
from otfs_sim.scenario.links import Links
from otfs_sim.scenario.mistakes import Mistakes
from otfs_sim.scenario.references import resolve
from otfs_sim.scenario.run import Run
from receiver.settings import spelled


@dataclass(frozen=True)
class Point:
    values: dict[str, Any] = field(compare=False)
    """Each swept key, dotted, with its value here as a number or as text."""
    link: LinkSettings
    detection: Requirements
    detectors: tuple[DetectorSettings, ...]
    access: Access | None = None
    case: conformance.Case | None = None
    """With [conformance]: its row of the requirement."""
    repeats: int = 1
    """Its frames, as a multiple of `run.trials`."""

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

    @property
    def remarks(self) -> list[str]:
        """What its user should know: where a waveform does not suit the channel."""
        links = (point.link for point in self.points)
        return list(dict.fromkeys(remark for link in links for remark in link.frame.remarks(link.window)))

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


class _Builder(Links):
    def __init__(self, stated: Stated, mistakes: Mistakes, simulate: bool) -> None:
        super().__init__(mistakes)
        self.simulate = simulate
        self.labels = labels(stated)
        self.given = [dotted(key[:2]) for key in stated]
        self.available = memory.available_bytes()
        self.idle: dict[str, Conflict] | None = None
        """The keys that no point so far has used."""

    def point(self, values: dict[str, Any], here: Stated) -> Point:
        access = self.table("access", here) if under(here, "access") else None
        if access:
            here = here | {("users", name): value for name, value in access.users.items()}
        case, here = self.case(here) if under(here, "conformance") else (None, here)
        if self.table("detection", here).known_gains:
            here = {("users", "devices"): "fixed"} | here
        link = self.link(here)
        detection = self.table("detection", here).among(link.preambles.count)
        if access:
            self.mistakes.add_conflicts(access.misfits(link.frame.sampling.duration * link.frame.delay_bin_us / 1e3))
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
        repeats = self.table("conformance", here).noise_trials if case and not link.users.active else 1
        return Point(values, link, detection, tuple(detectors), access, case, repeats)

    def case(self, here: Stated) -> tuple[conformance.Case | None, Stated]:
        """The row of 3GPP's requirement, and the keys with the defaults that it implies."""
        here = {("prach", "format"): "0"} | here
        link, prach = self.link(here), self.table("prach", here) or Prach()
        case = conformance.Case(prach.format, prach.subcarrier_khz, link.link.antennas, link.channel.name)
        if case not in conformance.REQUIRED:
            self.mistakes.add_conflicts([conformance.unknown(case)])
            return None, here
        test = self.table("conformance", here)
        if test.margin_db and ("link", "snr_db") in here:
            text = "link.snr_db and conformance.margin_db both set the SNR; keep one"
            self.mistakes.add_conflicts([Conflict(("link.snr_db", "conformance.margin_db"), text)])
        implied = test.defaults(case, prach, link.users.active)
        if ("channel", "speed_kmh") in here:
            implied.pop(("channel", "max_doppler_hz"), None)
        return case, implied | here
