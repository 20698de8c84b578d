"""The ideas that everything else is written against, for y = A x + w.

Sizes: B frames, L samples, G groups (preambles) of S coefficients, p antennas. Arrays are complex64.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from receiver.arrays import Array, Arrays
from receiver.geometry import AntennaArray, Atoms, Rays
from receiver.settings import Options


class Operator(Hashable, Protocol):
    """The sensing matrices of a batch, with columns of about unit norm.

    If each frame has its own, `nbytes` may say how much memory they take, so that a solver can stay in the cache.
    """

    @property
    def shape(self) -> tuple[int, int, int]:
        """(L, G, S)."""

    @property
    def iid(self) -> bool:
        """Whether the entries are i.i.d. CN(0, 1/L), as state evolution assumes."""

    @property
    def shared(self) -> bool:
        """Whether all frames have the same matrix."""

    def forward(self, x: Array) -> Array:
        """(B, G, S, p) -> (B, L, p)."""

    def adjoint(self, z: Array) -> Array:
        """(B, L, p) -> (B, G, S, p)."""

    def take(self, frames: Array) -> "Operator":
        """The operator of these frames alone."""

    def dense(self, frame: int) -> Array:
        """One frame's (L, G·S) matrix."""

    def signatures(self, z: Array) -> Array | None:
        """(B, L, p) -> (B, P, S, p): the W for which an idle group's A_gᴴ z is distributed as Σ_l n_l W_l.

        The n_l are independent with variance 1/P. None if the S entries are simply uncorrelated.
        """


class Denoised(NamedTuple):
    estimate: Array
    """(B, G, S, p)."""
    jacobian: Array
    """(B, p, p): entry (a, b) is the Wirtinger derivative ∂η_a/∂r_b, averaged over the G·S rows."""


class Denoiser(Protocol):
    """Estimates x from r = x + noise. Stateless, and leaves r unchanged."""

    @property
    def separable(self) -> bool:
        """Whether a group's output depends on that group's input alone.

        If only its score does, set `separable_score` too, and the threshold is found sooner.
        """

    @property
    def period(self) -> int:
        """The denoiser repeats after this many iterations."""

    def __call__(self, r: Array, covariance: Array, iteration: int) -> Denoised:
        """r is (B, G, S, p), and the noise has this (B, p, p) covariance across antennas."""

    def score(self, r: Array, tau: float) -> Array:
        """(B, G) evidence of activity, for r whose idle groups are CN(0, tau² I).

        A detector always rescales its input to the same tau, so one idle law serves every frame.
        """


@dataclass(frozen=True)
class Batch:
    """Frames with their truth, for training and calibration."""

    operator: Operator
    y: Array
    x: Array
    active: Array
    """(B, G) booleans."""


class Columns(NamedTuple):
    """One group's part of the matrix."""

    own: Array
    """(L, S)."""
    complete: Array
    """(L, C): all that its user can cause, as independent CN(0, 1) gains at unit mean power, strongest first."""
    to_own: Array
    """(S, C): from those gains to the S coefficients."""


@dataclass(frozen=True)
class Cell:
    """All that a detector may know beforehand."""

    samples: int
    groups: int
    layout: tuple[int, ...]
    """How a group's S coefficients are arranged: (delays, Dopplers) on the grid, otherwise (S,)."""
    antennas: int
    load: float
    """Mean number of preambles in use."""
    noise_power: float
    draw: Callable[[np.random.Generator, int], Array]
    """(rng, n) -> (n, S, p): the coefficients of preambles in use, power spread and collisions included."""
    channels: Callable[[np.random.Generator, int], Array]
    """(rng, n) -> (n, S): one user's channel at one antenna and unit mean power, to fit priors on.

    `mixture` models only the real part of their covariances, which is all of it where each path is real but for a gain.
    """
    frames: Callable[[np.random.Generator], Batch]
    """A few whole frames."""
    leakage: float = 0.0
    """Mean energy of a preamble in use that the S coefficients cannot represent."""
    random_like: bool = True
    """Whether an idle preamble is as good as independent of the others, so that no user leaves a ghost on it."""
    shared: bool = False
    """Whether all frames have the same matrix, as a real waveform's do."""
    operator: Callable[[], Operator] | None = None
    """That matrix. None if it is random, so that it fills all of time and frequency evenly."""
    columns: Callable[[int], Columns] | None = None
    """Of one group. Without it, the S coefficients are taken to hold all of a channel."""
    real: bool = False
    """Whether the matrix and the samples are real."""
    delays: Array = field(default_factory=lambda: np.empty(0))
    """The grid's delay axis in samples; empty off the grid."""
    dopplers: Array = field(default_factory=lambda: np.empty(0))
    """The grid's Doppler axis in bins; empty off the grid."""
    array: AntennaArray | None = None
    """Where the antennas are, and their steering vectors. None if they are not an array."""
    dictionary: Atoms | None = None
    """The coefficients of a path at any delay and Doppler in the window. None for a user's own matrix."""
    gains: Array | None = None
    """(G,): the mean power of each preamble's own device, with `known_gains`."""
    rays: Callable[[np.random.Generator, int], list[Rays]] | None = None
    """(rng, n) -> the rays of n preambles in use."""

    @property
    def size(self) -> int:
        """S."""
        return int(np.prod(self.layout))

    @property
    def activity(self) -> float:
        """Mean share of the preambles in use."""
        return self.load / self.groups


@dataclass(frozen=True)
class Detection:
    estimate: Array
    """(B, G, S, p), before the activity decision. Zero for a frame that diverged."""
    score: Array
    """(B, G): −log10 of the chance that an idle preamble scores higher. Zero for a frame that diverged."""
    iterations: Array
    """(B,)."""
    diverged: Array
    """(B,) booleans."""

    def detected(self, false_alarm: float) -> Array:
        """(B, G) decisions at this false-alarm rate."""
        return self.score > -np.log10(false_alarm)


Watch = Callable[[int, Array, Array], None]
"""Called after each iteration with its number from 0, the indices of the frames that took it, and their estimates.

A batch may be split, and its parts then run one after the other.
"""


class Detector(Protocol):
    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        """y is (B, L, p)."""


@dataclass(frozen=True)
class Prediction:
    """What state evolution expects. NaN stands for undefined."""

    nmse: Array
    """After each iteration, as a ratio."""
    p_miss: float
    p_false_alarm: float
    recovery_limit: float
    """Without noise, the most users per sample that are recovered exactly."""
    recovery_parameters: Mapping[str, float] = field(default_factory=dict)
    """The tuned parameters that reach that limit."""


@dataclass(frozen=True)
class Prepared:
    """A detector made ready for a cell."""

    detector: Detector
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """The denoiser's, as used."""
    iterations: int = 0
    """The cap on its solver's steps; 0 if it has no solver to watch."""
    period: int = 1
    predictor: Callable[[Cell], Prediction] | None = None

    def predict(self, cell: Cell) -> Prediction | None:
        """None where state evolution does not apply."""
        return self.predictor(cell) if self.predictor else None


class Stage(Protocol):
    """What follows a detector, and improves on what it found."""

    def __call__(self, operator: Operator, y: Array, detection: Detection) -> Detection: ...


@dataclass(frozen=True)
class Staged:
    """A detector with a stage after it."""

    detector: Detector
    stage: Stage

    def detect(self, operator: Operator, y: Array, watch: Watch | None = None) -> Detection:
        return self.stage(operator, y, self.detector.detect(operator, y, watch))


@dataclass(frozen=True)
class Kind:
    """A type of detector, built in or plugged in. Preparing one is `build` on what `fit` gives."""

    options: type[Options]
    fit: Callable[[Cell, Any, float, Arrays], Arrays]
    """(cell, options, false-alarm target, what `learn` gave) -> all that is slow to work out."""
    build: Callable[[Cell, Any, float, Arrays], Prepared]
    """The same, with what `fit` gave too."""
    learn: Callable[[Callable[[np.random.Generator, int], Array]], Arrays] = lambda channels: {}
    """From `Cell.channels` alone, so that a whole sweep can share it."""
    check: Callable[[Cell, Any], None] | None = None
    """Raises `InputError` for what cannot work in this cell, before any time is spent."""
    basis: str = "prolate"
    """Its default for paths between the bins."""
    dense: bool = False
    """Whether it forms the matrix, which then decides its memory."""
    slow: bool = False
    """Whether its frames are so costly that studies should ration them."""
    predicts: bool = False
    """Whether state evolution may describe it."""
    told: bool = False
    """Whether it sees a frame's truth, so that it is a yardstick and not a receiver."""
    exact: bool = False
    """Whether it is told every ray too. Its basis then holds whole channels, and packets get the true ones."""
