"""A detector's table: its type, its options, and the link that it is prepared for."""

from typing import Any, Literal

from pydantic import Field

from otfs_sim.engine.fingerprint import fingerprint
from otfs_sim.link.section import Conflict, Section
from otfs_sim.link.settings import LinkSettings
from otfs_sim.reception.settings import DetectorSettings
from otfs_sim.scenario.mistakes import Mistakes
from otfs_sim.scenario.references import written
from receiver.detectors.kinds import kind_of
from receiver.errors import suggestion


class Shared(Section):
    """The keys that every detector takes."""

    type: Any = None
    """A built-in type, or a plug-in as `FILE.py:NAME` or `module:NAME`. The default is the table's name."""
    basis: Literal["grid", "prolate", "symbols", "window"] | None = None
    """On a profile, the LASSO family and the correlator default to `grid`, and the rest to `prolate`. `symbols`
    takes the channel to be constant within each symbol, as a conventional OFDM receiver does. `window` holds paths
    anywhere in the window, and is the default of `paths`."""
    rounds: int | None = Field(default=None, ge=1, le=1000)
    """With a payload: of channel estimation and decoding. Until nothing more decodes, unless set."""
    assume: Any = None
    """Values to prepare with instead of the true ones: `{channel.speed_kmh = 0}`."""


def detector_settings(
    label: str, stated: dict[str, Any], assumed: LinkSettings, mistakes: Mistakes
) -> DetectorSettings | None:
    """`stated` is the table at one point, without `assume`. None if it is beyond repair."""
    table, type = f"detectors.{label}", stated.get("type")
    shared = mistakes.validate(Shared, {name: stated.get(name) for name in ("basis", "rounds")}, table)
    if type is None:
        return None
    kind, own = kind_of(type), {name: value for name, value in stated.items() if name not in Shared.model_fields}
    known = [*kind.options.model_fields, *Shared.model_fields]
    for name in [name for name in own if name not in known and kind.options.model_config["extra"] == "forbid"]:
        mistakes.add(f"{table}.{name}", f"{table}.{name} is not a key of {type}; {suggestion(name, known)}")
        del own[name]
    options = mistakes.validate(kind.options, written(own), table)
    if options is None or shared is None:
        return None
    if shared.basis not in (None, "grid") and assumed.channel.on_grid:
        text = f'{table}.basis = "{shared.basis}" is for paths between the bins: it needs a profile and OTFS sensing'
        mistakes.add_conflicts([Conflict((f"{table}.basis", "channel.model"), text)])
    if shared.rounds and not assumed.payload:
        mistakes.add_conflicts([Conflict((f"{table}.rounds", "payload"), f"{table}.rounds needs a [payload] table")])
    basis = "grid" if assumed.channel.on_grid else shared.basis or kind.basis
    digest = fingerprint(own | {name: getattr(options, name) for name in kind.options.model_fields})
    return DetectorSettings(label, type, basis, options, assumed, digest, shared.rounds)
