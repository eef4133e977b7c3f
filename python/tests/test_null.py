"""Each function in the C headers is called with NULL for each of its pointers in turn."""

import ctypes
import re
from pathlib import Path

import pytest

import kickdrift

ROOT = Path(__file__).parents[2]
HEADERS = "".join(
    (ROOT / "include/kickdrift" / name).read_text()
    for name in ("kickdrift.h", "formats.h", "ensemble.h", "aperture.h", "tomography.h")
)
PROTOTYPES = re.findall(
    r"^(?!typedef)([\w ]+?[ *]+)(kd_\w+)\(([^;{]*?)\);",
    re.sub(r"/\*.*?\*/", "", HEADERS, flags=re.DOTALL),
    re.MULTILINE,
)
OPTIONAL = {"path", "preface", "options", "ensemble_options", "user"}
ALSO_OPTIONAL = {
    ("kd_aperture_new", "members"),
    ("kd_lattice_parse", "file"),
    ("kd_shot_new", "name"),
    ("kd_run_file_finish", "reason"),
    ("kd_scan_file_finish", "reason"),
}


class Position(ctypes.Structure):
    _fields_ = (("turn", ctypes.c_int64), ("element", ctypes.c_int64))


def load_library():
    assert kickdrift.Tracker  # which has loaded it
    return ctypes.CDLL(re.findall(r"/.*libkickdrift\.so.*", Path("/proc/self/maps").read_text())[0])


def make(function, *arguments):
    function.restype = ctypes.c_void_p
    made = function(*arguments, None)
    assert made
    return ctypes.c_void_p(made)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    library = load_library()
    registry = make(library.kd_registry_new, None)
    lattice = make(library.kd_lattice_load, bytes(ROOT / "lattices/fodo_ring.json"))
    tracker = make(library.kd_tracker_new, lattice, registry, 0)
    library.kd_tracker_new_beam(tracker, ctypes.c_int64(4), None)
    shot = make(library.kd_shot_load, bytes(ROOT / "lattices/hollow_bunch.dat"))
    members = make(library.kd_members_new)
    library.kd_members_vary(members, b"beam.particles", b"1,2", None)
    ensemble = make(library.kd_ensemble_new, lattice, members, registry, None)
    scan_file = bytes(tmp_path_factory.mktemp("null") / "scan.h5")
    return {
        "kd_members": members,
        "kd_aperture": make(library.kd_aperture_new, lattice, None, registry, None, None),
        "kd_ensemble": ensemble,
        "kd_scan_file": make(library.kd_scan_file_new, ensemble, scan_file),
        "kd_registry": registry,
        "kd_lattice": lattice,
        "kd_tracker": tracker,
        "kd_optics": make(library.kd_optics_new, lattice, registry, ctypes.c_double(0)),
        "kd_shot": shot,
        "kd_tomograph": make(library.kd_tomograph_new, shot, registry, None),
        "kd_storage": make(library.kd_storage_new_pinned, b"cpu", ctypes.c_size_t(8)),
    }


def plain_value(declaration, objects):
    kind = re.findall(r"\w+", declaration.replace("const ", ""))[0]
    if kind.endswith("_callback"):
        return None
    if "*" not in declaration:
        return {"kd_position": Position(), "double": ctypes.c_double(1)}.get(
            kind, ctypes.c_int64(1)
        )
    text = b"dt" if kind == "char" and declaration.count("*") == 1 else b""
    return objects.get(kind) or ctypes.create_string_buffer(text, 4096)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [pytest.param(*each[1:], id=each[1]) for each in PROTOTYPES if "*" in each[2]],
)
def test_null_is_refused_by_name(name, parameters, objects, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library = load_library()
    library.kd_error_get_message.restype = ctypes.c_char_p
    declarations = parameters.split(",")
    reports = "kd_error **" in declarations[-1]
    declarations = declarations[:-1] if reports else declarations
    for index, declaration in enumerate(declarations):
        if "*" not in declaration:
            continue
        arguments = [
            None if k == index else plain_value(each, objects)
            for k, each in enumerate(declarations)
        ]
        error = ctypes.c_void_p()
        library[name](*arguments, *([ctypes.byref(error)] if reports else []))
        argument = declaration.split("*")[-1]
        if reports and argument not in OPTIONAL and (name, argument) not in ALSO_OPTIONAL:
            assert re.match(rf"{name}: \w+ is NULL", library.kd_error_get_message(error).decode())
            library[name](*arguments, None)
        library.kd_error_free(error)
