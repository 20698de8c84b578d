import pytest

import otfs_sim.api  # noqa: F401  Before `draw` is patched, or it would keep the patch.


@pytest.fixture
def tiny():
    """A scenario whose frames take a fraction of a millisecond."""
    return {
        "frame": {"delay_bins": 16, "doppler_bins": 4},
        "preambles": {"count": 32},
        "users": {"active": 4},
        "channel": {"delay_taps": 2, "doppler_taps": 1, "paths": 1},
        "link": {"snr_db": 0},
        "detection": {"false_alarm": 0.02},
        "run": {"trials": 101},
        "detectors": {"lasso": {"alpha_element": 1.3, "iterations": 8}},
    }


@pytest.fixture
def untimed():
    """The tables of some results, without the one column that differs between equal runs."""
    return lambda results: {
        stem: [row | {"ms_per_frame": None} for row in rows] for stem, rows in results.tables.items()
    }


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes longer than these studies do."""
    monkeypatch.setattr("otfs_sim.report.folder.draw", lambda *_: {})
