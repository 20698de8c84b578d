"""Measure every speed and memory target, or the groups named: benchmark.py [commands receivers studies ...].

Run it on an idle machine, after `scripts/setup "[dev,benchmark]"`. It exits with 1 if a target is missed.
"""

import importlib
import os
import sys

GROUPS = ("commands", "receivers", "lasso", "loops", "studies", "access", "recordings")


def main() -> int:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before any group imports NumPy
    missed = 0
    for group in sys.argv[1:] or GROUPS:
        for name, measured, comparison, target in importlib.import_module(f"benchmarks.{group}").measure():
            met = {">=": measured >= target, "<=": measured <= target, "": True}[comparison]
            missed += not met
            goal = f"{comparison} {target:<6g}" if comparison else ""
            print(f"{name:<66}{measured:>9.4g}  {goal}{'' if met else 'MISSED'}", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
