"""Prepare a detector of any kind, with the stages that its options ask for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from receiver.arrays import Arrays, prefixed, unprefixed
from receiver.detectors.kinds import kind_of
from receiver.detectors.refit import Refit
from receiver.model import Cell, Kind, Prepared, Staged
from receiver.plugins.handle import Plugin
from receiver.settings import Options, checked


def prepare(type: str | Plugin, options: Mapping[str, Any], cell: Cell, false_alarm: float) -> Prepared:
    """Tune a built-in type or a plug-in for a cell, and find its threshold."""
    kind = kind_of(type)
    settings = checked(kind.options, options, str(getattr(type, "name", type)))
    arrays = fit_detector(kind, settings, cell, false_alarm, kind.learn(cell.channels))
    return build_detector(kind, settings, cell, false_alarm, arrays)


def fit_detector(kind: Kind, options: Options, cell: Cell, false_alarm: float, learned: Arrays) -> Arrays:
    """The slow half of `prepare`."""
    arrays = kind.fit(cell, options, false_alarm, learned)
    return arrays | prefixed("refit", Refit.fit(cell)) if options.refit and not kind.told else arrays


def build_detector(kind: Kind, options: Options, cell: Cell, false_alarm: float, arrays: Arrays) -> Prepared:
    """The quick half."""
    prepared = kind.build(cell, options, false_alarm, arrays)
    if refit := unprefixed("refit", arrays):
        return replace(prepared, detector=Staged(prepared.detector, Refit.of(refit, false_alarm)), predictor=None)
    return prepared
