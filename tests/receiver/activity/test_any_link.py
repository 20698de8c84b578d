"""False alarms hold, and users are still found, on links unlike the one that a detector was prepared for."""

import numpy as np
import pytest
from scipy.fft import fft, ifft

import receiver
from otfs_sim.link import Link
from otfs_sim.link.waveforms.otfs import demodulate
from otfs_sim.reception.preparation import prepare_receiver
from receiver.arrays import complex_normal, energy

TARGET = 1e-2
SMALL = {"frame.delay_bins": 32, "frame.doppler_bins": 8, "preambles.count": 64, "users.active": 6}
EVA = {**SMALL, "channel.model": "EVA", "channel.speed_kmh": 120}
SHIFTS = {"preambles.family": "zadoff-chu", "preambles.domain": "time", "preambles.shifts_per_root": 16}
FLAT = {
    **{"frame.delay_bins": 110, "frame.doppler_bins": 1, "preambles.count": 2000, "users.active": 100},
    **{"channel.delay_taps": 1, "channel.doppler_taps": 1, "channel.paths": 1},
}


@pytest.fixture
def meet(point):
    """False alarms over their target, the miss rate and the NMSE in dB, when the true link has some keys changed."""

    def run(values, detector, frames, true=None, edit=lambda frames, link, rng: frames.y):
        values = {**values, "detection.false_alarm": TARGET}
        here, link = point(values, detector), Link(point({**values, **(true or {})}, detector).link)
        prepared, rng = prepare_receiver(here.link, here.detectors[0], here.detection), np.random.default_rng(1)
        drawn = link.draw(np.random.SeedSequence(5), frames)
        y = edit(drawn, link, rng).astype(np.complex64)
        found = prepared.prepared.detector.detect(prepared.view.operator(drawn), y)
        detected, x = found.detected(TARGET), drawn.coefficients(prepared.view.basis)
        assert not found.diverged.any()
        misses = (drawn.active & ~detected).sum() / max(drawn.active.sum(), 1)
        nmse = (energy(found.estimate - x, 0) + 1e-30) / (energy(x, 0) + 1e-30)
        return detected[~drawn.active].mean() / TARGET, misses, 10 * np.log10(nmse)

    return run


def from_spectra(folder, spectra):
    np.save(folder / "preambles.npy", demodulate(ifft(spectra), 32))
    return {"preambles.family": str(folder / "preambles.npy")}


def low_passed(frames, link, rng):
    kept = np.abs(np.fft.fftfreq(frames.y.shape[1]))[:, None] < 0.3
    return frames.signal + ifft(fft(frames.y - frames.signal, axis=1) * kept, axis=1)


def tone(db, frequency=None):
    def edit(frames, link, rng):
        count, samples, antennas = frames.y.shape
        turns = (rng.random((count, 1, 1)) if frequency is None else frequency) * np.arange(samples)[:, None]
        phases = np.exp(2j * np.pi * (turns + rng.random((count, 1, antennas))))
        return frames.y + (link.noise_power * 10 ** (db / 10)) ** 0.5 * phases

    return edit


def pulse(frames, link, rng):
    y = frames.y.copy()
    y[:, 100:108] += (1000 * link.noise_power) ** 0.5 * complex_normal(rng, *y[:, :8].shape)
    return y


@pytest.mark.parametrize("antennas", [16, 64])
def test_bayes_solves_the_standard_problem_of_massive_access(meet, antennas):
    """Textbook AMP gives −11.8 and −12.2 dB."""
    alarms, misses, nmse_db = meet({**FLAT, "link.antennas": antennas}, "bayes", 3)
    assert 0.4 < alarms < 2 and misses <= 0.005 and nmse_db < -11.5


def test_its_prediction_holds_with_32_antennas(simulate):
    scorer, records = simulate({**FLAT, "link.antennas": 32}, 3, "bayes")
    nmse = records["error"].sum() / records["energy"].sum()
    assert 10 * np.log10(scorer.prediction()["nmse"][0] / nmse) == pytest.approx(0, abs=0.5)


@pytest.mark.parametrize("detector", ["bayes", "mixture"])
def test_as_many_antennas_as_samples_miss_nobody(meet, detector):
    tiny = {"frame.delay_bins": 8, "frame.doppler_bins": 8, "preambles.count": 32, "users.active": 4}
    window = {"channel.delay_taps": 2, "channel.doppler_taps": 1, "channel.paths": 2, "link.sensing": "otfs"}
    alarms, misses, _ = meet({**tiny, **window, "link.antennas": 64}, detector, 40)
    assert alarms < 2 and misses == 0


@pytest.mark.parametrize("detector", ["sgl", "bayes", "correlator", "covariance-ml", "block-omp"])
def test_strong_users_leave_no_ghosts_on_their_neighbouring_shifts(meet, detector):
    alarms, misses, _ = meet({**EVA, **SHIFTS, "link.snr_db": -3}, detector, 30, {"link.snr_db": 20})
    assert alarms < 2 and misses <= (0.2 if detector == "correlator" else 0.02)  # it cancels no other root


def test_with_coherent_preambles_the_error_still_falls_with_snr(meet):
    low, high = (meet({**EVA, **SHIFTS, "link.snr_db": snr_db}, "bayes", 10)[2] for snr_db in (10, 40))
    assert high < low - 15


def test_one_loud_user_on_many_antennas_does_not_fool_the_correlator(meet):
    crowd = {**SMALL, "channel.model": "EPA", "link.antennas": 8, "link.snr_db": -24, "users.active": 20}
    alarms, misses, _ = meet(crowd, "correlator", 60, {"users.active": 1, "link.snr_db": 0})
    assert 0.4 < alarms < 2 and misses == 0


@pytest.mark.parametrize("detector", ["sgl", "covariance-ml"])
def test_preambles_that_fill_part_of_the_band(meet, rng, tmp_path, detector):
    spectra = complex_normal(rng, 64, 256) * (np.abs(np.fft.fftfreq(256)) < 3 / 8)
    alarms, misses, _ = meet({**EVA, **from_spectra(tmp_path, spectra)}, detector, 30, {"link.snr_db": 20})
    assert alarms < 2 and misses <= 0.02


@pytest.mark.parametrize("detector", ["sgl", "bayes"])
def test_noise_that_is_filtered_to_the_preambles_band(meet, tmp_path, detector):
    spectra, n = np.zeros((64, 256), complex), np.arange(139)
    for g in range(64):
        spectra[g, n - 69] = fft(np.roll(np.exp(-1j * np.pi * (1 + g // 8) * n * (n + 1) / 139), 17 * (g % 8)))
    assert meet({**EVA, **from_spectra(tmp_path, spectra)}, detector, 40, {"users.active": 0}, low_passed)[0] < 2


@pytest.mark.parametrize(
    "mixing", [[[1, 0], [0, 0]], [[1, 0], [0, 0.01]], [[1, 1], [0, 0]]], ids=["dead", "weak", "copy"]
)
def test_a_second_antenna_that_adds_nothing(meet, mixing):
    values = {**EVA, "link.antennas": 2}
    assert 0.5 < meet(values, "correlator", 100, {"users.active": 0}, lambda f, *_: f.y @ np.array(mixing))[0] < 2


@pytest.mark.parametrize("edit", [tone(0), tone(0, 0)], ids=["tone", "offset"])
def test_a_tone_as_strong_as_the_noise(meet, edit):
    assert 0.5 < meet({**EVA, "link.antennas": 4}, "covariance-ml", 60, {"users.active": 0}, edit)[0] < 2


@pytest.mark.parametrize("preambles", [{}, SHIFTS], ids=["random", "shifts"])
@pytest.mark.parametrize("edit", [tone(20), pulse, low_passed], ids=["tone", "pulse", "coloured"])
def test_users_are_still_found_under_interference(meet, preambles, edit):
    alarms, misses, _ = meet({**EVA, **preambles, "link.antennas": 2, "link.snr_db": -3}, "bayes", 25, edit=edit)
    assert alarms < 2.5 and misses <= 0.02


@pytest.mark.parametrize("seed", range(3))
def test_rows_of_a_dft_raise_no_alarms_on_noise(seed):
    rng = np.random.default_rng(seed)
    problem = receiver.Problem(fft(np.eye(800))[rng.choice(800, 200, replace=False)], 4, detector="bayes")
    assert sum(problem.detect(complex_normal(rng, 200)).active.sum() for _ in range(30)) <= 16  # 6 are expected


class Greedy:
    """Picks 16 columns, and scores all other preambles exactly zero."""

    def __init__(self, cell):
        pass

    def detect(self, operator, y):
        x = np.zeros((len(y), operator.shape[1] * operator.shape[2], 1), complex)
        for frame, samples in enumerate(y):
            matrix, picked, residual = operator.dense(frame), [], samples
            for _ in range(16):
                picked.append(np.abs(residual.conj().T @ matrix).argmax())
                x[frame, picked] = np.linalg.lstsq(matrix[:, picked], samples)[0]
                residual = samples - matrix[:, picked] @ x[frame, picked]
        return x.reshape(len(y), *operator.shape[1:], 1)


def test_a_greedy_plug_in_gets_the_lowest_threshold_that_meets_the_target(meet):
    fast = {**SMALL, "users.active": 8, "channel.model": "Veh-A", "channel.speed_kmh": 500}
    (_, low, _), (alarms, high, _) = (meet({**fast, "link.snr_db": snr_db}, Greedy, 60) for snr_db in (-5, 5))
    assert alarms < 2 and high < min(low, 0.16)


def test_a_plug_in_detector_is_tested_exactly_on_frames_unlike_its_own(meet):
    alarms, misses, _ = meet({**EVA, **SHIFTS, "users.active": 8}, Greedy, 30, {"users.active": 1, "link.snr_db": 30})
    assert alarms < 2 and misses == 0


def test_of_two_groups_with_the_same_columns_neither_is_reported(rng):
    matrix = complex_normal(rng, 100, 200)
    matrix[:, 2:4] = matrix[:, :2]
    found = receiver.detect(matrix, matrix[:, [0, 50]].sum(axis=1) + 0.3 * complex_normal(rng, 100), 2)
    assert list(found.detected) == [25]


def test_a_tone_far_under_the_users_but_far_over_the_noise(meet):
    alarms, misses, _ = meet({**EVA, **SHIFTS, "users.active": 1, "link.snr_db": 35}, "sgl", 60, edit=tone(17))
    assert alarms < 2 and misses == 0
