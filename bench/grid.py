"""One kick of space charge by particle-in-cell, beside Xsuite's on the same grid."""

import itertools
import sys
from pathlib import Path

import optics
from figures import watch
from tools import (
    HERE,
    Device,
    Kickdrift,
    Lattice,
    count,
    load_workload,
    output_of,
    print_head,
    print_row,
)

GRIDS = (("2.5d", [128, 128, 64]), ("3d", [64, 64, 64]))


def one_kick(solver: str, cells: list[int], particles: float) -> Lattice:
    """The beam is so weak that it keeps its sizes, of which the grid covers five to each side."""
    size, plane = {"emittance": 2e-6}, {"tune": 20.13, "beta": 54.6}
    box = {"half_width_x": 0.01, "half_width_y": 0.01, "from": 1e-9, "to": 4e-9}
    return {
        "format": 1,
        "ring": load_workload("head_tail")["ring"],
        "beam": {
            "intensity": 1e11,
            "particles": int(particles),
            "distribution": {"type": "gaussian_6d", "sigma_dt": 0.3e-9, "x": size, "y": size},
        },
        "elements": [
            {"type": "space_charge_grid", "span": 12.8, "solver": solver, "cells": cells} | box,
            {"type": "transverse_map", "x": plane, "y": plane | {"tune": 20.18}},
            {"type": "rf_kick", "harmonic": 4620, "voltage": 4e6},
            {"type": "drift"},
        ],
    }


def compare(kickdrift: Kickdrift, devices: list[Device]) -> None:
    title = "Milliseconds: a turn with one kick on a grid, and Xsuite's kick alone."
    print_head(title, "Device", "Solver", "Cells", "Particles", "Kickdrift", "Xsuite", "Ratio")
    for device, (solver, cells) in itertools.product(devices, GRIDS):
        for particles in (1e5, 1e6, 1e7) if device.name == "cuda" else (1e5, 1e6):
            lattice = one_kick(solver, cells, particles)
            command = [sys.executable, str(HERE / "grid_peer.py"), str(kickdrift.save(lattice))]
            other = float(output_of([*command, device.name], OMP_NUM_THREADS="1").splitlines()[-1])
            own = kickdrift.seconds_a_turn(lattice, device)
            times = f"{1e3 * own:.3g}", f"{1e3 * other:.3g}", f"{other / own:.1f}"
            print_row(device.name, solver, " x ".join(map(str, cells)), count(particles), *times)


def round_a_ring(kickdrift: Kickdrift, gpu: Device, line: Path) -> None:
    title = "The line with 540 kicks on grids of 128 x 128 x 64 cells that follow 1e6 particles."
    print_head(title, "s a turn", "GB on the GPU", "GB on the host")
    lattice = optics.imported(kickdrift, line, 1e6)
    lattice["beam"]["intensity"] = 1e11
    element = {"type": "space_charge_grid", "cells": GRIDS[0][1]}
    lattice["spread"] = {"count": 540, "element": element}
    run = watch(kickdrift.command(lattice, "--turns", "4", *gpu.options()), weigh_gpu=True)
    figures = kickdrift.seconds_a_turn(lattice, gpu), run.gpu_bytes / 1e9, run.host_bytes / 1e9
    print_row(*(f"{figure:.3g}" for figure in figures))
