"""Complex approximate message passing, for any number of antennas."""

import numpy as np

from receiver.arrays import energy, mix_antennas
from receiver.model import Denoiser, Operator
from receiver.solvers.loop import State


def amp(operator: Operator, denoiser: Denoiser, state: State, iteration: int) -> State:
    """Equations (4)-(6), with the p×p Onsager term of (19):

    r = x + Aᴴz,    x⁺ = η(r),    z⁺ = y − A x⁺ + z Jᵀ/δ,    J the mean Wirtinger Jacobian of η.
    """
    samples, groups, size = operator.shape
    x, misfit, z = state.memory or (state.x, state.y, state.y)  # misfit is y − A x

    r = x + operator.adjoint(z)
    estimate, jacobian = denoiser(r, state.noise(z), iteration)
    onsager = mix_antennas(z, jacobian * (groups * size / samples))
    if operator.iid:
        misfit = state.y - operator.forward(estimate)
        return state._replace(x=estimate, r=r, z=z, memory=(estimate, misfit, misfit + onsager))

    # A structured matrix can stretch some directions enough to make the plain update unstable, so go part of the way.
    step = estimate - x
    image = operator.forward(step)
    theta = np.minimum(1, (energy(step) + 1e-30) / (energy(image) + 1e-30))[:, None, None]
    memory = x + theta[..., None] * step, misfit - theta * image, z + theta * (misfit - image + onsager - z)
    return state._replace(x=estimate, r=r, z=z, memory=memory)
