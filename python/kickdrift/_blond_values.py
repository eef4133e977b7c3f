"""Reads the values that BLonD's objects hold, on the host or a GPU."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Item = dict[str, Any]
STAYS = 'keep it in the map, and hand over only the wake, with its RFStation and stop="rf_kick"'


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Sequence) else [value]


def fetch(array: Any) -> Any:
    return array.get() if hasattr(array, "get") else array


def beside(array: Any, values: NDArray[Any]) -> Any:
    """The values, on the device that holds the array."""
    return values if isinstance(array, np.ndarray) else sys.modules["cupy"].asarray(values)


def on_host(array: Any) -> NDArray[np.float64]:
    return np.asarray(fetch(array), dtype=np.float64)


def is_a(thing: Any, name: str) -> bool:
    """Subclasses are left out, since they may compute something else."""
    return type(thing).__name__ == name and type(thing).__module__.startswith("blond.")


def program(by_turn: Any, first: int = 0) -> Any:
    """A value for each turn from `first` on, without the points inside flat stretches."""
    values = on_host(by_turn).ravel()
    changes = np.flatnonzero(np.diff(values))
    if len(changes) == 0:
        return float(values[0])
    turns = np.union1d(changes, changes + 1)
    return {"turn": (first + turns).tolist(), "value": values[turns].tolist()}


def numbered(kind: str, index: int) -> str:
    return f"{kind}_{index + 1}" if index else kind


def named(elements: Iterable[Item]) -> dict[str, Item]:
    counts, found = Counter[str](), {}
    for element in elements:
        kind = element["type"]
        name = numbered(kind, counts[kind])
        counts[kind] += 1
        found[name] = {"type": kind, "name": name} | element
    return found
