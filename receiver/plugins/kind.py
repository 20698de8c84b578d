"""A plug-in as a kind of detector.

A denoiser gets the solver, tuning, threshold and prediction of any other; a whole detector gets a threshold.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ConfigDict

from receiver.activity.calibration import calibrated_kind
from receiver.arrays import Arrays
from receiver.detectors.iterative import Family, Iterative, iterative_kind
from receiver.model import Cell, Kind, Prepared
from receiver.plugins.checks import precheck
from receiver.plugins.handle import Plugin
from receiver.plugins.recipe import Recipe
from receiver.settings import Options


class PluginOptions(Options):
    """The other keys are the plug-in's own, and are checked against its signature."""

    model_config = ConfigDict(extra="allow")


def plugin_kind(plugin: Plugin) -> Kind:
    built: dict[str, Any] = {}

    def resolved(options: PluginOptions) -> tuple[Kind, Any]:
        """Its true kind shows only once its code has run. A class may train, so `fit` and `build` share one."""
        recipe = Recipe.read(plugin, options.model_extra or {})

        def instance(make: Callable[..., Any], cell: Cell, /, **values: Any) -> Any:
            name = repr([values[key] for key in recipe.ranges])
            if name not in built:
                built.clear()
                built[name] = make(cell, **values)
            return built[name]

        def family(cell: Cell, solver: Iterative, arrays: Arrays) -> Family:
            return Family(partial(instance, recipe.denoiser, cell), recipe.fixed, recipe.ranges)

        if recipe.is_detector:
            return calibrated_kind(PluginOptions, partial(instance, recipe.detector)), options
        return iterative_kind(Iterative, family), recipe.solver

    def fit(cell: Cell, options: PluginOptions, false_alarm: float, learned: Arrays) -> Arrays:
        kind, settings = resolved(options)
        return kind.fit(cell, settings, false_alarm, learned)

    def build(cell: Cell, options: PluginOptions, false_alarm: float, arrays: Arrays) -> Prepared:
        kind, settings = resolved(options)
        prepared = kind.build(cell, settings, false_alarm, arrays)
        return prepared if kind.predicts else replace(prepared, parameters=options.model_extra or {})

    def check(cell: Cell, options: PluginOptions) -> None:
        precheck(plugin, options.model_extra or {}, cell)

    return Kind(PluginOptions, fit, build, check=check, predicts=True)
