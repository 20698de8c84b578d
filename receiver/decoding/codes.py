"""The table of codes, and a user's own as a pair of functions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from receiver.arrays import Array
from receiver.decoding.convolutional import Convolutional
from receiver.errors import InputError, suggestion
from receiver.plugins.handle import Plugin, is_plugin
from receiver.settings import spelled


class Code(Protocol):
    """A row is one word. A log likelihood ratio (LLR) is ln P(0)/P(1)."""

    def encode(self, bits: Array) -> Array:
        """(n, k) zeros and ones -> (n, m)."""

    def decode(self, llrs: Array) -> tuple[Array, Array]:
        """(n, m) from the channel -> the posterior LLRs of the (n, k) bits, and of the (n, m) coded bits."""


class Uncoded:
    def encode(self, bits: Array) -> Array:
        return bits

    def decode(self, llrs: Array) -> tuple[Array, Array]:
        return llrs, llrs


CODES: dict[str, Code] = {
    "none": Uncoded(),
    # Constraint length 7, punctured as in IEEE 802.11.
    "convolutional": Convolutional(),
    "convolutional-2/3": Convolutional(kept=(1, 1, 1, 0)),
    "convolutional-3/4": Convolutional(kept=(1, 1, 1, 0, 0, 1)),
}


def locate_code(value: Any, folder: Path) -> str | Plugin:
    """A built-in code's name, FILE.py:NAME, or from Python the pair itself. None of a user's code runs."""
    if isinstance(value, str) and not is_plugin(value):
        if value.lower() not in CODES:
            raise InputError(f"there is no code {spelled(value)}; {suggestion(value, CODES)}")
        return value.lower()
    if isinstance(value, str | Plugin | type):
        return Plugin.locate(value, folder)
    if functions := _functions(value):
        return Plugin.locate(partial(tuple, functions))
    raise InputError(f"a code is a name, FILE.py:NAME or a pair of functions (encode, decode), not {spelled(value)}")


@lru_cache(maxsize=8)
def code_of(code: str | Plugin, bits: int) -> Code:
    """For words of this many bits. A user's code must first get one through without noise."""
    if not isinstance(code, Plugin):
        return CODES[code]
    target = code.load()
    with code.blamed():
        functions = _functions(target() if isinstance(target, type | partial) else target)
    if not functions:
        raise code.fault("a code is a pair of functions, written as CODE = (encode, decode)")
    own, words = OwnCode(code, *functions, bits), np.random.default_rng(0).integers(2, size=(3, bits), dtype=np.uint8)
    if not np.array_equal(own.decode(10 - np.float32(20) * own.encode(words))[0] < 0, words):
        raise code.fault("decode does not undo encode, even without noise. An LLR is ln P(0)/P(1): positive for a 0")
    return own


def _functions(value: Any) -> tuple[Any, Any] | None:
    pair = value if isinstance(value, tuple) else (getattr(value, "encode", None), getattr(value, "decode", None))
    return (pair[0], pair[1]) if len(pair) == 2 and all(map(callable, pair)) else None


@dataclass(frozen=True)
class OwnCode:
    """A user's pair, with all that it returns checked."""

    plugin: Plugin
    encoder: Callable[[Array], Any]
    decoder: Callable[[Array], Any]
    """May give the LLRs of the bits alone. The coded bits then keep the channel's."""
    bits: int

    def encode(self, bits: Array) -> Array:
        with self.plugin.blamed():
            coded = np.asarray(self.encoder(bits.copy()))
        if coded.ndim != 2 or len(coded) != len(bits) or not coded.size or not np.isin(coded, (0, 1)).all():
            raise self.plugin.fault(
                f"for bits of shape {bits.shape}, encode must return {len(bits)} rows of zeros and ones, "
                f"not {coded.dtype} of shape {coded.shape}"
            )
        return coded.astype(np.uint8)

    def decode(self, llrs: Array) -> tuple[Array, Array]:
        with self.plugin.blamed():
            result = self.decoder(llrs.copy())
        bits, coded = result if isinstance(result, tuple) and len(result) == 2 else (result, llrs)
        return self._checked(bits, "bits", (len(llrs), self.bits)), self._checked(coded, "coded bits", llrs.shape)

    def _checked(self, value: Any, what: str, shape: tuple[int, ...]) -> Array:
        llrs = np.asarray(value)
        if llrs.shape != shape or llrs.dtype.kind != "f" or np.isnan(llrs).any():
            raise self.plugin.fault(
                f"decode must return the LLRs of the {what} as real numbers of shape {shape}, none of them NaN, "
                f"not {llrs.dtype} of shape {llrs.shape}"
            )
        return np.clip(llrs, -1e4, 1e4).astype(np.float32)
