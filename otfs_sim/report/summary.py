"""A run in words: which detector is better where, and what a reader must know before trusting the table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from otfs_sim.report.rows import distinct, grouped, shown
from otfs_sim.studies.rows import Row, Tables

TITLES = {"p_packet_loss": "Lost packets", "p_miss": "Misses", "nmse_db": "NMSE"}
RATES, NOTABLE = ("p_miss", "p_packet_loss"), 0.01
"""A basis is blamed only where one of these rates is shown to be higher than that."""


def remarks(tables: Tables, swept: Sequence[str], false_alarm: float | None) -> list[str]:
    """The lines under the table. `false_alarm` is the target, unless that is swept."""
    results = tables.get("results", [])
    keys = [key for key in ("run", *swept) if distinct(results, key)]
    return [
        *summary(tables.get("comparison", []), keys, results, false_alarm),
        *(
            warning
            for (label,), rows in grouped(results, ["detector"]).items()
            for warning in _warnings(shown(label), once(rows, keys), keys, false_alarm)
        ),
    ]


def summary(
    comparison: Sequence[Row], swept: Sequence[str], results: Sequence[Row] = (), false_alarm: float | None = None
) -> list[str]:
    """For each metric, each detector against the best other: where each is better, at 95%, and where no one can tell.

    A detector that is told the truth is no rival. Fewer misses do not count where they come with too many false alarms.
    """
    told = {_place(row, swept, row["detector"]) for row in results if row.get("told")}
    lax = {_place(row, swept, row["detector"]) for row in results if _excess(row, false_alarm)}
    rivals = [row for row in comparison if not any(_place(row, swept, label) in told for label in _labels(row))]
    lines = []
    for (metric,), rows in grouped(rivals, ["metric"]).items():
        judged = [row | _judge(row, swept, lax if metric == "p_miss" else set()) for row in rows]
        wins = Counter(row["winner"] for row in judged)
        wins.subtract(label for row in judged for label in row["behind"])
        best = max((label for row in rows for label in _labels(row)), key=wins.__getitem__)
        for pair, points in grouped(once(judged, swept), ["detector", "versus"]).items():
            if best in pair:  # all the pairs are in the CSV file
                verdicts = sorted(distinct(points, "verdict"), key=lambda verdict: not verdict.endswith("better"))
                clauses = [
                    verdict + _where([row["verdict"] == verdict for row in points], points, swept, verdict)
                    for verdict in verdicts
                ]
                names = " against ".join(map(shown, pair))
                lines.append(f"{TITLES.get(metric, metric)}, {names}: {'; '.join(clauses)}.")
    return lines


def once(rows: Sequence[Row], swept: Sequence[str]) -> list[Row]:
    """Without the repeats that come of sweeping another detector's option. That option's cell is emptied."""
    kept: dict[tuple[Any, ...], Row] = {}
    for row in rows:
        own = tuple(f"detectors.{label}." for label in _labels(row))
        foreign = [key for key in swept if key.startswith("detectors.") and not key.startswith(own)]
        row = row | dict.fromkeys(foreign)
        kept.setdefault((own, *map(row.get, swept)), row)
    return list(kept.values())


def _labels(row: Row) -> list[str]:
    return [row[key] for key in ("detector", "versus") if key in row]


def _place(row: Row, swept: Sequence[str], label: str) -> tuple[Any, ...]:
    """What decides this detector's result."""
    own = (key for key in swept if not key.startswith("detectors.") or key.startswith(f"detectors.{label}."))
    return label, *map(row.get, own)


def _excess(row: Row, false_alarm: float | None) -> float | None:
    """How many times the target its false alarms are, if that is over twice and chance does not explain it."""
    target = row.get("detection.false_alarm") or false_alarm
    if target and (row.get("p_false_alarm_low") or 0) > target and row["p_false_alarm"] > 2 * target:
        return float(row["p_false_alarm"] / target)
    return None


def _judge(row: Row, swept: Sequence[str], lax: set[tuple[Any, ...]]) -> Row:
    """Every metric is an error, and the difference is the detector's less the other's."""
    first, second = _labels(row)
    winner = loser = None
    if (row.get("difference_high") or 0) < 0:
        winner, loser = first, second
    elif (row.get("difference_low") or 0) > 0:
        winner, loser = second, first
    if excused := [label for label in (first, second) if label != loser and _place(row, swept, label) in lax]:
        return {"winner": None, "behind": excused, "verdict": "too many false alarms allow no verdict"}
    if winner is None:
        return {"winner": None, "behind": [], "verdict": "the data cannot tell them apart"}
    return {"winner": winner, "behind": [loser], "verdict": f"{shown(winner)} is better"}


def _warnings(label: str, rows: list[Row], swept: Sequence[str], false_alarm: float | None) -> Iterator[str]:
    excesses = [_excess(row, false_alarm) for row in rows]
    if known := [excess for excess in excesses if excess]:
        times = " to ".join(dict.fromkeys(f"{extreme(known):.0f}" for extreme in (min, max)))
        yield f"{label} has {times} times the false alarms of its target{_where(excesses, rows, swept)}."
    if any(failures := [row.get("diverged") or 0 for row in rows]):
        frames = sum(row["trials"] for row in rows if row.get("diverged"))
        yield (
            f"{label} failed on {sum(failures):,} of {frames:,} frames{_where(failures, rows, swept)}: it diverged. "
            "Those frames count with every user missed and no channel estimated."
        )
    if any(leaky := [_held_back_by_the_grid(row) for row in rows]):
        errors = "lost packets" if distinct(rows, "p_packet_loss") else "misses"
        yield (
            f"The basis of {label} causes {errors}{_where(leaky, rows, swept)}: the paths lie between the bins of its "
            'integer grid, and what that leaves out outweighs the noise. basis = "prolate" holds such paths.'
        )


def _held_back_by_the_grid(row: Row) -> bool:
    return (row.get("leakage_share") or 0) > 0.5 and max(row.get(f"{rate}_low") or 0 for rate in RATES) > NOTABLE


def _where(holds: Sequence[Any], points: list[Row], swept: Sequence[str], verdict: str = "") -> str:
    places = [place for place, each in enumerate(holds) if each]
    if len(places) == len(points):
        return "" if len(points) == 1 else " at any point" if verdict.endswith("apart") else " at every point"
    varying = [key for key in swept if len(distinct(points, key)) > 1]
    if len(varying) == 1:
        values = [shown(points[place][varying[0]]) for place in places]
        unbroken = places[-1] - places[0] == len(places) - 1 and not isinstance(points[0][varying[0]], str)
        if unbroken and len(places) > 2:
            return f" at {varying[0]} = {values[0]} to {values[-1]}"
        if len(places) <= 5:
            return f" at {varying[0]} = {', '.join(values)}"
    return f" at {len(places)} of {len(points)} points"
