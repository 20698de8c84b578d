"""The preambles of TS 38.211, 6.3.3."""

import numpy as np
import pytest

from otfs_sim.link import Senders
from otfs_sim.link.waveforms.prach.sequences import TABLES, cyclic_shifts, roots
from otfs_sim.link.waveforms.prach.settings import FORMATS
from otfs_sim.scenario.load import load
from receiver.errors import InputError


def subcarriers(length, root, shift):
    i = (np.arange(length) + shift) % length
    return np.fft.fft(np.exp(-1j * np.pi * root * i * (i + 1) / length)) / length


@pytest.mark.parametrize(
    ("keys", "preamble", "root", "shift"),
    [
        ({"format": 0}, 32, 1, 416),
        ({"format": 2, "root_index": 0, "cyclic_shift": 119}, 8, 710, 119),
        ({"format": 3, "root_index": 837, "cyclic_shift": 0}, 1, 129, 0),
        ({"format": "B4", "root_index": 0, "cyclic_shift": 23}, 13, 2, 23),
        ({"format": "a1", "root_index": 137, "cyclic_shift": 46, "spacing_khz": 30}, 5, 1, 92),
    ],
)
def test_a_preamble_fills_the_central_subcarriers(link, keys, preamble, root, shift):
    cell = link({"prach": keys})
    length, repetitions = cell.preambles.shape[1:]
    expected = np.zeros(length * repetitions, complex)
    expected[(np.arange(length) - length // 2) * repetitions] = subcarriers(length, root, shift)
    np.testing.assert_allclose(cell.spectra[preamble], expected, atol=1e-5)
    assert len(cell.spectra) == 64


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_lasts_as_the_standard_says(link, name):
    ticks = {"0": 24576, "1": 49152, "2": 98304, "3": 24576, "B4": 24576, "C0": 2048, "C2": 8192}
    frame = link({"prach.format": name}).settings.frame
    assert frame.samples / frame.sample_rate_hz == pytest.approx((ticks.get(name) or 4096 * int(name[1])) / 30.72e6)


@pytest.mark.parametrize("length", [139, 839])
def test_every_root_comes_once(length):
    assert sorted(roots(length)) == list(range(1, length))


def test_restricted_zones_never_meet_their_doppler_images():
    cases = 0
    for name, reach in (("A", 1), ("B", 2)):
        for zone in TABLES["cyclic_shifts"]["1.25"][name] + TABLES["cyclic_shifts"]["5"][name]:
            for root in range(1, 839):
                images = pow(root, -1, 839) * np.arange(-reach, reach + 1)
                starts = np.sort(np.add.outer(cyclic_shifts(839, root, zone, name), images) % 839, axis=None)
                cases += len(starts) > 0
                assert not len(starts) or np.diff(starts, append=starts[0] + 839).min() >= zone, (name, zone, root)
    assert cases == 29_060


@pytest.mark.parametrize(("restricted_set", "confused"), [("none", True), ("A", False)])
def test_a_restricted_set_keeps_a_subcarrier_of_doppler_off_other_preambles(link, restricted_set, confused):
    keys = {"root_index": 384, "cyclic_shift": 15, "restricted_set": restricted_set}
    cell = link({"prach": keys, "channel.frequency_error_hz": 1250})
    frames = cell.draw(np.random.SeedSequence(0), 1, Senders(np.array([0]), np.array([1]), np.ones(1)))
    profiles = abs(np.fft.ifft(np.fft.fft(frames.signal[0, :, 0], norm="ortho") * cell.spectra.conj()))[:, :15] * 839
    assert (np.delete(profiles, 1, axis=0).max() > 0.9) == confused


def test_a_path_later_than_the_prefix_loses_its_start(link):
    cell = link({"prach.format": "B1", "prach.cyclic_shift": 69, "channel.min_delay_us": 20 / 2.085})
    frames = cell.block(1, 0)
    late = np.roll(np.fft.ifft(cell.spectra[frames.senders.preamble[0]], norm="ortho"), 20)
    late[:6] = 0  # the prefix is 216/2048 of 139 samples, or 14.7
    np.testing.assert_allclose(frames.signal[0, :, 0], late * frames.paths.gains[0].item(), atol=1e-5)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("prach.cyclic_shift=14", "0, 13, 15, 18"),
        ("prach.cyclic_shift=13 prach.restricted_set=B", "restricted set B takes a cyclic_shift of 15, 18"),
        ("prach.format=C0 prach.root_index=138", "from 0 to 137"),
        ("prach.format=A2 prach.restricted_set=A", "no restricted set"),
        ("prach.format=4", "'B4'"),
        ("prach.spacing_khz=30", "short formats"),
        ("prach.format=0 frame.delay_bins=32", "contradicts \\[prach\\]"),
        ("prach.format=0 preambles.family=qpsk", "contradicts \\[prach\\]"),
        ("prach.format=0 preambles.count=65", "1 to 64"),
        ("prach.format=0 link.sensing=gaussian channel.model=grid", "needs link.sensing"),
        ("conformance.margin_db=1 prach.format=A1 link.antennas=8", "8 for 0 and B4"),
        ("conformance.margin_db=1 link.snr_db=0 link.antennas=2", "keep one"),
    ],
)
def test_a_mistake_gets_one_message_with_the_choices(keys, words):
    with pytest.raises(InputError, match=words) as refusal:
        load({}, set=keys.split())
    assert "\n" not in str(refusal.value)
