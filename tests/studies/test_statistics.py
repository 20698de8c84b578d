import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from otfs_sim.scoring.records import THRESHOLDS, records
from otfs_sim.studies.roc import Roc
from otfs_sim.studies.statistics import Interval, Ratio

REPEATS = 1500


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for _, low, high in intervals])


def clustered(rng, frames, users, rate, strength):
    """Beta-binomial counts: each frame has a rate of its own, and the smaller the strength the more they differ."""
    return rng.binomial(users, rng.beta(rate * strength, (1 - rate) * strength, frames))


@pytest.mark.parametrize(("rate", "strength"), [(0.02, 1e6), (0.02, 20), (0.3, 2), (0.005, 1e6)])
def test_rate_intervals_cover_the_truth(rate, strength):
    rng = np.random.default_rng(1)
    intervals = [Ratio().add(clustered(rng, 200, 20, rate, strength), 20).rate() for _ in range(REPEATS)]
    assert 0.92 <= coverage(intervals, rate) <= 0.99


def test_rate_intervals_cover_the_truth_when_the_run_stops_at_enough_misses():
    rng = np.random.default_rng(2)
    runs = (clustered(rng, 1000, 20, 0.02, 20) for _ in range(REPEATS))
    intervals = [Ratio().add(run[: np.argmax(run.cumsum() >= 50) + 1], 20).rate() for run in runs]
    assert 0.92 <= coverage(intervals, 0.02) <= 0.99


def test_decibel_intervals_cover_the_truth():
    rng = np.random.default_rng(3)
    energies = rng.gamma(4, size=(REPEATS, 100))
    intervals = [Ratio().add(0.1 * energy * rng.exponential(size=100), energy).decibels() for energy in energies]
    assert 0.92 <= coverage(intervals, -10) <= 0.99


def test_paired_intervals_cover_the_truth_and_beat_unpaired_ones():
    rng = np.random.default_rng(4)
    shared, extra = clustered(rng, (REPEATS, 200), 15, 0.3, 2), rng.binomial(5, 0.04, (REPEATS, 200))
    intervals = [Ratio().add(more, 20).difference() for more in extra]
    assert 0.92 <= coverage(intervals, 0.01) <= 0.99
    alone = Ratio().add(shared[0], 20).rate()
    assert intervals[0].high - intervals[0].low < (alone.high - alone.low) / 5


def test_with_no_errors_users_count_as_independent():
    exact = stats.binomtest(0, 1000).proportion_ci().high
    assert Ratio().add(np.zeros(10), 100).rate() == pytest.approx((0, 0, exact))
    assert Ratio().add(np.full(10, 100), 100).rate() == pytest.approx((1, 1 - exact, 1))
    assert Ratio().add(np.zeros(10), 100).difference().high == pytest.approx(exact)


def test_a_search_stops_early_only_if_whole_frames_could_not_be_failing():
    exact = stats.binomtest(0, 10).proportion_ci().high
    assert Ratio().add(np.zeros(10), 100).cautious_rate() == pytest.approx((0, 0, exact))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.integers(1, 500), min_size=1, max_size=30))
def test_no_error_never_has_a_higher_limit_than_one(users):
    none, one = np.zeros(len(users)), np.arange(len(users)) == 0
    assert Ratio().add(none, users).rate().high <= Ratio().add(one, users).rate().high


def test_a_handful_of_disagreements_decides_nothing():
    # By the sign test, five in one direction have a chance of 1/16.
    assert Ratio().add(np.arange(200) < 5, 20).difference().low < 0


def test_one_chance_a_frame_gives_clopper_pearson():
    exact = stats.binomtest(7, 1000).proportion_ci()
    assert Ratio().add(np.arange(1000) < 7).rate() == pytest.approx((0.007, exact.low, exact.high), rel=2e-3)


def test_the_mean_has_students_interval():
    values = np.random.default_rng(5).normal(size=12)
    assert Ratio().add(values).mean()[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_nothing_to_count_is_undefined():
    for ratio in (Ratio(), Ratio().add(np.zeros(5), 0)):
        assert ratio.rate() == ratio.mean() == ratio.decibels() == ratio.difference() == Interval()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=20), st.integers(0, 20))
def test_any_counts_give_an_ordered_interval_however_they_are_cut(counts, cut):
    errors, right = np.array(counts).T
    whole = Ratio().add(errors, errors + right).rate()
    assert Ratio().add(errors[:cut], (errors + right)[:cut]).add(errors[cut:], (errors + right)[cut:]).rate() == whole
    assert whole.value is None or 0 <= whole.low <= whole.value <= whole.high <= 1


def miscalibrated(rng, frames):
    """Idle scores pass t with chance 10^(-t/1.3), and a user's score is uniform on [0, 20]."""
    idle, used = 1.3 * rng.exponential(1 / np.log(10), (frames, 50, 1)), rng.uniform(0, 20, (frames, 20, 1))
    roc = Roc()
    counts = {"roc_misses": (used <= THRESHOLDS).sum(1), "roc_false_alarms": (idle > THRESHOLDS).sum(1)}
    roc.add(records(**counts, used=np.full(frames, 20), idle=np.full(frames, 50)))
    return roc


def test_matched_misses_undo_a_wrong_threshold_and_cover_the_truth():
    rng = np.random.default_rng(6)
    intervals = [miscalibrated(rng, 60).matched(0.01) for _ in range(400)]
    assert np.mean([value for value, *_ in intervals]) == pytest.approx(2.6 / 20, rel=0.02)
    assert 0.92 <= coverage(intervals, 2.6 / 20) <= 0.99


def test_matched_misses_need_enough_false_alarms():
    assert miscalibrated(np.random.default_rng(7), 60).matched(1e-3) == Interval()
