"""The table of channel models. Each is a `Channel` with its own keys."""

from otfs_sim.link.channels.channel import Channel
from otfs_sim.link.channels.clusters import CLUSTERS, ClusterChannel
from otfs_sim.link.channels.grid import GridChannel
from otfs_sim.link.channels.profile import PROFILES, AwgnChannel, ProfileChannel

MODELS: dict[str, type[Channel]] = {
    "grid": GridChannel,
    **dict.fromkeys(PROFILES, ProfileChannel),
    **dict.fromkeys(CLUSTERS, ClusterChannel),
    "AWGN": AwgnChannel,
}
