"""The checks that run a user's code. They also show what each plug-in reads, which then becomes part of its key."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from otfs_sim.link.settings import LinkSettings
from otfs_sim.reception.preparation import precheck
from otfs_sim.scenario.points import Point, Scenario
from receiver.decoding.check import CHECK_BITS
from receiver.decoding.codes import code_of
from receiver.plugins.handle import Plugin


def prechecked(scenario: Scenario) -> Scenario:
    """The scenario with its plug-ins settled. Raises `InputError` for the faults that `load` cannot see."""
    settled = settled_plugins(scenario.points)
    points = tuple(with_plugins(point, settled) for point in scenario.points)
    stated = {key: _swapped(value, settled) for key, value in scenario.stated.items()}
    return replace(scenario, points=points, stated=stated)


def settled_plugins(points: Sequence[Point]) -> dict[Plugin, Plugin]:
    """A file read at one point counts at all of them, since the plug-in may have kept it."""
    payloads = {point.link.payload for point in points if point.link.payload}
    named = [*(each.type for point in points for each in point.detectors), *(payload.code for payload in payloads)]
    plugins = {each for each in named if isinstance(each, Plugin)}
    with ExitStack() as stack:
        twins = {plugin: stack.enter_context(plugin.watched()) for plugin in plugins}
        read: dict[Plugin, set[Path]] = {plugin: set() for plugin in plugins}
        for payload in payloads:
            if isinstance(code := payload.code, Plugin):
                code_of.__wrapped__(twins[code], payload.bits + CHECK_BITS)  # uncached, it tries a few words
                read[code] |= twins[code].opened or set()
        for point in points:
            for detector in point.detectors:
                detector = replace(detector, type=_swapped(detector.type, twins))
                precheck(point.link, detector, point.detection)
                if isinstance(twin := detector.type, Plugin) and twin.opened:
                    read[twin] |= _not_named(twin.opened, dict(detector.options))
                    twin.opened.clear()
        return {plugin: twin.settled(read[plugin]) for plugin, twin in twins.items()}


def with_plugins(point: Point, plugins: dict[Plugin, Plugin]) -> Point:
    if not plugins:
        return point

    def coded(link: LinkSettings) -> LinkSettings:
        return link.replace({"payload.code": _swapped(link.payload.code, plugins)}) if link.payload else link

    detectors = (replace(d, type=_swapped(d.type, plugins), assumed=coded(d.assumed)) for d in point.detectors)
    return replace(point, link=coded(point.link), detectors=tuple(detectors))


def _swapped(value: Any, plugins: dict[Plugin, Plugin]) -> Any:
    if isinstance(value, list):
        return [_swapped(item, plugins) for item in value]
    return plugins.get(value, value) if isinstance(value, Plugin) else value


def _not_named(files: Iterable[Path], option: Any) -> set[Path]:
    """A file that an option names already counts, and only where it is named, so a sweep over files can grow."""
    if isinstance(option, dict | list):
        items = option.values() if isinstance(option, dict) else option
        return set(files).intersection(*(_not_named(files, item) for item in items))
    return {file for file in files if str(file) != option}
