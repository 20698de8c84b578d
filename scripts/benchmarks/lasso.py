"""Time to the LASSO optimum of 600×1000 problems, against PyLops' FISTA in complex64 and given its step."""

import itertools
import timeit
from collections.abc import Callable, Iterator

import numpy as np
import pylops
from benchmarks.textbook import PAPER, normal, sparse_channels

import otfs_sim
from receiver import DenseOperator, SparseGroupLasso, amp, solve


def default_alpha(paths: int, snr_db: int) -> float:
    values = {"channel.paths": paths, "link.snr_db": snr_db}
    return otfs_sim.predict("paper-fig2-tuned", set=values, detectors=["lasso"], jobs=1).rows[0]["alpha_element"]


def lead(paths: int, snr_db: int, alpha: float, seed: int) -> float:
    """Their time over ours. Both are told how many iterations reach −40 dB of the optimum."""
    rng, denoiser = np.random.default_rng(seed), SparseGroupLasso(alpha)
    matrix = normal(rng, (600, 1000), 1 / 600).astype(np.complex64)
    x = sparse_channels(PAPER._replace(paths=paths), rng)
    y = (matrix @ x + normal(rng, (600,), np.mean(abs(x) ** 2) / 10 ** (snr_db / 10))).astype(np.complex64)
    operator, peer = DenseOperator(matrix, 1, iid=True), pylops.MatrixMult(matrix, dtype=matrix.dtype)

    def ours(count: int, keep: Callable | None = None) -> np.ndarray:
        return solve(amp, operator, y[None, :, None], denoiser, count, 0, keep and (lambda *seen: keep(seen[-1]))).x

    optimum = ours(1000).ravel()
    penalty = alpha * float(np.linalg.norm(y - matrix @ optimum)) / 600**0.5  # that of AMP's fixed point
    step = 1 / np.linalg.norm(matrix, 2) ** 2

    def theirs(count: int, keep: Callable | None = None) -> object:
        return pylops.optimization.sparsity.fista(
            peer, y, niter=count, eps=2 * penalty, alpha=step, tol=0, callback=keep
        )

    def needed(solver: Callable) -> int:
        distances: list[float] = []
        solver(1500, lambda x: distances.append(np.linalg.norm(x.ravel() - optimum)))
        return 1 + int(np.flatnonzero(np.array(distances) < 1e-2 * np.linalg.norm(optimum))[0])

    def seconds(solver: Callable) -> float:
        count = needed(solver)
        return float(np.median(timeit.repeat(lambda: solver(count), number=1, repeat=5)))

    return seconds(theirs) / seconds(ours)


def measure() -> Iterator[tuple[str, float, str, float]]:
    def median(paths: int, snr_db: int, alpha: float) -> float:
        return float(np.median([lead(paths, snr_db, alpha, seed) for seed in range(3)]))

    leads = {case: median(*case, default_alpha(*case)) for case in itertools.product((10, 30, 50), (20, 30, 40))}
    yield "the paper's problem at 30 dB, default threshold: times PyLops", leads[50, 30], ">=", 10
    yield "60 to 300 nonzeros at 20 to 40 dB: the median of nine", float(np.median([*leads.values()])), ">=", 10
    yield "the least of those", min(leads.values()), "", 0
    yield "the most of those", max(leads.values()), "", 0
    yield "the paper's problem at 30 dB, published threshold", median(50, 30, 1), "", 0
