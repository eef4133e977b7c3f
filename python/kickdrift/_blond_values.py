"""Reads the values that BLonD's objects hold, on the host or a GPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Item = dict[str, Any]


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Sequence) else [value]


def fetch(array: Any) -> Any:
    return array.get() if hasattr(array, "get") else array


def on_host(array: Any) -> NDArray[np.float64]:
    return np.asarray(fetch(array), dtype=np.float64)


def is_a(thing: Any, name: str) -> bool:
    """Subclasses are left out, since they may compute something else."""
    return type(thing).__name__ == name and type(thing).__module__.startswith("blond.")


def program(by_turn: Any) -> Any:
    """A value for each turn, without the points inside flat stretches."""
    values = on_host(by_turn).ravel()
    changes = np.flatnonzero(np.diff(values))
    if len(changes) == 0:
        return float(values[0])
    turns = np.union1d(changes, changes + 1)
    return {"turn": turns.tolist(), "value": values[turns].tolist()}
