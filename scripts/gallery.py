"""Rewrite docs/gallery.md and its plots. Name scenarios to redo only those. It resumes if interrupted."""

import contextlib
import shlex
import sys
import tomllib
from pathlib import Path

from PIL import Image

from otfs_sim.cli import main as otfs_sim
from otfs_sim.scenario import names

ROOT = Path(__file__).parents[1]
SHOWN = {  # the question, the options of the run, and those of the plot
    "massive-access": ("How many users can each LASSO denoiser find?", "--trials 40", ""),
    "high-speed-train": ("Which detector serves the most users at 500 km/h?", "--trials 10", ""),
    "why-otfs": ("What does it take to survive speed?", "--trials 10", ""),
    "waveforms": ("Does the waveform matter, or the receiver?", "--trials 2", "--y nmse_db"),
    "massive-mimo": ("What do more antennas buy for weak users?", "--trials 5", ""),
    "flat-mimo": ("How many antennas do 2,000 devices in flat fading need?", "--trials 4", "--x antennas"),
    "array-train": ("What does a receiver gain by knowing its array?", "--trials 2", ""),
    "urban-near-far": ("How much do strong users hide weak ones?", "--trials 15", ""),
    "leo-satellite": ("How many users can one satellite beam hear?", "--trials 5", ""),
    "leo-wide-beam": ("And when delays outlast a symbol?", "--trials 5", ""),
    "train-packets": ("How many packets get through, with the data in the preamble's frame?", "--trials 2", ""),
    "nr-prach": ("When does the 5G PRACH need its restricted sets?", "--trials 5", "--x speed_kmh"),
    "nr-prach-conformance": ("Does the receiver pass 3GPP's PRACH test?", "--trials 50", "--where users.active=1"),
    "rach-3gpp": ("How many devices does LTE's random access let in?", "", ""),
    "rach-otfs": ("What is a better detector worth in a burst?", "", ""),
    "paper-fig1": ("Does AMP follow its state evolution, and beat ISTA?", "--trials 10", "--y trace"),
    "paper-fig2": ("How do the paper's four denoisers compare?", "--trials 10", "--y nmse_db"),
    "paper-fig2-tuned": ("And with every threshold tuned?", "--trials 10", "--y nmse_db"),
    "phase-transition": ("Where is recovery exact without noise?", "--trials 3", "--y phase_transition"),
    "abstraction-check": ("Is a Gaussian matrix a fair stand-in for OTFS?", "--trials 40", ""),
}
INTRODUCTION = """# Choose a scenario

Each plot is a quick look, on few trials, so its bands are wide. Leave out `--trials` for the scenario's own number.
`otfs-sim show NAME` prints its settings and what to look for. `scripts/gallery.py` writes this page.
"""


def commands(name: str) -> list[str]:
    _, run, plot = SHOWN[name]
    return [
        f"otfs-sim run {name} {run}".strip(),
        f"otfs-sim plot results/{name} {plot} --out {name}.png".replace("  ", " "),
    ]


def draw(name: str) -> None:
    """In a small palette, which keeps the repository light."""
    for command in commands(name):
        if status := otfs_sim(shlex.split(command)[1:]):
            sys.exit(status)
    image = Image.open(f"{name}.png").convert("RGB")
    small = image.resize((image.width * 2 // 5, image.height * 2 // 5), Image.Resampling.LANCZOS)
    small.quantize(128, Image.Quantize.FASTOCTREE).save(ROOT / f"docs/images/{name}.png", optimize=True)


def section(name: str) -> str:
    description = tomllib.loads(names.text(name))["description"]
    lines = "\n".join(f"    {command}" for command in commands(name))
    image = f"\n![The plot of {name}](images/{name}.png)\n" * (ROOT / f"docs/images/{name}.png").exists()
    return f"## {SHOWN[name][0]}\n\n{description}.\n\n{lines}\n{image}"


def main() -> None:
    shown = sorted(names.names(), key=list(SHOWN).index)
    (place := ROOT / "results/gallery").mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(place):
        for name in sys.argv[1:] or shown:
            draw(name)
    (ROOT / "docs/gallery.md").write_text("\n".join([INTRODUCTION, *map(section, shown)]), "utf-8")


if __name__ == "__main__":
    main()
