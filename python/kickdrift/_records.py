"""A monitor's records in memory, and those of a run file."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._plots.run import check_version
from ._results_file import reading

if TYPE_CHECKING:
    from xarray import Dataset, DataTree

Fields = list[tuple[str, int, str]]  # name, length or 0, and unit


class RecordList:
    """Grows by doubling and lends views, so that reading it after each turn copies no old rows."""

    def __init__(self, fields: Fields) -> None:
        layout = [(name, "f8", (length,) if length else ()) for name, length, _ in fields]
        self._delivered = np.dtype([("turn", "f8"), ("time", "f8"), *layout])
        self._rows = np.empty(0, [("turn", "i8"), ("time", "f8"), *layout])
        self._count = 0

    def extend(self, contents: bytearray) -> None:
        new = np.frombuffer(contents, self._delivered)
        end = self._count + len(new)
        if end == self._count:
            return
        if end > len(self._rows):
            room = np.empty(max(end, 2 * self._count), self._rows.dtype)
            room[: self._count] = self._rows[: self._count]
            self._rows = room
        self._rows[self._count : end] = new
        self._count = end

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_rows": self._rows[: self._count]}

    def lend(self) -> dict[str, NDArray[Any]]:
        rows = self._rows[: self._count]
        rows.flags.writeable = False
        return {name: rows[name] for name in rows.dtype.names or ()}


def _read_monitor(group: Any) -> "Dataset":
    import xarray

    longest = max((data.shape[1] for data in group.values() if data.ndim > 1), default=0)
    variables = {}
    for name, data in group.items():
        own = ["index" if length == longest else f"{name}_index" for length in data.shape[1:]]
        unit = data.attrs.get("unit")
        variables[name] = ["turn", *own], data[:], {"units": unit} if unit else {}
    coordinates = {name: variables.pop(name) for name in ("turn", "time")}
    return xarray.Dataset(variables, coordinates, dict(group.attrs))


def _read_tree(file: Any) -> "DataTree":
    import xarray

    nodes = {
        name + "_monitor" * (name == "losses"): _read_monitor(group)
        for name, group in file["monitors"].items()
    }
    nodes["losses"] = xarray.Dataset()
    for name, group in file.get("losses", {}).items():
        lost = {"lost": ("turn", group["count"][:])}
        nodes[f"losses/{name}"] = xarray.Dataset(lost, {"turn": group["turn"][:]})
    root = xarray.Dataset(attrs={**file.attrs, "lattice": file["lattice"].asstr()[()]})
    return xarray.DataTree.from_dict({"/": root} | nodes)


def read_run(file: str | os.PathLike[str]) -> "DataTree":
    """Reads a run file into memory, as `kickdrift run -o` or `Tracker.record_to` wrote it.

    Args:
        file: The run file, or a checkpoint of `kickdrift run`.

    Returns:
        An xarray `DataTree`. Each monitor has a group with its fields over `turn`, as in
            `run["moments/sigma_dt"]`, and `losses/ELEMENT` has the macroparticles `lost` in each
            turn. Its `attrs` say how the run ended, and hold the `lattice` as JSON text.
    """
    name, writers = os.fspath(file), "`kickdrift run -o` or of Tracker.record_to"
    with reading(name, "kickdrift run", "a run file", writers) as opened:
        if "members" in opened:
            raise InputError(f"{name}: it is the file of a scan; read it with read_scan")
        check_version(opened, name)
        return _read_tree(opened)
