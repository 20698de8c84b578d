import numpy as np
import pytest

from receiver import prepare
from receiver.arrays import energy
from receiver.detectors.oracle import Oracle


@pytest.mark.parametrize("paths", [2, 8], ids=["sparse", "dense"])
def test_refit_removes_shrinkage_and_keeps_the_decisions(sparse_cell, rng, paths):
    cell = sparse_cell(samples=128, groups=32, size=8, users=5, paths=paths, snr_db=5)
    batch = cell.frames(rng, 20)
    for frame in range(20):
        batch.operator.dense(frame)
    plain, refitted = (
        prepare("sgl", {"refit": refit}, cell, 0.01).detector.detect(batch.operator, batch.y) for refit in (False, True)
    )

    def gain(found):
        return np.vdot(batch.x, found.estimate).real / energy(batch.x, 0)

    assert np.array_equal(refitted.score, plain.score)
    assert not refitted.estimate[~plain.detected(0.01)].any()
    assert 1 - gain(refitted) < 0.5 * (1 - gain(plain))
    # Least squares on the true support has error σ² n / (L − n) · L; the support has to be found, which costs a little.
    known = 5 * paths * cell.noise_power * 128 / (128 - 5 * paths)
    assert energy(refitted.estimate - batch.x).mean() < min(2 * known, energy(plain.estimate - batch.x).mean())


def test_the_oracle_stays_the_oracle(sparse_cell):
    cell = sparse_cell(samples=16, groups=4, size=4, users=1)
    assert isinstance(prepare("oracle", {"refit": True}, cell, 0.01).detector, Oracle)
