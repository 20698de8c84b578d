"""A plug-in with the keys of its table."""

import math
from dataclasses import dataclass
from typing import Any

from receiver.detectors.iterative import Iterative
from receiver.model import Cell
from receiver.plugins.denoiser import PluginDenoiser
from receiver.plugins.detector import PluginDetector
from receiver.plugins.handle import Plugin
from receiver.plugins.instance import Instance
from receiver.settings import Options, checked


@dataclass(frozen=True)
class Recipe:
    """A plug-in's keys, split into the solver's, its own, and its own that are to be tuned."""

    plugin: Plugin
    is_detector: bool
    solver: Iterative
    fixed: dict[str, Any]
    ranges: dict[str, tuple[float, float]]

    @classmethod
    def read(cls, plugin: Plugin, options: dict[str, Any]) -> "Recipe":
        is_detector = hasattr(plugin.load(), "detect")
        ours = (Options if is_detector else Iterative).model_fields
        solver = checked(Iterative, {key: options[key] for key in options if key in ours}, f"plug-in {plugin.name}")
        own = {key: value for key, value in options.items() if key not in ours}
        ranges = {
            key: _range(plugin, key, value) for key, value in own.items() if isinstance(value, dict) and "tune" in value
        }
        if ranges and is_detector:
            raise plugin.fault(
                f"{', '.join(ranges)} cannot be tuned: state evolution needs a denoiser. Sweep it instead"
            )
        return cls(plugin, is_detector, solver, {key: own[key] for key in own if key not in ranges}, ranges)

    @property
    def midpoints(self) -> dict[str, float]:
        return {key: (low + high) / 2 for key, (low, high) in self.ranges.items()}

    def denoiser(self, cell: Cell, /, **values: Any) -> PluginDenoiser:
        return PluginDenoiser(Instance.build(self.plugin, self.fixed | values, cell), self.solver.iterations - 1)

    def detector(self, cell: Cell) -> PluginDetector:
        return PluginDetector(Instance.build(self.plugin, self.fixed, cell))


def _range(plugin: Plugin, key: str, table: dict[str, Any]) -> tuple[float, float]:
    match table["tune"]:
        case [int() | float() as low, int() | float() as high] if len(table) == 1 and -math.inf < low < high < math.inf:
            return float(low), float(high)
    raise plugin.fault(f"{key} = {table}: write {key} = {{tune = [LOW, HIGH]}}, with LOW below HIGH")
