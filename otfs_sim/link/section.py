"""What the tables of a scenario are made of."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import ConfigDict

from receiver.arrays import Array
from receiver.settings import Strict

MOST_BINS = 65_536
MOST_USERS = 1_000_000
MOST_SEED = 2**63 - 1


@dataclass(frozen=True)
class UserArray:
    """A user's file of numbers. Two are equal when their contents are."""

    path: Path = field(compare=False)
    digest: str
    array: Array = field(compare=False, repr=False)

    @classmethod
    def of(cls, path: Path, array: Array) -> Self:
        return cls(
            path, hashlib.sha256(repr((array.shape, array.dtype.str)).encode() + array.tobytes()).hexdigest(), array
        )


class Section(Strict):
    model_config = ConfigDict(use_attribute_docstrings=True, arbitrary_types_allowed=True)


class Conflict(NamedTuple):
    """A broken rule across keys."""

    keys: tuple[str, ...]
    """The keys, or whole tables, that the rule reads."""
    text: str
