"""Values as people type them after `--set`, or pass them from Python."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from receiver.errors import InputError

MOST_POINTS = 100_000
MOST_DEPTH = 32
TOO_DEEP = f"lists and tables are nested more than {MOST_DEPTH} deep"

_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*"
_RANGE = re.compile(f"{_NUMBER}:(?:{_NUMBER}:)?{_NUMBER}")


def assignment(text: str) -> tuple[str, Any]:
    """KEY=VALUE."""
    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value:
        raise InputError(f"--set takes KEY=VALUE, as in link.snr_db=0:5:20, not {text!r}")
    try:
        return key, parse(value)
    except InputError as error:
        raise InputError(f"--set {key}: {error}") from None
    except RecursionError:
        raise InputError(f"--set {key}: {TOO_DEEP}") from None


def parse(text: str) -> Any:
    """A TOML value, a bare word, 10,20,40 or start:step:stop. `default` gives None, which unsets a key."""
    bare = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    if found := _RANGE.fullmatch(bare):  # before TOML, to which 10:10:30 is a time of day
        return _steps(text, *(Decimal(number or 1) for number in found.groups()))
    for toml in (text, f"[{text}]"):
        if not re.search(r"\d:\d\d:\d", toml):
            with suppress(tomllib.TOMLDecodeError):
                return tomllib.loads(f"value = {toml}")["value"]
    if "," in text or bare != text:
        items = [parse(item.strip()) for item in bare.split(",") if item.strip()]
        return [value for item in items for value in (item if isinstance(item, list) else [item])]
    for number in (int, float):  # TOML has no 05, .5 or Inf
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False, "default": None}.get(text.lower(), text)


def expanded(value: Any) -> Any:
    """A range may also be a string in a file: snr_db = "0:5:20"."""
    return parse(value) if isinstance(value, str) and _RANGE.fullmatch(value) else value


def _steps(text: str, start: Decimal, step: Decimal, stop: Decimal) -> list[float]:
    """Inclusive, as in MATLAB. Decimal arithmetic keeps 0:0.1:0.3 at four exact values."""
    if step == 0 or (stop - start) / step < 0:
        raise InputError(f"{text} never gets from {start} to {stop}; the order is start:step:stop")
    count = int((stop - start) / step) + 1
    if count > MOST_POINTS:
        raise InputError(f"{text} has {count:,} values, and a sweep holds at most {MOST_POINTS:,} points")
    number = int if start == int(start) and step == int(step) else float
    return [number(start + index * step) for index in range(count)]


def plain(value: Any, depth: int = 0) -> Any:
    """Python's and NumPy's spellings of a value as TOML would give it. A matrix stays as it is."""
    if depth > MOST_DEPTH:
        raise InputError(TOO_DEEP)
    if isinstance(value, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, np.generic | np.ndarray) and value.ndim <= 1:
        return value.tolist()
    if isinstance(value, tuple) and value and all(map(callable, value)):  # a code's (encode, decode)
        return value
    if isinstance(value, list | tuple | range):
        return [plain(item, depth + 1) for item in value]
    return str(value) if isinstance(value, Path) else value
