"""The table of waveforms. Each is a `Frame` with its own keys."""

from otfs_sim.link.waveforms.afdm import Afdm
from otfs_sim.link.waveforms.frame import Frame
from otfs_sim.link.waveforms.guarded import Ofdm, PaddedOtfs, PrefixedOtfs
from otfs_sim.link.waveforms.otfs import Otfs
from otfs_sim.link.waveforms.zak import ZakOtfs

WAVEFORMS: dict[str, type[Frame]] = {
    kind().waveform: kind for kind in (Otfs, PrefixedOtfs, PaddedOtfs, Ofdm, Afdm, ZakOtfs)
}
