"""The [run] table."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from otfs_sim.link.section import MOST_SEED, Section


class Run(Section):
    """How much to simulate. These keys never sweep."""

    trials: int = Field(default=200, ge=1, le=10**9)
    """Frames per point. With `misses` set it is the cap, 100000 by default."""
    seed: int = Field(default=1, ge=0, le=MOST_SEED)
    """Decides every frame."""
    misses: int | None = Field(default=None, ge=1)
    """Each detector stops at a point once it has this many. With a payload it counts lost packets."""
    miss_floor: float | None = Field(default=None, gt=0, lt=1)
    """A detector's curve ends once its miss rate, or with a payload its packet loss, falls below this."""
    together: Annotated[tuple[Annotated[tuple[str, ...], Field(strict=False)], ...], Field(strict=False)] = ()
    """Groups of lists that advance in step: `[["frame.delay_bins", "frame.doppler_bins"]]`."""

    @model_validator(mode="before")
    @classmethod
    def _a_cap_that_lets_misses_decide(cls, stated: dict[str, Any]) -> dict[str, Any]:
        return {"trials": 100_000} | stated if stated.get("misses") else stated
