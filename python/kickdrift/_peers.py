"""Rings that only their own packages can read: Accelerator Toolbox's and MAD-X's."""

import gzip
import importlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from ._errors import InputError

AT_SUFFIXES = (".mat", ".m")
MADX_SUFFIXES = (".madx", ".mad", ".seq", ".str")
MADX_BENDS = ("sbend", "rbend")
WITH_FIELD_ERRORS = ("multipole", "quadrupole", "sextupole", "octupole", *MADX_BENDS)
# xtrack's loader passes over these.
UNREAD = ("ktap", "h1", "h2", "kill_ent_fringe", "kill_exi_fringe", "chkick", "cvkick", "sinkick")
ALIGNMENT = {"dx": "shift_x", "dy": "shift_y", "ds": "shift_s", "dtheta": "yaw", "dphi": "pitch",
             "dpsi": "roll_error"}  # fmt: skip


def _suffix(source: Any) -> str:
    is_file = isinstance(source, str | os.PathLike)
    return Path(os.fsdecode(source).lower().removesuffix(".gz")).suffix if is_file else ""


def _comes_from(source: Any, package: str) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(source).__mro__)


def is_at(source: Any) -> bool:
    return _suffix(source) in AT_SUFFIXES or _comes_from(source, "at")


def is_madx(source: Any) -> bool:
    files = source if isinstance(source, list | tuple) and source else [source]
    return _comes_from(source, "cpymad") or all(_suffix(file) in MADX_SUFFIXES for file in files)


def _need(module: str, package: str, subject: Any) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{subject}: it is read by a package that is missing ({error}); pip install {package}"
        ) from None


def _unpacked(file: Any, folder: str) -> Path:
    path = Path(os.fsdecode(file)).absolute()
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            if path.suffix != ".gz":
                return path
            with Path(folder, path.stem).open("wb") as copy:
                shutil.copyfileobj(stream, copy)
    except (OSError, EOFError) as error:
        raise InputError(f"{file}: cannot read it: {error}") from None
    return Path(folder, path.stem)


def describe_at(source: Any, variable: str | None) -> str:
    """An at.Lattice, or a file of one, in AT's own JSON."""
    at = _need("at", "accelerator-toolbox", source if _suffix(source) else "the ring")
    with tempfile.TemporaryDirectory() as folder:
        if _suffix(source):
            file = _unpacked(source, folder)
            try:
                source = at.load_lattice(str(file), **({"use": variable} if variable else {}))
            except Exception as error:
                raise InputError(f"{source}: AT cannot load it: {error}") from error
        elif variable:
            raise InputError("an at.Lattice has one ring only; leave out line")
        source.save(str(Path(folder, "saved.json")), compact=True)
        return Path(folder, "saved.json").read_text()


def _choose_sequence(madx: Any, name: str | None) -> Any:
    names = list(madx.sequence)
    used = [each for each in names if madx.sequence[each].is_expanded]
    choices = [name.lower()] if name else used or names
    if len(choices) != 1 or choices[0] not in names:
        raise InputError(
            f"choose one of MAD-X's sequences with line: {', '.join(names)}"
            if names
            else "MAD-X has no sequence; define one, or USE a line"
        )
    sequence = madx.sequence[choices[0]]
    if not sequence.is_expanded:  # a second USE would clear its errors
        madx.input("beam;")
        sequence.use()
    return sequence


@contextmanager
def open_sequence(source: Any, name: str | None) -> Iterator[Any]:
    """A cpymad Sequence in use: that one, or one of a Madx, or of files that a new one runs."""
    if _comes_from(source, "cpymad"):
        is_whole = hasattr(source, "sequence")
        yield _choose_sequence(*((source, name) if is_whole else (source._madx, source.name)))
        return
    files = source if isinstance(source, list | tuple) else [source]
    madx = _need("cpymad.madx", "cpymad xsuite", files[0]).Madx(stdout=False)
    with madx, tempfile.TemporaryDirectory() as folder:
        try:
            for file in files:
                with madx.chdir(str(Path(file).absolute().parent)):
                    madx.call(str(_unpacked(file, folder)))
            sequence = _choose_sequence(madx, name)
        except RuntimeError:
            raise InputError(
                f"{files[-1]}: MAD-X has stopped; run it there to see why, and take out any STOP "
                "or EXIT"
            ) from None
        yield sequence


def _refuse_unread(element: Any) -> None:
    kind = element.base_type.name
    unread = [*UNREAD, *(["k1s"] if kind in MADX_BENDS else [])]
    given = [key.upper() for key in unread if element.get(key)]
    errors = element.field_errors
    if errors and kind not in WITH_FIELD_ERRORS and any([*errors.dkn, *errors.dks]):
        given.append("field errors")
    if given:
        raise InputError(
            f'cannot import "{element.name}" ({kind}), which has {given[0]}; take that out of the '
            "sequence"
        )


def line_of(sequence: Any) -> Any:
    """The xtrack Line, with its knobs, apertures and field errors."""
    xtrack = _need("xtrack", "xsuite", f"the sequence {sequence.name}")
    for element in sequence.expanded_elements:
        _refuse_unread(element)
    beam = sequence.beam
    try:
        line = xtrack.Line.from_madx_sequence(
            sequence,
            deferred_expressions=True,
            install_apertures=beam.bv == 1,
            enable_field_errors=True,
            enable_align_errors=False,
            with_progress=False,
        )
    except (ValueError, NotImplementedError) as error:
        raise InputError(f"{sequence.name}: xtrack cannot load it: {error}") from error
    if (beam.particle, beam.energy) != ("positron", 1):  # MAD-X's own, where no BEAM is given
        line.particle_ref = xtrack.Particles(
            mass0=beam.mass * 1e9, q0=beam.charge, p0c=beam.pc * 1e9
        )
    return line


def _main_part(definition: Any) -> dict[str, Any]:
    parts = definition if isinstance(definition, list) else [definition]
    main: dict[str, Any] = next((part for part in parts if "name" in part), parts[0])
    return main


def _misalign(definitions: dict[str, Any], names: list[str], sequence: Any) -> None:
    """xtrack's loader knows only DX and DY, and takes DPSI for a tilt."""
    copies: dict[str, list[dict[str, Any]]] = {}
    for name in reversed(names):
        copies.setdefault(name.partition(":")[0], []).append(_main_part(definitions[name]))
    for element in sequence.expanded_elements:
        own, aperture = ((copies.get(element.name + end) or [{}]).pop() for end in ("", "_aper"))
        errors = element.align_errors
        moves = {ours: getattr(errors, key, 0) for key, ours in ALIGNMENT.items()}
        if errors and any(moves.values()) and (not own or sequence.beam.bv != 1):
            raise InputError(f'cannot misalign "{element.name}"; take its errors out')
        if own.get("type") not in ("straight", "marker"):
            own |= {key: move for key, move in moves.items() if move}
        across = {
            "shift_x": moves["shift_x"] + getattr(errors, "arex", 0),
            "shift_y": moves["shift_y"] + getattr(errors, "arey", 0),
            "roll": moves["roll_error"],
        }
        for key, move in across.items():
            if move:
                old = aperture.get(key, 0)
                aperture[key] = f"({old}) + {move!r}" if isinstance(old, str) else old + move


def _add_second_order(definitions: dict[str, Any], element: Any) -> None:
    """xtrack's loader leaves these terms of a MATRIX out."""
    terms = {(i, j, k): element[f"tm{i}{j}{k}"] for i, j, k in product(range(1, 7), repeat=3)}
    for (i, j, k), term in terms.items():
        if abs(term - terms[i, k, j]) > 1e-9 * abs(term):
            raise InputError(
                f'cannot import "{element.name}" (matrix), whose TM{i}{j}{k} and TM{i}{k}{j} '
                "differ; give each of them half of that term"
            )
    for name, definition in definitions.items():
        if name.partition(":")[0] == element.name and any(terms.values()):
            _main_part(definition)["second_order"] = list(terms.values())


def take_madx_models(lattice: dict[str, Any], line: Any, sequence: Any) -> None:
    """Gives the lattice of that Line MAD-X's edges and misalignments, and enough kicks."""
    for part in map(_main_part, lattice["definitions"].values()):
        part.pop("kicks", None)
        if part["type"] in ("sextupole", "octupole"):
            part["integrator"] = "yoshida4"
        if part["type"] == "quadrupole" and ("normal" in part or "skew" in part):
            part["integrator"] = "yoshida6"
        for end in ("entry", "exit") if part["type"] == "bend" else ():
            part.setdefault(end, {}).pop("fringe_angle", None)
            part[end]["model"] = "madx"
    matrices = {e.name: e for e in sequence.expanded_elements if e.base_type.name == "matrix"}
    for element in matrices.values():
        _add_second_order(lattice["definitions"], element)
    _misalign(lattice["definitions"], list(line.element_names), sequence)
