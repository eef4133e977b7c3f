"""Reads each kind of input at a usual size and at ten times that; prints docs/limits.md's table."""

import argparse
import json
import math
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

RING = {"particle": "proton", "momentum": 26e9}
SPS = {**RING, "circumference": 6911.56, "gamma_transition": 22.8}
IMPORT = ["import", "input", "--particle", "proton", "--momentum", "26e9", "-o", "out.json"]


def check(folder: Path, ring: object, elements: object) -> list[str]:
    (folder / "input").write_text(json.dumps({"format": 1, "ring": ring, "elements": elements}))
    return ["check", "input"]


def magnet(index: int) -> dict[str, object]:
    return {"type": "quadrupole", "length": 1 + 1e-7 * index, "k1": 0.1 * (-1) ** index}


def elements(folder: Path, size: int) -> list[str]:
    return check(folder, RING, [magnet(i) for i in range(size)])


def repeats(folder: Path, size: int) -> list[str]:
    return check(folder, RING, [{"repeat": size // 2, "elements": [magnet(0), magnet(1)]}])


def includes(folder: Path, size: int) -> list[str]:
    (folder / "arc.json").write_text(json.dumps({"elements": [magnet(i) for i in range(100)]}))
    return check(folder, RING, [{"include": "arc.json"}] * size)


def table_rows(folder: Path, size: int) -> list[str]:
    (folder / "v.csv").write_text("turn,value\n" + "".join(f"{i},{2e6 + i}\n" for i in range(size)))
    kick = {"type": "rf_kick", "harmonic": 4620, "voltage": {"file": "v.csv"}}
    return check(folder, SPS, [kick, {"type": "drift"}])


def bins(folder: Path, size: int) -> list[str]:
    source = {"type": "resonator", "shunt_impedance": 1e5, "frequency": 6e8, "quality_factor": 10}
    lattice = {
        "format": 1,
        "ring": SPS,
        "beam": {
            "intensity": 1e11,
            "particles": 1000,
            "distribution": {"type": "gaussian", "sigma_dt": 4e-10},
        },
        "elements": [
            {"type": "profile", "name": "wall", "bins": size, "from": 0, "to": size * 5e-11},
            {"type": "impedance", "profile": "wall", "sources": [source]},
            {"type": "rf_kick", "harmonic": 4620, "voltage": 2e6},
            {"type": "drift"},
        ],
    }
    (folder / "input").write_text(json.dumps(lattice))
    return ["run", "input", "--turns", "1", "--device", "cpu", "--threads", "1"]


def tfs_rows(folder: Path, size: int) -> list[str]:
    """Every gap between the rows has another length."""
    rows = (f"Q{i} QUADRUPOLE {2 * i + 1 + 1e-6 * i * i} 1 0.1\n" for i in range(size))
    (folder / "input").write_text("* NAME KEYWORD S L K1L\n" + "".join(rows))
    return IMPORT


def xsuite_elements(folder: Path, size: int) -> list[str]:
    line = {f"q{i}": {"__class__": "Quadrupole", "length": 1, "k1": 0.1} for i in range(size)}
    (folder / "input").write_text(json.dumps({"element_names": [*line], "elements": line}))
    return IMPORT


def frames(folder: Path, size: int) -> list[str]:
    check(folder, SPS, [{"type": "rf_kick", "harmonic": 4620, "voltage": 2e6}, {"type": "drift"}])
    head = ",".join(f"{(i + 0.5) * 5e-11:.6g}" for i in range(100))
    row = ",".join(f"{math.exp(-((i - 49.5) ** 2) / 200):.6f}" for i in range(100))
    (folder / "t.csv").write_text(f"turn,{head}\n" + "".join(f"{i},{row}\n" for i in range(size)))
    return ["tomo", "t.csv", "--lattice", "input", "--device", "cpu", "--threads", "1"]


CASES: list[tuple[str, Callable[[Path, int], list[str]], int]] = [
    ("elements, written out", elements, 10_000),
    ("elements, by `repeat`", repeats, 10_000),
    ("includes of 100 elements", includes, 100),
    ("table rows", table_rows, 100_000),
    ("bins with a wake, one turn", bins, 100_000),
    ("TFS rows", tfs_rows, 10_000),
    ("Xsuite elements", xsuite_elements, 10_000),
    ("frames of 100 bins, reconstructed", frames, 100),
]


def measure(program: str, make: Callable[[Path, int], list[str]], size: int) -> tuple[float, float]:
    """The least CPU time in s of three runs, and the peak of resident memory in MB."""
    results = []
    with tempfile.TemporaryDirectory() as name:
        # A child of Python itself would count Python's memory as its own.
        command = ["time", "-f", "%U %S %M", "-o", "used", program, *make(Path(name), size)]
        for _ in range(3):
            done = subprocess.run(command, cwd=name, capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(done.stderr)
            user, system, kib = map(float, Path(name, "used").read_text().split())
            results.append((user + system, kib * 1024 / 1e6))
    return min(results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="It needs GNU time.")
    parser.add_argument("--program", default="kickdrift", help="on the PATH, or an absolute path")
    program = parser.parse_args().program
    print("| Input | Usual size | s | MB | s at ten times | MB at ten times |")
    print("|---|---|---|---|---|---|")
    for title, make, size in CASES:
        results = [measure(program, make, factor * size) for factor in (1, 10)]
        cells = " | ".join(f"{seconds:.2f} | {memory:.0f}" for seconds, memory in results)
        print(f"| {title} | {size:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
