import numpy as np
import pytest

from otfs_sim.link import Link
from otfs_sim.link.fading import draw_paths
from otfs_sim.link.paths import Paths
from otfs_sim.link.waveforms.otfs import Otfs
from otfs_sim.reception.bases import GridBasis, complete_basis, grid_basis
from otfs_sim.reception.operators import otfs_operator
from otfs_sim.reception.view import view
from receiver.arrays import complex_normal, energy

SMALL = {"frame.delay_bins": 9, "frame.doppler_bins": 5, "preambles.count": 3, "users.active": 2}
MOVING = {**SMALL, "channel.model": "ETU", "channel.speed_kmh": 900, "channel.cell_radius_m": 2000}


def seen(point, values):
    here = point(values)
    return view(Link(here.link), here.detectors[0], here.detection)


def assert_is_matrix(rng, operator, matrix):
    samples, groups, size = operator.shape
    x, z = complex_normal(rng, 2, groups, size, 3), complex_normal(rng, 2, samples, 3)
    np.testing.assert_allclose(operator.dense(0), matrix, atol=1e-5)
    np.testing.assert_allclose(operator.forward(x), matrix @ x.reshape(2, -1, 3), atol=1e-4)
    np.testing.assert_allclose(operator.adjoint(z).reshape(2, -1, 3), matrix.conj().T @ z, atol=1e-4)
    assert operator.forward(x).dtype == operator.adjoint(z).dtype == np.complex64


@pytest.mark.parametrize("delays", [range(1), range(-1, 3), range(9), range(-1, 13)])
@pytest.mark.parametrize("dopplers", [range(1), range(-2, 2)])
def test_the_grid_operator_holds_shifted_preambles(rng, delays, dopplers):
    waveforms = complex_normal(rng, 3, 45) / 45**0.5
    columns = [
        np.roll(waveform, delay) * np.exp(2j * np.pi * doppler * (np.arange(45) - delay) / 45)
        for waveform in waveforms
        for delay in delays
        for doppler in dopplers
    ]
    operator = otfs_operator(
        frame := Otfs(delay_bins=9, doppler_bins=5),
        np.fft.fft(waveforms, norm="ortho"),
        GridBasis(frame, delays, dopplers),
    )
    assert_is_matrix(rng, operator, np.transpose(columns))


def test_the_prolate_operator_is_its_expansion(rng, point):
    receiver = seen(point, {**MOVING, "detectors.sgl.basis": "prolate"})
    basis, inverse_dft = receiver.basis, np.exp(2j * np.pi * np.outer(range(45), range(45)) / 45) / 45**0.5
    mixing = basis.mixing.reshape(basis.u.shape[1], basis.v.shape[1], -1)
    factors = basis.v, inverse_dft, basis.u, receiver.link.spectra, mixing
    matrix = np.einsum("qj,qf,fi,gf,ijs->qgs", *factors, optimize=True)
    assert_is_matrix(rng, receiver.operator(), matrix.reshape(45, -1))


@pytest.mark.parametrize("basis", ["grid", "prolate"])
def test_signatures_and_a_spectrum_make_the_adjoint(rng, point, basis):
    receiver, z = seen(point, {**MOVING, "detectors.sgl.basis": basis}), complex_normal(rng, 2, 45, 2)
    spectra = receiver.link.spectra / np.sqrt(45 * np.mean(np.abs(receiver.link.spectra) ** 2, axis=0))
    rebuilt = np.einsum("gf,bfsp->bgsp", spectra.conj(), receiver.operator().signatures(z))
    np.testing.assert_allclose(
        rebuilt, receiver.operator().dense(0).conj().T.reshape(3, -1, 45) @ z[:, None], atol=1e-4
    )


def test_projection_on_the_grid_is_the_inner_product_of_channel_matrices(rng, link, channel_matrix):
    moving = link({**MOVING, "channel.rays_per_tap": 2})
    paths, grid = draw_paths(rng, moving.settings, np.ones(2), 2), grid_basis(moving.settings.frame, moving.window)
    bins = [
        channel_matrix(Paths(np.array([[delay]]), np.array([[[doppler]]]), np.ones((1, 1, 1, 1))), 0, 45)
        for delay in grid.delays
        for doppler in grid.dopplers
    ]
    true = channel_matrix(paths, 1, 45, antenna=1)
    np.testing.assert_allclose(grid.project(paths)[1, :, 1], [np.vdot(each, true) / 45 for each in bins], atol=1e-5)


@pytest.mark.parametrize(("speed", "radius"), [(0, 0), (3, 30), (120, 500), (500, 500), (1500, 6000)])
def test_the_complete_basis_explains_the_time_domain_chain(link, speed, radius):
    values = {"channel.model": "EVA", "channel.speed_kmh": speed, "channel.cell_radius_m": radius}
    cell = link({**values, "preambles.count": 8, "users.active": 10, "users.choice": "random", "link.antennas": 2})
    frames, basis = cell.block(1, 0), complete_basis(cell.settings)
    modelled = otfs_operator(cell.settings.frame, cell.spectra, basis).forward(frames.coefficients(basis))
    assert energy(modelled - frames.signal, 0) < 1e-6 * energy(frames.signal, 0)


def test_the_train_leaks_from_the_grid_but_not_from_the_prolate_basis(point, train):
    grid = seen(point, train).cell
    assert grid.layout == (8, 5)
    assert grid.leakage == pytest.approx(0.07, abs=0.01)
    quiet, loud = (seen(point, {**train, "detectors.sgl.basis": "prolate", "link.snr_db": snr}).cell for snr in (0, 30))
    assert quiet.size < loud.size
    assert loud.leakage < 2e-5 < quiet.leakage < 2.5e-3


def test_the_window_can_be_overridden(point, train):
    cell = seen(point, {**train, "detection.window_delay_us": 10, "detection.window_doppler_hz": 0}).cell
    assert (list(cell.delays), list(cell.dopplers)) == (list(range(-1, 11)), [0])


@pytest.mark.parametrize("delay_bins", [8, 9])
def test_a_path_is_a_real_vector_times_a_gain_in_the_prolate_basis(rng, point, delay_bins):
    """The mixture's real covariances rest on this."""
    receiver = seen(point, {**MOVING, "frame.delay_bins": delay_bins, "detectors.sgl.basis": "prolate"})
    window = receiver.window
    delays, dopplers = rng.uniform(0, window.delay, (50, 1)), rng.uniform(-1, 1, (50, 1, 1)) * window.doppler
    x = receiver.basis.project(Paths(delays, dopplers, complex_normal(rng, 50, 1, 1, 1)))[..., 0]
    np.testing.assert_allclose(np.abs(np.sum(x * x, axis=1)), energy(x), rtol=1e-4)
