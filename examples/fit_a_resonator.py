"""Recovers a resonator's shunt impedance and frequency from noisy profiles of an SPS bunch.

python fit_a_resonator.py PICTURE.png [--tiny]

The measurement is simulated too, with other and many more macroparticles than the fit has.
"""

import sys
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import kickdrift

TRUTH = {"variables.shunt_impedance": 1.5e5, "variables.frequency": 0.6e9}
GUESS = {"variables.shunt_impedance": 0.8e5, "variables.frequency": 0.5e9}
BINS, WINDOW = 100, 4e-9  # s
NOISE = 0.03  # 1/ns, of a sample of the line density
RESONATOR = {"shunt_impedance": "shunt_impedance", "frequency": "frequency", "quality_factor": 3}
WALL = {"bins": BINS, "from": 0.5e-9, "to": 0.5e-9 + WINDOW, "weights": "linear"}
# The bunch is injected too long for its bucket, and rotates.
BUNCH = {"type": "gaussian", "sigma_dt": 0.5e-9, "sigma_dE": 18e6}
LATTICE = {
    "format": 1,
    "variables": {"shunt_impedance": 1e5, "frequency": 1e9},
    "ring": {
        "particle": "proton",
        "circumference": 6911.56,
        "gamma_transition": 17.95,
        "momentum": 25.92e9,
    },
    "beam": {"intensity": 2e11, "particles": 1000, "distribution": BUNCH},
    "elements": [
        {"type": "profile", "name": "wall", "record_every": 10, **WALL},
        {"type": "impedance", "profile": "wall", "sources": [{"type": "resonator", **RESONATOR}]},
        {"type": "rf_kick", "harmonic": 4620, "voltage": 3e6},
        {"type": "drift", "solver": "linear"},
    ],
}


def line_density(results: Any) -> Any:
    counts = results["wall/counts"]
    return counts / counts.sum("index") * BINS / (1e9 * WINDOW)


def main(picture: str, tiny: bool) -> None:
    particles, turns = (3000, 31) if tiny else (100_000, 121)
    machine = {"beam.particles": 30 * particles, "beam.distribution.seed": 7, "turns": turns}
    model = {"beam.particles": particles, "turns": turns}
    exact = line_density(kickdrift.scan(LATTICE, [TRUTH], fixed=machine)).sel(member=0)
    measured = exact + np.random.default_rng(1).normal(0, NOISE, exact.shape)

    bounds = dict.fromkeys(GUESS, (1, None))
    found = kickdrift.fit(LATTICE, GUESS, line_density, measured, NOISE, bounds=bounds, fixed=model)
    for key, truth in TRUTH.items():
        print(f"{key} = {found.values[key]:.5g} ± {found.errors[key]:.2g}, and truly {truth:g}")
    print(f"chi-square: {found.chi_square:.2f}")

    guessed = line_density(kickdrift.scan(LATTICE, [GUESS], fixed=model)).sel(member=0)
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    dt = 0.5 + 1e9 * WINDOW * (np.arange(BINS) + 0.5) / BINS
    for step, turn in enumerate(measured["turn"].values[::4]):
        curves = (each.sel(turn=turn) + step for each in (measured, guessed, found.model))
        lines = [
            left.plot(dt, curve, style, ms=3)[0]
            for curve, style in zip(curves, ("k.", "C0--", "C3"), strict=True)
        ]
        left.text(dt[0], step + 0.15, f"turn {turn}")
    left.legend(lines, ["measured", "first guess", "fit"], loc="upper right")
    left.set(xlabel="dt (ns)", ylabel="line density (1/ns), stacked")

    angles, units = np.linspace(0, 2 * np.pi, 100), np.array([[1e3], [1e6]])
    ellipse = np.linalg.cholesky(found.covariance) @ [np.cos(angles), np.sin(angles)] / units
    best, truth = (np.array([[*of.values()]]).T / units for of in (found.values, TRUTH))
    right.plot(*best, "C3o", label="fit, with 1 and 2 errors")
    for size in (1, 2):
        right.plot(*(best + size * ellipse), "C3", lw=1)
    right.plot(*truth, "k*", ms=10, label="truth")
    right.set(xlabel="shunt impedance (kΩ)", ylabel="frequency (MHz)")
    right.legend()
    figure.savefig(picture)


if __name__ == "__main__":
    main(sys.argv[1], "--tiny" in sys.argv)
