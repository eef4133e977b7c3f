"""The results of many members, from a scan file or from memory. Members are the first axis."""

import contextlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .run import Array, Monitor, check_version


class Key(NamedTuple):
    name: str
    axis: int
    values: Array  # for each row of the axis: numbers, or else texts


@dataclass
class Scan:
    name: str
    keys: list[Key]
    is_table: bool  # rather than a grid
    monitors: list[Monitor]  # their turns are -1 where a member has no record; "time" is a field
    figures: dict[str, tuple[Array, str]]  # with their units
    losses: dict[str, tuple[Array, Array]]  # turns and counts by element, padded with -1 and 0
    ending: str

    @property
    def shape(self) -> tuple[int, ...]:
        rows = {key.axis: len(key.values) for key in self.keys}
        return tuple(rows[axis] for axis in sorted(rows))

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def of_members(self, key: Key) -> Array:
        """The key's value in each member."""
        along = [-1 if axis == key.axis else 1 for axis in range(len(self.shape))]
        return np.broadcast_to(key.values.reshape(along), self.shape).ravel()


def read_values(texts: Sequence[str]) -> Array:
    """From the texts that `--set` takes."""
    values: list[Any] = list(texts)
    for index, text in enumerate(texts):
        with contextlib.suppress(ValueError, RecursionError):
            values[index] = json.loads(text, parse_constant=str)
    if all(type(value) in (int, float) for value in values):
        return np.array(values, float)
    pairs = zip(values, texts, strict=True)
    return np.array([value if isinstance(value, str) else text for value, text in pairs], object)


def in_columns(group: Any) -> list[tuple[str, Any]]:
    return sorted(group.items(), key=lambda item: int(item[1].attrs["column"]))


def read_keys(members: Any) -> list[Key]:
    shape, keys = np.atleast_1d(members.attrs.get("shape", [])).tolist(), []
    for key, data in in_columns(members):
        axis = int(data.attrs["axis"])
        stride = math.prod(shape[axis + 1 :])
        rows = slice(0, stride * shape[axis], stride)
        values = data[rows] if data.dtype.kind == "f" else read_values(data.asstr()[rows])
        keys.append(Key(key, axis, values))
    return keys


def is_table(keys: list[Key]) -> bool:
    return len(keys) > 1 and all(key.axis == 0 for key in keys)


def read_scan(file: Any, name: str) -> Scan:
    """The monitors' fields are valid while the file is open."""
    check_version(file, name)
    keys = read_keys(file["members"])
    monitors = []
    for key, group in file["monitors"].items():
        fields = {field: group[field] for field in group if field != "turn"}
        units = {field: data.attrs["unit"] for field, data in fields.items()}
        monitors.append(Monitor(key, group["turn"][:], fields, units))
    figures = {key: (of[:], of.attrs["unit"]) for key, of in in_columns(file.get("summary", {}))}
    losses = {key: (of["turn"][:], of["count"][:]) for key, of in file.get("losses", {}).items()}
    return Scan(
        name, keys, is_table(keys), monitors, figures, losses, str(file.attrs.get("ending"))
    )
