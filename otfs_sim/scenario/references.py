"""Values that name something else: a profile, a detector, a plug-in or a file. Each is looked up once, at loading."""

import os.path
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from otfs_sim.files.arrays import dimensions, finite, read_array
from otfs_sim.files.contents import contents_digest
from otfs_sim.link.channels import MODELS
from otfs_sim.link.channels.channel import OwnProfile
from otfs_sim.link.preambles import FAMILIES
from otfs_sim.link.section import UserArray
from otfs_sim.link.waveforms import WAVEFORMS
from otfs_sim.scenario.keys import Key, Stated, dotted
from otfs_sim.scenario.mistakes import Mistakes
from otfs_sim.scenario.values import expanded
from receiver.decoding.codes import locate_code
from receiver.detectors.kinds import KINDS
from receiver.errors import InputError, suggestion
from receiver.plugins.handle import Plugin, is_plugin
from receiver.settings import spelled


@dataclass(frozen=True)
class OptionFile:
    """A file or folder that a plug-in's option names."""

    path: Path
    digest: str


def resolve(stated: Stated, folder_of: Callable[[Key], Path], mistakes: Mistakes) -> Stated:
    """The same entries with their references looked up, less those that lead nowhere."""
    resolved: Stated = {}
    for key, value in stated.items():
        look_up = _look_up(key, resolved)
        try:
            value = value if look_up or key == ("description",) else expanded(value)
        except InputError as error:
            mistakes.add(dotted(key), f"{dotted(key)}: {error}")
            continue
        items = value if isinstance(value, list) else [value]
        if all(item is None for item in items) and key != ("run", "together"):
            mistakes.add(dotted(key), f"{dotted(key)} is an empty list, which leaves nothing to run")
        found = []
        for item in items:
            if look_up is _model and isinstance(item, dict):
                item = mistakes.validate(OwnProfile, item, dotted(key))
            try:
                found += [look_up(item, folder_of(key)) if look_up else item] if item is not None else []
            except InputError as error:
                mistakes.add(dotted(key), f"{dotted(key[:2] if look_up is _kind else key)}: {error}")
        if found:
            resolved[key] = found if isinstance(value, list) else found[0]
    return resolved


def _look_up(key: Key, resolved: Stated) -> Callable[[Any, Path], Any] | None:
    if len(key) != 3:
        return _LOOK_UPS.get(key[-2:])
    if key[2] == "type":
        return _kind
    kinds = resolved.get((*key[:2], "type"))
    plugin = any(isinstance(kind, Plugin) for kind in (kinds if isinstance(kinds, list) else [kinds]))
    return _files if plugin and key[2] != "basis" else None


def written(value: Any) -> Any:
    """A resolved value as a file would state it, so that it is found from any folder."""
    match value:
        case UserArray() | OptionFile():
            return str(value.path)
        case Plugin():
            return value.spec or value.name
        case OwnProfile():
            return value.model_dump(mode="json")
        case list():
            return [written(item) for item in value]
        case dict():
            return {name: written(item) for name, item in value.items()}
    return value


def _named(value: Any, known: Iterable[str], what: str, otherwise: str) -> str:
    names = {name.lower(): name for name in known}
    if not isinstance(value, str) or value.lower() not in names:
        hint = suggestion(str(value), names.values())
        raise InputError(f"there is no {what} {spelled(value)}; {hint if hint.endswith('?') else hint + otherwise}")
    return names[value.lower()]


def _kind(value: Any, folder: Path) -> str | Plugin:
    if is_plugin(value) if isinstance(value, str) else not isinstance(value, int | float | dict):
        return Plugin.locate(value, folder)
    return _named(value, KINDS, "detector type", ", or FILE.py:NAME")


def _model(value: Any, folder: Path) -> str | OwnProfile:
    if isinstance(value, OwnProfile):
        return value
    return _named(value, MODELS, "channel model", ", or {delays_ns = [...], powers_db = [...]}")


def _family(value: Any, folder: Path) -> str | UserArray:
    if isinstance(value, UserArray):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biufc":
            raise InputError(f"the array should hold numbers, not {value.dtype}")
        return UserArray.of(Path(f"{dimensions(value.shape)} array"), finite(value.copy(), "the array"))
    if not isinstance(value, str) or not Path(value).suffix:
        return _named(value, FAMILIES, "preamble family", ", or a .npy, .npz or .mat file")
    path = _located(value, folder)
    return UserArray.of(path, read_array(path, "preambles"))


def _waveform(value: Any, folder: Path) -> str:
    return _named(value, WAVEFORMS, "waveform", "; a [prach] table gives the preambles of 5G")


def _samples(value: Any, folder: Path) -> UserArray:
    if isinstance(value, UserArray):
        return value
    if not isinstance(value, str):
        raise InputError(f"{spelled(value)} should be the path of a .npy, .npz or .mat file")
    path = _located(value, folder)
    array = read_array(path, "paths")
    if array.ndim != 2 or array.shape[1] not in range(5, 9):
        raise InputError(
            f"{path} holds a {dimensions(array.shape)} array, but channel samples are a row a path with 5 to 8 "
            "columns: frame, preamble, delay in samples, Doppler in bins, gain, antenna if there are several, and on "
            "an array azimuth and elevation in degrees"
        )
    return UserArray.of(path, array.astype(np.complex64))


def _files(value: Any, folder: Path) -> Any:
    """A plug-in's option, with the files that it names made part of what decides a result."""
    if isinstance(value, list):
        return [_files(item, folder) for item in value]
    if isinstance(value, dict):
        return {name: _files(item, folder) for name, item in value.items()}
    # Unlike Path.exists, this answers no for text that is too long to be a path.
    if not isinstance(value, str) or not value or not os.path.exists(folder / os.path.expanduser(value)):  # noqa: PTH110, PTH111
        return value
    path = _located(value, folder)
    return OptionFile(path, contents_digest(path))


def _located(name: str, folder: Path) -> Path:
    try:
        return (folder / Path(name).expanduser()).resolve()
    except (RuntimeError, ValueError):  # such as ~ before a name that is no user's
        raise InputError(f"there is no file {spelled(name)}") from None


_LOOK_UPS: dict[Key, Callable[[Any, Path], Any]] = {
    ("channel", "model"): _model,
    ("channel", "samples"): _samples,
    ("preambles", "family"): _family,
    ("frame", "waveform"): _waveform,
    ("payload", "code"): locate_code,
}
