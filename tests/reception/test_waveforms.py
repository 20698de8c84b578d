"""What a receiver makes of each waveform."""

import numpy as np
import pytest

import otfs_sim
from otfs_sim.link import Link
from otfs_sim.link.converter import design
from otfs_sim.reception.bases import complete_basis, symbols_basis
from otfs_sim.reception.codebook import describe
from otfs_sim.reception.estimates import Estimates
from otfs_sim.reception.operators import otfs_operator
from otfs_sim.scenario.load import load
from receiver.arrays import complex_normal, energy
from receiver.errors import InputError

SMALL = {"frame.delay_bins": 32, "frame.doppler_bins": 8, "preambles.count": 32, "users.active": 3}
FAST = SMALL | {"channel.model": "EVA", "channel.max_doppler_hz": 1500, "channel.delay_offset_us": 4}
WAVEFORMS = {
    **{name: {"frame.waveform": name} for name in ("otfs", "cp-otfs", "zp-otfs", "ofdm", "afdm")},
    "short guard": {"frame.waveform": "ofdm", "frame.guard_samples": 0},
    "chirp prefix": {"frame.waveform": "afdm", "frame.afdm_c1": 0.005},
    **{pulse: {"frame.waveform": "zak-otfs", "frame.pulse": pulse} for pulse in ("sinc", "rrc", "gaussian")},
}
each_waveform = pytest.mark.parametrize("keys", WAVEFORMS.values(), ids=WAVEFORMS)


@each_waveform
@pytest.mark.parametrize("channel", [FAST, SMALL], ids=["profile", "grid"])
def test_the_receivers_model_gives_the_frames(link, rng, keys, channel):
    cell = link(channel | keys | {"link.antennas": 2})
    frame, basis, frames = cell.settings.frame, complete_basis(cell.settings), cell.block(1, 0)
    x = frames.coefficients(basis)
    assert energy(otfs_operator(frame, cell.spectra, basis).forward(x) - frames.signal, 0) < 1e-4 * energy(x, 0)

    known, sent = Estimates(frame, basis, x[0, frames.active[0]]), cell.spectra[frames.active[0]]
    assert energy(known.forward(sent) - frames.signal[0], 0) < 1e-4 * energy(x[0], 0)
    z = complex_normal(rng, frame.samples, 2)
    assert np.vdot(known.forward(sent), z) == pytest.approx(np.vdot(sent, known.adjoint(z)), abs=1e-3)


@each_waveform
def test_no_floor_and_false_alarms_hold(simulate, keys):
    _, records = simulate(FAST | keys | {"link.snr_db": 30, "detection.false_alarm": 0.05}, 20, "bayes")
    assert records["error"].sum() < 10**-2.8 * records["energy"].sum()
    assert not records["misses"].any()
    assert records["false_alarms"].sum() < 0.1 * records["idle"].sum()  # 29 are expected, give or take 5


def test_a_channel_that_is_constant_in_each_symbol_misses_what_theory_says(link, train):
    cell = link(train | {"frame.waveform": "ofdm", "users.active": 250})
    basis, paths = symbols_basis(cell.settings.frame, cell.window), cell.block(1, 0).paths
    rays = [paths.delays[:, :1], paths.dopplers[:, :1], np.ones_like(paths.gains[:, :1])]
    lost = 1 - energy(basis.project(type(paths)(*rays))).mean()
    assert lost == pytest.approx((np.pi * 1853 / 15_000) ** 2 / 6, rel=0.1)


@pytest.mark.parametrize(
    ("name", "overhead", "bandwidth"),
    [
        ("otfs", 4 / 260, 0.99),
        ("ofdm", 4 / 36, 0.99),
        ("zp-otfs", 4 / 32, 0.99),
        ("rrc", 0.2, 1.103),
        ("gaussian", 3 / 7, 1.032),
    ],
)
def test_the_report_gives_overhead_and_bandwidth(link, name, overhead, bandwidth):
    """99% of a Gaussian spectrum lies within 2.576·√a/2π of the middle. A raised cosine's is by its integral."""
    report = describe(link(FAST | WAVEFORMS[name] | {"preambles.count": 256}))
    assert report["overhead"] == pytest.approx(overhead)
    assert report["occupied_bandwidth_khz"] == pytest.approx(480 * bandwidth, rel=0.01)


def test_defaults_come_once_from_the_true_channel():
    wider = {"detectors.sgl.assume": {"channel.speed_kmh": 2000, "channel.delay_offset_us": 30}}
    scenario = load({}, set=FAST | wider | {"frame.waveform": ["ofdm", "afdm"], "detection.window_delay_us": 40})
    frames = [point.detectors[0].assumed.frame for point in scenario.points]
    assert (frames[0].guard_samples, frames[1].afdm_c1) == (4, 3 / 512)  # 6.51 µs at 480 kHz, and 0.8 bins
    assert not scenario.remarks
    assert "shorter than the channel" in load({}, set=FAST | WAVEFORMS["short guard"]).remarks[0]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("frame.guard_samples=4", 'belongs to frame.waveform = "cp-otfs" or "zp-otfs" or "ofdm"'),
        ("frame.waveform=ofdm frame.afdm_c2=0.1", 'not to "ofdm"'),
        ("frame.waveform=zak-otfs frame.roll_off=0.1", 'needs frame.pulse = "rrc"'),
        ("frame.waveform=zp-otfs frame.guard_samples=64", "none of frame.delay_bins"),
        ("frame.waveform=odfm", "did you mean ofdm"),
        ("frame.waveform=ofdm link.sensing=gaussian", "needs link.sensing"),
        ("frame.waveform=ofdm detectors.sgl.basis=symbols", "needs a profile"),
        ("link.adc_bits=0", "greater than or equal to 1"),
    ],
)
def test_a_mistake_gets_one_message(keys, words):
    with pytest.raises(InputError, match=words) as refusal:
        load({}, set=keys.split())
    assert "\n" not in str(refusal.value)


def test_preambles_come_as_grids_or_samples_from_python_or_a_file(link, rng, tmp_path):
    ofdm = FAST | WAVEFORMS["ofdm"]
    grids, samples = complex_normal(rng, 32, 32, 8), complex_normal(rng, 32, 288)
    np.save(tmp_path / "samples.npy", samples)
    for given, expected in ((grids, grids), (samples, samples), (str(tmp_path / "samples.npy"), samples)):
        ratios = (link(ofdm | {"preambles.family": given}).preambles / expected).reshape(32, -1)
        np.testing.assert_allclose(ratios / ratios[:, :1], 1, atol=1e-3)


@pytest.mark.parametrize(("bits", "step", "error"), [(1, 1.596, 0.3634), (3, 0.5860, 0.03744), (5, 0.1881, 0.003495)])
def test_the_quantiser_is_maxs(bits, step, error):
    """Max, "Quantizing for minimum distortion", 1960, table II."""
    assert design(bits) == pytest.approx((step, error), rel=2e-3)


@pytest.mark.parametrize("bits", [1, 3])
def test_the_prediction_holds_the_converters_distortion(bits):
    keys = {"link.adc_bits": bits, "link.snr_db": 20, "users.active": 10}
    link = Link(load({}, set=keys).points[0].link)
    frames = link.block(1, 0)
    assert len(np.unique(frames.y[0].real)) == 2**bits
    assert np.mean(abs(frames.y - frames.signal) ** 2) == pytest.approx(link.disturbance, rel=0.15)
    (row,) = otfs_sim.run({}, set=keys, detectors=["bayes"], trials=20, jobs=1).rows
    assert row["nmse_db"] == pytest.approx(row["predicted_nmse_db"], abs=1)


def test_a_frames_target_is_shared_among_its_preambles(simulate):
    keys = SMALL | {"users.active": 0, "detection.false_alarm": 0.1, "detection.false_alarm_per": "frame"}
    _, records = simulate(keys, 1000, "correlator")
    assert np.mean(records["false_alarms"] > 0) == pytest.approx(0.095, abs=0.03)


@pytest.mark.parametrize("keys", [SMALL | WAVEFORMS["ofdm"], {"prach.format": "A1"}], ids=["ofdm", "prach"])
def test_the_access_protocol_runs_on_it(keys):
    protocol = {"devices": 60, "duration_s": 0.1, "drain_s": 1, "decision": "receiver", "design_load": 3}
    keys = {key: value for key, value in keys.items() if key != "users.active"} | {"access": protocol}
    (row,) = otfs_sim.run({}, set=keys, detectors=["correlator"], trials=1, jobs=1).rows
    assert row["success"] > 0.9
