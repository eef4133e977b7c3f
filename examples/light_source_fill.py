"""Finds the bunch lengths along a light source's fill, over its harmonic cavity's detuning.

python light_source_fill.py PICTURE.png [--tiny]
"""

import sys
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import kickdrift
from kickdrift import elements

DETUNING = "fourth.detuning"


def light_source(each: int) -> dict[str, Any]:
    """300 mA in 400 of 416 buckets. The tuner and the generator start where the beam needs them."""
    return {
        "format": 1,
        "ring": {
            "particle": "electron",
            "circumference": 354.0,
            "total_energy": 2.75e9,
            "momentum_compaction": [1.05e-4],
        },
        "beam": {
            "intensity": 2.211e12,
            "particles": 400 * each,
            "bunches": {"count": 400},
            "distribution": {"type": "thermal", "sigma_dE": 1.9529e6},
        },
        "turns": 1,
        "elements": [
            {
                "type": "profile",
                "name": "wall",
                "harmonic": 416,
                "bins": 96,
                "from": 8.5e-10,
                "to": 1.75e-9,
            },
            elements.moments(name="bunches", profile="wall"),
            elements.cavity_control(
                profile="wall", harmonic=416, r_over_q=560, quality_factor=2500, tuner={"rate": 0}
            ),
            elements.beam_loading(
                name="fourth", profile="wall", harmonic=1664, r_over_q=120, quality_factor=36000
            ),
            elements.rf_kick(harmonic=416, voltage=1.7e6, phase=np.pi),
            elements.drift(solver="linear"),
            elements.synchrotron_radiation(bending_radius=11.0),
        ],
    }


def main(picture: str, tiny: bool) -> None:
    detunings = [300e3] if tiny else [300e3, 200e3, 160e3, 140e3, 130e3]
    results = kickdrift.scan(light_source(10 if tiny else 20000), {DETUNING: detunings})
    lengths = 1e12 * np.asarray(results["bunches/sigma_dt"])[:, 0]
    centers = 1e12 * np.asarray(results["bunches/mean_dt"])[:, 0]
    centers -= 1e12 * np.arange(400) * 354.0 / 299792458 / 416

    figure = Figure(figsize=(8, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    for detuning, length, center in zip(detunings, lengths, centers, strict=True):
        print(f"{detuning / 1e3:g} kHz: from {length.min():.1f} to {length.max():.1f} ps")
        left.plot(length, label=f"{detuning / 1e3:g} kHz")
        right.plot(center)
    left.set(xlabel="bunch", ylabel="rms length (ps)")
    right.set(xlabel="bunch", ylabel="centre in its bucket (ps)")
    figure.legend(title="detuning", loc="outside right upper")
    figure.suptitle("A fill with a gap, and a passive fourth-harmonic cavity")
    figure.savefig(picture)


if __name__ == "__main__":
    main(sys.argv[1], "--tiny" in sys.argv)
