"""A tree of zero-mean complex Gaussians, fitted to draws of a group's coefficients.

A node's children are a mixture that refines it, so the denoiser may stop at any depth. The covariances are real, as
those of independent paths are, which halves both what must be learned and the denoiser's work.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from receiver.arrays import Array, split

ROOT_BRANCHES = 16
BRANCHES = 16
DRAWS_PER_LEAF = 50  # at least, on average over siblings
MAX_LEAVES = 2500  # roughly
MAX_ENTRIES = 10_000_000  # of all the leaves' covariances together, roughly
EM_STEPS, LEAF_STEPS = 30, 12  # a node that is split into leaves has few draws, and settles sooner
EM_DRAWS = 400  # a child; the other draws are only labelled
EM_DIRECTIONS = 14  # a node is split on its strongest directions alone
EM_NOISE = 1 / 400  # over a draw's mean energy: finer detail than this is not worth a split
PSEUDO_DRAWS = 2  # of the parent, added to every child


class Prior(NamedTuple):
    """N Gaussians, level by level, so that siblings are neighbours. The first is the root, of weight 1 and trace 1."""

    weights: Array
    covariances: Array
    """(N, S, S)."""
    children: Array
    """(N,): how many refine each."""


class _Node(NamedTuple):
    weight: float
    covariance: Array
    children: tuple[_Node, ...]


def fit_prior(draws: Array, rng: np.random.Generator) -> Prior:
    """Fit the tree to ``draws`` (n, S), which should number at least S. More draws grow more leaves."""
    count, size = draws.shape
    leaf = max(DRAWS_PER_LEAF, count // MAX_LEAVES, count * size**2 // MAX_ENTRIES)

    def grow(x: Array, weight: float, covariance: Array, most: int) -> _Node:
        branches = min(most, len(x) // leaf)
        if branches < 2:
            return _Node(weight, covariance, ())
        strongest = np.linalg.eigh(covariance)[1][:, -EM_DIRECTIONS:]
        labels = _cluster(
            (x.reshape(-1, size) @ strongest).reshape(len(x), 2, -1),
            branches,
            EM_STEPS if len(x) > 2 * leaf * branches else LEAF_STEPS,
            rng,
        )
        children = []
        for label in np.unique(labels):
            own = x[labels == label]
            scatter = (_scatter(own) + PSEUDO_DRAWS * covariance) / (len(own) + PSEUDO_DRAWS)
            children.append(grow(own, weight * len(own) / len(x), scatter, BRANCHES * (len(own) < len(x))))
        return _Node(weight, covariance, tuple(children))

    x = split(rng.permutation(draws / np.sqrt(size * np.mean(np.abs(draws) ** 2))))
    nodes = [grow(x, 1.0, _scatter(x) / count, ROOT_BRANCHES)]
    for node in nodes:  # which grows meanwhile
        nodes += node.children
    return Prior(*map(np.array, zip(*((*node[:2], len(node.children)) for node in nodes), strict=True)))


def _scatter(x: Array) -> Array:
    """The real part of Σ x xᴴ, for split draws (n, 2, S)."""
    parts = x.reshape(-1, x.shape[2])
    return parts.T @ parts


def _cluster(x: Array, branches: int, steps: int, rng: np.random.Generator) -> Array:
    """Run EM on x + noise, averaged over the noise, and draw each x's label from its posterior.

    Drawn labels keep the children a mixture for the parent's law; the likeliest label would not.
    A symmetric matrix travels as its upper triangle, which makes each step one matmul.
    """
    size = x.shape[2]
    rows, columns = np.triu_indices(size)

    def outer(x: Array) -> Array:
        """(triangle, n): the real part of each draw's x xᴴ."""
        real, imag = np.ascontiguousarray(x.transpose(1, 2, 0))
        return real[rows] * real[columns] + imag[rows] * imag[columns]

    sample, noise = outer(x[: EM_DRAWS * branches]), EM_NOISE * (rows == columns)
    parent, covariances = sample.mean(axis=1), np.empty((branches, size, size))
    counts, scatters = np.ones(branches), PSEUDO_DRAWS * sample[:, :branches].T
    for _ in range(steps):
        triangles = (scatters + PSEUDO_DRAWS * parent) / (counts[:, None] + PSEUDO_DRAWS) + noise
        covariances[:, rows, columns] = covariances[:, columns, rows] = triangles
        precisions = (np.linalg.inv(covariances)[:, rows, columns] * (2 - (rows == columns))).astype(np.float32)
        offsets = np.log(counts + PSEUDO_DRAWS) - np.linalg.slogdet(covariances)[1] - precisions @ noise
        logs = offsets[:, None].astype(np.float32) - precisions @ sample
        posterior = np.exp(np.maximum(logs - logs.max(axis=0), -30))  # denormal numbers are slow
        posterior /= posterior.sum(axis=0)
        counts, scatters = posterior.sum(axis=1), posterior @ sample.T
    chunks = np.array_split(x, len(x) // 2048 + 1)
    logs = offsets - np.concatenate([outer(chunk).T @ precisions.T for chunk in chunks])
    return np.argmax(logs + rng.gumbel(size=logs.shape), axis=1)
