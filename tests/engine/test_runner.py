import os
import sys
from dataclasses import dataclass

import cloudpickle
import numpy as np
import psutil
import pytest

from otfs_sim.engine.requests import Request
from otfs_sim.engine.runner import Runner
from otfs_sim.engine.store import Store
from otfs_sim.engine.work import Step
from otfs_sim.engine.workers import WorkerError
from receiver.errors import InputError

cloudpickle.register_pickle_by_value(sys.modules[__name__])
LOG = []


@dataclass(frozen=True)
class Coins:
    """Each trial has up to three misses."""

    key: str = "coins"
    needs: Step | None = None
    fatal_block: int | None = None
    block_size = 5
    about = property(lambda self: {"kind": "coins"})

    def run(self, prepared, block):
        if block == self.fatal_block:
            os._exit(1)
        LOG.append(block)
        misses = np.random.default_rng(block).binomial(3, 0.1, 5)
        return np.rec.fromarrays([misses, 5 * block + np.arange(5), [prepared or 0] * 5], names="misses,trial,prepared")


def logged(name, value, previous=0):
    LOG.append(name)
    return value + previous


def everything(outcome):
    return np.concatenate(list(outcome.chunks()))


@pytest.fixture
def runner():
    LOG.clear()
    with Store() as store, Runner(store, jobs=1) as runner:
        yield runner


@pytest.mark.parametrize("trials", [1, 101, 2003])
def test_exactly_the_trials_asked_for_each_once(runner, trials):
    [outcome] = runner.run([Request(Coins(), trials)])
    assert (outcome.trials, outcome.stopped_by) == (trials, "trials")
    assert everything(outcome)["trial"].tolist() == list(range(trials))


def test_a_rerun_does_only_what_is_missing(runner):
    runner.run([Request(Coins(), 11)])
    runner.run([Request(Coins(), 7), Request(Coins(), 25), Request(Coins(), 25)])
    assert LOG == [0, 1, 2, 3, 4]


def test_steps_run_once_and_only_when_needed(runner):
    shared = Step("shared", logged, ("shared", 100))
    demands = [Request(Coins(name, Step(name, logged, (name, n), shared)), 20) for n, name in enumerate("ab")]
    assert [outcome.record()["prepared"] for outcome in runner.run(demands)] == [100, 101]
    with Runner(runner.store, jobs=1) as again:
        again.run(demands)
    assert [entry for entry in LOG if isinstance(entry, str)] == ["shared", "a", "b"]


def test_plans_share_their_work_and_none_waits_for_another(runner):
    def plan(name, *rounds):
        trials = []
        for counts in rounds:
            trials += [outcome.trials for outcome in (yield [Request(Coins(), count) for count in counts])]
        LOG.append(name)
        return trials

    plans = [plan("quick", [5], [], [5, 3]), plan("slow", [5], [15]), plan("idle")]
    assert runner.run_plans(plans, "") == [[5, 5, 3], [5, 15], []]
    assert LOG == ["idle", 0, "quick", 1, 2, "slow"]


def test_the_stop_is_the_trial_that_reaches_the_misses_and_wastes_little(runner):
    [outcome] = runner.run([Request(Coins(), 100_000, errors=200, field="misses")])
    misses = everything(outcome)["misses"]
    assert outcome.stopped_by == "misses"
    assert misses[:-1].sum() < 200 <= misses.sum()
    assert 5 * len(LOG) < 1.3 * outcome.trials
    [capped] = runner.run([Request(Coins(), outcome.trials - 1, errors=200, field="misses")])
    assert (capped.trials, capped.stopped_by) == (outcome.trials - 1, "cap")


def test_two_workers_agree_with_one_and_end_with_the_run(runner):
    demands = [
        Request(Coins(), 5000, errors=300, field="misses"),
        Request(Coins("b", Step("b", logged, ("b", 7))), 101),
    ]
    with Store() as store, Runner(store, jobs=2) as pool:
        for one, two in zip(runner.run(demands), pool.run(demands), strict=True):
            assert np.array_equal(everything(one), everything(two))
        assert list(pool.map(lambda prepared, item: prepared + item, range(9), demands[1].job.needs)) == [*range(7, 16)]
        workers = set(pool.map(lambda *_: os.getpid(), range(9)))
    assert os.getpid() not in workers
    assert not any(map(psutil.pid_exists, workers))


def test_map_reads_few_items_ahead(runner):
    items = iter(range(1000))
    assert next(runner.map(lambda _, item: item, items)) == 0
    assert next(items) <= 2


def test_a_worker_that_dies_is_an_error_and_finished_work_is_kept():
    with Store() as store, Runner(store, jobs=2) as pool:
        with pytest.raises(WorkerError, match="worker died"):
            pool.run([Request(Coins(fatal_block=4), 100)])  # it starts only once another block is in
        assert store.blocks("coins", 4)


@pytest.mark.parametrize("jobs", [0, -1, 1.5])
def test_no_workers_is_refused(runner, jobs):
    with pytest.raises(InputError, match="--jobs"):
        Runner(runner.store, jobs)
