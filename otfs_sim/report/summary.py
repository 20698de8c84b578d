"""Paired comparisons in words: which detector is better where."""

from collections import Counter
from collections.abc import Sequence

from otfs_sim.report.rows import distinct, grouped, shown
from otfs_sim.studies.rows import Row


def summary(comparison: Sequence[Row], swept: Sequence[str]) -> list[str]:
    """A line for each metric and pair: where each is better, at 95%, and where the data cannot tell."""
    lines = []
    for (metric,), rows in grouped(comparison, ["metric"]).items():
        pairs = grouped(rows, ["detector", "versus"])
        wins = Counter(winner for winner in map(_winner, rows) if winner is not None)
        leader = wins.most_common(1)[0][0] if wins else rows[0]["detector"]
        for pair, points in pairs.items():
            if len(pairs) > 3 and leader not in pair:  # all the pairs are in the CSV file
                continue
            verdicts = {
                f"{shown(winner)} is better" if winner is not None else "the data cannot tell them apart": [
                    place for place, row in enumerate(points) if _winner(row) == winner
                ]
                for winner in (*pair, None)
            }
            clauses = [verdict + _where(places, points, swept) for verdict, places in verdicts.items() if places]
            title = {"p_miss": "Misses", "nmse_db": "NMSE"}.get(metric, metric)
            lines.append(f"{title}, {shown(pair[0])} against {shown(pair[1])}: {'; '.join(clauses)}.")
    return lines


def _winner(row: Row) -> str | None:
    """Both metrics are errors, and the difference is the detector's less the other's."""
    if (row.get("difference_high") or 0) < 0:
        return row["detector"]
    return row["versus"] if (row.get("difference_low") or 0) > 0 else None


def _where(places: list[int], points: list[Row], swept: Sequence[str]) -> str:
    if len(places) == len(points):
        return "" if len(points) == 1 else " at every point" if _winner(points[0]) else " at any point"
    varying = [key for key in swept if len(distinct(points, key)) > 1]
    if len(varying) == 1:
        values = [shown(points[place][varying[0]]) for place in places]
        unbroken = places[-1] - places[0] == len(places) - 1 and not isinstance(points[0][varying[0]], str)
        if unbroken and len(places) > 2:
            return f" at {varying[0]} = {values[0]} to {values[-1]}"
        if len(places) <= 5:
            return f" at {varying[0]} = {', '.join(values)}"
    return f" at {len(places)} of {len(points)} points"
