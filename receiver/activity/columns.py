"""Groups' columns, made when they are first asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from receiver.detectors.dictionary import ChannelCovariance
from receiver.model import Columns, Operator
from receiver.operators.band import InBand

KEPT_BYTES = 2**28


@dataclass(frozen=True)
class GroupColumns:
    complete: Callable[[int], Columns] | None
    """The cell's, which describe its own matrix."""
    covariance: ChannelCovariance | None
    """For any other matrix. None takes a group's coefficients to be alike."""
    _kept: dict[tuple[Operator, int], Columns] = field(default_factory=dict)

    def __call__(self, operator: Operator, group: int) -> Columns:
        if (columns := self._kept.get((operator, group))) is None:
            columns = self._make(operator, group)
            if len(self._kept) * (columns.own.nbytes + columns.complete.nbytes) > KEPT_BYTES or (
                self._kept and next(iter(self._kept))[0] is not operator
            ):
                self._kept.clear()
            self._kept[operator, group] = columns
        return columns

    def _make(self, operator: Operator, group: int) -> Columns:
        if self.complete and operator.shared:
            own, complete, to_own = self.complete(group)
            narrowed = operator.narrowed if isinstance(operator, InBand) else np.asarray
            return Columns(narrowed(own), np.asfortranarray(narrowed(complete)), to_own)
        _, groups, size = operator.shape
        variances, axes = self.covariance or (np.ones(size), np.eye(size))
        x = np.zeros((1, groups, size, size), np.complex64)
        x[0, group] = np.eye(size)
        own, spread = operator.forward(x)[0], (axes * np.sqrt(variances / variances.sum())).astype(np.complex64)
        return Columns(own, own @ spread, spread)
