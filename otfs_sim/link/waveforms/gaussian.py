"""The abstraction on which state evolution is built: a fresh i.i.d. Gaussian matrix in place of the preambles."""

from typing import ClassVar

import numpy as np

from otfs_sim.link.paths import Paths
from otfs_sim.link.preambles import Preambles
from otfs_sim.link.users import Senders, superpose
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.window import Window
from receiver.arrays import Array
from receiver.operators.gaussian import gaussian_image


class GaussianSensing(Frame):
    physical: ClassVar[bool] = False

    def receive(
        self, rng: np.random.Generator, preambles: Preambles, window: Window, senders: Senders, paths: Paths, count: int
    ) -> Array:
        slots = senders.frame * preambles.count + senders.preamble
        x = superpose(paths.binned(window.delays, window.dopplers), slots, count * preambles.count)
        return gaussian_image(rng, x.reshape(count, preambles.count, *x.shape[1:]), self.samples)
