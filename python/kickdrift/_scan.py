"""A whole ensemble in one call, and its file."""

import os
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from ._ensemble import Ensemble, Progress
from ._errors import InputError
from ._labels import label_scan
from ._members import Members
from ._plots import scan as scan_file
from ._results_file import reading
from ._tracker import FileName, Lattice, whole_turns

if TYPE_CHECKING:
    from xarray import DataTree


class Sweep(Ensemble):
    """One that is tracked once, and frees each beam at its end."""

    _discards_beams = True

    def __init__(
        self,
        lattice: Lattice,
        members: Members,
        turns: int | None = None,
        until: float | None = None,
        **options: Any,
    ) -> None:
        if turns is not None and until is not None:
            raise TypeError("give either turns or until")
        self._until = until
        if turns is not None:
            options["fixed"] = {**(options.get("fixed") or {}), "turns": whole_turns(turns)}
        super().__init__(lattice, members, **options)


def scan(
    lattice: Lattice,
    members: Members,
    *,
    turns: int | None = None,
    until: float | None = None,
    output: FileName | None = None,
    progress: Progress | bool | None = None,
    **options: Any,
) -> "DataTree":
    """Tracks a whole run for each member, and labels the results by the keys that were varied.

    Args:
        lattice: The name of a file, or a dict.
        members: A dict of keys and their lists of values, which makes a grid, or a table as for an
            `Ensemble`.
        turns: The turns of each run. By default they are the lattice's.
        until: A time (s) that sets each member's turns by its own ring's clock.
        output: The name of a scan file to write as well.
        progress: True shows a bar. A function gets the share that is done, and stops the scan by
            returning False.
        **options: Those of an `Ensemble`, such as `fixed` and `device`.

    Returns:
        An xarray `DataTree`. Its group `summary` has the figures of each beam at its end, each
            monitor has a group with its records, and `losses/ELEMENT` has the losses by turn.
    """
    sweep = Sweep(lattice, members, turns, until, **options)
    with nullcontext() if output is None else sweep.record_to(output):
        sweep.track(progress=progress)
    return sweep.results()


def read_scan(file: FileName) -> "DataTree":
    """Reads a scan file into the form that `scan` returns.

    Args:
        file: A file of `kickdrift scan -o`, of `scan` or of `Ensemble.record_to`.
    """
    name, writers = os.fspath(file), "`kickdrift scan -o` or of scan(output=...)"
    with reading(name, "kickdrift run", "a scan file", writers) as opened:
        if "members" not in opened:
            raise InputError(f"{name}: not a scan file, but that of one run; read it with read_run")
        return label_scan(scan_file.read_scan(opened, name))
