"""What a Bayesian denoiser makes of each device's own mean gain."""

import numpy as np

from receiver.arrays import Array
from receiver.denoisers.ladder import LADDER

SCALES = 2 ** np.arange(-4, 24, 0.5)
"""Where on the ladder the median device may be."""
MISTOLD = 0.01
"""The share of devices that may be on any rung, so that a wrong gain cannot hide one."""
EM_STEPS = 6


def known_offsets(logs: Array, gains: Array) -> Array:
    """As `rung_offsets`, where a group in use lies on the two rungs about its own one of the (G,) `gains`.

    The gains fix the rungs but for one factor, the noise level. That and the share in use are learned from each frame.
    """
    frames, groups, rungs = logs.shape
    peaks = logs.max(axis=2, keepdims=True)
    likelihoods = np.exp(np.maximum(logs - peaks, -40))
    energies = np.outer(SCALES, gains / np.median(gains))
    places = np.interp(energies, LADDER, np.arange(rungs)).astype(np.float32)
    lower = np.minimum(places.astype(int), rungs - 2)
    below, above = (likelihoods[:, np.arange(groups), lower + step] for step in (0, 1))
    idle, anywhere = likelihoods[:, None, :, 0], likelihoods[:, None, :, 1:].mean(axis=3)
    used = (1 - MISTOLD) * (below + (places - lower) * (above - below)) + MISTOLD * anywhere + 1e-18
    share = np.full((frames, len(SCALES), 1), 0.2, np.float32)
    for _ in range(EM_STEPS):
        share = (np.sum(share * used / (share * used + (1 - share) * idle), axis=2, keepdims=True) + 0.1) / (groups + 1)
    best = np.log(share * used + (1 - share) * idle).sum(axis=2).argmax(axis=1)
    share = share[np.arange(frames), best][..., None]
    own = np.maximum(1 - np.abs(places[best][..., None] - np.arange(rungs)), 0)
    weights = share * ((1 - MISTOLD) * own + MISTOLD / (rungs - 1)) + (1 - share) * (np.arange(rungs) == 0)
    return (np.log(weights / np.vecdot(weights, likelihoods)[..., None]) - peaks).astype(logs.dtype)
