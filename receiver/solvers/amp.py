"""Complex approximate message passing, for any number of antennas."""

import numpy as np

from receiver.arrays import energy, mix_antennas
from receiver.model import Denoiser, Operator
from receiver.solvers.loop import State

RISE, HELD_BACK = 1.25, 0.25
"""Once a frame's residual has this many times its least energy, every later step falls short by this share."""


def amp(operator: Operator, denoiser: Denoiser, state: State, iteration: int, damped: bool = True) -> State:
    """Equations (4)-(6), with the p×p Onsager term of (19):

    r = x + Aᴴz,    x⁺ = η(r),    z⁺ = y − A x⁺ + z Jᵀ/δ,    J the mean Wirtinger Jacobian of η.

    If `damped`, x and z go only part of the way where the whole would be unstable. That keeps the fixed point.
    """
    samples, groups, size = operator.shape
    x, z, *own = state.memory or (state.x, state.y)

    r = x + operator.adjoint(z)
    estimate, jacobian = denoiser(r, state.noise(z), iteration)
    onsager = mix_antennas(z, jacobian * (groups * size / samples))
    if operator.iid or not damped:
        # Near the phase transition, a finite frame can start to oscillate.
        least, shaken = own or (np.full(len(z), np.inf, np.float32), np.zeros(len(z), bool))
        if damped and iteration % denoiser.period == 0:
            residual = energy(z)
            least, shaken = np.minimum(least, residual), shaken | (residual > RISE * least)
        x_next, z_next = estimate, state.y - operator.forward(estimate) + onsager
        if shaken.any():
            short = np.float32(HELD_BACK) * shaken[:, None, None]
            x_next, z_next = x_next - short[..., None] * (x_next - x), z_next - short * (z_next - z)
        return state._replace(x=estimate, r=r, z=z, memory=(x_next, z_next, least, shaken))

    # A structured matrix can stretch some directions enough to make the plain update unstable, so go part of the way.
    (misfit,) = own or (state.y,)  # y − A x
    step = estimate - x
    image = operator.forward(step)
    theta = np.minimum(1, (energy(step) + 1e-30) / (energy(image) + 1e-30))[:, None, None]
    memory = x + theta[..., None] * step, z + theta * (misfit - image + onsager - z), misfit - theta * image
    return state._replace(x=estimate, r=r, z=z, memory=memory)
