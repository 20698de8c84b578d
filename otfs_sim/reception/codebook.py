"""The figures that describe a codebook."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from otfs_sim.link.frames import Link
from otfs_sim.link.paths import CHUNK
from otfs_sim.link.preambles import RANDOM_FAMILIES, Preambles
from otfs_sim.link.waveforms.frame import Frame, codebook
from otfs_sim.reception.bases import GridBasis, grid_basis
from otfs_sim.reception.operators import GridOperator
from receiver.arrays import Array

MOST_PROBES = 1024
"""Only this many preambles are correlated with all the others, since every pair would cost more than a run."""


def peak_to_average(spectra: Array) -> float:
    """The worst ratio of peak to mean power, at the sample rate."""
    return float(np.abs(np.fft.ifft(spectra, norm="ortho")).max() ** 2 * spectra.shape[1])


def _cross_ambiguities(spectra: Array, window: GridBasis) -> Iterator[Array]:
    """|⟨one preamble, another shifted to a bin of the window⟩|, from 0 to 1, for a few preambles at a time."""
    operator = GridOperator(spectra, window)
    _, groups, size = operator.shape
    probes = min(groups, MOST_PROBES)
    for some in np.array_split(np.arange(probes), min(probes, math.ceil(probes * groups * size / (4 * CHUNK)))):
        ambiguities = np.abs(operator.adjoint(np.fft.ifft(spectra[some], norm="ortho")[..., None]))
        yield ambiguities[some[:, None] != np.arange(groups)]


def worst_cross_ambiguity(spectra: Array, window: GridBasis) -> float:
    return max(float(each.max(initial=0)) for each in _cross_ambiguities(spectra, window))


@lru_cache(maxsize=2)
def random_like(frame: Frame, preambles: Preambles, window: GridBasis) -> bool:
    """Whether an idle preamble is as good as independent of the others. Shifted chirps are not."""
    if preambles.family == "zadoff-chu":
        return False
    if preambles.family in RANDOM_FAMILIES:
        return True
    # Between random preambles L·|ambiguity|² is Exp(1). A file must match its first two moments and its maximum.
    powers = (frame.samples * each**2 for each in _cross_ambiguities(codebook(frame, preambles), window))
    counts, sums, squares, peaks = np.array([(p.size, p.sum(), np.sum(p**2), p.max(initial=0)) for p in powers]).T
    if (count := counts.sum()) < 1000:
        return False
    moments_fit = abs(sums.sum() / count - 1) < 0.1 and abs(squares.sum() / count - 2) < 0.3
    return bool(moments_fit and peaks.max() < math.log(count) + 7)


def describe(link: Link) -> dict[str, float]:
    """What the waveform asks of a radio."""
    prefix = math.ceil(link.window.delay)
    return {
        "papr_db": 10 * math.log10(peak_to_average(link.spectra)),
        "cross_ambiguity": worst_cross_ambiguity(link.spectra, grid_basis(link.settings.frame, link.window)),
        "prefix_samples": prefix,
        "prefix_us": prefix * link.settings.frame.delay_bin_us,
    }
