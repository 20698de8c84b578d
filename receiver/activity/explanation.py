"""Explain a frame exactly, as a few groups with Gaussian channels in white noise.

y = Σ_g B_g x_g + w, with B_g a group's complete columns and x_g ~ CN(0, γ_g I). Groups join while they add to the
likelihood, and γ and the noise follow MacKay's updates. No step assumes that the groups are unlike each other.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from receiver.activity.posterior import Explanation
from receiver.arrays import Array, energy
from receiver.model import Operator

JOINS = 4.0
"""Nats that a group must add. One that adds fewer is too weak to leave a ghost."""
FAINT = 0.05
"""A direction of a channel that is this far under the noise is left to the noise."""
ROOM = 4.0
"""Members are cancelled as if this much stronger: a few paths can lie where a Gaussian channel seldom does."""
HIGHEST_SNR = 1e7
"""The noise is taken to be no further under a user, since complete columns are complete to about 70 dB."""
SETTLED = 0.7  # in the log of a power, at one antenna; more antennas see smaller errors
MOST_COLUMNS, ROUNDS = 1024, 12
_STEPS = 1.4 ** np.arange(-4, 60)


class Gains(NamedTuple):
    """A posterior."""

    mean: Array
    """(n, p)."""
    variances: Array
    """(n,)."""


def explain(operator: Operator, y: Array, complete: Callable[[int], Array]) -> tuple[Explanation, dict[int, Gains]]:
    """For one frame y (L, p). It also gives each member's leading gains."""
    samples, antennas = y.shape
    snrs: dict[int, float] = {}  # γ/σ²
    found, before = None, np.inf
    for turn in range(ROUNDS + 1):
        blocks = {group: _visible(complete(group), snr) for group, snr in snrs.items()}
        found = Explanation.of(blocks, snrs, samples, found)
        means, explained = found.means(y), found.explained
        residual = y - found.columns @ means
        gains = {group: means[place] for group, place in found.members.items()}
        powers = {
            group: energy(gains[group], 0) / (antennas * max(explained[place].sum(), 1e-9))
            for group, place in found.members.items()
        }
        found = found._replace(least_noise=max(powers.values(), default=0) / HIGHEST_SNR)
        noise = found.noise(residual)
        if turn == ROUNDS:
            break
        # A newcomer is weighed against the noise that the members were fitted to, which covers what they leave.
        joined = _newcomers(operator, found, residual, complete, max(noise, min(before, 1e30) * bool(snrs)))
        updated = {group: power / noise for group, power in (powers | joined).items()}
        updated = {group: snr for group, snr in updated.items() if snr * found.freedom / samples > antennas**-0.5}
        moves = [abs(np.log((1 + snrs.get(group, 0)) / (1 + updated.get(group, 0)))) for group in snrs | updated]
        if noise > 0.8 * before and max(moves, default=0) < SETTLED / antennas:
            break
        snrs, before = updated, noise
    assert found is not None
    roomy = Explanation.of(blocks, {group: ROOM * snr for group, snr in snrs.items()}, samples, found)
    posteriors = {g: Gains(gains[g], powers[g] * (1 - explained[place])) for g, place in found.members.items()}
    return roomy._replace(least_noise=found.least_noise), posteriors


def _visible(columns: Array, snr: float) -> Array:
    """In eights, so that a small change of power keeps the same columns."""
    return columns[:, : 8 * (np.count_nonzero(energy(columns.T) * snr > FAINT) // 8 + 1)]


def _newcomers(
    operator: Operator, found: Explanation, residual: Array, complete: Callable[[int], Array], noise: float
) -> dict[int, float]:
    """The groups that add to the likelihood, each after those before it, and their powers γ."""
    (samples, antennas), start = residual.shape, residual
    heard = energy(operator.adjoint(residual.astype(np.complex64)[None])[0])
    joined: dict[int, float] = {}
    failures, added = 0, np.empty((0, samples), found.columns.dtype)  # P loses addedᵀ · conj(added)
    for group in np.argsort(-heard)[: 2 * samples].tolist():
        if failures == 3 or len(found.snrs) + len(added) >= MOST_COLUMNS:
            break
        if group in found.members:
            continue
        block = _visible(complete(group), samples)
        u = (residual.conj().T @ block).conj().T
        if energy(u, 0) < 0.3 * energy(start.conj().T @ block, 0):  # one that joined has explained it
            continue
        # A first look takes the group to be unlike the members, which needs no product with them.
        if _likeliest(energy(u), energy(block.T) * found.freedom / samples, noise, antennas, samples)[0] < JOINS / 2:
            failures += 1
            continue
        left = found.remainder(block) - added.T @ (added @ block.conj()).conj()
        q, axes = _spectrum(block, left)
        gain, snr = _likeliest(energy(axes.conj().T @ u), q, noise, antennas, samples)
        failures = 0 if gain > JOINS else failures + 1
        if not failures:
            joined[group] = noise * snr
            root = (axes / np.sqrt(q + 1 / snr))[:, q * snr > min(FAINT, q[-1] * snr / 2)].astype(left.dtype)
            added = np.vstack([added, own := root.T @ left.T])
            residual = residual - own.T @ (root.conj().T @ u)
    return joined


def lead(
    operator: Operator, found: Explanation, y: Array, residual: Array, member: int, complete: Callable[[int], Array]
) -> float:
    """The log likelihood by which a member beats the best group that could take its place, as an alias can."""
    (samples, antennas), without = y.shape, found.remainder(y, member)
    heard = energy(operator.adjoint((without - residual).astype(np.complex64)[None])[0])
    heard[[group for group in found.members if group != member]] = 0
    rivals = [
        group for group in np.argsort(-heard)[:4].tolist() if group != member and heard[group] > heard[member] / 2
    ]
    noise = found.noise(residual)

    def gain(group: int) -> float:
        block = _visible(complete(group), samples)
        q, axes = _spectrum(block, found.remainder(block, member))
        return _likeliest(energy((block @ axes).conj().T @ without), q, noise, antennas, samples)[0]

    return gain(member) - max(map(gain, rivals)) if rivals else np.inf


def _spectrum(block: Array, left: Array) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of blockᴴ P block, from P block."""
    q, axes = np.linalg.eigh(block.conj().T @ left)
    return np.maximum(q, 1e-12), axes


def _likeliest(energies: Array, q: Array, noise: float, antennas: int, samples: int) -> tuple[float, float]:
    """The log likelihood that a group adds, and its γ/σ², if its correlations have the variances σ²q + γq²."""
    snrs = _STEPS[1e3 * samples > _STEPS]
    shares = np.outer(snrs, q) / (1 + np.outer(snrs, q))
    gains = shares @ (energies / (noise * q + 1e-30)) + antennas * np.log1p(-shares).sum(axis=1)
    return float(gains.max()), float(snrs[gains.argmax()])
