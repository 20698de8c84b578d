"""Make an idle group's input CN(0, I), whatever the residual looks like, so that one threshold serves every frame."""

from functools import lru_cache

import numpy as np

from receiver.antennas import Whitening
from receiver.arrays import Array, complex_normal, covariance, deviation, energy, mix_antennas
from receiver.model import Denoiser
from receiver.solvers.loop import Solution

DECOYS = 400


def inverse_root(matrices: Array, least: float = 1e-5) -> Array:
    """C^-½ for each C, treating eigenvalues under `least` times their mean as that."""
    values, vectors = np.linalg.eigh(matrices)
    values = np.maximum(values, least * values.mean(axis=-1, keepdims=True) + 1e-30)
    return ((vectors / np.sqrt(values)[..., None, :]) @ vectors.conj().mT).astype(np.complex64)


def echo(denoiser: Denoiser, solution: Solution) -> Array:
    """`Solution.echo` for AMP.

    The Onsager term cancels the other groups' response to a group's estimate only on average. What is left grows as
    χ/(1 − χ), χ being the gain in energy of one iteration, which a probe measures.
    """
    r, (_, samples, antennas) = solution.r, solution.z.shape
    noise, last = covariance(solution.z) + solution.floor, int(solution.iterations.max()) - 1
    probe = np.broadcast_to(complex_normal(np.random.default_rng(0), *r.shape[1:]), r.shape)
    nudged = r + mix_antennas(probe, 0.1 * noise @ inverse_root(noise))  # coloured as the noise is
    change = (denoiser(nudged, noise, last).estimate - solution.x) / (0.1 * deviation(noise)[:, None, None])
    gain = np.minimum(energy(change) / (samples * antennas), 0.85)
    return (2 * gain / (1 - gain))[:, None, None, None]


def restored(r: Array, excess: Array) -> Array:
    """r against a noise that is greater by this share. It is bounded, to spare strong groups."""
    return r * np.clip(1 + excess, 1, 1.5).astype(np.float32) ** -0.5


def whiten(solution: Solution, signatures: Array | None, jointly: bool = True) -> tuple[Array, Array | None]:
    """The solution's r (B, G, S, p), whitened as if each group's own estimate had been left out.

    Where that cannot be complete, it also gives decoys: the whitened r of random groups that nobody sent.
    """
    (frames, _, size, antennas), samples = solution.r.shape, solution.z.shape[1]
    across = Whitening.of(covariance(solution.z) + solution.floor, samples)
    r, x = mix_antennas(solution.r, across.matrix), mix_antennas(solution.x * solution.removed, across.matrix)

    def excess(r: Array, x: Array, felt: Array | float = 1) -> Array:
        """The noise that a row's own fit took out of the residual, (‖r‖² − ‖r − x‖²)/L, and that it echoes."""
        return np.vecdot(x, 2 * felt * r + (solution.echo - felt) * x).real[..., None] / samples

    if signatures is None:
        # The excess lies along the bin's own direction, so another bin meets 1/ν of it, as does the bin itself where
        # the antennas' correlation is not undone.
        freedom, undone = across.freedom[:, None, None, None], across.undone[:, None, None, None]
        scale = freedom / across.trace[:, None, None, None]
        whole, own = excess(r, x), excess(r, x, undone + (1 - undone) / freedom)
        return across.evened(
            restored(r, scale * (own + (whole.sum(axis=2, keepdims=True) - whole) / freedom))
        ), coloured_decoys(across, size)

    # What the receiver's basis misses is strong in some bands and instants, which correlates a group's entries.
    # Antennas are taken together as far as the L samples can support their joint covariance.
    signatures = mix_antennas(signatures, across.matrix)
    rounding = energy(across.matrix)[:, None, None] * solution.floor[:, :1, :1] / antennas
    together = max(1, samples // (8 * size)) if jointly and 3 * size <= samples else 0
    if max(together, 1) < antennas:  # the correlation that was undone had lost each bin's own fit too
        kept = restored(np.ones(1, np.float32), across.undone[:, None, None, None] * excess(r, x))
        r, x = r * kept, x * kept
    parts = [r, x]
    if together < antennas and (jointly or antennas > 1):
        rows = signatures.reshape(frames, -1, size * antennas)
        preambles = _draws(rows.shape[1]) / np.sqrt(energy(_draws(rows.shape[1])))[:, None]
        parts.append((preambles @ rows).reshape(frames, DECOYS, size, antennas))
    if not together:  # each entry's level alone
        levels = np.sqrt(np.mean(signatures.real**2 + signatures.imag**2, axis=1) + rounding)[:, None]
        r, x, *decoys = (part * (1 / levels) for part in parts)
        return restored(r.mT, excess(r.mT, x.mT)).mT, next(iter(decoys), None)
    for first in range(0, antennas, together):
        some = slice(first, first + together)
        joint = covariance(signatures[..., some].reshape(*signatures.shape[:2], -1))
        within = inverse_root(joint + rounding * np.eye(joint.shape[-1], dtype=np.float32), least=0.02).mT
        white, fit, *decoys = ((part[..., some].reshape(*part.shape[:2], -1) @ within)[:, :, None] for part in parts)
        for part, values in zip(parts[::2], [restored(white, excess(white, fit)), *decoys], strict=True):
            part[..., some] = values.reshape(*part.shape[:3], -1)
    return r, next(iter(parts[2:]), None)


def coloured_decoys(across: Whitening, size: int) -> Array | None:
    """Idle groups of uncorrelated entries. Evening mends each entry's energy, but not that of a sum of entries."""
    antennas = across.left.shape[1]
    if size == 1 or antennas < 3:
        return None
    draws = _draws(size * antennas).reshape(DECOYS, size, antennas)
    return across.evened(draws * np.sqrt(across.left, dtype=np.float32)[:, None, None])


@lru_cache(maxsize=4)
def _draws(length: int) -> Array:
    return complex_normal(np.random.default_rng(0xDEC0), DECOYS, length)
