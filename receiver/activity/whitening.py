"""Make an idle group's input CN(0, I), whatever the residual looks like, so that one threshold serves every frame."""

import numpy as np

from receiver.arrays import Array, complex_normal, covariance, deviation, energy, mix_antennas
from receiver.model import Denoiser, Operator
from receiver.solvers.loop import Solution

SHARE = 0.7
"""First-order theory overstates a group's effect on the residual, since the other groups and the thresholds respond.

This share, found by simulation, centres the false alarms from light to heavy loads and from 1 to 64 antennas.
"""


def inverse_root(matrices: Array, least: float = 1e-5) -> Array:
    """C^-½ for each C, treating eigenvalues under `least` times their mean as that."""
    values, vectors = np.linalg.eigh(matrices)
    values = np.maximum(values, least * values.mean(axis=-1, keepdims=True))
    return ((vectors / np.sqrt(values)[..., None, :]) @ vectors.conj().mT).astype(np.complex64)


def _echo(denoiser: Denoiser, solution: Solution, noise: Array) -> Array:
    """(B, 1, 1, 1): how much of a group's own estimate comes back in its input, as noise, times L.

    The Onsager term cancels the other groups' response to it only on average. What is left grows as χ/(1 − χ),
    χ being the gain in energy of one iteration, which a probe measures.
    """
    r, (_, samples, antennas) = solution.r, solution.z.shape
    step = 0.1 * deviation(noise)[:, None, None]
    probe = np.broadcast_to(complex_normal(np.random.default_rng(0), *r.shape[1:]), r.shape)
    last = int(solution.iterations.max()) - 1
    nudged = r + mix_antennas(probe, 0.1 * noise @ inverse_root(noise))  # coloured as the noise is
    change = denoiser(nudged, noise, last).estimate - denoiser(r, noise, last).estimate
    gain = np.minimum(energy(change / step) / (samples * antennas), 0.85)
    return (2 * gain / (1 - gain))[:, None, None, None]


def _trust(noise: Array, samples: int) -> Array:
    """(B, 1, 1): the share of the antennas' correlation that is more than chance, after Ledoit and Wolf."""
    levels, antennas = deviation(noise), noise.shape[-1]
    seen = energy(noise / (levels[:, :, None] * levels[:, None])) - antennas
    return np.maximum(1 - antennas * (antennas - 1) / samples / np.maximum(seen, 1e-9), 0)[:, None, None]


def _evened(r: Array, trace: Array, freedom: Array) -> Array:
    """Rows whose noise energy is Gamma with this mean and shape, (B, 1, 1), rescaled to make it Gamma(p).

    The cube root of either is nearly normal.
    """
    antennas = r.shape[-1]
    powers = energy(r, 3) + 1e-30
    roots = 1 - 1 / (9 * antennas) + (np.cbrt(powers / trace) - 1 + 1 / (9 * freedom)) * np.sqrt(freedom / antennas)
    return r * np.sqrt(antennas * np.maximum(roots, 0) ** 3 / powers)[..., None]


def whiten(operator: Operator, denoiser: Denoiser, solution: Solution) -> Array:
    """The solution's r (B, G, S, p), whitened as if each group's own estimate had been left out."""
    samples, groups, size = operator.shape
    frames, _, antennas = solution.z.shape
    noise = covariance(solution.z) + solution.floor
    # Undoing a correlation that is only chance would cost p/L of the signal.
    trust = _trust(noise, samples) if operator.iid else np.ones((frames, 1, 1), np.float32)
    across = inverse_root(noise * np.maximum(trust, np.eye(antennas, dtype=np.float32)))
    r, x = mix_antennas(solution.r, across), mix_antennas(solution.x, across)
    signatures, echo = operator.signatures(mix_antennas(solution.z, across)), _echo(denoiser, solution, noise)

    def excess(r: Array, x: Array, felt: Array | float = 1) -> Array:
        """L times the noise that a row's own fit took out of the residual, ‖r‖² − ‖r − x‖², and that it echoes."""
        return np.vecdot(x, 2 * felt * r + (echo - felt) * x).real[..., None]

    def restored(r: Array, excess: Array) -> Array:
        return r * np.clip(1 + SHARE * excess / samples, 1, 1.5) ** -0.5  # bounded, to spare strong groups

    if signatures is None:
        # What whitening has left spreads over ν = (tr C)²/‖C‖² directions. The excess lies along the bin's own, so
        # another bin meets 1/ν of it, as does the bin itself where it is not whitened.
        left = across @ noise @ across
        trace = np.trace(left, axis1=1, axis2=2).real[:, None, None]
        freedom = trace**2 / energy(left)[:, None, None]
        whole, own = excess(r, x), excess(r, x, (trust + (1 - trust) / freedom)[..., None])
        r = restored(r, own + (whole.sum(axis=2, keepdims=True) - whole) / freedom[..., None])
        return _evened(r, trace, freedom) if antennas > 1 else r

    # What the receiver's basis misses is strong in some bands and instants, which correlates a group's entries.
    # Antennas are taken together as far as the L samples can support their joint covariance.
    rounding = np.trace(across @ solution.floor @ across, axis1=1, axis2=2).real[:, None, None] / antennas
    together = max(1, samples // (3 * size))
    for first in range(0, antennas, together):
        some = slice(first, first + together)
        joint = covariance(signatures[..., some].reshape(frames, samples, -1))
        within = inverse_root(joint + rounding * np.eye(joint.shape[-1], dtype=np.float32), least=0.02)
        white, fit = ((part[..., some].reshape(frames, groups, -1) @ within.mT)[:, :, None] for part in (r, x))
        r[..., some] = restored(white, excess(white, fit)).reshape(frames, groups, size, -1)
    return r
