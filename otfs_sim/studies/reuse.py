"""How much of a store is of no use to a run, and why."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from otfs_sim.engine.code import trial_digest
from otfs_sim.engine.store import Store
from otfs_sim.scenario.points import Scenario
from otfs_sim.studies.about import about
from otfs_sim.studies.stored import frames_per_block


def unusable(store: Store, scenario: Scenario, searched: Collection[str] = ()) -> list[str]:
    """A sentence for each reason. Work on other points or detectors is merely not asked for, and goes unmentioned."""

    def place(job: dict[str, Any]) -> tuple[Any, ...]:
        return job["detector"], *map((job["settings"] | job["point"]).get, scenario.swept)

    def reason(job: dict[str, Any] | None) -> str | None:
        if job is None:
            return "the store does not say what made them, as with all that otfs-sim 0.1.0 stored"
        if job["versions"]["code"] != trial_digest():
            return f"the code that decides trials has changed since otfs-sim {job['versions']['otfs-sim']} made them"
        if not (now := wanted.get(place(job))):
            return None
        old, new = job["settings"], now["settings"]
        changed = [key for key in new if key not in job["point"] and key not in searched and old.get(key) != new[key]]
        changed += ["run.seed"] * (job["kind"] != "prediction" and job["seed"] != now["seed"])
        return f"of a change in {'; '.join(changed[:4])}{' and more' * (len(changed) > 4)}" if changed else None

    if not (counts := store.counts()):
        return []
    abouts = (
        about("", point, each, scenario.run.seed) for point in scenario.points for each in point.detectors or [None]
    )
    wanted, jobs = {place(job): job for job in abouts}, store.jobs()
    blocks: Counter[str] = Counter()
    frames: Counter[str] = Counter()
    for key, count in counts.items():
        if why := reason(jobs.get(key)):
            blocks[why] += count
            frames[why] += count * frames_per_block(store, key)
    return [
        f"{count:,} of the {sum(counts.values()):,} stored blocks{f' ({frames[why]:,} frames)' * bool(frames[why])} "
        f"cannot be reused, because {why}. They stay in the store."
        for why, count in blocks.items()
    ]
