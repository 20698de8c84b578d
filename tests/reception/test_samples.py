import numpy as np
import pytest

from otfs_sim.link import Link
from otfs_sim.reception.preparation import learned_from, precheck
from otfs_sim.reception.view import view
from receiver.arrays import energy
from receiver.errors import InputError


@pytest.fixture(scope="module")
def frames(link, train):
    return link({**train, "link.antennas": 2}).draw(np.random.SeedSequence(1), 8)


@pytest.fixture
def sampled(point, train, tmp_path):
    def build(table, detector="mixture"):
        np.savez(tmp_path / "own.npz", paths=table)
        here = point({**train, "channel.samples": str(tmp_path / "own.npz")}, detector)
        return here.link, here.detectors[0], here.detection

    return build


def test_the_cell_draws_the_files_channels(frames, sampled, rng):
    table = frames.table() * [1, 1, 1, 1, 1e-7, 1]
    settings, detector, detection = sampled(table)
    precheck(settings, detector, detection)
    seen = view(Link(settings), detector, detection)
    true = frames.channels(seen.basis).mT.reshape(320, -1)
    true /= np.sqrt(energy(true).mean())
    distances = energy(seen.cell.channels(rng, 320)[:, None] - true, 2)
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < 1e-6
    assert learned_from(detector, detection) != learned_from(*sampled(table[:-1])[1:])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table[:, :4], r"1920×4.*5 to 8 columns"),
        (lambda table: table[:120], r"holds 20 channels.*needs \d+"),
        (lambda table: table[:, ::-1], "fifth column"),
        (lambda table: table * [1, 1, 1, 937.5, 1, 1], "check the units"),
    ],
)
def test_bad_samples_are_refused(frames, sampled, spoil, message):
    with pytest.raises(InputError, match=message):
        precheck(*sampled(spoil(frames.table())))
