"""What the base station hears in one slot."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from receiver.arrays import Array


class Slot(NamedTuple):
    """The first three have an entry for each sending device."""

    preamble: Array
    attempt: Array
    """Counted from 1."""
    power: Array
    """Over the mean power of a first attempt."""
    senders: Array
    """(G,): how many devices chose each preamble."""


Decision = Callable[[Slot, np.random.Generator], Array]
"""Returns (G,) booleans: the preambles that the base station takes to be in use."""


def perfect(slot: Slot, rng: np.random.Generator) -> Array:
    """Hears every preamble in use, collided or not, and no other."""
    return slot.senders > 0


def textbook(slot: Slot, rng: np.random.Generator) -> Array:
    """TR 37.868: a lone i-th transmission is heard with probability 1 − e^−i, and a collision never."""
    heard = np.zeros(len(slot.senders), bool)
    heard[slot.preamble] = rng.standard_exponential(len(slot.preamble)) < slot.attempt
    return heard & (slot.senders == 1)


RULES: dict[str, Decision] = {"perfect": perfect, "textbook": textbook}
