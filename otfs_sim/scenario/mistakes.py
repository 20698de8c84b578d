"""Gathers all that is wrong with a scenario, so that one message can report it."""

from collections.abc import Iterable
from typing import Any

from otfs_sim.link.section import Conflict
from receiver.errors import InputError
from receiver.settings import Model, validate


class Mistakes:
    """Each mistake is kept once, however many sweep points make it."""

    def __init__(self) -> None:
        self._by_key: dict[str, str] = {}
        self._conflicts: dict[tuple[str, ...], str] = {}
        self._distrusted: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._by_key or self._conflicts)

    def add(self, key: str, text: str) -> None:
        self._by_key.setdefault(key, text)
        self.distrust(key)

    def distrust(self, key: str) -> None:
        """Report no conflicts with this key: its stated value was refused, and it now holds its default."""
        self._distrusted.add(key)

    def add_conflicts(self, conflicts: Iterable[Conflict]) -> None:
        for keys, text in conflicts:
            if not any(f"{bad}.".startswith(f"{key}.") for bad in self._distrusted for key in keys):
                self._conflicts.setdefault(keys, text)

    def report(self, source: str) -> None:
        """Raises InputError if there are any."""
        lines = [*dict.fromkeys([*self._by_key.values(), *self._conflicts.values()])]
        if len(lines) == 1:
            raise InputError(f"{source}: {lines[0]}")
        if lines:
            raise InputError(f"{source} has {len(lines)} mistakes:" + "".join(f"\n  - {line}" for line in lines))

    def validate(self, model: type[Model], stated: dict[str, Any], table: str) -> Model | None:
        """The table built from its acceptable keys, so that checking can go on; None if there is no such table."""
        values = dict(stated)
        while isinstance(result := validate(model, values, f"{table}."), dict):
            dropped = stated.keys() - values.keys()
            for name, text in result.items():
                if name or not any(key in text for key in dropped):
                    self.add(f"{table}.{name}".removesuffix("."), text)
            if not result.keys() <= values.keys():
                return None
            values = {name: value for name, value in values.items() if name not in result}
        return result
