"""Rewrite the README's table, plot and headline figures. It takes about five minutes, and resumes if interrupted."""

import re
from pathlib import Path

import otfs_sim

ROOT = Path(__file__).parents[1]
LOADS = {  # users near 1% misses, and frames
    "mixture": ([86, 92], 400),
    "covariance-ml": ([40, 44], 100),
    "sgl": ([21, 25], 1000),
    "correlator": ([3, 5], 2000),
}


def fill(name: str, text: str) -> None:
    readme = ROOT / "README.md"
    block = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    readme.write_text(block.sub(lambda _: text + "\n", readme.read_text("utf-8"), count=1), "utf-8")


def main() -> None:
    results = otfs_sim.run("massive-access", out=ROOT / "results/massive-access")
    results.plot()["misses"].savefig(ROOT / "docs/images/misses.png", dpi=110)
    shown = [row for row in results.rows if row["users.active"] in (20, 60)]
    table = otfs_sim.Results({"results": shown}, results.swept)
    printed = [line.rstrip() for line in str(table).splitlines() if line.strip() and not line.startswith("Tuned")]
    fill("table", "\n".join(["```", *printed, "```"]))

    lines = ["| Detector | Users | Frames | Miss rate, % | 95% interval | False alarms, ×10⁻³ |", "|---" * 6 + "|"]
    for detector, (loads, trials) in LOADS.items():
        options = {"set": {"users.active": loads}, "detectors": [detector], "trials": trials}
        for row in otfs_sim.run("high-speed-train", **options, out=ROOT / "results/headline" / detector).rows:
            miss, low, high = (f"{100 * row['p_miss' + end]:.2f}" for end in ("", "_low", "_high"))
            alarms = f"{1e3 * row['p_false_alarm']:.1f}"
            lines.append(f"| `{detector}` | {row['users.active']} | {trials} | {miss} | {low} to {high} | {alarms} |")
    fill("headline", "\n".join(lines))


if __name__ == "__main__":
    main()
