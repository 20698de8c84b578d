"""Complex approximate message passing, for any number of antennas."""

from typing import Any

import numpy as np

from receiver.arrays import Array, energy, mix_antennas
from receiver.model import Denoiser, Operator
from receiver.operators.band import heard
from receiver.solvers.loop import State

RISE, HELD_BACK = 1.25, 0.25
"""Once a frame's residual has this many times its least energy, every later step falls short by this share."""


def amp(operator: Operator, denoiser: Denoiser, state: State, iteration: int, damped: bool = True) -> State:
    """Equations (4)-(6), with the p×p Onsager term of (19):

    r = x + Aᴴz,    x⁺ = η(r),    z⁺ = y − A x⁺ + z Jᵀ/δ,    J the mean Wirtinger Jacobian of η.

    If `damped`, x and z go only part of the way where the whole would be unstable. That keeps the fixed point.
    """
    _, groups, size = operator.shape
    x, z, misfit, *history = state.memory or (state.x, state.y, state.y)

    r = x + operator.adjoint(z)
    met = heard(operator, z)
    x_next, jacobian = denoiser(r, state.noise(met), iteration)
    misfit_next = state.y - operator.forward(x_next)
    z_next = misfit_next + mix_antennas(z, jacobian * (groups * size / met.shape[1]))

    point = x_next, z_next, misfit_next
    if damped:
        if operator.iid:
            short, *history = _after_a_rise(z, iteration % denoiser.period == 0, *history)
        else:
            short = _for_stretch(x_next - x, misfit_next - misfit)
        if short.any():
            point = _short_of(x_next, x, short), _short_of(z_next, z, short), _short_of(misfit_next, misfit, short)
    return state._replace(x=x_next, r=r, z=z, memory=(*point, *history))


def _after_a_rise(z: Array, comparable: bool, least: Any = np.inf, risen: Any = False) -> tuple[Array, Array, Array]:
    """Near the phase transition a finite frame can start to oscillate, and is then held back for good."""
    if comparable:  # the residual swings within a denoiser's period
        residual = energy(z)
        least, risen = np.minimum(least, residual), risen | (residual > RISE * least)
    return np.float32(HELD_BACK) * risen, least, risen


def _for_stretch(step: Array, image: Array) -> Array:
    """A structured matrix may stretch a step. Going ‖step‖²/‖A step‖² of the way undoes that."""
    return np.maximum(1 - (energy(step) + 1e-30) / (energy(image) + 1e-30), 0)


def _short_of(new: Array, old: Array, share: Array) -> Array:
    return new - share.reshape(-1, *[1] * (new.ndim - 1)) * (new - old)
