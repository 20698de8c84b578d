"""`detect` checks a recording against what it assumed."""

import itertools

import numpy as np
import pytest

import otfs_sim
from otfs_sim.files.capture import Capture, Cut, Stream
from otfs_sim.link import Link
from otfs_sim.scenario.load import load
from otfs_sim.studies.recordings.adaptation import adapted
from otfs_sim.studies.recordings.design import design_point

SLOW = {
    "frame.delay_bins": 32,
    "frame.doppler_bins": 16,
    "preambles.count": 32,
    "users.active": 4,
    "channel.model": "EVA",
    "channel.speed_kmh": 60,
    "detection.false_alarm": 0.01,
}
GRID = {key: SLOW[key] for key in SLOW if not key.startswith("channel")} | {"link.sensing": "otfs"}
SHIFTS = {"preambles.family": "zadoff-chu", "preambles.domain": "time", "preambles.shifts_per_root": 32}
QUICK = {"sgl": {"alpha_element": 1.0, "alpha_group": 0.4}}


def adapt(told, true, assumed=(), spoil=lambda y: y):
    """The link that would be assumed for frames of the true one, and the notes."""
    frames = Link(load({}, set=told | true).points[0].link).draw(np.random.SeedSequence(1), 4)
    y = np.concatenate(spoil(frames.y))
    stream = Stream("rx", *y.shape, lambda start, count: y[start : start + count])
    point, notes = adapted(load({}, set=told).points[0], Capture(stream, Cut(frames.y.shape[1])), assumed)
    return point.detectors[0].assumed, " ".join(notes)


@pytest.mark.parametrize(
    "true", [{"channel.speed_kmh": 500}, {"channel.delay_offset_us": 30}, {"channel.doppler_offset_hz": 3000}]
)
def test_a_faster_or_longer_channel_widens_the_window_and_the_users_are_found(tmp_path, true):
    otfs_sim.export({}, tmp_path / "a.npz", set=SLOW | true, trials=10)
    found = otfs_sim.detect(tmp_path / "a.npz", scenario={"detectors": QUICK}, set=SLOW, jobs=1)
    assert "widened" in found.notes[0]
    assert found.scores["misses"] <= 1  # of 40 users, who fade
    assert found.scores["false_alarms"] <= 10  # of 280 idle preambles, at 1%


def test_a_grid_is_widened_to_its_paths():
    assumed, _ = adapt(GRID, {"channel.delay_taps": 12, "channel.doppler_taps": 9})
    assert (assumed.channel.delay_taps, assumed.channel.doppler_taps) == (12, 9)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"users.active": 0},
        {"users.active": 30},
        {"link.snr_db": np.inf},
        {"link.snr_db": 20} | SHIFTS,
        {"link.antennas": 8, "users.power_spread_db": 30},
        {"channel.model": "EPA", "channel.speed_kmh": 0, "link.snr_db": 10},
    ],
)
def test_a_recording_that_fits_changes_nothing(change):
    assert adapt(SLOW | change, {}) == (load({}, set=SLOW | change).points[0].link, "")


def test_nor_does_coloured_noise_with_a_tone():
    def spoil(y):
        return y + np.roll(y, 1, axis=1) + 0.3 * np.exp(0.7j * np.arange(512))[:, None]

    assert adapt(SLOW | {"users.active": 0}, {}, spoil=spoil)[1] == ""


@pytest.mark.parametrize(
    ("told", "assumed", "reason"),
    [
        ({"detection.window_doppler_hz": 250}, [], "window_doppler_hz fixes it"),
        ({}, ["channel.speed_kmh"], "assume fixes it"),
        (SHIFTS | {"preambles.seed": 1}, [], "would alias"),
    ],
)
def test_a_window_that_cannot_be_widened_gets_a_warning(told, assumed, reason):
    link, notes = adapt(SLOW | told, {"channel.speed_kmh": 900}, assumed)
    assert link.channel.speed_kmh == 60
    assert notes.startswith("Warning")
    assert reason in notes


def test_a_prach_is_searched_for_a_frequency_error_though_that_looks_like_echoes():
    prach = {"prach.root_index": 0, "prach.cyclic_shift": 119, "link.snr_db": 5}
    assumed, _ = adapt(prach, {"channel.frequency_error_hz": 300})
    assert assumed.window.doppler * 1250 == pytest.approx(330, abs=60)
    assert adapt(prach, {})[1] == ""


def test_frames_that_are_cut_late_get_a_warning():
    assert "--first-sample" in adapt(SLOW, {}, spoil=lambda y: np.roll(y, -5, axis=1))[1]


def test_a_far_stronger_recording_is_prepared_for_unless_an_snr_is_assumed():
    assert adapt(SLOW, {"link.snr_db": 22})[0].link.snr_db in (15, 20, 25)
    assert adapt(SLOW, {"link.snr_db": 22}, ["link.snr_db"])[0].link.snr_db == 0


@pytest.mark.parametrize("speeds", [*itertools.permutations([10, 120, 250])])
def test_a_sweep_of_speeds_is_prepared_for_the_fastest(speeds):
    point, _ = design_point(load({}, set=SLOW | {"channel.speed_kmh": list(speeds)}), False)
    assert point.detectors[0].assumed.channel.speed_kmh == 250


def test_the_window_holds_both_the_longest_and_the_fastest_of_a_sweep():
    sweep = {"channel.speed_kmh": [500, 3], "channel.cell_radius_m": [0, 3000]}
    scenario = load({"run": {"together": [[*sweep]]}}, set=SLOW | sweep)
    window = design_point(scenario, False)[0].link.window
    assert window.doppler == pytest.approx(scenario.points[0].link.window.doppler, rel=0.01)
    assert window.delay == pytest.approx(scenario.points[1].link.window.delay, rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_strong_users_on_shifts_of_one_root_are_not_taken_to_lie_outside(seed):
    link = SLOW | SHIFTS | {"users.active": 8, "channel.speed_kmh": 120, "channel.cell_radius_m": 500}
    assert "window" not in adapt(link | {"preambles.seed": seed}, {"link.snr_db": 20})[1]
