"""The streams are sums of tones, whose samples at any time are known exactly."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otfs_sim.files.capture import Capture, Stream
from otfs_sim.files.raw import DATATYPES, raw_file
from otfs_sim.files.tuning import Tuning
from otfs_sim.link.waveforms.otfs import Otfs
from receiver.errors import InputError


def frames(signal, frame, length, **tuning):
    def read(start, count):
        assert 0 <= start <= start + count <= length
        return signal(np.arange(start, start + count) / tuning["sample_rate"])[:, None]

    capture = Capture(Stream("rx", length, 1, read), Tuning(**tuning).cut(frame, "rx"))
    return capture.read(0, capture.frames)[..., 0]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(30, 140), st.floats(1.01, 12), st.floats(-1, 1), st.floats(0, 1))
def test_a_band_comes_out_whole_at_any_rate_offset_and_start(samples, ratio, side, fraction):
    frame, rng = Otfs(delay_bins=samples, doppler_bins=1), np.random.default_rng(samples)
    rate, own = ratio * frame.sample_rate_hz, (np.arange(samples) - samples // 2) * 15e3
    offset, gains = side * (rate - frame.sample_rate_hz) / 2, np.exp(2j * np.pi * rng.random(samples))
    first, spacing = int(samples * ratio) + fraction, 1.3 * samples * ratio

    def signal(times):
        return np.exp(2j * np.pi * np.outer(times, own + offset)) @ gains

    tuning = {"sample_rate": rate, "frequency_offset": offset, "first_sample": first, "frame_spacing": spacing}
    for number, found in enumerate(frames(signal, frame, int(first + 2.4 * spacing), **tuning)):
        times = np.arange(samples) / frame.sample_rate_hz
        expected = signal((first + number * spacing) / rate + times) * np.exp(-2j * np.pi * offset * times)
        # With no room beside the band for the filter's edge, it rings for longer than the margin.
        tolerance = 1e-3 if samples * (ratio - 1) > 25 else 0.05
        assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)
    assert number == 1


@pytest.mark.parametrize("bins", [13.5, 40.3, 700.7, -14.2])
def test_a_tone_outside_the_band_is_80_db_down(bins):
    frame = Otfs(delay_bins=139, doppler_bins=1)
    tone = 1e6 + np.sign(bins) * (69.5 + abs(bins)) * 15e3
    tuning = {"sample_rate": 30.72e6, "frequency_offset": 1e6, "first_sample": 1000}
    (found,) = frames(lambda times: np.exp(2j * np.pi * tone * times), frame, 4500, **tuning)
    assert np.mean(np.abs(found) ** 2) < 1e-8


def test_a_silent_frame_stays_silent_beside_a_loud_one():
    found = frames(lambda times: (times < 1 / 15e3 - 1e-9) * 1j, Otfs(doppler_bins=1), 384, sample_rate=1.92e6)
    assert found.any(axis=1).tolist() == [True, False, False]


@pytest.mark.parametrize("datatype", DATATYPES)
def test_each_datatype_gives_full_scale_as_one(tmp_path, datatype):
    kind, bits = datatype[1], int(datatype[2:].partition("_")[0])
    pairs = np.array([[0.5, -0.25], [-1, 0], [0.125, 0.75], [0, -0.5]])
    stored = pairs if kind == "f" else (pairs + (kind == "u")) * 2 ** (bits - 1)
    stored.astype(f"{'>' if datatype.endswith('be') else '<'}{kind}{bits // 8}").tofile(tmp_path / "a.bin")
    assert np.array_equal(raw_file(tmp_path / "a.bin", datatype, 2).read(0, 2), (pairs @ [1, 1j]).reshape(2, 2))


@pytest.mark.parametrize(
    ("tuning", "message"),
    [
        ({"sample_rate": 1.92e6, "frequency_offset": 5e5}, "may be from -480000 to 480000 Hz"),
        ({"frequency_offset": 5e5}, "give it with --sample-rate"),
        ({"sample_rate": 15.36}, "15.36 Hz, too low .* 960000 Hz"),
        ({"sample_rate": 0}, "cannot be 0 Hz"),
        ({"sample_rate": float("nan")}, "--sample-rate must be a finite"),
        ({"sample_rate": 1.92e6, "frame_spacing": 1040}, "less than the 2048 samples"),
        ({"channels": 2}, "with --datatype"),
    ],
)
def test_what_cannot_be_is_refused(tuning, message):
    with pytest.raises(InputError, match=message):
        Tuning(**tuning).cut(Otfs(), "rx")


def test_a_dc_offset_inside_the_band_is_taken_out(rng):
    noise = rng.normal(size=(6000, 2)) @ [1, 1j]
    plain, offset = (
        frames(lambda times, dc=dc: noise[np.rint(times * 1.92e6).astype(int)] + dc, Otfs(), 6000, sample_rate=1.92e6)
        for dc in (0, 3 - 1j)
    )
    assert np.linalg.norm(offset - plain) < 0.1 * np.linalg.norm(plain)
