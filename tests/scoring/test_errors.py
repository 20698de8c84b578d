import time
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from otfs_sim.link import Link, Senders
from otfs_sim.link.paths import Paths
from otfs_sim.reception.view import view
from otfs_sim.scoring.errors import Trace, Truth, count_decisions
from otfs_sim.scoring.records import THRESHOLDS
from otfs_sim.scoring.scorer import prepare
from otfs_sim.scoring.users import user_outcomes, user_sums
from receiver.arrays import complex_normal
from receiver.model import Detection, Prepared

SMALL = {
    "frame.delay_bins": 8,
    "frame.doppler_bins": 5,
    "preambles.count": 2,
    "users.active": 3,
    "users.choice": "random",
}


def seen(point, values):
    here = point(values)
    return view(Link(here.link), here.detectors[0], here.detection)


@pytest.mark.parametrize("basis", ["grid", "prolate"])
def test_error_is_the_distance_between_channel_matrices(point, rng, train, channel_matrix, basis):
    receiver = seen(point, {**SMALL, **train, "detectors.sgl.basis": basis, "link.snr_db": -10})
    frames = receiver.link.draw(np.random.SeedSequence(1), 1)
    truth = Truth.of(frames, receiver.link, receiver.basis)
    estimate = truth.x + 0.02 * complex_normal(rng, *truth.x.shape)

    true = np.zeros((2, 40, 40), complex)
    for user, preamble in enumerate(frames.senders.preamble):
        true[preamble] += channel_matrix(frames.paths, user, 40)
    dft, c = np.fft.fft(np.eye(40), norm="ortho"), receiver.basis.unmix(estimate[0, :, :, 0])
    factors = c, receiver.basis.v, dft.conj(), receiver.basis.u, dft
    estimated = np.einsum("gij,qj,fq,fi,ft->gqt", *factors, optimize=True)
    assert truth.energy[0] == pytest.approx(np.sum(np.abs(true) ** 2) / 40, rel=1e-4)
    assert truth.error(estimate, np.arange(1))[0] == pytest.approx(np.sum(np.abs(estimated - true) ** 2) / 40, rel=1e-3)


def test_a_stopped_trace_repeats_its_last_period():
    trace = Trace(Truth(np.zeros((2, 1, 1, 1)), np.array([7.0, 7.0]), np.zeros(2), ()), cap=6)
    for iteration, value in enumerate([4, 3, 2, 1]):
        trace(iteration, np.arange(2), np.full((2, 1, 1, 1), value))
    completed = trace.completed(np.array([4, 4]), np.array([False, True]), period=2)
    assert completed.tolist() == [[16, 9, 4, 1, 4, 1], [7] * 6]


def test_decisions_are_counted_at_every_threshold(link, rng):
    frames = link({}).block(1, 0)
    score = rng.integers(80, size=frames.active.shape) / 8
    counts, above = count_decisions(frames, score, score > 3), score[..., None] > THRESHOLDS
    np.testing.assert_array_equal(counts["roc_misses"], np.sum(~above & frames.active[..., None], axis=1))
    np.testing.assert_array_equal(counts["roc_false_alarms"], np.sum(above & ~frames.active[..., None], axis=1))
    np.testing.assert_array_equal(counts["misses"], counts["roc_misses"][:, 24])
    np.testing.assert_array_equal(counts["false_alarms"], counts["roc_false_alarms"][:, 24])


def test_users_fail_by_miss_collision_or_timing(point):
    receiver = seen(point, {"link.sensing": "otfs", "channel.paths": 2, "channel.gains": "unit-modulus"})
    senders = Senders(np.zeros(6, int), np.array([0, 0, 1, 2, 3, 4]), np.ones(6))
    frames = receiver.link.draw(np.random.SeedSequence(1), 1, senders)
    frames = replace(frames, paths=Paths(np.tile([1, 6], (6, 1)), np.zeros((6, 2, 1), int), frames.paths.gains))
    estimate = np.zeros((1, 256, 8, 5, 1), np.complex64)
    estimate[0, [0, 1, 2, 3, 4], [1, 1, 1, 6, 3], [2, 2, 2, 2, 3]] = 1  # the last is two samples and one bin off
    detected = np.isin(np.arange(256), [0, 2, 3, 4])[None]
    found = Detection(estimate.reshape(1, 256, 40, 1), 9.0 * detected, np.ones(1), np.zeros(1, bool))
    users = user_outcomes(frames, receiver, Truth.of(frames, receiver.link, receiver.basis), found, detected, 1.0)
    assert users["collided"].tolist() == [True, True, False, False, False, False]
    assert users["failed"].tolist() == [True, True, True, False, False, True]
    scores = user_sums(frames, users)
    assert {name: column[0] for name, column in scores.items()} == pytest.approx(
        {"failures": 4, "timed": 3, "delay_error_us2": (2 / 0.96) ** 2, "doppler_error_hz2": 937.5**2}
    )


@pytest.mark.parametrize("basis", ["grid", "prolate"])
def test_one_path_is_timed_to_a_fiftieth_of_a_bin(point, rng, train, basis):
    receiver = seen(point, {**train, "detectors.sgl.basis": basis, "link.snr_db": 30})
    delays, dopplers = rng.uniform(0, 4.5, 200), rng.uniform(-1.9, 1.9, 200)
    paths = Paths(delays[:, None], dopplers[:, None, None], complex_normal(rng, 200, 1, 1, 2))
    delay_us, doppler_hz = receiver.strongest_path(receiver.basis.project(paths))
    np.testing.assert_allclose(delay_us * 0.96, delays, atol=0.02)
    np.testing.assert_allclose(doppler_hz / 937.5, dopplers, atol=0.02)


def test_users_rows_add_up_to_their_frames(point, train):
    here = point({**train, "preambles.count": 32, "users.active": 6, "users.power_spread_db": 20}, "oracle")
    scorer, frames = prepare(here.link, here.detectors[0], here.detection), Link(here.link).block(1, 0)
    sums, users = scorer.score_with_users(frames)
    for name in ("error", "energy"):  # the oracle estimates nothing on idle preambles
        np.testing.assert_allclose(np.bincount(users["frame"], users[name]), sums[name], rtol=1e-4)
    np.testing.assert_allclose(10 ** (users["power_db"] / 10), frames.senders.power, rtol=1e-5)


def test_a_detectors_time_leaves_out_waiting_and_its_first_run(point):
    here = point({"preambles.count": 16, "users.active": 2}, "correlator")
    scorer, calls = prepare(here.link, here.detectors[0], here.detection), []

    class Sleepy:
        def detect(self, operator, y, watch=None):
            calls.append(time.thread_time())
            while len(calls) == 1 and time.thread_time() < calls[0] + 0.3:
                pass
            time.sleep(0.3)
            return scorer.prepared.detector.detect(operator, y)

    sleepy = replace(scorer, prepared=Prepared(Sleepy()), settings=replace(scorer.settings, type="sbl"))
    with mock.patch("otfs_sim.scoring.scorer._warm", set()):
        assert 0 < sleepy.score(Link(here.link).draw(np.random.SeedSequence(1), 2))["seconds"].sum() < 0.25
