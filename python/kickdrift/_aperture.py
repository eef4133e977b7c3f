"""The dynamic aperture, the momentum acceptance and the frequency map of a ring."""

import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._ensemble import Progress
from ._errors import InputError, warn
from ._labels import label_members, unlabel_members
from ._members import Members, read_members, spell_settings
from ._optics import source_of
from ._plots import aperture as aperture_file
from ._plots.aperture import Aperture, Result
from ._plots.scan import Key, is_table, read_values
from ._progress import progress_bar
from ._results_file import reading
from ._tracker import FileName, Lattice, Tracker, check_options, whole_turns

if TYPE_CHECKING:
    from xarray import Dataset


def dynamic_aperture(
    lattice: Lattice | Tracker,
    members: Members | None = None,
    *,
    turns: int | None = None,
    fixed: Mapping[str, Any] | None = None,
    angles: int = 19,
    steps: int = 64,
    reach: float | None = None,
    emittance: float | tuple[float, float] | None = None,
    at: str | None = None,
    frequency_map: bool = False,
    progress: Progress | bool | None = None,
    device: str = "auto",
    threads: int | None = None,
    plugin_path: FileName | Iterable[FileName] = (),
) -> "Dataset":
    """Finds the amplitudes and momenta at which particles survive, as `kickdrift dynamic-aperture`
    does. The other options are those of a `Tracker`.

    Args:
        lattice: A file, a dict, or a `Tracker` with all that `set` has changed in it. Its beam is
            not used, and the particles start in turn 0.
        members: The keys to vary and their values, as for an `Ensemble`. The key "delta" is the
            relative momentum at which the rays start.
        turns: How long particles must survive. The default is the lattice's "turns", or 1,000.
        fixed: Settings that all members share.
        angles: The number of rays, from +x over +y to -x.
        steps: The number of particles on each ray.
        reach: The amplitude of the last of them. The default is a little beyond the aperture.
        emittance: One normalised rms emittance in m, or one for each plane. Amplitudes are then in
            beam sizes, and otherwise in m.
        at: A pattern for the names of the elements at which the momentum acceptance is found.
        frequency_map: Whether to find each particle's tunes, and how they drift.
        progress: True for a bar, or a function that gets the share that is done.

    Returns:
        The results, labelled by the varied keys.
    """
    check_options("double", threads)
    x, y = np.broadcast_to(0 if emittance is None else emittance, 2)
    if 0 in (angles, steps, reach) or (emittance is not None and x == 0):
        raise InputError("angles, steps, reach and emittance cannot be 0; leave it out")
    axes, shared = ([], {}) if members is None else read_members(members)
    settings = {**(fixed or {}), **shared} | (
        {} if turns is None else {"turns": whole_turns(turns)}
    )
    if "delta" in settings:
        axes += read_members({"delta": [settings.pop("delta")]})[0]
    source = source_of(lattice, plugin_path, 0)
    with progress_bar(0, None) if progress is True else nullcontext(progress or None) as show:
        listed, arrays, places, warnings, finished = _native.aperture(
            source.text,
            source.file,
            source.plugin_path,
            spell_settings(settings),
            axes,
            device,
            threads or 0,
            (angles, steps, reach or 0, x, y, at, frequency_map),
            show,
        )
    for warning in warnings:
        warn(warning)
    keys = [Key(key, axis, read_values(values)) for key, axis, values in listed]
    results = {
        name: Result(np.frombuffer(data).reshape(*dict(shape).values()), unit, list(dict(shape)))
        for name, unit, shape, data in arrays
    }
    ending = "finished" if finished else "stopped"
    return label_aperture(Aperture("aperture", keys, is_table(keys), results, places, ending))


def read_aperture(file: FileName) -> "Dataset":
    """Reads the file of `kickdrift dynamic-aperture -o`, as `dynamic_aperture` returns it."""
    name, writers = os.fspath(file), "`kickdrift dynamic-aperture -o`"
    with reading(name, "kickdrift aperture", "the file of an aperture", writers) as opened:
        return label_aperture(aperture_file.read_aperture(opened, name))


def label_aperture(found: Aperture) -> "Dataset":
    import xarray

    dimensions, coordinates = label_members(found.scan)
    variables = {}
    for name, (values, unit, axes) in found.results.items():
        about = {"units": unit} if unit else {}
        if axes[0] == "member":
            shaped = values.reshape((*found.scan.shape, *values.shape[1:]))
            variables[name] = [*dimensions, *axes[1:]], shaped, about
        else:
            coordinates[name] = axes, values, about
    coordinates |= {"place": found.places, "side": ["low", "high"]}
    return xarray.Dataset(variables, coordinates, {"ending": found.ending})


def unlabel_aperture(labelled: "Dataset") -> Aperture:
    """Also of some members that were selected from it."""
    if not {"aperture", "survived", "acceptance", "member", "s"} <= labelled.variables.keys():
        raise InputError("give the whole result of kickdrift.scan or kickdrift.dynamic_aperture")
    members, results = labelled["member"], {}
    for name in [*map(str, labelled.data_vars), "angle", "s"]:
        data, unit = labelled[name], labelled[name].attrs.get("units", "")
        own = [str(axis) for axis in data.dims if axis not in members.dims]
        if name in labelled.coords:
            results[name] = Result(data.values, unit, own)
        else:
            values = data.transpose(*members.dims, ...).values
            shape = members.size, *values.shape[members.ndim :]
            results[name] = Result(values.reshape(shape), unit, ["member", *own])
    keys, ending = unlabel_members(labelled), labelled.attrs.get("ending", "finished")
    places = list(labelled["place"].values)
    return Aperture("aperture", keys, members.dims == ("member",), results, places, ending)
