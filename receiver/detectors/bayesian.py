"""AMP with a posterior mean: `bayes` for paths on the grid, and `mixture` for paths anywhere."""

from collections.abc import Callable
from functools import partial

import numpy as np
from pydantic import Field

from receiver.arrays import Array, Arrays, prefixed, unprefixed
from receiver.denoisers.bayes import Bayes
from receiver.denoisers.mixture import Mixture
from receiver.denoisers.prior import Prior, fit_prior
from receiver.denoisers.tree import Tree
from receiver.detectors.iterative import Family, Iterative, iterative_kind
from receiver.model import Cell

DRAWS = 600_000


class MixtureOptions(Iterative):
    tolerance: float = Field(0.04, ge=0, lt=1, description=Iterative.model_fields["tolerance"].description)


def _learn(channels: Callable[[np.random.Generator, int], Array]) -> Arrays:
    rng = np.random.default_rng(0xF17)
    size = channels(rng, 1).shape[1]
    # A short channel has little structure to find, and a long one must fit in memory.
    return prefixed("prior", fit_prior(channels(rng, min(DRAWS, 400 * size**2, 50_000_000 // size)), rng)._asdict())


def _tree(cell: Cell, learned: Arrays) -> Arrays:
    snr = 1 / cell.noise_power if cell.noise_power else np.inf
    return prefixed("tree", Tree.of(Prior(**unprefixed("prior", learned)), cell.size, cell.antennas, snr)._asdict())


def _taps(prior: Bayes) -> Arrays:
    return prefixed("taps", {"densities": prior.densities, "variances": prior.variances})


BAYES = iterative_kind(
    Iterative,
    lambda cell, options, arrays: Family(partial(Bayes, **unprefixed("taps", arrays))),
    lambda cell, learned: _taps(Bayes.fit(cell)),
    posterior=True,
)
MIXTURE = iterative_kind(
    MixtureOptions,
    lambda cell, options, arrays: Family(partial(Mixture, Tree(**unprefixed("tree", arrays)))),
    _tree,
    posterior=True,
    learn=_learn,
    slow=True,
)
