"""A whole ensemble in one call, and its file."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._ensemble import Ensemble, Progress
from ._errors import InputError
from ._labels import label_scan
from ._members import Members
from ._plots import scan as scan_file
from ._plots.run import PlotError
from ._tracker import FileName, Lattice, whole_turns

if TYPE_CHECKING:
    from xarray import DataTree


class Sweep(Ensemble):
    """One that is tracked once, and frees each beam at its end."""

    _discards_beams = True

    def __init__(
        self, lattice: Lattice, members: Members, turns: int | None = None, **options: Any
    ) -> None:
        if turns is not None:
            options["fixed"] = {**(options.get("fixed") or {}), "turns": whole_turns(turns)}
        super().__init__(lattice, members, **options)


def scan(
    lattice: Lattice,
    members: Members,
    *,
    turns: int | None = None,
    output: FileName | None = None,
    progress: Progress | bool | None = None,
    **options: Any,
) -> "DataTree":
    """Runs the lattice once for each member, and returns the results labelled by the keys: a group
    for each monitor, "summary" and "losses".

    `members` and the options are those of an Ensemble. `output` names a scan file to write.
    """
    sweep = Sweep(lattice, members, turns, **options)
    with nullcontext() if output is None else sweep.record_to(output):
        sweep.track(progress=progress)
    return sweep.results()


def read_scan(file: FileName) -> "DataTree":
    """Reads the file of `kickdrift scan -o`, into the form that `scan` returns."""
    from ._plots.opening import open_to_read

    name, cure = os.fspath(file), "name the file of `kickdrift scan -o` or of scan(output=...)"
    if not Path(name).exists():
        raise InputError(f"{name}: no such file")
    try:
        with open_to_read(name) as opened:
            if opened.attrs.get("format") != "kickdrift run" or "members" not in opened:
                raise InputError(f"{name}: not a scan file; {cure}")
            return label_scan(scan_file.read_scan(opened, name))
    except PlotError as failure:
        raise InputError(str(failure)) from None
    except (OSError, KeyError) as failure:
        raise InputError(f"{name}: cannot read it as a scan file ({failure}); {cure}") from None
