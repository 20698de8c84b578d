"""One frame as a record to draw: the strongest channels' delay-Doppler maps, and every score."""

import numpy as np

from otfs_sim.link.frames import Frames
from otfs_sim.reception.bases import complete_basis
from otfs_sim.reception.timing import power_maps
from otfs_sim.reception.view import View
from otfs_sim.scoring.records import record
from receiver.arrays import Array, energy
from receiver.model import Detection

PICTURED_USERS = 4


def picture(
    view: View, found: Detection, false_alarm: float, frames: Frames | None = None, scale: float = 1.0
) -> Array:
    """Of the first frame: its strongest users if the `frames` are known, and otherwise its strongest detections."""
    mesh, settings, known = view.lattice, view.link.settings, {}
    shown = np.flatnonzero(frames.active[0] if frames else found.detected(false_alarm)[0])
    channels = frames.channels(complete_basis(settings))[: len(shown)] if frames else found.estimate[0, shown]
    strongest = np.argsort(-energy(channels))[:PICTURED_USERS]
    if frames:
        known = {
            "truth": np.sqrt(power_maps(channels[strongest], complete_basis(settings), mesh)),
            "active": frames.active[0],
        }
    return record(
        estimate=np.sqrt(power_maps(found.estimate[0, shown[strongest]], view.basis, mesh)) * scale,
        delay_us=mesh.delays * settings.frame.delay_bin_us,
        doppler_hz=mesh.dopplers * settings.frame.doppler_bin_hz,
        preambles=shown[strongest],
        score=found.score[0],
        threshold=-np.log10(false_alarm),
        **known,
    )
