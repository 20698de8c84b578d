"""A first look at a recording: how strong its users are, and whether they lie in the window."""

import heapq
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from otfs_sim.files.capture import Capture
from otfs_sim.link.settings import LinkSettings
from otfs_sim.link.waveforms.frame import Frame, codebook
from otfs_sim.link.window import Window
from otfs_sim.reception.bases import grid_basis
from otfs_sim.reception.codebook import random_like
from otfs_sim.reception.timing import Lattice
from otfs_sim.studies.recordings.frames import rescaled
from otfs_sim.studies.recordings.pursuit import CERTAIN, Pick, Pursuit
from receiver.arrays import Array

SPREAD_FRAMES, LOUD_FRAMES, MOST_ANTENNAS = 6, 2, 4
MOST_PRODUCTS = 1e10
"""Multiplications, about a second's worth, after which no further frame is looked at."""
OUTSIDE = 0.05
"""The mean share of a user's energy beyond the window that counts. The window's own edge leaves about 2%."""
FAINTEST = {True: 1e-3, False: 0.05}
"""Of a frame's strongest user, by whether the preambles are as unlike as random ones. What is weaker may be a flaw of
the radio, or what is left of several users adding up on a preamble that resembles theirs."""


@dataclass(frozen=True)
class Survey:
    snr_db: float
    """Of a typical user, per sample and antenna. What the search cannot explain counts as noise, so it errs low."""
    outside: list[Pick]
    """The paths that show that the window is too small, each with its share of its user's energy. Empty if it fits."""


def sample_frames(capture: Capture) -> list[Array]:
    """Some (L, p) frames from all over the recording, and its loudest, since most frames may be empty."""
    places = np.unique(np.linspace(0, capture.frames - 1, SPREAD_FRAMES).round())
    spread: list[Array] = []
    loud: list[tuple[float, int, Array]] = []
    for place, (_, y) in enumerate(capture.blocks(1)):
        y, (level,) = rescaled(y[..., :: math.ceil(y.shape[2] / MOST_ANTENNAS)], 1)
        if place in places:
            spread.append(y[0])
        elif y.any():
            loud = heapq.nlargest(LOUD_FRAMES, [*loud, (level, place, y[0])])
    return [y for y in [*(y for *_, y in loud[:1]), *spread, *(y for *_, y in loud[1:])] if y.any()]


def survey(frames: list[Array], link: LinkSettings, window: Window) -> Survey:
    """Take from each frame all that the window can hold, and search what is left far around it."""
    frame, spectra = link.frame, codebook(link.frame, link.preambles)
    faintest = FAINTEST[random_like(frame, link.preambles, grid_basis(frame, link.window))]
    inner, rings = _inner(window), _rings(frame, window)
    products = spectra.size * len(rings[-1].delays) * len(rings[-1].dopplers)
    count = math.ceil(MOST_PRODUCTS / (products * frames[0].shape[1])) if frames else 0
    snrs, shares, strays, drifting, lost = [], [], [], [], 0
    for y in frames[:count]:
        pursuit = Pursuit(y, spectra, frame, rings[-1].delays[-1])
        inside = pursuit.take(inner, chance=1, rounds=30)
        outside = [path for ring in rings for path in pursuit.take(ring, CERTAIN, rounds=3)]
        # If the rounds ran out, what is no stronger than their last paths may be an alias of more inside.
        least = 2 * min((path.energy for path in inside[-3:]), default=0)
        outside = [path for path in outside if path.energy > least]
        users = _users(inside + outside, faintest)
        if users:
            snrs.append(np.mean(list(users.values())) / pursuit.noise * frame.samples / frame.sampling.duration)
        if users and inside and not window.doppler and not window.on_grid:
            drifting += _drift(y, spectra, frame, inside[0])
        for preamble, total in users.items():
            own = [p for p in outside if p.preamble == preamble and beyond(window, p.delay, p.doppler) > 0]
            shares.append(sum(path.energy for path in own) / total)
            strays += [path._replace(energy=path.energy / total) for path in own if path.energy > OUTSIDE / 2 * total]
            lost += shares[-1] > 0.5 and any(beyond(window, path.delay, path.doppler) > 1 for path in own)
    # A few users far outside matter even among many that fit.
    misfit = bool(shares and (np.mean(shares) > OUTSIDE or lost > 1))
    drifting *= 2 * len(drifting) > len(snrs)  # in a few frames, other users may mimic one
    return Survey(10 * math.log10(np.median(snrs)) if snrs else -math.inf, strays * misfit + drifting)


def _drift(y: Array, spectra: Array, frame: Frame, strongest: Pick) -> list[Pick]:
    """The strongest path, if it clearly has a Doppler shift of under half a bin.

    A search of the residual would miss that: a Zadoff-Chu sequence turns the shift into echoes at other delays.
    """
    delays, fits = strongest.delay + np.linspace(-0.5, 0.5, 17), []
    for dopplers in (np.zeros(1), np.linspace(-0.5, 0.5, 33)):
        pursuit = Pursuit(y, spectra[[strongest.preamble]], frame, delays[-1])
        fits += pursuit.take(Lattice(delays, dopplers), CERTAIN, rounds=1)
    least = max(0.01 * strongest.energy, -math.log(CERTAIN) * pursuit.noise / len(y))
    return [fits[1]._replace(energy=1)] if len(fits) == 2 and fits[1].energy - fits[0].energy > least else []


def beyond(window: Window, delay: Array | float, doppler: Array | float) -> Array:
    """How many bins outside the window."""
    low, high = (window.dopplers[0], window.dopplers[-1]) if window.on_grid else (-window.doppler, window.doppler)
    return np.hypot(delay - np.clip(delay, 0, window.delay), doppler - np.clip(doppler, low, high))


def _users(picks: list[Pick], faintest: float) -> dict[int, float]:
    """The energy of each preamble that is certainly in use."""
    totals: dict[int, float] = defaultdict(float)
    for pick in picks:
        totals[pick.preamble] += pick.energy
    least = faintest * max(totals.values(), default=0)
    return {pick.preamble: totals[pick.preamble] for pick in picks if pick.certain and totals[pick.preamble] > least}


def _inner(window: Window) -> Lattice:
    if window.on_grid:
        return Lattice(np.array(window.delays, float), np.array(window.dopplers, float))

    def axis(low: float, high: float) -> Array:
        # A narrow window's paths are so alike that a greedy search would not find their differences.
        margin = min(0.15, (high - low) / 2)
        return np.linspace(low - margin, high + margin, math.ceil(2 * (high - low + 2 * margin)) + 1)

    return Lattice(axis(0, window.delay), axis(-window.doppler, window.doppler))


def _rings(frame: Frame, window: Window) -> list[Lattice]:
    """Ever wider lattices, so that of the places that preambles cannot tell apart, the nearest is found first.

    The last is several times the window. They start before delay zero, for a frame that is cut late.
    """
    inner = _inner(window)
    edges = np.array([1.0] if window.on_grid else [0.5, 1, 1.5])
    rings = [inner._replace(delays=np.r_[-edges, inner.delays, window.delay + edges])]
    farthest = 64 + min(3 * window.delay, 192), 8 + min(3 * window.doppler, 24), 2 / 3
    for later, faster, step in ((1, 1, 1 / 2), (6, 3, 1 / 2), farthest):
        step = 1 if window.on_grid else step
        latest = min(frame.cells - 1, window.delay + later)
        fastest = min(frame.cells / 2, window.doppler + faster) // step
        earliest = min(later, frame.delay_bins // 4, 16, (frame.cells - 1 - latest) // 2) // step
        rings.append(Lattice(np.arange(-earliest, latest // step + 1) * step, np.arange(-fastest, fastest + 1) * step))
    return rings
