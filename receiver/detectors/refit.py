"""Re-estimates the detected users' channels by LMMSE, which removes a thresholding detector's shrinkage."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from receiver.arrays import Array, Arrays, energy
from receiver.detectors.dictionary import ChannelCovariance, fit_covariance
from receiver.detectors.likelihood import LikelihoodOptions, MaximumLikelihood
from receiver.model import Cell, Detection, Operator


@dataclass(frozen=True)
class Refit:
    """Keeps a detector's decisions. The variances that LMMSE needs, and the noise, are learned from the frame."""

    estimator: MaximumLikelihood
    false_alarm: float

    @staticmethod
    def fit(cell: Cell) -> Arrays:
        """Sparse channels want a variance a coefficient, and dense ones a power a user. Frames of the cell decide."""
        arrays, batch = fit_covariance(cell), cell.frames(np.random.default_rng(1))
        estimates = (each.solve_among(batch.operator, batch.y, batch.active).x for each in _estimators(arrays))
        return arrays | {"estimator": np.array(np.argmin([energy(x - batch.x, 0) for x in estimates]))}

    @classmethod
    def of(cls, arrays: dict[str, Any], false_alarm: float) -> "Refit":
        return cls(_estimators(arrays)[arrays["estimator"]], false_alarm)

    def __call__(self, operator: Operator, y: Array, detection: Detection) -> Detection:
        second = self.estimator.solve_among(operator, y, detection.detected(self.false_alarm))
        return replace(detection, estimate=second.x)


def _estimators(arrays: Arrays) -> list[MaximumLikelihood]:
    return [
        MaximumLikelihood(covariance, LikelihoodOptions.model_validate({"penalty": penalty}))
        for covariance, penalty in [(None, 3.0), (None, 1.0), (ChannelCovariance.of(arrays), 0.0)]
    ]
