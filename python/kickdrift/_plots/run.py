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
    member: int | None = None  # of an aperture; None for the first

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

    image: Array
    """The density, with a row for each dt and a column for each dE. Its sum is 1."""
    dt: Array
    """The centres of the image's rows, in s."""
    dE: Array
    """The centres of its columns, in eV."""
    frame: int
    """The frame that the image shows, counted from 1."""
    turns: Array
    """The turn of each frame."""
    measured: Array
    """The measured profiles, with a row for each frame. Each has the sum 1."""
    reconstructed: Array
    """The profiles that the image gives, in the same form."""
    discrepancy: Array
    """How far the two differ, at the start and after each iteration."""
    particles_seeded: int
    """The number of test particles that were started."""
    particles_kept: int
    """The number of them that the reconstruction uses."""
    dt_bin: float
    """The width of a cell, in s."""
    dE_bin: float
    """The height of a cell, in eV."""
    synchronous_dt: float
    """The arrival time of the synchronous particle, in s."""
    synchronous_phase: float
    """Its phase in a tomoscope's first RF system, in rad."""
    total_energy: float
    """The total energy of the reference, in eV."""
    intensity: float
    """The number of real particles in the bunch."""
    mean_dt: float
    """The bunch's mean arrival time, in s."""
    sigma_dt: float
    """Its rms length, in s."""
    mean_dE: float
    """Its mean energy offset, in eV."""
    sigma_dE: float
    """Its rms energy spread, in eV."""
    emittance_rms: float
    """Pi times `sigma_dt` times `sigma_dE`, in eV s."""
    emittance_90: float
    """The least area that holds 90% of the bunch, in eV s."""
    dp_over_p_rms: float
    """The rms spread of the relative momentum."""

    def __repr__(self) -> str:
        return (
            f"Reconstruction of frame {self.frame} of {len(self.turns)}, with an rms emittance of "
            f"{self.emittance_rms:.4g} eV s and a discrepancy of {self.discrepancy[-1]:.3g}"
        )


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
