"""Roughly what one worker needs, so that a size that cannot fit is refused before any work starts."""

import contextlib
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from otfs_sim.link.frames import Link
from otfs_sim.link.preambles import RANDOM_FAMILIES
from otfs_sim.link.section import Conflict
from otfs_sim.link.settings import LinkSettings
from otfs_sim.reception.settings import DetectorSettings, Requirements
from receiver.activity.columns import KEPT_BYTES
from receiver.detectors.dictionary import DRAWS, dense_bytes
from receiver.detectors.iterative import Iterative
from receiver.solvers.loop import ITERATIONS

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""The limit, the use, and the page cache that would make way, by the controller's name in cgroups 2 and 1."""
_IDLE_WORKER = 250_000_000
_NUMBER = 8  # complex64
_SIZE_KEYS = ("frame", "preambles.count", "channel", "link.antennas", "link.sensing", "users")


def available_bytes() -> int:
    """The least that the machine, a limit on the process and its container leave."""
    limits = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        cap, _ = psutil.Process().rlimit(psutil.RLIMIT_AS)
        limits += [*_cgroup_room(), *([] if cap == psutil.RLIM_INFINITY else [cap])]
    return int(min(limits))


def _cgroup_room() -> Iterator[int]:
    """Under each limit on this process's control groups and their parents."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in _CGROUP_FILES:
            limit, usage, cache = _CGROUP_FILES[controller]
            for level in (own := Path(group.lstrip("/")), *own.parents):
                folder = CGROUPS / controller / level
                with contextlib.suppress(OSError, ValueError):  # not mounted, or "max"
                    most = int((folder / limit).read_text())
                    yield most
                    counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield most - int((folder / usage).read_text()) + int(counts.get(cache, 0)) + _own_bytes()


def _own_bytes() -> int:
    """A worker's needs include what this process already holds."""
    return min(psutil.Process().memory_info().rss, _IDLE_WORKER)


def worker_bytes(link: LinkSettings, detector: DetectorSettings, detection: Requirements, simulate: bool = True) -> int:
    """For one block of frames, or with `simulate` false for a prediction alone."""
    frame, groups, antennas = link.frame, link.preambles.count, link.link.antennas
    samples, window, size = frame.samples, detection.window(detector.assumed), group_size(detector, detection)
    options = dict(Iterative.model_validate({})) | dict(detector.options)
    if not simulate and not detector.kind.predicts:
        return _IDLE_WORKER
    random = not frame.physical or link.preambles.family in RANDOM_FAMILIES
    # The coefficients, and the draws and covariance from which a basis or a prior is learned.
    numbers = 12 * groups * size * antennas + (3 * DRAWS * size + 10 * size**2) * (not window.on_grid)
    by_evolution = options["solver"] in ("amp", "plain-amp") and not detector.options.refit
    if not simulate and by_evolution and random and samples == frame.cells:  # the matrix is never looked at
        return _IDLE_WORKER + _NUMBER * numbers
    numbers += 12 * samples * antennas
    if frame.physical:
        # The codebook with its spectra, the shifts of one residual, and each Doppler sequence's responses.
        period = frame.period(window.delay).length
        dopplers = window.prolate_shape[1] * (detector.basis != "grid" or period != samples)
        numbers += 6 * groups * period + period * size * (4 * antennas + dopplers) + 4 * size**2
        # The columns that the exact test of candidates keeps.
        numbers += (not random) * min(KEPT_BYTES // _NUMBER, 3 * groups * samples * size)
    else:
        steps = options["iterations"] if isinstance(options["iterations"], int) else ITERATIONS
        steps = min(steps, 50) if options["tolerance"] else steps
        # The directions that the matrix has been applied to, until its entries take less room.
        numbers += min(2 * steps * antennas * (samples + groups * size), 2 * samples * groups * size)
    if options["solver"] == "vamp":
        # The matrix and its conjugate, and the eigenvectors of A Aᴴ, which LAPACK finds in double precision.
        numbers += 2 * samples * groups * size + 10 * samples**2
    if detector.kind.exact:
        # One matrix for the rays of all users, in which an array's antennas are further samples.
        rows = samples * (antennas if link.link.geometry else 1)
        columns = min(link.users.active, groups) * min(link.channel.paths_per_user, size * rows // samples)
        numbers += 4 * rows * columns + 4 * min(rows, columns) ** 2
    if link.payload:  # a codebook for each round, and the users' channels as an operator on their data
        numbers += 3 * groups * samples + 2 * link.users.active * samples * antennas * len(window.dopplers)
    dense = detector.kind.dense or detector.options.refit
    matrix = dense * dense_bytes(samples, groups, size, antennas)
    return _IDLE_WORKER + _NUMBER * numbers + matrix + _users_bytes(link, size)


def _users_bytes(link: LinkSettings, size: int) -> int:
    """A block's users, each with its paths and coefficients, and a copy of its preamble for each user of a frame."""
    each = (6 * link.channel.paths_per_user + 3 * max(size, link.window.bins)) * link.link.antennas + 16
    return _NUMBER * link.users.active * (Link(link).block_size * each + link.frame.physical * link.frame.samples)


def group_size(detector: DetectorSettings, detection: Requirements) -> int:
    """Coefficients a preamble: exact on the grid, and at most this in the prolate basis."""
    window = detection.window(detector.assumed)
    return window.bins if detector.basis == "grid" else math.prod(window.prolate_shape)


def shortage(
    link: LinkSettings, detector: DetectorSettings, detection: Requirements, available: int, simulate: bool = True
) -> Iterator[Conflict]:
    if (needed := worker_bytes(link, detector, detection, simulate)) > available:
        size = group_size(detector, detection)
        users = f", for {link.users.active:,} users" if _users_bytes(link, size) > needed / 4 else ""
        yield Conflict(
            _SIZE_KEYS,
            f"detector {detector.label} needs about {_gigabytes(needed)} of memory, and {_gigabytes(available)} is "
            f"available: the frame has {link.frame.samples:,} samples, with {link.preambles.count:,} preambles of "
            f"{size:,} coefficients and link.antennas = {link.link.antennas}{users}; lower one of these",
        )


def _gigabytes(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size < 1e10 else f"{math.ceil(size / 1e9):,} GB"
