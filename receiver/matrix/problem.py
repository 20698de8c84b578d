"""Find the active groups in y = A x + w for a user's own matrix. No scenario, noise power or sparsity is needed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from receiver.arrays import Array, energy
from receiver.detectors.kinds import KINDS, kind_of
from receiver.errors import InputError, suggestion
from receiver.matrix.normalise import normalise, numbers
from receiver.matrix.preparation import prepare_for_matrix
from receiver.model import Detector
from receiver.plugins.handle import Plugin, is_plugin
from receiver.settings import checked


@dataclass(frozen=True)
class Found:
    """What `detect` found, in the units of the user's A and y."""

    estimate: Array
    """x̂, (columns,) or (columns, antennas) as y was given, before the activity decision."""
    score: Array
    """(groups,): −log10 of the chance that an idle group scores higher."""
    active: Array
    """(groups,) booleans: the decision."""
    iterations: int
    diverged: bool
    """If so, the estimate is zero and nothing is detected."""

    @property
    def detected(self) -> Array:
        """The indices of the active groups."""
        return np.flatnonzero(self.active)

    @property
    def power(self) -> Array:
        """(groups,): ‖x̂_g‖², averaged over antennas."""
        return energy(self.estimate.reshape(len(self.score), -1)) / self.estimate[0].size


def detect(
    A: Any, y: Any, group_size: int = 1, *, detector: Any = "sgl", false_alarm: float = 1e-3, **options: Any
) -> Found:
    """Estimate x from y = A x + w, and decide which groups of `group_size` consecutive columns are in use.

    A is a real or complex array, sparse matrix or SciPy LinearOperator, at any scale, with columns of any norms.
    y is (samples,) or (samples, antennas). `detector` is a built-in type, FILE.py:NAME or a callable, and `options`
    are its keys. `false_alarm` is per idle group. For many y with one A, use `Problem`.
    """
    return Problem(A, group_size, detector=detector, false_alarm=false_alarm, **options).detect(y)


class Problem:
    """A matrix and a detector, prepared once for any number of observations. The arguments are those of `detect`."""

    def __init__(
        self, A: Any, group_size: int = 1, *, detector: Any = "sgl", false_alarm: float = 1e-3, **options: Any
    ) -> None:
        if not isinstance(false_alarm, float | np.floating) or not 1e-6 <= false_alarm < 1:
            raise InputError(f"false_alarm must be at least 1e-6 and below 1, not {false_alarm!r}")
        type = _type(detector)
        self.name, self.kind, self.false_alarm = getattr(type, "name", detector), kind_of(type), float(false_alarm)
        self.options = checked(self.kind.options, options, self.name)
        self.operator, self.gains, self.is_real = normalise(A, group_size)
        self._prepared: dict[tuple[int, bool], Detector] = {}

    def detect(self, y: Any) -> Found:
        """y is (samples,) or (samples, antennas)."""
        y, samples = numbers("y", y), self.operator.shape[0]
        if y.ndim not in (1, 2) or len(y) != samples or not y.size:
            raise InputError(f"A has {samples} rows, so y must be ({samples},) or ({samples}, antennas), not {y.shape}")
        peak = np.abs(y).max()
        scale = peak * math.sqrt(np.mean(np.abs(y / peak) ** 2)) if peak else 1.0
        frame = (y / scale).astype(np.complex64, order="C").reshape(1, samples, -1)
        key = antennas, real = frame.shape[-1], self.is_real and not y.imag.any()
        if key not in self._prepared:
            self._prepared[key] = prepare_for_matrix(self.kind, self.options, self.operator, *key, self.false_alarm)
        detection = self._prepared[key].detect(self.operator, frame)
        estimate = detection.estimate.reshape(-1, antennas) * self.gains[:, None] * scale
        estimate = estimate.reshape(-1, *y.shape[1:])
        score = detection.score[0] * self.gains.reshape(detection.score.size, -1).any(axis=1)
        return Found(
            estimate.real if real and y.dtype.kind != "c" else estimate,
            score,
            score > -math.log10(self.false_alarm),
            int(detection.iterations[0]),
            bool(detection.diverged[0]),
        )


def _type(detector: Any) -> str | Plugin:
    if not isinstance(detector, str) or is_plugin(detector):
        return Plugin.locate(detector)
    known = [name for name, kind in KINDS.items() if not kind.told]
    if detector not in known:
        raise InputError(f"no detector {detector} can run on a bare matrix; {suggestion(detector, known)}")
    return detector
