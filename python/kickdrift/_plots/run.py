"""What the panels draw from: the records of a run, in a file or in memory."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FORMAT_VERSION = 1


class PlotError(ValueError):
    """The file or the request is wrong."""


class Choice(NamedTuple):
    turn: int | None = None  # None for the last
    bunch: int | None = None  # None for all

    def row(self, turns: Array) -> int:
        return len(turns) - 1 if self.turn is None else int(np.abs(turns - self.turn).argmin())

    def among(self, bunches: int) -> list[int]:
        if self.bunch is not None and not 0 <= self.bunch < bunches:
            raise PlotError(f"there is no bunch {self.bunch}; give 0 to {bunches - 1}")
        return list(range(bunches)) if self.bunch is None else [self.bunch]


@dataclass
class Monitor:
    name: str
    turns: Array
    fields: dict[str, Any]  # arrays, or HDF5 datasets, which may be too large to read whole
    units: dict[str, str]


@dataclass
class Run:
    name: str
    particles: int | None
    turns: int
    monitors: list[Monitor]
    losses: dict[str, tuple[Array, Array]] | None  # turns and counts by element; None if unknown


def read_run(file: Any, name: str) -> Run:
    """The result is valid while the file is open."""
    if file.attrs["format_version"] > FORMAT_VERSION:
        raise PlotError(f"{name}: a later Kickdrift wrote it; plot it with that one")
    monitors = []
    for key, group in file["monitors"].items():
        fields = {field: group[field] for field in group if field not in ("turn", "time")}
        units = {field: data.attrs["unit"] for field, data in fields.items()}
        monitors.append(Monitor(key, group["turn"][:], fields, units))
    losses = None
    if "losses" in file:
        losses = {key: (of["turn"][:], of["count"][:]) for key, of in file["losses"].items()}
    return Run(name, int(file.attrs["particles"]), int(file.attrs["turns"]), monitors, losses)
