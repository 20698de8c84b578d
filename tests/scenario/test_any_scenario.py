"""Any small scenario runs to finite results or is refused clearly."""

import math
import random

import pytest

import otfs_sim
from receiver.detectors.kinds import KINDS
from receiver.errors import InputError


def small_scenario(seed):
    pick = random.Random(seed).choice
    frame = {"delay_bins": pick([1, 4, 8, 9, 16]), "doppler_bins": pick([1, 4, 5, 8])}
    count, antennas = pick([1, 2, 8, 24]), pick([1, 1, 2, 3])
    link = {"snr_db": pick([-100, -20, 0, 30, 200, math.inf]), "snr_per": pick(["user", "total"]), "antennas": antennas}
    link["antenna_correlation"] = pick([0, 0.99]) if antennas > 1 else 0
    waveform = {"family": pick(["qpsk", "gaussian", "zadoff-chu"]), "domain": pick(["time", "delay-doppler"])}
    if on_grid := pick([True, True, False]):
        taps = {f"{axis}_taps": min(pick([1, 2, 3]), frame[f"{axis}_bins"]) for axis in ("delay", "doppler")}
        channel = taps | {"paths": pick([1, math.prod(taps.values())]), "gains": pick(["rayleigh", "unit-modulus"])}
    else:
        channel = {
            "model": pick(["EPA", "Veh-A", "NTN-TDL-D"]),
            "speed_kmh": pick([0, 300]),
            "rays_per_tap": pick([1, 3]),
        }
    kind = list(KINDS)[seed % len(KINDS)]
    detector = {"refit": pick([False, False, True])}
    if "solver" in KINDS[kind].options.model_fields:
        detector |= {"solver": pick(["amp", "plain-amp", "vamp", "ista", "fista"]), "iterations": pick([1, 12])}
    return {
        "frame": frame,
        "preambles": {"count": count} | (pick([{}, waveform]) if on_grid else waveform),
        "users": {
            "active": pick([0, 1, count // 2, count]),
            "arrivals": pick(["fixed", "poisson"]),
            "choice": pick(["distinct", "random"]),
            "power_spread_db": pick([0, 40]),
        },
        "channel": channel,
        "link": link,
        "detection": {"false_alarm": pick([0.1, 0.5])},
        "run": {"trials": pick([1, 3]), "seed": seed},
        "detectors": {kind: detector},
    }


# Fitting a mixture takes seconds, so it gets one seed, and every other type three.
SEEDS = [
    seed for seed in range(3 * len(KINDS)) if seed < len(KINDS) or "mixture" not in small_scenario(seed)["detectors"]
]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_small_scenario_gives_finite_results_or_a_refusal(seed):
    scenario = small_scenario(seed)
    try:
        results = otfs_sim.run(scenario, jobs=1, progress=False)
    except InputError as error:
        # A profile's spans or Zadoff-Chu's roots can outgrow these frames, and users can leave no preamble idle.
        assert any(cause in str(error) for cause in ("frame.", "Zadoff-Chu", "left none idle"))
        return
    [row] = results.rows
    assert row["trials"] == scenario["run"]["trials"] and str(results)
    for table in results.tables.values():
        for name, value in (cell for each in table for cell in each.items()):
            assert not isinstance(value, float) or math.isfinite(value), name
            assert value is None or not name.startswith(("p_", "predicted_p_")) or 0 <= value <= 1, name
