"""A seeded slice of scripts/promises.py."""

import runpy
from pathlib import Path

import pytest

SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "promises.py"))


@pytest.mark.parametrize("index", range(8))
def test_a_random_link_keeps_the_promises(index):
    assert not list(SCRIPT["broken"](7, range(index, index + 1), 8))


def test_a_threshold_that_is_too_low_is_listed(monkeypatch):
    monkeypatch.setattr("receiver.model.Detection.detected", lambda found, false_alarm: found.score > 0.05)
    assert "false alarms" in next(SCRIPT["broken"](7, range(8), 8))
