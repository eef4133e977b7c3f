"""What the panels draw from: the records of a run or a reconstruction, in a file or in memory."""

import dataclasses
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


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """A bunch's phase space, found from its profiles. Figures that are not known are NaN."""

    image: Array  # [time, energy], of sum 1
    dt: Array  # s, the centres of its rows
    dE: Array  # eV, and of its columns
    frame: int  # of the image, from 1
    turns: Array  # of the frames
    measured: Array  # [frame, time]; each profile has the sum 1
    reconstructed: Array
    discrepancy: Array  # at the start, and after each iteration
    particles_seeded: int
    particles_kept: int
    dt_bin: float  # s
    dE_bin: float  # eV
    synchronous_dt: float  # s
    synchronous_phase: float  # rad
    total_energy: float  # eV
    intensity: float  # real particles
    mean_dt: float  # s
    sigma_dt: float
    mean_dE: float  # eV
    sigma_dE: float
    emittance_rms: float  # eV s
    emittance_90: float
    dp_over_p_rms: float


def check_version(file: Any, name: str) -> None:
    if file.attrs["format_version"] > FORMAT_VERSION:
        raise PlotError(f"{name}: a later Kickdrift wrote it; read it with that one")


def read_reconstruction(file: Any, name: str) -> Reconstruction:
    check_version(file, name)
    keys = [member.name for member in dataclasses.fields(Reconstruction)]
    return Reconstruction(**{key: file[key][:] if key in file else file.attrs[key] for key in keys})


def read_run(file: Any, name: str) -> Run:
    """The result is valid while the file is open."""
    check_version(file, name)
    monitors = []
    for key, group in file["monitors"].items():
        fields = {field: group[field] for field in group if field not in ("turn", "time")}
        units = {field: data.attrs["unit"] for field, data in fields.items()}
        monitors.append(Monitor(key, group["turn"][:], fields, units))
    losses = None
    if "losses" in file:
        losses = {key: (of["turn"][:], of["count"][:]) for key, of in file["losses"].items()}
    return Run(name, int(file.attrs["particles"]), int(file.attrs["turns"]), monitors, losses)
