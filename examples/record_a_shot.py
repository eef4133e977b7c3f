"""Tracks a hollow bunch in a booster, and writes what a tomoscope would have saved of it.

python record_a_shot.py OUTPUT.dat

This made lattices/hollow_bunch.dat.
"""

import sys
from pathlib import Path

import numpy as np

import kickdrift

FRAMES, TURNS_A_FRAME, SAMPLES, SPACING = 80, 16, 300, 2e-9  # s
VOLTAGE, FIELD, RADIUS, BENDING_RADIUS, GAMMA_TRANSITION = 8e3, 0.5, 25, 8.239, 4.1  # V, T, m, m
CHARGE, SENSITIVITY, NOISE = 1e12 * 1.602176634e-19, 200, 1  # C, counts/A, counts


def make_bunch(random: np.random.Generator, particles: int = 2_000_000) -> kickdrift.Beam:
    """A ring in phase space, denser on one side."""
    radius, angle = random.normal(1, 0.17, particles), random.vonmises(0.8, 0.35, particles)
    return kickdrift.Beam(dt=115e-9 * radius * np.cos(angle), dE=1.62e6 * radius * np.sin(angle))


def make_header(mass: float) -> list[str]:
    """Values are known by their line, and the other lines are free."""
    values = {
        13: ("data file, or pipe if the samples follow", "pipe"),
        15: ("output folder (not used)", "."),
        17: ("frames", FRAMES),
        19: ("frames to drop", 0),
        21: ("samples in a frame", SAMPLES),
        23: ("spacing of the samples (s)", SPACING),
        25: ("turns between frames", TURNS_A_FRAME),
        27: ("samples cut from the start", 0),
        29: ("samples cut from the end", 0),
        32: ("unseeded samples at the start", 0),
        35: ("unseeded samples at the end", 0),
        37: ("samples in a bin", 3),
        40: ("synchronous point (samples); below 0 for a fit", SAMPLES / 2),
        42: ("half height of the image (eV); below 0 for automatic", -1),
        44: ("frame of the first image", 1),
        46: ("frame of the last image", 1),
        48: ("frames between images", 1),
        50: ("iterations", 40),
        52: ("test particles along a cell", 4),
        54: ("1 to seed the whole image", 0),
        56: ("reference frame of the beam", 1),
        58: ("reference frame of the machine", 1),
        62: ("first RF voltage (V)", VOLTAGE),
        64: ("its rate (V/s)", 0),
        66: ("second RF voltage (V)", 0),
        68: ("its rate (V/s)", 0),
        70: ("harmonic of the first RF", 1),
        72: ("second harmonic over the first", 2),
        74: ("phase between them (rad of the first)", 0),
        76: ("dipole field (T)", FIELD),
        78: ("its rate (T/s)", 0),
        80: ("mean radius (m)", RADIUS),
        82: ("bending radius (m)", BENDING_RADIUS),
        84: ("gamma at transition", GAMMA_TRANSITION),
        86: ("rest energy (eV)", mass),
        88: ("charge (e)", 1),
        92: ("1 for self-fields", 0),
        94: ("geometry factor", 0),
        96: ("reactive Z/n (ohm)", 0),
        98: ("sensitivity of the pick-up (counts/A)", SENSITIVITY),
    }
    lines = ["! A hollow bunch, simulated by examples/record_a_shot.py"] + ["!"] * 97
    for line, (meaning, value) in values.items():
        lines[line - 2 : line] = f"! {meaning}", str(value)
    return lines


def main(output: str) -> None:
    half = SAMPLES * SPACING / 2
    ring = {
        "particle": "proton",
        "circumference": 2 * np.pi * RADIUS,
        "gamma_transition": GAMMA_TRANSITION,
        "magnetic_field": FIELD,
        "bending_radius": BENDING_RADIUS,
    }
    pick_up = {"type": "profile", "bins": SAMPLES, "from": -half, "to": half}
    elements = [
        pick_up | {"every": TURNS_A_FRAME, "record_every": TURNS_A_FRAME},
        {"type": "drift"},
        {"type": "rf_kick", "harmonic": 1, "voltage": VOLTAGE},
    ]
    random = np.random.default_rng(1)
    tracker = kickdrift.Tracker({"format": 1, "ring": ring, "elements": elements})
    beam = make_bunch(random)
    print(f"True rms emittance: {np.pi * beam.dt.std() * beam.dE.std():.4g} eV s")
    tracker.track(beam, FRAMES * TURNS_A_FRAME)
    current = tracker.records("profile")["counts"] * CHARGE / len(beam) / SPACING
    samples = np.rint(random.normal(SENSITIVITY * current, NOISE)).astype(int)
    lines = make_header(tracker.reference.mass) + [str(sample) for sample in samples.flat]
    Path(output).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
