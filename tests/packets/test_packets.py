import komm
import numpy as np
import pytest
from scipy.stats import norm

import otfs_sim
from otfs_sim.link import Link
from otfs_sim.reception.bases import complete_basis
from otfs_sim.reception.packets import Superposition
from otfs_sim.scoring.packets import packet_errors
from receiver import InputError
from receiver.arrays import complex_normal, energy
from receiver.decoding.check import with_check
from receiver.decoding.decoded import Decoded

SMALL = {
    "frame.delay_bins": 32,
    "frame.doppler_bins": 8,
    "preambles.count": 16,
    "users.active": 4,
    "channel.model": "Veh-A",
    "channel.speed_kmh": 300,
    "link.snr_db": 15,
    "payload.bits": 24,
    "detection.false_alarm": 0.01,
}
ALONE = {"preambles.count": 2, "users.active": 1, "channel.model": "AWGN", "link.snr_per": "bit"}
WAVEFORMS = ["otfs", "cp-otfs", "zp-otfs", "ofdm", "afdm", "zak-otfs"]


def rows(values, detectors, trials, **options):
    return otfs_sim.run({}, set=values, detectors=detectors, trials=trials, jobs=1, **options).rows


@pytest.mark.parametrize("waveform", WAVEFORMS)
def test_the_receivers_operators_rebuild_what_was_sent(link, rng, waveform):
    here = link(SMALL | {"frame.waveform": waveform, "link.antennas": 2, "payload.preamble_share": 0.3})
    frames, payload, basis = here.block(1, 0), here.settings.payload, complete_basis(here.settings)
    carrier, users, channels = Superposition(here, payload, basis), frames.senders.preamble, frames.coefficients(basis)
    symbols = np.zeros((16, payload.format.symbols), np.complex64)

    def known():
        operator, norms = carrier.sensing(symbols)
        return operator.forward(channels * norms[:, None, None])

    preambles = known()
    symbols[users] = payload.format.modulate(frames.bits)
    data, amplitudes = carrier.data(users, channels[0, users])
    parts = preambles + data.forward((amplitudes * symbols[users])[None, :, :, None]).reshape(preambles.shape)
    for rebuilt in (known(), parts):
        assert energy(rebuilt - frames.signal) < 1e-3 * energy(frames.signal)
    x, z = complex_normal(rng, 1, *data.shape[1:], 1), complex_normal(rng, 1, data.shape[0], 1)
    assert np.vdot(z, data.forward(x)) == pytest.approx(np.vdot(data.adjoint(z), x), rel=1e-3)
    random = payload.format.modulate(payload.draw(rng, 160))
    sent = payload.sent(here.settings.frame, here.spectra, np.arange(160) % 16, random)
    assert energy(sent).mean() == pytest.approx(1, abs=0.015)


@pytest.mark.parametrize("waveform", WAVEFORMS)
def test_every_waveform_delivers_on_two_antennas(waveform):
    [row] = rows(SMALL | {"frame.waveform": waveform, "link.antennas": 2}, ["oracle"], 4)
    assert row["lost_packets"] == row["false_packets"] == 0


def test_uncoded_bits_are_on_the_closed_form():
    uncoded = {"payload.code": "none", "payload.bits": 1000, "payload.preamble_share": 0.2, "link.snr_db": [2, 6]}
    for row in rows(ALONE | uncoded, ["bound"], 60):
        exact = norm.sf(np.sqrt(2 * 10 ** (row["link.snr_db"] / 10) * 0.8 * 1000 / 1016))
        assert row["ber"] == pytest.approx(exact, abs=4 * np.sqrt(exact / 60_000))
        assert row["eb_n0_db"] == pytest.approx(row["link.snr_db"])


def test_coded_packets_are_lost_as_komms_decoder_loses_them(simulate):
    """komm decodes each frame's matched-filter outputs. 0.2 dB would move the count by a third."""
    scorer, records = simulate(ALONE | {"payload.bits": 100, "link.snr_db": 5.3}, 150, "bound")
    link = scorer.view.link
    payload, llrs, sent = link.settings.payload, [], []
    for block in range(150):
        frames = link.block(1, block)
        own, gain = frames.senders.preamble.repeat(122), frames.paths.gains.item()
        preamble = 0.5**0.5 * link.spectra[own[0]]
        columns = payload.sent(link.settings.frame, 0 * link.spectra, own, np.eye(122, dtype=np.complex64))
        matched = columns.conj() @ (np.fft.fft(frames.y[0, :, 0], norm="ortho") / gain - preamble)
        llrs.append(matched.astype(complex).view(float))
        sent.append(with_check(frames.bits)[0])
    code = komm.TerminatedConvolutionalCode(komm.ConvolutionalCode([[0o155, 0o117]]), 116)
    theirs = np.any(komm.ViterbiDecoder(code, input_type="soft").decode(np.array(llrs)) != sent, axis=1).sum()
    assert theirs > 20 and records["lost_packets"].sum() == pytest.approx(theirs, rel=0.2)


def test_rounds_deliver_more_and_true_channels_more_still():
    detectors = {"one": {"type": "bayes", "rounds": 1}, "all": "bayes", "bound": "bound"}
    one, every, bound = rows(SMALL | {"users.active": 9}, detectors, 12)
    assert one["rounds"] == 1 and every["nmse_db"] < one["nmse_db"] - 5
    assert bound["lost_packets"] <= every["lost_packets"] < one["lost_packets"] / 3


def test_overload_gives_no_false_packets():
    [row] = rows(SMALL | {"users.active": 60, "preambles.count": 64}, ["oracle"], 10)
    assert row["p_packet_loss"] > 0.9 and row["false_packets"] == 0 and 0.1 < row["ber"] < 0.5


def test_missed_colliding_and_false_packets_are_counted():
    sent = np.array([[0, 0, 0, 0], [1, 1, 1, 0], [0, 1, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0]], np.uint8)
    bits = np.array([[sent[0], [0, 1, 1, 1], sent[3], sent[4], sent[1]]], np.uint8)
    checked, detected = np.array([[1, 1, 0, 0, 1]], bool), np.array([[1, 1, 1, 0, 1]], bool)
    found = Decoded(None, None, None, None, bits=bits, checked=checked, rounds=None)
    errors = packet_errors(np.zeros(5, int), np.array([0, 0, 1, 2, 3]), sent, found, detected)
    assert errors.lost.tolist() == [False, True, True, True, True]
    assert errors.bit_errors.tolist() == [0, 3, 1, 0, 2] and errors.false_packets.tolist() == [2]


def test_a_run_stops_on_lost_packets():
    [row] = rows(ALONE | {"payload.code": "none", "link.snr_db": 8, "run.misses": 7}, ["bound"], 500)
    assert row["lost_packets"] == 7 and row["misses"] == 0 and row["stopped_by"] == "lost_packets"


REPETITION = """
import numpy as np

def encode(bits):
    return np.tile(bits, 3)

def decode(llrs):
    total = sum(np.hsplit(llrs, 3))
    return total, np.tile(total, 3)

CODE = encode, decode
"""


def test_a_repetition_code_of_ones_own_gains_nothing_over_no_code(tmp_path):
    (tmp_path / "mine.py").write_text(REPETITION)
    exec(REPETITION, names := {})
    exact = norm.sf(np.sqrt(10**0.4 * 301 / 317))
    for code in (f"{tmp_path / 'mine.py'}:CODE", names["CODE"], (names["encode"], lambda x: names["decode"](x)[0])):
        [row] = rows(ALONE | {"payload.code": code, "payload.bits": 301, "link.snr_db": 4}, ["bound"], 20)
        assert row["ber"] == pytest.approx(exact, abs=4 * np.sqrt(exact / 6000))


def test_a_plug_in_denoiser_is_followed_by_decoding():
    def shrink(r, tau):
        power = np.mean(np.abs(r) ** 2, axis=1, keepdims=True)
        return r * np.maximum(1 - 1.5 * np.mean(tau**2) / (power + 1e-30), 0)

    [row] = rows(SMALL, {"mine": shrink}, 5)
    assert row["p_packet_loss"] <= 0.1 and row["rounds"] >= 2


def test_no_users_and_no_noise():
    empty, clean = rows(SMALL | {"users.active": [0, 4], "link.snr_db": np.inf}, ["bound"], 2)
    assert empty["p_packet_loss"] is None and empty["false_packets"] == clean["lost_packets"] == 0


def test_the_payload_changes_neither_users_nor_channels_nor_noise(point):
    bare = {key: value for key, value in SMALL.items() if key != "payload.bits"}
    with_data, without = (Link(point(each).link).draw(np.random.SeedSequence(3), 2) for each in (SMALL, bare))
    np.testing.assert_array_equal(with_data.paths.gains, without.paths.gains)
    np.testing.assert_allclose(with_data.y - with_data.signal, without.y - without.signal, atol=1e-6)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"payload.bits": 235}, "257 coded QPSK symbols, but the frame holds 256"),
        ({"payload.preamble_share": 1}, "preamble_share = 1.*less than 1"),
        ({"payload.preamble_share": 0}, "preamble_share = 0.*greater than 0"),
        ({"payload.code": "convolutionnal"}, "did you mean convolutional"),
    ],
)
def test_bad_payloads_are_refused_with_the_numbers(point, values, message):
    with pytest.raises(InputError, match=message):
        point(SMALL | values)
