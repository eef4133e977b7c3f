"""A dynamic aperture of many settings, beside xtrack with all their particles at once."""

import csv
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np

import optics
from tools import Device, Kickdrift, output_of, print_head, print_row

ANGLES, STEPS = 18, 64  # with the two rays in momentum, 1,280 particles
PEER_TURNS = 200  # by which the quick losses are over; all turns would take xtrack minutes


def write_starts(kickdrift: Kickdrift, ring: Path, results: Path) -> Path:
    """The rays of the first member, for a ring with little coupling at its start."""
    table, file = kickdrift.scratch / "twiss.csv", kickdrift.scratch / "starts.csv"
    output_of([kickdrift.bundle / "bin" / "kickdrift", "optics", ring, "-o", table])
    with table.open() as rows:
        start = next(csv.DictReader(rows))
    with h5py.File(results) as found:
        angles, amplitudes = found["results/angle"][:], found["results/amplitude"][0]
    columns = {name: np.full(amplitudes.size, float(start[name])) for name in ("dt", "dE")}
    for plane, share in ("x", np.cos(angles)), ("y", np.sin(angles)):
        offsets = (amplitudes * share[:, None]).ravel()
        slope = -float(start[f"alpha_{plane}"]) / float(start[f"beta_{plane}"])
        columns[plane] = float(start[plane]) + offsets
        columns[f"p{plane}"] = float(start[f"p{plane}"]) + slope * offsets
    np.savetxt(
        file,
        np.transpose([*columns.values()]),
        delimiter=",",
        header=",".join(columns),
        comments="",
    )
    return file


def compare(kickdrift: Kickdrift, line: Path, devices: list[Device]) -> None:
    title = "Seconds for a dynamic aperture. Kickdrift's include each setting's optics and pilot."
    print_head(
        title,
        "Device",
        "Settings",
        "Turns",
        "Kickdrift",
        "xtrack",
        "Ratio",
        f"Survive {PEER_TURNS} turns",
    )
    lattice = optics.imported(kickdrift, line, 1)
    magnet = optics.first_multipole(lattice)
    ring, results = kickdrift.save(lattice), kickdrift.scratch / "aperture.h5"
    for device in devices:
        settings, turns = (64, 10_000) if device.name == "cuda" else (1, 200)
        varied = f"{magnet}.shift_x={','.join(f'{k}e-9' for k in range(settings))}"
        command: list[str | Path] = [
            kickdrift.bundle / "bin" / "kickdrift",
            "dynamic-aperture",
            ring,
            "-o",
            results,
        ]
        command += [
            "--angles",
            str(ANGLES),
            "--steps",
            str(STEPS),
            "--turns",
            str(turns),
            "--vary",
            varied,
        ]
        said = subprocess.run(
            command + device.options(), capture_output=True, text=True, check=True
        ).stderr
        own = float(re.findall(r"Tracked for (\S+) s", said)[0])
        with h5py.File(results) as found:
            survive = (found["results/survived"][:] >= PEER_TURNS).mean()
        starts, count = write_starts(kickdrift, ring, results), settings * (ANGLES + 2) * STEPS
        other, share = optics.peer_seconds(
            "aperture", line, starts, device.name, str(count), str(PEER_TURNS)
        )
        other *= turns
        print_row(
            device,
            settings,
            turns,
            f"{own:.3g}",
            f"{other:.3g}",
            f"{other / own:.1f}",
            f"{survive:.1%}, {share:.1%}",
        )
