"""Each waveform against a modulator and a channel that are written here from their definitions, with no FFT."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import otfs_sim
from otfs_sim.link.waveforms import WAVEFORMS
from receiver.arrays import complex_normal

M, N, A, ROLL_OFF = 16, 8, 1.584, 0.25
L = M * N
LINK = {
    "frame.delay_bins": M, "frame.doppler_bins": N, "preambles.count": 6, "users.active": 3, "link.antennas": 2,
    "channel.model": "EVA", "channel.max_doppler_hz": 3000, "channel.delay_offset_us": 12,
}  # fmt: skip


def turn(turns):
    return np.exp(2j * np.pi * turns)


def columns(grid, waveform):
    if waveform == "ofdm":
        return turn(np.outer(range(M), range(M)) / M) @ grid / M**0.5
    return grid @ turn(np.outer(range(grid.shape[1]), range(grid.shape[1])) / grid.shape[1]) / grid.shape[1] ** 0.5


def afdm(grid, frame, n):
    i = np.arange(grid.size)
    turns = frame.afdm_c1 * n[:, None] ** 2 + np.outer(n, i) / grid.size + frame.afdm_c2 * i**2
    return turn(turns) @ grid.T.ravel() / grid.size**0.5


def signal(grid, frame):
    """s(t), for t in samples."""
    if frame.waveform in ("otfs", "afdm"):
        samples = afdm(grid, frame, np.arange(L)) if frame.waveform == "afdm" else columns(grid, "otfs").T.ravel()
        tones = np.arange(-L // 2, L // 2) / L
        return lambda t: turn(np.outer(t, tones)) @ (turn(-np.outer(tones, range(L))) @ samples) / L
    symbols = columns(grid, frame.waveform)
    if frame.waveform != "zp-otfs":
        symbols = np.vstack([symbols[M - frame.guard_samples :], symbols])
    return lambda t: np.sinc(t[:, None] - np.arange(symbols.size)) @ symbols.T.ravel()


def rows(frames):
    """Of the first frame and antenna, as a file has them: preamble, delay, Doppler and gain."""
    return [(int(g.real), d.real, f.real, h) for n, g, d, f, h, a in frames.table() if n == a == 0]


def received(link, frames, sent, t):
    cells = link.settings.frame.cells
    return sum(h * turn(f * (t - d) / cells) * sent(link.preambles[g])(t - d) for g, d, f, h in rows(frames))


def error_db(actual, expected):
    return 10 * np.log10(np.sum(abs(actual - expected) ** 2) / np.sum(abs(expected) ** 2))


@pytest.mark.parametrize(
    "keys",
    [
        *({"frame.waveform": name} for name in ("otfs", "cp-otfs", "zp-otfs", "ofdm", "afdm")),
        *({"frame.waveform": name, "frame.guard_samples": 1} for name in ("cp-otfs", "zp-otfs", "ofdm")),
        {"frame.waveform": "afdm", "frame.afdm_c2": 0.37},
        *({"frame.waveform": name, "channel.delay_offset_us": 200, "channel.max_doppler_hz": 20_000, **more}
          for name, more in (("otfs", {}), ("afdm", {}), ("ofdm", {"frame.guard_samples": 4}))),
    ],
    ids=lambda keys: " ".join(map(str, keys.values())),
)  # fmt: skip
def test_frames_follow_their_definition(link, keys):
    cell = link(LINK | keys)
    frame, frames = cell.settings.frame, cell.block(1, 0)
    t = np.arange(L + N * frame.guard_samples if frame.waveform in ("cp-otfs", "ofdm") else L)
    assert error_db(frames.signal[0, :, 0], received(cell, frames, lambda grid: signal(grid, frame), t)) < -45
    assert np.sum(abs(signal(cell.preambles[0], frame)(t)) ** 2) == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize("keys", [{"frame.afdm_c1": 0.005}, {"frame.delay_bins": 15, "frame.doppler_bins": 7}])
def test_a_chirp_prefix_need_not_be_cyclic(link, keys):
    cell = link(
        {"frame.waveform": "afdm", "frame.delay_bins": M, "frame.doppler_bins": N, "preambles.count": 24} | keys
    )
    frame, frames = cell.settings.frame, cell.block(1, 0)
    expected = received(cell, frames, lambda grid: lambda t: afdm(grid, frame, t), np.arange(frame.cells))
    assert error_db(frames.signal[0, :, 0], expected) < -80


def root_raised_cosine(t):
    near, far = (np.sinc(ROLL_OFF * t + side / 4) * np.cos(np.pi * (t + side / 4)) for side in (1, -1))
    return (1 - ROLL_OFF) * np.sinc((1 - ROLL_OFF) * t) + ROLL_OFF * (near + far)


PULSES = {
    "sinc": np.sinc,
    "rrc": root_raised_cosine,
    "gaussian": lambda t: (2 * A / np.pi) ** 0.25 * np.exp(-A * t**2),
}
WINDOWS = {
    "sinc": lambda x: 1.0 * (abs(x) < 0.5),
    "rrc": lambda x: np.sqrt((1 - np.sin(np.pi * np.clip((abs(x) - 0.5) / ROLL_OFF, -0.5, 0.5))) / 2),
    "gaussian": lambda x: (2 * np.pi / A) ** 0.25 * np.exp(-((np.pi * x) ** 2) / A),
}


def zak_frames(link, pulse, **keys):
    cell = link(LINK | {"frame.waveform": "zak-otfs", "frame.pulse": pulse, "link.antennas": 1} | keys)
    frame = cell.settings.frame
    rate = frame.sample_rate_hz / frame.bandwidth_hz
    lead = (frame.samples - round(rate * frame.cells)) // 2
    return cell, cell.block(1, 0), (np.arange(frame.samples) - lead) / rate


def zak_signal(grid, pulse, t):
    n, step = np.arange(-L, 2 * L), t[1] - t[0]
    weighted = columns(grid, "otfs").T.ravel()[n % L] * WINDOWS[pulse]((n - (L - 1) / 2) / L)
    # Nothing is sent before the frame, not even a sinc's tail.
    return lambda at: PULSES[pulse](at[:, None] - n) @ weighted * step**0.5 * (at > t[0] - step / 2)


@pytest.mark.parametrize("pulse", PULSES)
def test_zak_frames_are_pulses_under_a_window(link, pulse):
    cell, frames, t = zak_frames(link, pulse)
    assert error_db(frames.signal[0, :, 0], received(cell, frames, lambda grid: zak_signal(grid, pulse, t), t)) < -40


@pytest.mark.parametrize("name", ["otfs", "cp-otfs", "zp-otfs", "ofdm", "afdm", *PULSES])
def test_a_separate_transmitter_is_detected_and_timed(link, rng, tmp_path, name):
    keys = {"frame.waveform": "zak-otfs", "frame.pulse": name} if name in PULSES else {"frame.waveform": name}
    keys = LINK | keys | {"link.antennas": 1, "link.snr_db": 15, "preambles.count": 16}
    frame, grids = link(keys).settings.frame, complex_normal(rng, 16, M, N)
    if name == "zp-otfs":
        grids[:, M - frame.guard_samples :] = 0
    t = zak_frames(link, name)[2] if name in PULSES else np.arange(frame.samples)
    sent = {2: (0.6, 1.2), 7: (2.7, -0.7)}  # a preamble's delay and Doppler, in 1/(MΔf) and Δf/N
    y = 0.1 * complex_normal(rng, len(t))
    for g, (delay, doppler) in sent.items():
        s = zak_signal(grids[g], name, t) if name in PULSES else signal(grids[g], frame)
        y = y + turn(doppler * (t - delay) / L) * s(t - delay)
    np.savez(tmp_path / "mine.npz", received=y, preambles=grids)
    rows = otfs_sim.detect(tmp_path / "mine.npz", scenario={}, set=keys, detector="bayes", jobs=1).rows
    assert rows["preamble"].tolist() == [*sent]
    found = np.c_[rows["delay_us"] * 0.24, rows["doppler_hz"] / 1875]
    np.testing.assert_allclose(found, [*sent.values()], atol=0.25)


@pytest.mark.parametrize("pulse", PULSES)
def test_the_receive_pulse_gives_the_twisted_convolution(link, pulse):
    """y[k, l] = Σ h[k', l'] x[k − k', l − l'] exp(j2πl'(k − k')/MN), where h = w_rx ∗σ channel ∗σ w_tx."""
    size = {"frame.delay_bins": 64, "frame.doppler_bins": 16, "channel.delay_offset_us": 3, "users.active": 1}
    cell, frames, t = zak_frames(link, pulse, **size)
    m, cells = 64, 1024
    n = np.arange(-cells // 2, 3 * cells // 2)
    window = WINDOWS[pulse]((n - (cells - 1) / 2) / cells)

    def zak(samples, at):
        """The delay-Doppler grid of samples at times `at`."""
        grid = np.zeros((m, cells // m), complex)
        np.add.at(grid, at % m, samples[:, None] * turn(-np.outer(at // m, range(cells // m)) * m / cells))
        return grid / (cells // m) ** 0.5

    filtered = PULSES[pulse](n[:, None] - t) @ frames.signal[0, :, 0] * np.sqrt(t[1] - t[0])
    actual = zak(window * filtered, n)

    # The twisted convolution of a path with the pulses, by their transforms: an integral over frequency for each
    # delay k', and a sum over time for each k' and Doppler l'. The sum over l' is periodic, and is done over time.
    lags, f = np.arange(1 - cells, cells), (np.arange(-4 * cells, 4 * cells) + 0.5) / (4 * cells)
    expected = 0
    for g, delay, doppler, gain in rows(frames):
        overlap = WINDOWS[pulse](f) * WINDOWS[pulse](f + doppler / cells)
        along_delay = np.fft.ifft(np.fft.ifftshift(overlap * turn(-f * delay)).reshape(2, -1).sum(axis=0))[lags]
        along_delay = along_delay * turn(lags / (8 * cells))
        x = columns(cell.preambles[g], "otfs").T.ravel()[n % cells] * window
        through = np.convolve(x, along_delay)[cells - 1 : cells - 1 + len(n)]
        expected += zak(window * gain * turn(doppler * (n - delay) / cells) * through, n)
    assert error_db(actual, expected) < -40


@settings(max_examples=40, deadline=None)
@given(st.sampled_from([*WAVEFORMS.values()]), st.integers(2, 9), st.integers(1, 5), st.data())
def test_correlating_is_the_adjoint_of_modulating(kind, m, n, data):
    choices = {
        "guard_samples": st.integers(0, m - 1), "afdm_c1": st.floats(0, 1), "afdm_c2": st.floats(0, 1),
        "pulse": st.sampled_from([*PULSES]), "roll_off": st.floats(0, 1),
    }  # fmt: skip
    own = {name: data.draw(values) for name, values in choices.items() if name in kind.model_fields}
    frame, rng = kind(delay_bins=m, doppler_bins=n, **own), np.random.default_rng(0)
    grids, z = complex_normal(rng, 3, m, n), complex_normal(rng, 3, frame.samples)
    assert np.vdot(frame.modulate(grids), z) == pytest.approx(np.vdot(grids, frame.correlate(z)), abs=1e-3)
    np.testing.assert_allclose(frame.gather(frame.spread(grids)), grids, atol=1e-5)
    period = frame.period(2)
    whole = complex_normal(rng, 3, period.length)
    assert np.vdot(period.extend(z), whole) == pytest.approx(np.vdot(z, period.restrict(whole)), abs=1e-3)
