"""A point's link, and the link that each of its detectors is prepared for, with the defaults that keys imply."""

from collections.abc import Collection
from typing import Any

from otfs_sim.files.preambles import as_preambles
from otfs_sim.link import rules
from otfs_sim.link.channels.profile import ProfileChannel
from otfs_sim.link.section import Conflict, Section, UserArray
from otfs_sim.link.settings import LinkSettings, own_keys, sections
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.waveforms.prach.frame import PrachFrame
from otfs_sim.link.waveforms.prach.settings import CELL_PREAMBLES, Prach
from otfs_sim.reception.settings import Requirements
from otfs_sim.scenario.keys import RIVALS, TABLES, Stated, dotted, under
from otfs_sim.scenario.mistakes import Mistakes
from receiver.errors import InputError

_OF_THE_RECEIVER = (
    *("frame", "prach", "preambles", "payload", "detection", "run", "access"),
    *("link.antennas", "link.array_rows", "link.sensing", "link.adc_bits"),
)
"""What a receiver cannot be mistaken about."""
_PRACH_DEFAULTS: Stated = {("preambles", "count"): CELL_PREAMBLES, ("channel", "model"): "AWGN", ("users", "active"): 1}


class Links:
    def __init__(self, mistakes: Mistakes) -> None:
        self.mistakes = mistakes
        self._tables: dict[str, Any] = {}

    def table(self, name: str, here: Stated, prefix: str = "", section: type[Section] | None = None) -> Any:
        section = section or TABLES[name][0]
        values = own_keys(section, _values(here, name))
        seen = repr((section, values))
        if seen not in self._tables:  # most tables are the same at most points
            self._tables[seen] = self.mistakes.validate(section, values, prefix + name)
        return self._tables[seen]

    def link(self, here: Stated, prefix: str = "", frame: Frame | None = None) -> LinkSettings:
        """`frame`, if given, stands as it is."""
        if under(here, "prach"):
            own = PrachFrame.of(self.table("prach", here) or Prach(), self.table("frame", here).carrier_ghz)
            here = _PRACH_DEFAULTS | here | {("frame", name): value for name, value in own}
        family = here.get(("preambles", "family"))
        waveform = family or ("frame", "waveform") in here or under(here, "payload")
        if waveform or here.get(("channel", "model"), "grid") != "grid":
            here = {("link", "sensing"): "otfs"} | here
        types = sections({name: _values(here, name) for name in LinkSettings.model_fields})
        here = {key: value for key, value in here.items() if not isinstance(value, UserArray) or key[0] != "preambles"}
        tables = {name: self.table(name, here, prefix, section) for name, section in types.items()}
        tables["frame"] = frame = frame or tables["frame"].suited(tables["channel"].window(tables["frame"]))
        if isinstance(family, UserArray):
            tables["preambles"] = self.table("preambles", self._preambles(family, frame) | here, prefix)
        if (file := tables["channel"].samples) and frame.doppler_unit != 1:
            in_bins = file.array.copy()
            in_bins[:, 3] /= frame.doppler_unit
            tables["channel"] = tables["channel"].model_copy(update={"samples": UserArray.of(file.path, in_bins)})
        if (load := tables["users"].load) is not None:
            tables["users"] = self.table("users", here | {("users", "active"): round(load * frame.cells)}, prefix)
        return LinkSettings(**tables)

    def assumed(
        self, prefix: str, changes: Stated, here: Stated, link: LinkSettings, detection: Requirements
    ) -> LinkSettings:
        for key in [key for key in changes if _among(dotted(key), _OF_THE_RECEIVER)]:
            text = "may change only [users], [channel], the SNR, the array and the antenna correlation"
            self.mistakes.add(prefix + dotted(key), f"{prefix[:-1]} {text}, not {dotted(key)}")
            del changes[key]
        if not changes:
            return _anywhere_in_the_zone(link, detection)
        here = {key: value for key, value in here.items() if RIVALS.get(key) not in changes}
        assumed = self.link(here | changes | {("link", "sensing"): link.link.sensing}, prefix, link.frame)
        # Only its own keys can contradict it: the true link's grid keys, say, may well not apply to what is assumed.
        conflicts = [
            *rules.contradictions(assumed, [*map(dotted, changes)]),
            *rules.misfits(assumed),
            *detection.misfits(assumed),
        ]
        self.mistakes.add_conflicts(Conflict(keys, f"under {prefix[:-1]}, {text}") for keys, text in conflicts)
        return assumed if ("channel", "delay_offset_us") in changes else _anywhere_in_the_zone(assumed, detection)

    def _preambles(self, file: UserArray, frame: Frame) -> Stated:
        """The [preambles] keys that follow from a file, whose axes only the frame can tell."""
        sizes = frame.delay_bins, frame.doppler_bins, frame.samples
        seen = repr((file.digest, sizes))
        if seen not in self._tables:
            try:
                array = as_preambles(file.array, f"preambles.family: {file.path}", *sizes)
            except InputError as error:
                self.mistakes.add_conflicts([Conflict(("preambles.family", "frame"), str(error))])
                self.mistakes.distrust("preambles.count")
                return {}
            self._tables[seen] = {
                ("preambles", "family"): UserArray.of(file.path, array),
                ("preambles", "count"): len(array),
            }
        return dict(self._tables[seen])


def _anywhere_in_the_zone(link: LinkSettings, detection: Requirements) -> LinkSettings:
    """A PRACH receiver is not told how late users are: it expects them anywhere in its window."""
    frame, channel = link.frame, link.channel
    if not isinstance(frame, PrachFrame) or not isinstance(channel, ProfileChannel):
        return link
    room_us = detection.window(link).delay * frame.delay_bin_us - float(channel.taps_us.max()) - channel.round_trip_us
    return link.replace({"channel.min_delay_us": 0.0, "channel.delay_offset_us": max(room_us, 0.0)})


def _among(key: str, keys_or_tables: Collection[str]) -> bool:
    return key in keys_or_tables or key.partition(".")[0] in keys_or_tables


def _values(here: Stated, table: str) -> dict[str, Any]:
    return {key[1]: value for key, value in here.items() if key[0] == table}
