"""The rules of cells, arrays and motion, whose keys lie in several tables."""

from collections.abc import Collection, Iterator

from otfs_sim.link.section import Conflict
from otfs_sim.link.settings import LinkSettings

PLACE_KEYS = "users.path_loss_exponent", "users.shadowing_db", "users.devices"


def contradictions(settings: LinkSettings, given: Collection[str]) -> Iterator[Conflict]:
    users, link, radius = settings.users, settings.link, settings.channel.cell_radius_m
    if "channel.speed_kmh" in given and "channel.max_doppler_hz" in given:
        text = "channel.speed_kmh and channel.max_doppler_hz both set the largest Doppler shift; keep one"
        yield Conflict(("channel.max_doppler_hz", "channel.speed_kmh"), text)
    if users.path_loss_exponent and radius <= users.min_distance_m:
        yield Conflict(
            ("users.path_loss_exponent", "channel.cell_radius_m", "users.min_distance_m", "channel.model"),
            f"users.path_loss_exponent needs a cell: channel.cell_radius_m = {radius:g} should be above "
            f"users.min_distance_m = {users.min_distance_m:g}",
        )
    if (users.path_loss_exponent or users.shadowing_db) and link.snr_per in ("total", "coefficient"):
        yield Conflict(
            ("link.snr_per", *PLACE_KEYS[:2]),
            f'link.snr_per = "{link.snr_per}" does not go with path loss or shadowing, where link.snr_db is that of '
            'one user at the cell\'s edge; use "user"',
        )
    if users.devices == "fixed" and users.choice != "distinct":
        yield Conflict(
            ("users.choice", "users.devices", "detection.known_gains"),
            'detection.known_gains and users.devices = "fixed" give each preamble its own device, which needs '
            f'users.choice = "distinct", not "{users.choice}"',
        )
    if link.array == "planar" and link.antennas % link.array_rows:
        text = f"link.antennas = {link.antennas} do not fill link.array_rows = {link.array_rows} equal rows"
        yield Conflict(("link.array_rows", "link.antennas", "link.array"), text)
    if link.array != "independent" and link.antenna_correlation:
        yield Conflict(
            ("link.antenna_correlation", "link.array"),
            f'link.antenna_correlation does not go with link.array = "{link.array}", whose correlation follows from '
            "channel.sector_deg and channel.angle_spread_deg; remove it",
        )


def idle_keys(settings: LinkSettings, given: Collection[str]) -> Iterator[Conflict]:
    users, array, loss = settings.users, settings.link.array, "users.path_loss_exponent"
    needs = {
        "users.min_distance_m": (users.path_loss_exponent, loss, ""),
        "users.power_control": (users.path_loss_exponent or users.shadowing_db, loss, " or users.shadowing_db"),
        "channel.cell_radius_m": (
            users.path_loss_exponent or not settings.channel.on_grid,
            "channel.model",
            f' to be a profile, such as "EVA", or else {loss}',
        ),
        "channel.sector_deg": (array != "independent", "link.array", ' = "line" or "planar"'),
        "channel.angle_spread_deg": (array != "independent", "link.array", ' = "line" or "planar"'),
        "channel.elevation_spread_deg": (array == "planar", "link.array", ' = "planar"'),
        "link.array_rows": (array == "planar", "link.array", ' = "planar"'),
    }
    for key, (met, other, rest) in needs.items():
        if key in given and not met:
            yield Conflict((key, other), f"{key} needs {other}{rest}")
