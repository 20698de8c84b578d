"""How far a channel reaches in delay and Doppler, which is also where a receiver looks for it."""

import math
from typing import NamedTuple


class Window(NamedTuple):
    delay: float
    """From 0 up to this many samples."""
    doppler: float
    """Within plus or minus this many bins."""
    delays: range
    """The integer grid's axes."""
    dopplers: range
    on_grid: bool
    """Whether paths lie on whole bins."""

    @classmethod
    def spanning(cls, delay: float, doppler: float) -> "Window":
        """For paths between the bins. A fractional delay also spreads into the sample before it."""
        return cls(
            delay, doppler, range(-1, math.ceil(delay) + 1), range(-math.ceil(doppler), math.ceil(doppler) + 1), False
        )

    @property
    def bins(self) -> int:
        return len(self.delays) * len(self.dopplers)

    @property
    def prolate_shape(self) -> tuple[int, int]:
        """Enough prolate sequences on each axis to hold any path in the window, to about -70 dB."""
        delay, doppler = (_prolate_count(width) for width in (self.delay, 2 * self.doppler))
        return delay, doppler


def _prolate_count(width: float) -> int:
    # Past `width` sequences the eigenvalues fall over a range that grows as its logarithm.
    return math.ceil(width + 2.5 + 1.5 * math.log1p(2 * width)) if width else 1
