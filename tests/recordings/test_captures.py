"""Files as radios write them, and frames from transmitters that share no code with the product."""

import tracemalloc

import numpy as np
import pytest

import otfs_sim
from receiver.errors import InputError

M, N, COUNT, GUARD, C1 = 16, 8, 12, 3, 3 / 256
QUICK = {"sgl": {"alpha_element": 1.0, "alpha_group": 0.4}}
ONE_PATH = {
    "frame": {"delay_bins": M, "doppler_bins": N},
    "preambles": {"count": COUNT},
    "users": {"active": 2},
    "channel": {"model": "AWGN", "delay_offset_us": 10, "doppler_offset_hz": 1800},
    "link": {"snr_db": 10},
    "detection": {"false_alarm": 0.01},
    "detectors": QUICK,
}
WAVEFORMS = ["cp-otfs", "zp-otfs", "ofdm", "afdm", "zak-otfs"]


def noise(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def sent(waveform, X):
    """The samples by the definitions in docs/waveforms.md, with the first one's time."""
    n = np.arange(M * N)
    S = np.fft.ifft(X, axis=0 if waveform == "ofdm" else 1)
    if waveform in ("cp-otfs", "ofdm"):
        return np.vstack([S[-GUARD:], S]).T.ravel(), 0
    if waveform == "zp-otfs":
        return np.vstack([S[:-GUARD], np.zeros((GUARD, N))]).T.ravel(), 0
    if waveform == "afdm":
        body = np.exp(2j * np.pi * (C1 * n[:, None] ** 2 + np.outer(n, n) / (M * N))) @ X.T.ravel()
        return np.tile(body, 3), -M * N
    return S.T.ravel(), 0


@pytest.mark.parametrize("waveform", WAVEFORMS)
def test_another_transmitter_is_found_and_timed_to_a_quarter_of_a_bin(tmp_path, rng, waveform):
    preambles, truth = rng.choice([1, -1, 1j, -1j], (COUNT, M, N)), {}
    times = {"cp-otfs": np.arange((M + GUARD) * N), "zak-otfs": (np.arange(190) - 23) / 1.125}
    times = times.get(waveform.replace("ofdm", "cp-otfs"), np.arange(M * N))
    y = np.sqrt(0.1) * noise(rng, 6, len(times))
    for frame in range(len(y)):
        for preamble in rng.choice(COUNT, 2, replace=False):
            delay, doppler = truth[frame, preamble] = rng.uniform(0, 2.4), rng.uniform(-0.9, 0.9)
            s, start = sent(waveform, preambles[preamble])
            late = np.sinc(times[:, None] - delay - start - np.arange(len(s))) @ s / np.sqrt(np.mean(np.abs(s) ** 2))
            y[frame] += late * np.exp(2j * np.pi * (doppler * times / (M * N) + rng.random()))
    np.save(tmp_path / "a.npy", y)
    options = {"scenario": ONE_PATH, "set": {"frame.waveform": waveform}, "preambles": preambles, "jobs": 1}
    found = {(row["frame"], row["preamble"]): row for row in otfs_sim.detect(tmp_path / "a.npy", **options).rows}
    assert len(found) <= len(truth) + 4  # 60 idle preambles at 1%
    for user, (delay, doppler) in truth.items():
        assert found[user]["delay_us"] * 0.24 == pytest.approx(delay, abs=0.25)
        assert found[user]["doppler_hz"] / 1875 == pytest.approx(doppler, abs=0.25)


@pytest.mark.parametrize(("waveform", "key"), [("cp-otfs", "guard_samples"), ("afdm", "afdm_c1")])
def test_an_export_states_its_waveforms_defaults_and_a_wider_window_keeps_them(tmp_path, waveform, key):
    true = {"frame.waveform": waveform, "channel.delay_offset_us": 25, "channel.doppler_offset_hz": 5000}
    exported = otfs_sim.export(ONE_PATH, tmp_path / "a.mat", set=true, trials=8)
    assert f"frame.{key}={({'cp-otfs': 6, 'afdm': 7 / 256})[waveform]}" in str(exported)
    found = otfs_sim.detect(tmp_path / "a.mat", scenario=ONE_PATH, set={"frame.waveform": waveform}, jobs=1)
    assert "widened" in found.notes[0]
    assert found.scores["misses"] == 0


def test_a_default_that_a_sweep_varies_must_be_stated(tmp_path):
    np.save(tmp_path / "a.npy", np.ones(128, complex))
    sweep = {"frame.waveform": "afdm", "channel.doppler_offset_hz": [0, 5000]}
    with pytest.raises(InputError, match=r"--set frame\.afdm_c1="):
        otfs_sim.detect(tmp_path / "a.npy", scenario=ONE_PATH, set=sweep)


@pytest.mark.parametrize("waveform", ["otfs", "ofdm"])
def test_preambles_may_be_sample_sequences(tmp_path, rng, waveform):
    codes = noise(rng, COUNT, 128 if waveform == "otfs" else 152)
    y = codes[[3, 7]] + 0.3 * noise(rng, 2, codes.shape[1])
    np.savez(tmp_path / "a.npz", received=y, preambles=codes.T)
    rows = otfs_sim.detect(tmp_path / "a.npz", scenario=ONE_PATH, set={"frame.waveform": waveform}, jobs=1).rows
    assert rows[rows["score"] > 5][["frame", "preamble"]].tolist() == [(0, 3), (1, 7)]


@pytest.mark.parametrize(("array", "antennas"), [("line", 4), ("planar", 6)])
def test_the_strongest_path_has_the_angle_that_was_exported(tmp_path, array, antennas):
    link = {"link.array": array, "link.antennas": antennas}
    otfs_sim.export(ONE_PATH, tmp_path / "a.npz", set=link, trials=5)
    found = otfs_sim.detect(tmp_path / "a.npz", scenario=ONE_PATH, set=link, jobs=1, paths=tmp_path / "a.csv")
    rows, listed = found.rows, np.genfromtxt(tmp_path / "a.csv", delimiter=",", names=True)
    assert listed["angle_deg"] == pytest.approx(found.paths["angle_deg"], abs=1e-4)
    assert set(rows["angle_deg"][rows["score"] > 5]) <= set(found.paths["angle_deg"])
    for frame, preamble, *_, azimuth, elevation in np.load(tmp_path / "a.npz")["paths"].real:
        (row,) = rows[(rows["frame"] == frame) & (rows["preamble"] == preamble)]
        assert np.sin(np.radians(row["angle_deg"])) == pytest.approx(np.sin(np.radians(azimuth)), abs=0.03)
        assert array == "line" or row["elevation_deg"] == pytest.approx(elevation, abs=2)


def test_the_bits_that_were_exported_come_back(tmp_path):
    link = {"payload.bits": 12, "link.snr_db": 15}
    otfs_sim.export(ONE_PATH, tmp_path / "a.npz", set=link, trials=4)
    arrays = dict(np.load(tmp_path / "a.npz"))
    found = otfs_sim.detect(tmp_path / "a.npz", scenario=ONE_PATH, set=link, jobs=1, out=tmp_path / "a.csv")
    packets = {(row["frame"], row["preamble"]): row["bits"].tolist() for row in found.rows if row["checked"]}
    assert packets == dict(zip(map(tuple, arrays["senders"]), arrays["bits"].tolist(), strict=True))
    assert f",1,0b{''.join(map(str, arrays['bits'][0]))}\n" in (tmp_path / "a.csv").read_text()
    arrays["bits"][5, :3] ^= 1
    np.savez(tmp_path / "a.npz", **arrays)
    scores = otfs_sim.detect(tmp_path / "a.npz", scenario=ONE_PATH, set=link, jobs=1).scores
    assert (scores["p_packet_loss"], scores["ber"], scores["false_packets"]) == (1 / 8, 3 / 96, 1)


def test_a_raw_prach_capture_with_a_tone_and_a_neighbour_gives_its_preamble_alone(tmp_path, rng):
    """Format A1 at 15 kHz by TS 38.211: logical root 0 is u = 1, and preamble 2 is its shift by 2·13."""
    rate, centre, i = 7.68e6, -1.2345e6, np.arange(139)
    values = np.fft.fft(np.roll(np.exp(-1j * np.pi * i * (i + 1) / 139), -26)) / 139
    times = (np.arange(3000) - 700) / rate
    burst = np.exp(2j * np.pi * np.outer(times - 2e-6, centre + (i - 69) * 15e3)) @ values
    burst *= (times > -7.3e-6) & (times < 2 / 15e3 + 2e-6)
    band = np.abs(np.fft.fftfreq(3000, 1 / rate) - 1.5e6) < 1.4e6
    others = 100 * np.exp(2j * np.pi * (centre - 1.2e6) * times) + 30 * np.fft.ifft(noise(rng, 3000) * band)
    y = 100 * (burst + others + 0.5 * noise(rng, 3000))
    np.stack([y.real, y.imag], axis=1).round().astype("<i2").tofile(tmp_path / "a.iq")
    scenario = {"prach": {"format": "A1", "root_index": 0, "cyclic_shift": 13}}
    tuning = {"sample_rate": rate, "frequency_offset": centre, "first_sample": 700, "frame_spacing": 3000}
    (row,) = otfs_sim.detect(
        tmp_path / "a.iq", scenario=scenario, detector="correlator", datatype="ci16_le", jobs=1, **tuning
    ).rows
    assert (row["preamble"], row["delay_us"]) == (2, pytest.approx(2, abs=0.12))


def test_memory_does_not_grow_with_a_resampled_file(tmp_path):
    peaks = []
    for frames in (10, 1500, 4500):
        np.zeros(400 * frames, "<c8").tofile(tmp_path / "a.bin")
        tracemalloc.start()
        options = {"datatype": "cf32_le", "sample_rate": 5e5, "frame_spacing": 6000, "jobs": 1}
        otfs_sim.detect(tmp_path / "a.bin", scenario=ONE_PATH, **options)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 1e6  # the samples grow by 10 MB


@pytest.mark.parametrize(
    ("contents", "datatype", "message"),
    [
        (bytes(4096), None, "give their --datatype: cf32_le, .*ci16_le"),
        (bytes(4096), "int16", "no datatype int16; choose from cf32_le"),
        (bytes(4096), "ri16_le", "real .* not complex"),
        (bytes(4098), "ci16_le", "middle of a sample"),
        (b"", "ci16_le", "holds no samples"),
        (b"-12,345," * 512, "ci16_le", "numbers as text"),
    ],
    ids=range(6),
)
def test_a_bad_raw_file_gets_one_message(tmp_path, contents, datatype, message):
    (tmp_path / "a.bin").write_bytes(contents)
    with pytest.raises(InputError, match=message):
        otfs_sim.detect(tmp_path / "a.bin", scenario=ONE_PATH, datatype=datatype)


def test_a_radios_image_is_left_out_unless_such_faint_users_are_expected(tmp_path, rng):
    """Logical roots 0 and 1 are u = 1 and 138, each the other's conjugate. With N_CS = 0 they are preambles 0 and 1."""
    i = np.arange(139)
    symbol = np.exp(-1j * np.pi * i * (i + 1) / 139 - 2j * np.pi * i * 69 / 139)
    y = np.roll(symbol, 5) + 0.02 * np.roll(symbol, 9).conj() + 0.003 * noise(rng, 139)
    np.save(tmp_path / "a.npy", y)
    scenario = {"prach": {"format": "C0", "root_index": 0, "cyclic_shift": 0}, "detectors": QUICK}
    found = otfs_sim.detect(tmp_path / "a.npy", scenario=scenario, jobs=1)
    assert found.rows["preamble"].tolist() == [0]
    assert "Left out" in " ".join(found.notes)
    found = otfs_sim.detect(tmp_path / "a.npy", scenario=scenario, set={"users.power_spread_db": 40}, jobs=1)
    assert {0, 1} <= set(found.rows["preamble"])
