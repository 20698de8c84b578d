"""Roughly what one worker needs, so that a size that cannot fit is refused before any work starts."""

import math
import sys
from collections.abc import Iterator

import psutil

from otfs_sim.link.section import Conflict
from otfs_sim.link.settings import LinkSettings
from otfs_sim.reception.settings import DetectorSettings, Requirements
from receiver.detectors.dictionary import dense_bytes
from receiver.detectors.iterative import Iterative
from receiver.solvers.loop import ITERATIONS

_IDLE_WORKER = 250_000_000
_NUMBER = 8  # complex64
_SIZE_KEYS = ("frame", "preambles.count", "channel", "link.antennas", "link.sensing")


def available_bytes() -> int:
    available = psutil.virtual_memory().available
    if sys.platform == "linux":
        cap, _ = psutil.Process().rlimit(psutil.RLIMIT_AS)
        available = min(available, cap) if cap != psutil.RLIM_INFINITY else available
    return available


def worker_bytes(link: LinkSettings, detector: DetectorSettings, detection: Requirements) -> int:
    """For one frame at a time, which is how frames large enough to matter are run."""
    samples, groups, antennas = link.frame.samples, link.preambles.count, link.link.antennas
    size = group_size(detector, detection)
    numbers = (12 * (groups * size + samples) + 8 * link.users.active * link.channel.paths_per_user) * antennas
    if link.frame.physical:
        # The codebook with its spectra, the shifts of one residual, and their covariance.
        numbers += 6 * groups * samples + 4 * samples * size * antennas + 4 * size**2
    else:
        options = dict(Iterative.model_validate({})) | dict(detector.options)
        steps = options["iterations"] if isinstance(options["iterations"], int) else ITERATIONS
        steps = min(steps, 50) if options["tolerance"] else steps
        # The directions that the matrix has been applied to, until its entries take less room.
        numbers += min(2 * steps * antennas * (samples + groups * size), 2 * samples * groups * size)
    dense = detector.kind.dense or detector.options.refit
    return _IDLE_WORKER + _NUMBER * numbers + dense * dense_bytes(samples, groups, size, antennas)


def group_size(detector: DetectorSettings, detection: Requirements) -> int:
    """Coefficients a preamble: exact on the grid, and at most this in the prolate basis."""
    window = detection.window(detector.assumed)
    return window.bins if detector.basis == "grid" else math.prod(window.prolate_shape)


def shortage(
    link: LinkSettings, detector: DetectorSettings, detection: Requirements, available: int
) -> Iterator[Conflict]:
    if (needed := worker_bytes(link, detector, detection)) > available:
        size = group_size(detector, detection)
        yield Conflict(
            _SIZE_KEYS,
            f"detector {detector.label} needs about {_gigabytes(needed)} of memory, and {_gigabytes(available)} is "
            f"available: the frame has {link.frame.samples:,} samples, with {link.preambles.count:,} preambles of "
            f"{size:,} coefficients and link.antennas = {link.link.antennas}; lower one of these",
        )


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size < 1e10 else f"{math.ceil(size / 1e9):,} GB"
