"""Rings of magnets: importing them, and their optics."""

import json
import os
import re
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _native, _peers
from ._errors import InputError, KickdriftWarning
from ._lattice import native_arguments, to_json
from ._optics_table import Optics, OpticsSource
from ._tracker import FileName, Lattice, Tracker

MISALIGNMENTS = ("shift_x", "shift_y", "shift_s", "rot_s_rad", "rot_x_rad", "rot_y_rad")
FOLLOWED = ("mean_x", "mean_y", "sigma_x", "sigma_y")
UNSAVED_OF_EDGE = (*MISALIGNMENTS, "rot_s_rad_no_frame", "rot_shift_anchor", "delta_taper")
OF_PARTICLE = ("mass0", "q0", "p0c", "chi", "charge_ratio", "mass_ratio")


def source_of(lattice: Lattice | Tracker, plugin_path: Any, turn: int | None) -> OpticsSource:
    if not isinstance(lattice, Tracker):
        text = to_json(lattice) if isinstance(lattice, Mapping) else None
        return OpticsSource(*native_arguments(lattice, text, plugin_path), turn or 0)
    if plugin_path:
        raise TypeError("give plugin_path to the Tracker itself")
    return lattice._optics_source(turn)


def optics(
    lattice: Lattice | Tracker,
    *,
    delta: float | None = None,
    fixed: Mapping[str, Any] | None = None,
    turn: int | None = None,
    plugin_path: FileName | Iterable[FileName] = (),
) -> Optics:
    """Finds the closed orbit, the tunes and the lattice functions, as `kickdrift optics` does.

    Args:
        lattice: A file, a dict, or a `Tracker` with all that `set` has changed in it.
        delta: The relative momentum offset at which dE is held. Without it the RF sets the
            momentum, if it has a bucket.
        fixed: Settings to make first, by the keys of `Tracker.set`.
        turn: The turn whose values the programs take. It is 0, or a tracker's present turn.
        plugin_path: Folders or files of plugins that are not installed.

    Returns:
        The figures and the table, as a dict.

    Raises:
        InputError: The lattice is wrong, or the ring has no stable orbit.
    """
    return source_of(lattice, plugin_path, turn).optics(fixed or {}, delta)


def _describe(line: Any, keep: list[str]) -> dict[str, Any]:
    """As line.to_dict, which fails on elements written in Python."""
    if missing := set(keep) - set(line.element_names):
        raise InputError(f"cannot keep {sorted(missing)}: the line has no such elements")
    elements: dict[str, Any] = {name: {"__class__": "Marker"} for name in keep}
    knobs = line.env._var_management_to_dict() if line.env._var_management else {}
    sources = " ".join(formula for _, formula in knobs.get("_var_manager", []))
    waiting = [*line.element_names, *re.findall(r"element_refs\['(.*?)'\]", sources)]
    while waiting:
        if (name := waiting.pop()) in elements or name not in line.element_dict:
            continue
        element = line.element_dict[name]
        # Xsuite cannot describe its grid, and the importer refuses one by its class alone.
        plain = hasattr(element, "to_dict") and type(element).__name__ != "SpaceCharge3D"
        elements[name] = element.to_dict() if plain else {"__class__": type(element).__name__}
        for key in {"knl", "ksl"} & elements[name].keys() if "order" in elements[name] else ():
            elements[name][key] = elements[name][key][: element.order + 1]  # as it is tracked
        if type(element).__name__ == "DipoleEdge":  # its own description leaves these out
            elements[name] |= {
                key: at for key in UNSAVED_OF_EDGE if (at := getattr(element, key, 0))
            }
        if any(getattr(element, f"update_{key}_on_track", False) for key in FOLLOWED):
            elements[name]["follows"] = 1
        waiting += [elements[name]["parent_name"]] if "parent_name" in elements[name] else []
    for name in keep:
        element = line.element_dict[name]
        if getattr(element, "isthick", False) and getattr(element, "length", 0):
            raise InputError(f'cannot keep "{name}", which has a length; keep only thin elements')
    particle = line.particle_ref
    return knobs | {
        "elements": elements,
        "element_names": list(line.element_names),
        "particle_ref": particle and {key: getattr(particle, key) for key in OF_PARTICLE},
        "config": dict(line.config),
        "_extra_config": line._extra_config,
        "energy_program": line.energy_program is not None,
    }


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _words(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def import_lattice(
    source: Any,
    *,
    line: str | None = None,
    drop: str | Iterable[str] = (),
    keep: str | Iterable[str] = (),
    particle: str | None = None,
    momentum: float | None = None,
) -> dict[str, Any]:
    """Makes a lattice from a ring of Xsuite, MAD-X or Accelerator Toolbox.

    Args:
        source: A file that `kickdrift import` reads, an xtrack `Line`, an `at.Lattice`, cpymad's
            `Madx` or `Sequence`, or a list of MAD-X files. The files of MAD-X, and AT's .mat and .m
            files, are read by their own packages, which may run them.
        line: The name of the line or sequence, if the source has several.
        drop: Classes of elements of which only the length is kept.
        keep: Thin elements of a `Line` that stay with your script. Each becomes a marker, at which
            tracking can stop.
        particle: A name such as "proton", in the place of the source's particle.
        momentum: The reference momentum in eV/c, in the place of the source's.

    Returns:
        The lattice, as a dict in plain JSON.
    """
    keep = _words(keep)
    if momentum == 0:
        raise InputError("momentum is 0; give a number in eV/c, such as 26e9")
    options = (tuple(_words(drop)), particle, momentum or 0)
    is_file = isinstance(source, str | os.PathLike)
    if keep and (is_file or _peers.is_at(source) or _peers.is_madx(source)):
        raise InputError("keep is for a Line; for a file, drop the element's class")
    file = os.fsencode(Path(source).absolute()) if is_file else b"line"
    if _peers.is_at(source):
        return _convert(_peers.describe_at(source, line), file, None, options)
    if _peers.is_madx(source):
        with _peers.open_sequence(source, line) as sequence:
            loaded = _peers.line_of(sequence)
            lattice = _convert(_line_text(loaded, []), file, None, options)
            _peers.take_madx_models(lattice, loaded, sequence)
        return lattice
    lattice = _convert(None if is_file else _line_text(source, keep), file, line or None, options)
    for name in keep:
        lattice["definitions"][name.replace("/", "_")]["stop"] = True
    return lattice


def _line_text(line: Any, keep: list[str]) -> str:
    return json.dumps(_describe(line, keep), default=_plain)


def _convert(
    text: str | None,
    file: bytes,
    line: str | None,
    options: tuple[tuple[str, ...], str | None, float],
) -> dict[str, Any]:
    said: list[str] = []
    try:
        made = _native.import_lattice(text, file, line, *options, said)
    except InputError as error:
        raise InputError(
            "".join(f"warning: {message}\n" for message in said) + str(error)
        ) from None
    for message in said:
        warnings.warn(message, KickdriftWarning, stacklevel=3)
    lattice: dict[str, Any] = json.loads(made)
    return lattice
