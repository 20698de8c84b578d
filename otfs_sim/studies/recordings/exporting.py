"""The frames that `run` scores at one point, with their truth, as files for other tools."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from otfs_sim.files import sigmf
from otfs_sim.files.arrays import ArrayFile
from otfs_sim.files.outputs import drafts, output_path
from otfs_sim.files.raw import library
from otfs_sim.link import Link
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.reception.memory import available_bytes
from otfs_sim.scenario.load import load
from otfs_sim.scenario.run import Run
from otfs_sim.studies.recordings.design import exported_link, files_read_by, set_options
from receiver.arrays import Array
from receiver.errors import InputError

MAT_VARIABLE_BYTES = 2**31


@dataclass(frozen=True)
class Exported:
    files: tuple[Path, ...]
    frames: int
    frame: Frame

    def __str__(self) -> str:
        return (
            f"Wrote {self.frames} frame{'s' * (self.frames != 1)} of {self.frame.samples} samples at "
            f"{self.frame.sample_rate_hz / 1e3:.10g} kHz to {', '.join(map(str, self.files))}"
            + (f". Its waveform has {set_options(own)}" if (own := self.frame.own_keys()) else "")
        )


def export(
    scenario: Any,
    out: str | Path,
    *,
    set: dict[str, Any] | list[str] | None = None,
    trials: int | None = None,
    seed: int | None = None,
    overwrite: bool = False,
) -> Exported:
    """Write `received`, `preambles`, `active` and `paths` of one point with OTFS sensing, and with a payload
    `bits` and `senders`.

    `out` ends in .npz, .mat, .sigmf-meta or .sigmf, or in .npy for `received` alone.
    """
    loaded = load(scenario, set=set, trials=trials, seed=seed)
    link, inputs = exported_link(loaded), files_read_by(loaded)
    path = output_path(out, "--out", WRITERS, inputs)
    files = [path]
    if sigmf.suffix(path):
        library()
        files = [output_path(file, "--out", WRITERS, inputs) for file in sigmf.files(path)]
    if not overwrite:
        # A full export is also a valid .npz to stand beside SigMF, so that one waits until it can be compared.
        _refuse_existing(files[1:] or files)
    # With run.misses set, run.trials is only a cap.
    frames = Run.model_fields["trials"].default if loaded.run.misses and trials is None else loaded.run.trials
    arrays = _simulate(link, loaded.run.seed, frames, MAT_VARIABLE_BYTES if path.suffix == ".mat" else math.inf)
    written = files[1:] if sigmf.suffix(path) and _holds_truth(files[0], arrays) else files
    if not overwrite:
        _refuse_existing(written)
    with drafts(*written) as scratch:
        WRITERS[path.suffix](scratch / path.name, arrays, link.settings.frame)
    return Exported(tuple(reversed(files)), frames, link.settings.frame)


def _refuse_existing(files: list[Path]) -> None:
    for file in filter(Path.exists, reversed(files)):
        raise InputError(f"{file} exists: choose another name, or replace it with --overwrite")


def _holds_truth(path: Path, arrays: dict[str, Array]) -> bool:
    try:
        file = ArrayFile.open(path)
        return all(np.array_equal(file.stored(name), arrays[name]) for name in arrays.keys() - {"received"})
    except InputError:
        return False


def _simulate(link: Link, seed: int, count: int, most_bytes: float) -> dict[str, Array]:
    blocks: dict[str, list[Array]] = defaultdict(list)
    for index, start in enumerate(range(0, count, link.block_size)):
        frames, wanted = link.block(seed, index), count - start
        table = frames.table(start)
        blocks["received"].append(frames.y[:wanted] if frames.y.shape[2] > 1 else frames.y[:wanted, :, 0])
        blocks["active"].append(frames.active[:wanted])
        blocks["paths"].append(table[table[:, 0].real < count])
        if frames.bits is not None:
            kept = frames.senders.frame < wanted
            blocks["bits"].append(frames.bits[kept])
            blocks["senders"].append(np.column_stack([start + frames.senders.frame, frames.senders.preamble])[kept])
        if index == 0:
            _check_size([first.nbytes / len(frames.y[:wanted]) for (first,) in blocks.values()], count, most_bytes)
    assert link.preambles is not None
    own = ((*key.split("."), value) for key, value in link.settings.frame.own_keys().items())
    stated = {name: np.array(value) for table, name, value in own if table == "frame" and not isinstance(value, str)}
    return {name: np.concatenate(parts) for name, parts in blocks.items()} | {"preambles": link.preambles} | stated


def _check_size(frame_bytes: list[float], count: int, most_bytes: float) -> None:
    """`frame_bytes` is of each variable. Joining the blocks and writing them each take a copy."""
    limits = {"memory": available_bytes() / 3 / sum(frame_bytes), "a .mat variable": most_bytes / max(frame_bytes)}
    for place, most in limits.items():
        if count > most:
            raise InputError(
                f"{count} frames are too many for {place}, which holds about {most:.0f}: lower --trials, and export "
                "more with another --seed"
            )


def _write_npz(path: Path, arrays: dict[str, Any], frame: Frame) -> None:
    np.savez(path, **arrays)


def _write_npy(path: Path, arrays: dict[str, Array], frame: Frame) -> None:
    np.save(path, arrays["received"])


def _write_mat(path: Path, arrays: dict[str, Array], frame: Frame) -> None:
    import scipy.io

    scipy.io.savemat(path, arrays)


def _write_sigmf(path: Path, arrays: dict[str, Array], frame: Frame) -> None:
    sigmf.write(path, arrays["received"], frame)
    _write_npz(sigmf.files(path)[0], {name: array for name, array in arrays.items() if name != "received"}, frame)


WRITERS: dict[str, Callable[[Path, dict[str, Array], Frame], None]] = {
    ".npz": _write_npz,
    ".mat": _write_mat,
    ".npy": _write_npy,
    **dict.fromkeys(sigmf.WRITTEN, _write_sigmf),
}
