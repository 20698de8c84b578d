"""The keys that each built-in detector takes."""

from typing import Annotated, Literal

from pydantic import Field

from receiver.baselines.options import BASELINE_OPTIONS
from receiver.strict import Options

Alpha = Annotated[float, Field(ge=0, le=100)] | Literal["auto"]
ITERATIONS, TOLERANCE = 100, 0.015


class Iterative(Options):
    solver: Literal["amp", "plain-amp", "ista", "fista", "vamp"] = Field(
        "amp", description="The iteration around the denoiser. `plain-amp` is never damped."
    )
    iterations: int = Field(ITERATIONS, ge=1, le=10_000, description="The cap on iterations.")
    tolerance: float = Field(
        TOLERANCE,
        ge=0,
        lt=1,
        description="Stop once the residual's energy changes by this share over the last quarter of the iterations; "
        "0 runs them all.",
    )

    @property
    def follows_evolution(self) -> bool:
        return self.solver in ("amp", "plain-amp")


class Lasso(Iterative):
    alpha_element: Alpha = Field("auto", description="A bin's threshold, in units of its noise norm.")


class GroupLasso(Iterative):
    alpha_group: Alpha = Field("auto", description="A group's threshold, in units of its noise norm.")


class SparseGroup(Lasso, GroupLasso):
    group_period: int = Field(1, ge=1, le=100, description="κ: the group step runs first and on every κ-th iteration.")


OPTIONS: dict[str, type[Options]] = {
    "sgl": SparseGroup,
    "lasso": Lasso,
    "group-lasso": GroupLasso,
    "real-sgl": SparseGroup,
    "bayes": Iterative,
    "mixture": Iterative,
    **BASELINE_OPTIONS,
}
