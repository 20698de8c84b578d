import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # tests run side by side; this must precede NumPy's import

import numpy as np
import pytest

from otfs_sim.link import Link
from otfs_sim.scenario.load import load
from otfs_sim.scoring.scorer import prepare
from receiver.arrays import complex_normal
from receiver.model import Batch, Cell
from receiver.operators.gaussian import GaussianOperator, gaussian_image


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["OTFS_SIM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture(scope="session")
def sparse_cell():
    """Builds cells of sparse groups under Gaussian sensing, written apart from the link."""

    def build(samples=1024, groups=256, size=40, users=20, paths=4, snr_db=0, antennas=1, correlation=0, unit=False):
        noise_power = 10 ** (-snr_db / 10) / samples
        gaps = np.subtract.outer(np.arange(antennas), np.arange(antennas))
        colour = np.linalg.cholesky(abs(correlation) ** abs(gaps) * np.exp(1j * np.angle(correlation) * gaps))

        def draw(rng, count):
            gains = complex_normal(rng, count, paths, antennas)
            x = np.zeros((count, size, antennas), np.complex64)
            bins = rng.random((count, size)).argsort(axis=1)[:, :paths]
            x[np.arange(count)[:, None], bins] = (np.sign(gains) if unit else gains) @ colour.T / paths**0.5
            return x

        def frames(rng, count=5):
            active = rng.permuted(np.tile(np.arange(groups) < users, (count, 1)), axis=1)
            x = np.zeros((count, groups, size, antennas), np.complex64)
            x[active] = draw(rng, count * users)
            image = gaussian_image(rng, x, samples)
            seeds = np.random.SeedSequence(rng.integers(2**32)).spawn(count)
            y = image + noise_power**0.5 * complex_normal(rng, *image.shape)
            return Batch(GaussianOperator.draw(seeds, (samples, groups, size), x, image, noise_power), y, x, active)

        return Cell(
            samples, groups, (size,), antennas, users, noise_power, draw, lambda r, n: draw(r, n)[..., 0], frames
        )

    return build


@pytest.fixture(scope="session")
def train():
    """The high-speed-train link's keys."""
    return {"channel.model": "Veh-A", "channel.speed_kmh": 500, "channel.cell_radius_m": 500}


@pytest.fixture(scope="session")
def point():
    return lambda values, detector="sgl": load({}, set=values, detectors=[detector]).points[0]


@pytest.fixture(scope="session")
def link(point):
    return lambda values: Link(point(values).link)


@pytest.fixture(scope="session")
def simulate(point):
    """Gives a prepared receiver and the records of at least `frames` frames."""

    def run(values, frames, detector="sgl"):
        here = point(values, detector)
        link, receiver = Link(here.link), prepare(here.link, here.detectors[0], here.detection)
        blocks = range(-(-frames // link.block_size))
        return receiver, np.concatenate([receiver.score(link.block(1, block)) for block in blocks])

    return run


@pytest.fixture(scope="session")
def channel_matrix():
    """One user's (L, L) channel at one antenna, entry by entry from its definition."""

    def build(paths, user, samples, antenna=0):
        time, matrix = np.arange(samples), np.zeros((samples, samples), complex)
        for (tap, ray), doppler in np.ndenumerate(paths.dopplers[user]):
            late = time[:, None] - paths.delays[user, tap]
            interpolation = np.exp(2j * np.pi * (late - time)[..., None] * np.fft.fftfreq(samples)).mean(axis=2)
            matrix += (
                paths.gains[user, tap, ray, antenna] * np.exp(2j * np.pi * doppler * late / samples) * interpolation
            )
        return matrix

    return build
