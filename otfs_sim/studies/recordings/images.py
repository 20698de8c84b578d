"""What a real radio makes of a strong user: faint copies, which may be exactly another preamble.

Ripple in a filter delays a copy into the next cyclic shift's zone, and an imbalance of I and Q conjugates one, which
turns a Zadoff-Chu root into its neighbour in the standard's order. No receiver can tell those from a faint user.
"""

from functools import lru_cache

import numpy as np
from scipy.fft import fft, ifft

from otfs_sim.link.settings import LinkSettings
from otfs_sim.link.users import draw_senders
from otfs_sim.reception.view import View
from receiver.arrays import Array, energy

FAINT_DB = 30
"""A radio's images are commonly 30 to 50 dB down."""
ALIKE = 0.5
"""The correlation, at some delay, from which a preamble may be another's image."""
JUST_SEEN = 10
"""The energy of a barely detectable user over the noise in a sample, for one whose estimate was shrunk to nothing."""


@lru_cache(maxsize=4)
def powers_db(link: LinkSettings, *quantiles: float) -> Array:
    """Of the link's users before fading, against the power that its SNR refers to."""
    users = link.replace({"users.active": 1000, "users.choice": "random"}).users
    senders = draw_senders(np.random.default_rng(0), users, link.preambles.count, 1, link.channel.cell_radius_m)
    return 10 * np.log10(np.quantile(senders.power, quantiles))


def images(view: View, y: Array, estimate: Array, detected: Array, gap_db: float) -> Array:
    """(B, G) booleans: the detections that are so far below one that they resemble."""
    levels, found = energy(estimate, 2) * detected, np.zeros_like(detected)
    ceilings = levels.max(axis=1, keepdims=True) * 10 ** (-gap_db / 10)
    for frame in np.flatnonzero((detected & (levels < ceilings)).any(axis=1)):
        residual = y[frame] - view.operator().forward(estimate[frame, None])[0]
        least = JUST_SEEN * energy(residual, 0) / len(residual)
        for faint in np.flatnonzero(detected[frame]):
            strong = view.link.spectra[levels[frame] > max(levels[frame, faint], least) * 10 ** (gap_db / 10)]
            sources = np.vstack([strong, fft(ifft(strong).conj())]) if len(strong) else strong
            products = sources * view.link.spectra[faint].conj()
            found[frame, faint] = np.abs(ifft(products, norm="forward")).max(initial=0) > ALIKE
    return found
