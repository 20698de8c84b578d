"""AMP with the denoiser of a few paths. It needs the window and the array, and no training."""

from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field

from receiver.arrays import Arrays, energy
from receiver.denoisers.paths.denoiser import FewPaths
from receiver.denoisers.paths.mesh import Mesh
from receiver.detectors.iterative import Family, Iterative, iterative_kind
from receiver.errors import InputError
from receiver.model import Cell, Prepared

ENTRIES, FEWEST = 2**18, 50
"""The coefficients that state evolution draws, and the users of equal power that they must be worth."""


class PathsOptions(Iterative):
    # Near its capacity a few paths keep changing places, which no tolerance would outwait.
    iterations: int = Field(20, ge=1, le=10_000, description="The cap on iterations.")


def _check(cell: Cell, options: Iterative) -> None:
    if cell.dictionary is None:
        raise InputError("paths needs a window of delays and Dopplers, which a bare matrix lacks; try mixture or bayes")


def _family(cell: Cell, options: Iterative, arrays: Arrays) -> Family:
    _check(cell, options)
    assert cell.dictionary is not None
    return Family(partial(FewPaths, Mesh.of(cell.dictionary), cell.array, cell.antennas))


def _build(cell: Cell, options: Iterative, false_alarm: float, arrays: Arrays) -> Prepared:
    prepared = _KIND.build(cell, options, false_alarm, arrays)
    return replace(prepared, predictor=prepared.predictor if _well_sampled(cell) else None)


def _well_sampled(cell: Cell) -> bool:
    """Whether state evolution draws enough users. With large groups it draws few, and the strongest may be all."""
    energies = energy(cell.draw(np.random.default_rng(0), 200)).astype(float)
    frames = np.ceil(ENTRIES / (cell.groups * cell.size * cell.antennas))
    return bool(frames * cell.load * energies.mean() ** 2 >= FEWEST * np.mean(energies**2))


_KIND = iterative_kind(PathsOptions, _family, posterior=True, check=_check, basis="window", slow=True)
PATHS = replace(_KIND, build=_build)
