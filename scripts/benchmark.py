"""Measure every speed and memory target, or the groups named: benchmark.py [commands receivers studies ...].

Run it on an idle machine, after `scripts/setup "[dev,benchmark]"`. It exits with 1 if a target is missed.
"""

import importlib
import os
import subprocess
import sys

GROUPS = (
    "commands",
    "waiting",
    "receivers",
    "lasso",
    "loops",
    "studies",
    "access",
    "recordings",
    "waveforms",
    "arrays",
    "packets",
)


def report(group: str) -> int:
    missed = 0
    for name, measured, comparison, target in importlib.import_module(f"benchmarks.{group}").measure():
        met = {">=": measured >= target, "<=": measured <= target, "": True}[comparison]
        missed += not met
        goal = f"{comparison} {target:<6g}" if comparison else ""
        print(f"{name:<66}{measured:>9.4g}  {goal}{'' if met else 'MISSED'}", flush=True)
    return int(missed > 0)


def main() -> int:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before any group imports NumPy
    groups = sys.argv[1:] or GROUPS
    if len(groups) == 1:
        return report(groups[0])
    # A command's peak memory starts at its parent's, so no group may follow another in one process.
    return max(abs(subprocess.call([sys.executable, __file__, group])) for group in groups)


if __name__ == "__main__":
    sys.exit(main())
