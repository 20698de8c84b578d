import numpy as np
import pytest

from otfs_sim.reception.bases import grid_basis
from otfs_sim.reception.codebook import describe, random_like

SMALL = {"frame.delay_bins": 16, "frame.doppler_bins": 8, "preambles.count": 12, "users.active": 2}
PRIME = {"frame.delay_bins": 31, "frame.doppler_bins": 1, "channel.doppler_taps": 1, "users.active": 2}
ZADOFF_CHU = {"preambles.family": "zadoff-chu", "preambles.domain": "time"}


def waveforms(link):
    return np.fft.ifft(link.spectra, norm="ortho")


@pytest.mark.parametrize("family", ["qpsk", "gaussian", "zadoff-chu"])
@pytest.mark.parametrize("domain", ["delay-doppler", "time"])
def test_the_report_matches_brute_force(link, family, domain):
    cell = link({**SMALL, "preambles.family": family, "preambles.domain": domain})
    sent, report = waveforms(cell), describe(cell)
    np.testing.assert_allclose(np.linalg.norm(sent, axis=1), 1, rtol=1e-5)
    ambiguity = [
        np.abs(sent.conj() @ (np.roll(sent, delay, 1) * np.exp(2j * np.pi * doppler * np.arange(128) / 128)).T)
        for delay in range(8)
        for doppler in range(-2, 3)
    ]
    assert report["cross_ambiguity"] == pytest.approx(np.max(ambiguity * (1 - np.eye(12))), rel=1e-4)
    peak = np.abs(np.fft.fft(sent) @ np.exp(2j * np.pi * np.outer(np.fft.fftfreq(128), np.arange(512) / 4))).max() / 128
    assert report["papr_db"] == pytest.approx(10 * np.log10(128 * peak**2), abs=0.01)
    assert (report["prefix_samples"], report["prefix_us"]) == pytest.approx((7, 7 / 0.24))


def test_qpsk_lies_on_the_grid(link):
    np.testing.assert_allclose((link({**SMALL, "preambles.family": "qpsk"}).preambles * 128**0.5) ** 4, -1, atol=1e-4)


def test_zadoff_chu_roots_meet_their_bound(link):
    cell = link({**PRIME, **ZADOFF_CHU, "preambles.count": 30})
    index = np.arange(31)
    roots = np.exp(-1j * np.pi * np.outer(range(1, 31), index * (index + 1)) / 31) / 31**0.5
    np.testing.assert_allclose((roots.conj() @ waveforms(cell).T).real.max(axis=1), 1, rtol=1e-5)
    assert describe(cell)["cross_ambiguity"] == pytest.approx(31**-0.5, rel=1e-4)


def test_shifts_of_one_root_are_orthogonal_inside_the_window(link):
    cell = link({**PRIME, **ZADOFF_CHU, "preambles.count": 3, "preambles.shifts_per_root": 3})
    np.testing.assert_allclose(waveforms(cell)[1], np.roll(waveforms(cell)[0], 10), atol=1e-6)
    assert describe(cell)["cross_ambiguity"] < 1e-5


def test_shifts_take_over_when_the_roots_run_out(link):
    sent = waveforms(link({**PRIME, **ZADOFF_CHU, "preambles.count": 70}))
    assert np.max(np.abs(sent.conj() @ sent.T) - np.eye(70)) < 0.2


def test_a_file_is_used_at_unit_energy(link, rng, tmp_path):
    grids = rng.standard_normal((12, 16, 8)) + 1j * rng.standard_normal((12, 16, 8))
    np.save(tmp_path / "own.npy", 1e-6 * grids)
    values, unit = (
        {**SMALL, "preambles.family": str(tmp_path / "own.npy")},
        grids / np.linalg.norm(grids, axis=(1, 2))[:, None, None],
    )
    np.testing.assert_allclose(link(values).preambles, unit, atol=1e-6)
    np.testing.assert_allclose(
        waveforms(link({**values, "preambles.domain": "time"}))[0], unit[0].ravel("F"), atol=1e-6
    )


def test_shifts_stay_nearly_orthogonal_when_the_frame_is_not_prime(link):
    values = {"preambles.count": 64, "preambles.shifts_per_root": 64, "channel.doppler_taps": 1}
    assert describe(link({**ZADOFF_CHU, **values}))["cross_ambiguity"] < 3.01 / 1021  # three empty frequencies


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [(lambda grids: grids, True), (lambda grids: grids[[0, *range(11)]], False), (lambda grids: grids + 0.5, False)],
    ids=["random", "duplicate", "offset"],
)
def test_a_file_is_trusted_only_if_it_looks_random(link, rng, tmp_path, spoil, expected):
    np.save(tmp_path / "own.npy", spoil(1j ** rng.integers(4, size=(12, 16, 8))))
    cell = link({**SMALL, "preambles.family": str(tmp_path / "own.npy")})
    assert (
        random_like(cell.settings.frame, cell.settings.preambles, grid_basis(cell.settings.frame, cell.window))
        is expected
    )
