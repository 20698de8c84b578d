"""The paper's detector, AMP with the sparse group LASSO, and its special cases."""

from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from receiver.arrays import Arrays
from receiver.denoisers.sgl import SparseGroupLasso
from receiver.detectors.iterative import Family, Iterative, iterative_kind
from receiver.model import Cell

Alpha = Annotated[float, Field(ge=0, le=100)] | Literal["auto"]
ALPHA_RANGES = {"alpha_element": (0.0, 3.2), "alpha_group": (0.0, 2.0)}


class Lasso(Iterative):
    alpha_element: Alpha = Field("auto", description="A bin's threshold, in units of its noise norm.")


class GroupLasso(Iterative):
    alpha_group: Alpha = Field("auto", description="A group's threshold, in units of its noise norm.")


class SparseGroup(Lasso, GroupLasso):
    group_period: int = Field(1, ge=1, le=100, description="κ: the group step runs first and on every κ-th iteration.")


def _family(cell: Cell, options: Iterative, arrays: Arrays, real: bool = False) -> Family:
    alphas = options.model_dump(include=set(ALPHA_RANGES))
    build = partial(SparseGroupLasso, period=getattr(options, "group_period", 1), real=real)
    fixed = {name: value for name, value in alphas.items() if value != "auto"}
    return Family(build, fixed, {name: ALPHA_RANGES[name] for name in alphas if name not in fixed})


SGL = iterative_kind(SparseGroup, _family, basis="grid")
LASSO = iterative_kind(Lasso, _family, basis="grid")
GROUP_LASSO = iterative_kind(GroupLasso, _family, basis="grid")
REAL_SGL = iterative_kind(SparseGroup, partial(_family, real=True), basis="grid")
