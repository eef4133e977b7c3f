"""The optics of a lattice under some settings."""

import math
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._display import Card, Shown, counted, listed
from ._errors import KickdriftWarning, warn
from ._members import spell, spell_settings

if TYPE_CHECKING:
    from pandas import DataFrame


class Optics(Shown, dict[str, Any]):
    """What `kickdrift optics` finds, as a dict.

    A figure of the ring, such as `optics["tune_x"]`, is a number, and NaN if the ring lacks it.
    A column, such as `optics["beta_x"]`, is an array with an item before each element and one at
    the end. `optics["name"]` lists the names of those rows.
    """

    def _columns(self) -> dict[str, Any]:
        return {key: value for key, value in self.items() if isinstance(value, np.ndarray)}

    def to_pandas(self) -> "DataFrame":
        """Returns the columns as a data frame, whose rows go by the elements' names."""
        import pandas

        return pandas.DataFrame(self._columns(), pandas.Index(self["name"], name="name"))

    def _card(self) -> Card:
        rows = [(key, of) for key, of in self.items() if isinstance(of, float) and of == of]
        title = f"Optics with {counted(len(self.get('name', ())), 'row')}"
        return Card(title, [*rows, ("columns", listed(self._columns()))])


class OpticsSource:
    def __init__(self, text: str | None, file: bytes, plugin_path: bytes, turn: int) -> None:
        self.text, self.file, self.plugin_path, self.turn = text, file, plugin_path, turn
        self._plugins = _native.load_plugins(plugin_path)

    def solve(self, settings: Mapping[str, Any], delta: float | None) -> tuple[Optics, list[str]]:
        """With its warnings. Threads may call it at once, and then work side by side."""
        figures, names, columns, doubts = _native.optics(
            self.text,
            self.file,
            self._plugins,
            b"".join(text + b"\0" for text in spell_settings(settings)),
            self.turn,
            math.nan if delta is None else delta,
        )
        arrays = {key: np.frombuffer(data) for key, data in columns.items()}
        return Optics({**figures, "name": names, **arrays}), doubts

    def optics(self, settings: Mapping[str, Any], delta: float | None) -> Optics:
        found, doubts = self.solve(settings, delta)
        for text in doubts:
            warn(text)
        return found

    def numbers(self, settings: Mapping[str, Any], keys: list[str]) -> list[float]:
        """The values of these keys, once the settings are made."""
        with warnings.catch_warnings(action="ignore", category=KickdriftWarning):
            tracker = _native.Tracker(self.text, self.file, self.plugin_path, False, "cpu", 1, True)
            for key, value in settings.items():
                tracker.set(key, spell(key, value).decode())
        return [tracker.get_number(key, self.turn) for key in keys]
