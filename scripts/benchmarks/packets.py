"""What `mixture` delivers on `train-packets`, and how long it takes."""

from collections.abc import Iterator

import otfs_sim


def measure() -> Iterator[tuple[str, float, str, float]]:
    def row(users: int, trials: int) -> dict:
        values = {"users.active": users}
        return otfs_sim.run("train-packets", set=values, detectors=["mixture"], trials=trials, jobs=1).rows[0]

    served, overloaded = row(18, 200), row(60, 200)
    yield "packets lost at 18 users", served["p_packet_loss"], "<=", 0.05
    yield "seconds a frame at 18 users", served["ms_per_frame"] / 1e3, "<=", 0.5
    yield "false packets a frame at 18 users", served["false_packets"], "<=", 0.01
    yield "false packets a frame at 60 users", overloaded["false_packets"], "<=", 0.01
