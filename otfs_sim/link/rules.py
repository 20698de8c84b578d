"""Rules across keys: sizes that must fit one another, and keys that the rest of the scenario would ignore."""

from collections.abc import Collection, Iterator

from otfs_sim.link import siting
from otfs_sim.link.channels import MODELS
from otfs_sim.link.section import Conflict, UserArray
from otfs_sim.link.settings import LinkSettings
from otfs_sim.link.waveforms import WAVEFORMS
from otfs_sim.link.waveforms.prach.frame import PrachFrame
from otfs_sim.link.waveforms.prach.settings import CELL_PREAMBLES

SEQUENCE_KEYS = tuple(f"preambles.{name}" for name in ("family", "domain", "seed", "shifts_per_root"))


def contradictions(settings: LinkSettings, given: Collection[str]) -> Iterator[Conflict]:
    """Given keys that make no sense beside the rest."""
    on_grid, gaussian, model = settings.channel.on_grid, not settings.frame.physical, settings.channel.name
    prach = isinstance(settings.frame, PrachFrame)
    for key in given:
        table, _, name = key.partition(".")
        if table == "channel" and name not in type(settings.channel).model_fields:
            owners = [each for each in MODELS if name in MODELS[each].model_fields]
            owner = f'channel.model = "{owners[0]}"' if len(owners) == 1 else f'a profile, such as "{owners[0]}"'
            yield Conflict((key, "channel.model"), f"{key} belongs to {owner}, not to {model}; remove it")
        if (key in (*SEQUENCE_KEYS, "frame.waveform") or table == "prach") and gaussian:
            text = f'{key} needs link.sensing = "otfs"; Gaussian sensing has no preamble waveforms'
            yield Conflict((key, "link.sensing", "preambles.family", "channel.model"), text)
        if prach and (key in SEQUENCE_KEYS or (table == "frame" and name != "carrier_ghz")):
            yield Conflict(
                (key, "prach"), f"{key} contradicts [prach], which sets the frame and the preambles; remove it"
            )
    yield from siting.contradictions(settings, given)
    if prach and settings.payload:
        yield Conflict(("payload", "prach"), "a PRACH preamble carries no data; remove [payload] or [prach]")
    if settings.link.snr_per == "bit" and not settings.payload:
        yield Conflict(("link.snr_per", "payload"), 'link.snr_per = "bit" needs a [payload] table')
    if gaussian and not on_grid:
        text = f'channel.model = {model} puts paths between the bins, which needs link.sensing = "otfs", not "gaussian"'
        yield Conflict(("channel.model", "link.sensing"), text)
    if settings.link.snr_per == "coefficient" and not on_grid:
        text = f'link.snr_per = "coefficient" is defined only on the grid; with {model} use "user" or "total"'
        yield Conflict(("link.snr_per", "channel.model"), text)
    if "users.active" in given and "users.load" in given:
        text = "users.active and users.load both set the number of users; keep one"
        yield Conflict(("users.active", "users.load"), text)


def idle_keys(settings: LinkSettings, given: Collection[str]) -> Iterator[Conflict]:
    """Given keys that do nothing at this point. They are mistakes unless another point of the sweep uses them."""
    family, frame = settings.preambles.family, settings.frame
    for key in given:
        table, _, name = key.partition(".")
        if table == "frame" and name not in type(frame).model_fields:
            owners = " or ".join(f'"{each}"' for each in WAVEFORMS if name in WAVEFORMS[each].model_fields)
            text = f'{key} belongs to frame.waveform = {owners}, not to "{frame.waveform}"; remove it'
            yield Conflict((key, "frame.waveform"), text)
        elif table == "frame" and (reason := frame.idle_keys().get(name)):
            yield Conflict((key, "frame"), f"{key} {reason}")
    yield from siting.idle_keys(settings, given)
    if "prach.spacing_khz" in given and isinstance(frame, PrachFrame) and frame.prach.long:
        text = f"prach.spacing_khz is for the short formats; format {frame.prach.format} has its own"
        yield Conflict(("prach.spacing_khz", "prach"), text)
    for name, reason in settings.channel.idle_keys().items():
        if f"channel.{name}" in given:
            yield Conflict((f"channel.{name}", "channel.model"), f"channel.{name} {reason}")
    if "preambles.shifts_per_root" in given and family != "zadoff-chu" and settings.frame.physical:
        text = 'preambles.shifts_per_root needs preambles.family = "zadoff-chu"'
        yield Conflict(("preambles.shifts_per_root", "preambles.family"), text)
    if "preambles.seed" in given and isinstance(family, UserArray):
        yield Conflict(("preambles.seed", "preambles.family"), "preambles.seed has no effect on a file of preambles")
    if settings.link.antenna_correlation and settings.link.antennas == 1:
        text = "link.antenna_correlation needs link.antennas above 1"
        yield Conflict(("link.antenna_correlation", "link.antennas"), text)


def misfits(settings: LinkSettings) -> Iterator[Conflict]:
    """Sizes that do not fit one another."""
    users, count = settings.users, settings.preambles.count
    if users.active > count and users.choice == "distinct":
        source = (
            "users.active" if users.load is None else f"users.load = {users.load:g} of {settings.frame.cells} samples"
        )
        yield Conflict(
            ("users.active", "users.load", "users.choice", "preambles.count", *(["frame"] if users.load else [])),
            f"{source} gives {users.active} users, more than preambles.count = {count}; "
            'add preambles, or let users collide with users.choice = "random"',
        )
    yield from settings.channel.misfits(settings.frame)
    if settings.payload:
        yield from settings.payload.misfits(settings.frame)
    if isinstance(settings.frame, PrachFrame) and count > CELL_PREAMBLES:
        text = f"preambles.count = {count}, but a PRACH cell has from 1 to {CELL_PREAMBLES} preambles"
        yield Conflict(("preambles.count", "prach"), text)
    if isinstance(file := settings.preambles.family, UserArray) and len(file.array) != count:
        text = f"preambles.family: {file.path} holds {len(file.array)} preambles, but preambles.count = {count}"
        yield Conflict(("preambles.family", "preambles.count", "frame.delay_bins", "frame.doppler_bins"), text)
