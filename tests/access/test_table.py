"""The table against a made-up detector whose rates are known exactly."""

from functools import partial

import numpy as np
import pytest
from scipy.special import expit

from otfs_sim.link.users import Users
from otfs_sim.scenario.access import Access
from otfs_sim.studies.access import sampling, table
from otfs_sim.studies.access.protocol import simulate
from otfs_sim.studies.access.slots import Slot
from otfs_sim.studies.access.surface import Surface

PREAMBLES = 64


def rayleigh(slot, rng):
    """Hears a preamble whose faded power beats a threshold set by the noise and the slot's whole power."""
    power = np.bincount(slot.preamble, slot.power, PREAMBLES) * rng.standard_exponential(PREAMBLES)
    return (power > 0.3 + 0.02 * slot.power.sum()) | (rng.random(PREAMBLES) < 0.02)


def observe(access, decide, users, rng, stratum, frames):
    rows = []
    for _ in range(frames):
        power = stratum.draw(sampling.ramp_levels(access), users, rng)
        preamble = rng.integers(PREAMBLES, size=len(power))
        senders = np.bincount(preamble, minlength=PREAMBLES)
        heard = decide(Slot(preamble, None, power, senders), rng)
        rows.append((senders, np.bincount(preamble, power, PREAMBLES), heard))
    return np.array(rows, table.observation(PREAMBLES))


def strata(access, decide, users):
    more = partial(observe, access, decide, users, np.random.default_rng(0))
    firsts = {stratum: more(stratum, count) for stratum, count in sampling.first_frames(access, PREAMBLES).items()}
    return {stratum: more(stratum, count) for stratum, count in sampling.all_frames(access, False, firsts).items()}


def measure(access, decide, users):
    return table.RateTable.fit(np.concatenate([*strata(access, decide, users).values()]))


def test_frames_go_to_the_loads_at_which_the_detector_gives_way():
    def brittle(slot, rng):
        return (slot.senders > 0) & (len(slot.preamble) < 22)

    frames = strata(Access(), brittle, Users())
    octave, knee = (stratum for stratum in frames if len(frames[stratum]) > 20)
    assert octave[:2] == (16, 32) and 14 <= knee.least < 22 < knee.most <= 32 and len(frames[knee]) >= 200


def test_light_loads_get_the_frames_that_a_single_attempt_needs():
    """Success is then one minus the miss rate, and a frame holds a sender or two."""
    access, outcomes = Access(devices=20_000, traffic="uniform", duration_s=200, attempts=1), []
    for decide in (rayleigh, measure(access, rayleigh, Users())):
        outcomes.append(simulate(access, PREAMBLES, decide, np.random.SeedSequence(0)).succeeded.mean())
    assert outcomes[1] == pytest.approx(outcomes[0], abs=0.02) and outcomes[0] < 0.8


@pytest.mark.parametrize(("ramp_db", "spread_db"), [(2, 0), (0, 0), (2, 20)])
def test_the_table_stands_in_for_its_detector(ramp_db, spread_db):
    access = Access(devices=6000, duration_s=3, power_ramp_db=ramp_db)
    users, outcomes = Users(power_spread_db=spread_db), []
    for decide in (rayleigh, measure(access, rayleigh, users)):
        runs = [simulate(access, PREAMBLES, decide, np.random.SeedSequence(seed), users) for seed in range(3)]
        delays = np.concatenate([(run.ended - run.started)[run.succeeded] for run in runs])
        outcomes.append((len(delays) / 18_000, delays.mean()))
    (success, delay), (fast_success, fast_delay) = outcomes
    assert 0.2 < success < 0.95
    assert fast_success == pytest.approx(success, abs=0.02)
    assert fast_delay == pytest.approx(delay, rel=0.1)


@pytest.mark.parametrize("heard", [False, True])
def test_a_detector_that_never_varies_gives_a_table_that_does_not(heard):
    fitted = measure(Access(devices=1000), lambda slot, rng: np.full(PREAMBLES, heard), Users())
    rng, preamble = np.random.default_rng(1), np.arange(5)
    slot = Slot(preamble, None, np.full(5, 2.0), np.bincount(preamble, minlength=PREAMBLES))
    assert np.mean([fitted(slot, rng) for _ in range(50)]) == pytest.approx(float(heard), abs=2e-3)


def test_a_surface_recovers_a_known_law_and_is_flat_beyond_it():
    def law(x, y):
        return expit(np.sin(x) * 2 - y)

    rng = np.random.default_rng(0)
    x, y = rng.uniform(0, 5, 4000), rng.uniform(-2, 2, 4000)
    surface = Surface.fit(np.column_stack([x, y]), (0.5, 1), rng.binomial(50, law(x, y)), np.full(4000, 50))
    for held in (0.3, 2.2, 4.6):
        assert surface(np.column_stack([np.full(4000, held), y])) == pytest.approx(law(held, y), abs=0.04)
    assert surface(np.array([[99.0, 99]])) == surface(np.array([[6.0, 3]]))


def test_the_table_reaches_the_heaviest_slot():
    access, loads = Access(devices=3000, duration_s=0.5), []

    def deaf(slot, rng):
        loads.append(len(slot.preamble))
        return np.zeros(256, bool)

    simulate(access, 256, deaf, np.random.SeedSequence(0))
    assert max(loads) <= max(sampling.first_frames(access, 256)).most <= 4 * max(loads)
