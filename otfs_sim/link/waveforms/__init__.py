"""The table of waveforms. Each is a `Frame` with its own keys."""

from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.waveforms.gaussian import GaussianSensing
from otfs_sim.link.waveforms.otfs import Otfs

WAVEFORMS: dict[str, type[Frame]] = {"otfs": Otfs, "gaussian": GaussianSensing}
