"""AMP with the denoiser of a few paths. It needs the window and the array, and no training."""

from functools import partial

from pydantic import Field

from receiver.arrays import Arrays
from receiver.denoisers.paths.denoiser import FewPaths
from receiver.denoisers.paths.mesh import Mesh
from receiver.detectors.iterative import Family, Iterative, iterative_kind
from receiver.errors import InputError
from receiver.model import Cell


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


PATHS = iterative_kind(PathsOptions, _family, posterior=True, check=_check, basis="window", slow=True)
