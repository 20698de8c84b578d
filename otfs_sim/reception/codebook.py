"""The figures that describe a codebook."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.fft import ifft

from otfs_sim.link.frames import Link
from otfs_sim.link.paths import CHUNK
from otfs_sim.link.preambles import RANDOM_FAMILIES, Preambles
from otfs_sim.link.ramps import delay_ramps
from otfs_sim.link.waveforms.frame import Frame, codebook
from otfs_sim.link.waveforms.prach.frame import PrachFrame
from otfs_sim.reception.bases import GridBasis, grid_basis
from otfs_sim.reception.operators import otfs_operator
from receiver.activity.likeness import looks_random
from receiver.arrays import Array, energy

OVERSAMPLING = 4
MOST_PROBES = 1024
"""Only this many preambles are correlated with all the others, since every pair would cost more than a run."""


def peak_to_average(frame: Frame, spectra: Array) -> float:
    """The worst ratio of a preamble's peak power, between the samples too, to its mean over the nominal frame."""
    period, peak = frame.period(0), 0.0
    for some in np.array_split(spectra, min(len(spectra), math.ceil(OVERSAMPLING * spectra.size / CHUNK))):
        between = delay_ramps(np.arange(OVERSAMPLING) / OVERSAMPLING, period.length) * period.extend(some)[:, None]
        peak = max(peak, float(np.abs(ifft(between, norm="ortho")).max()))
    return peak**2 * frame.sampling.duration * frame.sampling.oversampling


def occupied_bandwidth(spectra: Array) -> float:
    """The share of the sample rate that holds the middle 99% of the preambles' energy."""
    below = np.cumsum(np.fft.fftshift(energy(spectra.T)).astype(float))
    edges = np.interp([0.005, 0.995], np.r_[0, below / below[-1]], np.linspace(0, 1, len(below) + 1))
    return float(edges[1] - edges[0])


def _cross_ambiguities(spectra: Array, window: GridBasis) -> Iterator[Array]:
    """|⟨one preamble, another shifted to a bin of the window⟩|, from 0 to 1, for a few preambles at a time."""
    operator = otfs_operator(window.frame, spectra, window)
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
    if isinstance(frame, PrachFrame) or preambles.family == "zadoff-chu":
        return False
    if preambles.family in RANDOM_FAMILIES:
        return True
    return looks_random(frame.samples * each**2 for each in _cross_ambiguities(codebook(frame, preambles), window))


def describe(link: Link) -> dict[str, float]:
    """What the waveform asks of a radio."""
    frame, window = link.settings.frame, link.window
    searched = window if window.on_grid else frame.searched(window)
    return {
        "papr_db": 10 * math.log10(peak_to_average(frame, link.spectra)),
        "cross_ambiguity": worst_cross_ambiguity(link.spectra, grid_basis(frame, searched)),
        "prefix_samples": frame.prefix(window),
        "prefix_us": frame.prefix(window) * frame.delay_bin_us,
        "overhead": 1 - frame.usable.sum() / frame.airtime(window),
        "occupied_bandwidth_khz": occupied_bandwidth(link.spectra) * frame.sample_rate_hz / 1e3,
    }
