"""Each row of 3GPP's PRACH requirement beside what a detector reached."""

import itertools
from collections import defaultdict
from statistics import NormalDist

from otfs_sim.scenario.conformance import MOST_FAILURES, MOST_FALSE_ALARMS, Case
from otfs_sim.scenario.points import Point, Scenario
from otfs_sim.studies.rows import Row

_OF_THE_TEST = (
    *("prach.format", "prach.spacing_khz", "link.antennas", "channel.model"),
    *("conformance.margin_db", "link.snr_db", "users.active"),
)


def verdicts(scenario: Scenario, results: list[Row]) -> list[Row]:
    """From the main table, which has a row for each point and detector in turn. Empty without [conformance]."""
    groups: dict[tuple[Case, tuple[tuple[str, object], ...]], list[tuple[Point, Row]]] = defaultdict(list)
    points = [point for point in scenario.points for _ in point.detectors]
    for point, row in zip(points, results, strict=True):
        if point.case and row["trials"]:
            others = tuple((key, row[key]) for key in (*scenario.swept, "detector") if key not in _OF_THE_TEST)
            groups[point.case, others].append((point, row))
    return [case._asdict() | dict(others) | _verdict(case, runs) for (case, others), runs in groups.items()]


def _verdict(case: Case, runs: list[tuple[Point, Row]]) -> Row:
    curve = {point.link.link.snr_db: row for point, row in runs if point.link.users.active == 1}
    noise = next((row for point, row in runs if not point.link.users.active), {})
    failures, alarms = curve.get(case.snr_db, {}).get("p_user_failure"), noise.get("p_false_alarm_frame")
    reached = _crossing(curve)
    return {
        "required_snr_db": case.snr_db,
        "reached_snr_db": reached,
        "margin_db": None if reached is None else case.snr_db - reached,
        "p_detection": None if failures is None else 1 - failures,
        "p_false_alarm_frame": alarms,
        "met": None
        if failures is None or alarms is None
        else failures <= MOST_FAILURES and alarms <= MOST_FALSE_ALARMS,
    }


def _crossing(curve: dict[float, Row]) -> float | None:
    """The SNR above which failures stay within the limit, with their normal deviate straight between points.

    None if the points do not straddle it. No failure at all counts as half of one.
    """
    points = [(snr, max(row["p_user_failure"], 0.5 / row["trials"])) for snr, row in sorted(curve.items())[::-1]]
    for (high, fewer), (low, more) in itertools.pairwise(points):
        if fewer > MOST_FAILURES:
            break
        if more > MOST_FAILURES:
            at_low, at_limit, at_high = map(NormalDist().inv_cdf, (min(more, 0.999), MOST_FAILURES, fewer))
            return float(low + (high - low) * (at_low - at_limit) / (at_low - at_high))
    return None
