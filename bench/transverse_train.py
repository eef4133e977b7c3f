"""A transverse wake of 10 turns on 72 bunches, beside xwakes."""

import itertools
import sys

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

BUNCHES = 72
SOURCES = (
    {
        "type": "transverse_resonator",
        "shunt_impedance": 1e6,
        "frequency": 2e8,
        "quality_factor": 1e4,
    },
    {"type": "transverse_wall", "radius": 0.1, "conductivity": 6e7},
)
SIZES = ((20, 1e3), (100, 1e4))  # slices and particles in a bunch


def train(source: Lattice, slices: int, particles: float) -> Lattice:
    plane = {"emittance": 2e-6}
    return {
        "format": 1,
        "ring": load_workload("head_tail")["ring"],
        "beam": {
            "intensity": 1e11 * BUNCHES,
            "particles": int(particles * BUNCHES),
            "bunches": {"count": BUNCHES, "spacing": 5},
            "distribution": {"type": "gaussian_6d", "sigma_dt": 0.3e-9, "x": plane, "y": plane},
        },
        "elements": [
            {"type": "slices", "bins": slices, "from": 0.75e-9, "to": 4.25e-9, "harmonic": 4620},
            {"type": "wake", "slices": "slices", "turns": 10, "sources": [source]},
            {
                "type": "transverse_map",
                "x": {"tune": 20.13, "beta": 54.6},
                "y": {"tune": 20.18, "beta": 54.5},
            },
            {"type": "rf_kick", "harmonic": 4620, "voltage": 4e6},
            {"type": "drift"},
        ],
    }


def compare(kickdrift: Kickdrift) -> None:
    title = f"Milliseconds on one core, {BUNCHES} bunches: a whole turn, and xwakes' wake alone."
    print_head(
        title, "Source", "Slices a bunch", "Particles a bunch", "Kickdrift", "xwakes", "Ratio"
    )
    for source, (slices, particles) in itertools.product(SOURCES, SIZES):
        lattice = train(source, slices, particles)
        command = [
            sys.executable,
            str(HERE / "transverse_train_peer.py"),
            str(kickdrift.save(lattice)),
        ]
        other = float(output_of(command, OMP_NUM_THREADS="1").splitlines()[-1])
        own = kickdrift.seconds_a_turn(lattice, Device("cpu", 1))
        times = f"{1e3 * own:.3g}", f"{1e3 * other:.3g}", f"{other / own:.1f}"
        print_row(source["type"], slices, count(particles), *times)
