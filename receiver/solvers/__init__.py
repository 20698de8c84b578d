"""Iterations around a denoiser. Each is one step function; `loop.solve` runs it."""

from functools import partial

from receiver.solvers.amp import amp
from receiver.solvers.loop import Solver
from receiver.solvers.proximal import fista, ista
from receiver.solvers.vamp import vamp

SOLVERS: dict[str, Solver] = {
    "amp": amp,
    "plain-amp": partial(amp, damped=False),
    "ista": ista,
    "fista": fista,
    "vamp": vamp,
}
