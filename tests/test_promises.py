"""A seeded slice of scripts/promises.py."""

import runpy
from pathlib import Path

import pytest

from receiver.detectors.kinds import KINDS

SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "promises.py"))


QUICK = [index for index in range(12) if not KINDS[SCRIPT["valid_link"](7, index)[1]].slow][:5]


@pytest.mark.parametrize("index", QUICK)
def test_a_random_link_keeps_the_promises(index):
    assert not list(SCRIPT["broken"](7, range(index, index + 1), len(QUICK)))


def test_a_threshold_that_is_too_low_is_listed(monkeypatch):
    monkeypatch.setattr("receiver.model.Detection.detected", lambda found, false_alarm: found.score > 0.05)
    assert "false alarms" in next(SCRIPT["broken"](7, range(QUICK[0], QUICK[0] + 1), 1))
