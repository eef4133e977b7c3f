"""Writes a fuzzer's first inputs, and its dictionary: seeds.py NAME FOLDER DICTIONARY."""

import gzip
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[2]
NEXT_FILE = "\n====\n"


def expression() -> Iterator[str]:
    yield "v * sin(2e9 * dt)^3 - dE / 1e4; dt += 1e-20 * max(dE, k.a1)"
    yield "x; r = hypot(p.x, y); px -= where(r < v or not(y), r, random_normal(0, 1)); lose(r >= 2)"
    yield "-(dt - .5e-9)**-2 + long_name2 ^ turn * sqrt(abs(energy)) / min(1., exp(-dt))"


def table() -> Iterator[str]:
    files = [
        "frequency [MHz],Re Z (kOhm),Im Z (kOhm)\n1,2,3\n2,3e1,-4 # end\n2,5,6\n3,0,0\n",
        '# sweep\r\n"f";"|Z|";"phase"\r\nGHz;Ohm;deg\r\n0,5;1,25;90\r\n1,5;2,5;-45\r\n',
        "frequency  complex\n---------\n1D3 3 + 4i\n2.5-100 (1-2j)\n",
        "2024 1 1\ntime/ms\tx\tvalue [kV]\n0\t1\t2\n1\t1\t3\n",
        "% in s\n0 1 2\n1 2 3\n",
    ]
    for choice in "0123456789:;":
        yield from (choice + text for text in files)


def importers() -> Iterator[str]:
    elements = [
        ("Bend", {"length": 2, "angle": 0.1, "k0": "from_h", "model": 4, "edge_entry_angle": 1}),
        ("RBend", {"length_straight": 1, "angle": 0.1, "integrator": 3}),
        ("Quadrupole", {"length": 1, "k1": 0.1, "num_multipole_kicks": 3, "shift_x": 1}),
        ("Multipole", {"knl": [0, 1], "ksl": [1e-3], "hxl": 0.1, "_sin_rot_s": 0, "order": 1}),
        ("DipoleEdge", {"k": 0.25, "e1": 0.5, "side": "exit"}),
        ("Cavity", {"voltage": 1, "frequency": 2, "lag": 90}),
        ("LimitRect", {"min_x": -float("inf"), "max_x": 0.5}),
        ("LimitEllipse", {"a": 1, "b": float("nan")}),
        ("SRotation", {"angle": 180}),
        ("Wire", {"length": 1}),
        ("Cavity", {"voltage": 1, "frequency": 2e9, "length": 1, "absolute_time": 1}),
        ("SecondOrderTaylorMap", {"length": 1, "k": [0] * 6, "R": [[1] * 6] * 6}),
        ("LineSegmentMap", {"length": 1, "dx": [1, 2], "longitudinal_mode_flag": 1, "bets": 1}),
        ("BeamBeamBiGaussian2D", {"n_particles": 1, "q0": 1, "other_beam_Sigma_13": 0.1}),
        ("BeamBeamBiGaussian3D", {"old_interface": {"zeta_slices": [0], "charge_slices": [1]}}),
        ("CrabCavity", {"crab_voltage": 1, "length": 1, "num_kicks": 2}),
        ("RFMultipole", {"voltage": 1, "knl": [1], "pn": [90]}),
        ("Exciter", {"samples": [1, 2], "frev": 1, "sampling_frequency": 1, "duration": 3}),
        ("LimitPolygon", {"x_vertices": [0, 1, 0], "y_vertices": [0, 0, 1]}),
        ("SpaceChargeBiGaussian", {"length": 1, "longitudinal_profile": {"_q_param": 1}}),
    ]
    for kind, keys in elements:
        line = {
            "e": {"__class__": kind, **keys},
            "r": {"__class__": "Replica", "parent_name": "e"},
            "s": {"__class__": "ThinSlice" + kind, "parent_name": "r", "weight": 0.5},
        }
        particle = {"mass0": 1e9, "q0": 1, "p0c": [2e9]}
        yield json.dumps({"particle_ref": particle, "element_names": [*line], "elements": line})
    for kind in ("DRIFT", "SBEND", "RBEND", "QUADRUPOLE", "MULTIPOLE", "RFCAVITY", "SOLENOID"):
        yield (
            "@ MASS %le 0.938\n@ CHARGE %le 1\n@ PC %le 2\n@ LENGTH %le 3\n"
            "* NAME KEYWORD S L ANGLE K1L K2SL E1 TILT VOLT HARMON HKICK APERTYPE APER_1 APER_2\n"
            '$ %s %s %le\n"M" "MARKER" 0 0 0 0 0 0 0 0 0 0 "CIRCLE" 0.1 0\n'
            f'"M" "{kind}" 3 2 0.1 0.2 0 0.1 0.5 1 4 0 "RECTANGLE" 0.1 0.2\n'
        )


def tomography() -> Iterator[str]:
    header = (ROOT / "lattices/hollow_bunch.dat").read_text().splitlines()[:98]
    header = [line if re.fullmatch("[-+.0-9eE ]+|pipe", line) else "" for line in header]
    for line, value in {17: 2, 21: 24, 37: 2, 40: -1}.items():
        header[line - 1] = str(value)
    samples = "".join(f"{i * (24 - i)}\n" for i in [*range(24)] * 2)
    yield "\n".join(header) + "\n" + samples
    yield "\n".join(header).replace("pipe", "data") + NEXT_FILE + samples
    rows = "turn,1,2,3,4,5,6,7,8\n0,0,1,2,3,3,2,1,0\n# then\n10,0,0,1,4,4,1,0,0\n"
    yield from (rows.replace(",", separator) for separator in ",; ")


def lattice() -> Iterator[str]:
    files = sorted([*ROOT.glob("lattices/*.json"), *ROOT.glob("tests/reference/*/lattice.json")])
    for file in files:
        text = re.sub(r"\w+\.csv", "a.csv", json.dumps(json.loads(file.read_text())))
        yield text + NEXT_FILE + "frequency real imag time wake value\n0 1 2 0 1 1\n1e9 3 4 1 0 2"
    yield (
        '{"format": 1, "ring": {"particle": "proton", "momentum": 2e9}, "include": "b.json", '
        '"elements": [{"repeat": 2, "elements": ["cell", {"use": "q", "k1": -0.1}]}, '
        '{"include": "b.json"}]}' + NEXT_FILE + NEXT_FILE + '{"definitions": {"q": {"type": '
        '"quadrupole", "length": 1, "k1": 0.1}, "cell": ["q", {"type": "marker", "name": "m"}]}, '
        '"elements": [{"type": "straight", "length": 2}]}'
    )
    variables = {
        "n": 2,
        "k.a1": "sqrt(n) * sin(pi * u)^2 / max(t, 1)",
        "u": {"turn": [0, "4 * n"], "value": [0, 1]},
        "t": {"file": "a.csv"},
    }
    magnets = [
        {"type": "quadrupole", "length": "n / 2", "k1": "0.1 * k.a1", "shift_x": "1e-3 * u"},
        {"type": "multipole", "normal": [0, "n - 2", 0, 0, "atan2(u, t)"]},
        {"type": "expression", "dE": "k.a1 * v * dt", "parameters": {"v": "n * t"}},
    ]
    ring = {"particle": "proton", "momentum": "2e9 + 1e6 * u^2"}
    elements = [{"repeat": "n", "elements": magnets}]
    whole = {"format": 1, "variables": variables, "ring": ring, "elements": elements}
    yield json.dumps(whole) + NEXT_FILE + "time value\n0 1\n1e-7 2"


def checkpoint() -> Iterator[str]:
    """Without the records that open it."""
    file = (ROOT / "tests/version1/transverse.checkpoint").read_bytes()
    header = json.loads(file[-32 - int.from_bytes(file[-32:-24], "little") : -32])
    blocks = b""
    for name, (start, size) in header["blocks"].items():
        header["blocks"][name] = [len(blocks), size]
        blocks += file[start : start + size]
    yield blocks.decode("latin-1") + NEXT_FILE + json.dumps(header, separators=(",", ":"))
    yield file[-200:].decode("latin-1")


FUZZERS = {
    "expression": (expression, ["plugins/rf/expression/names.h"]),
    "table": (table, ["formats/table/cells.c", "formats/table/labels.c", "formats/table/units.c"]),
    "import": (importers, ["formats/import/*.c"]),
    "tomography": (tomography, ["formats/table/cells.c", "tomography/table.c"]),
    "lattice": (
        lattice,
        [
            "core/lattice/ring.c",
            "core/model/bunch_pattern.c",
            "core/lattice/sequence.c",
            "formats/formula/*.c",
            "plugins/*/*/*.c",
        ],
    ),
    "checkpoint": (checkpoint, ["formats/checkpoint/*.c"]),
}


def main(name: str, folder: str, dictionary: str) -> None:
    seeds, patterns = FUZZERS[name]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(seeds()):
        Path(folder, f"seed-{number}").write_text(text, "latin-1", newline="")
        if name == "tomography":
            Path(folder, f"seed-{number}.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    source = "".join(file.read_text() for pattern in patterns for file in ROOT.glob(pattern))
    words = {*re.findall(r'"(\w{2,30})"', source, re.ASCII), "e308", "e-308", "e15", "e-320"}
    words |= {*re.findall(r"KD_PARAMETER\(\w+, (\w+)", source)}
    Path(dictionary).write_text("".join(f'"{word}"\n' for word in sorted(words)))


if __name__ == "__main__":
    main(*sys.argv[1:])
