"""Injects 72 bunches into the SPS's travelling-wave cavities, with and without one-turn feedback.

python sps_one_turn_feedback.py PICTURE.png [--tiny]
"""

import sys
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import kickdrift
from kickdrift import elements

GAINS = [0, 3, 10]


def sps(each: int, turns: int) -> dict[str, Any]:
    """Four short cavities and two long ones. Each group has its own loop and share of 4.5 MV."""
    groups = {"short": (0.6, 4 * 485.2e3, 461.9e-9), "long": (0.4, 2 * 876.1e3, 620.7e-9)}
    cavities = [
        elements.cavity_control(
            name=name,
            profile="wall",
            harmonic=4620,
            share=share,
            shunt_impedance=impedance,
            filling_time=time,
            detuning=-43e3,
            comb={"gain": "comb_gain", "retention": 63 / 64},
            record_every=10,
        )
        for name, (share, impedance, time) in groups.items()
    ]
    return {
        "format": 1,
        "variables": {"comb_gain": 10},
        "ring": {
            "particle": "proton",
            "circumference": 6911.56,
            "gamma_transition": 17.95,
            "momentum": 25.92e9,
        },
        "beam": {
            "intensity": 72 * 3e10,
            "particles": 72 * each,
            "bunches": {"count": 72, "spacing": 5},
            "distribution": {"type": "gaussian", "sigma_dt": 0.5e-9},
        },
        "turns": turns,
        "elements": [
            {
                "type": "profile",
                "name": "wall",
                "harmonic": 4620,
                "bins": 64,
                "from": 0,
                "to": 4.99e-9,
            },
            *cavities,
            elements.rf_kick(harmonic=4620, voltage=4.5e6),
            elements.drift(),
        ],
    }


def main(picture: str, tiny: bool) -> None:
    lattice = sps(20, 20) if tiny else sps(2000, 400)
    results = kickdrift.scan(lattice, {"variables.comb_gain": GAINS})
    time, phase, power = (np.asarray(results[f"short/{name}"]) for name in ("dt", "phase", "power"))
    turns = 10 * np.arange(phase.shape[1])

    figure = Figure(figsize=(10, 3.4), layout="constrained")
    settling, along, generator = figure.subplots(1, 3)
    for member, gain in enumerate(GAINS):
        worst = np.degrees(np.abs(phase[member]).max(axis=1))
        print(f"gain {gain}: {worst[-1]:.2f} degrees, {power[member, -1].max() / 1e3:.0f} kW")
        # The feedback acts ahead of the train, which is at the end of the turn.
        shown, dt = np.arange(-30, 70), time[member, -1]
        dt = 1e6 * (dt[0] + shown * (dt[1] - dt[0]))
        settling.plot(turns, worst, label=f"gain {gain}")
        along.plot(dt, np.degrees(phase[member, -1, shown]))
        generator.plot(dt, power[member, -1, shown] / 1e3)
    settling.set(xlabel="turn", ylabel="largest error of phase (degrees)")
    along.set(xlabel="time from the first bunch (µs)", ylabel="phase at the end (degrees)")
    generator.set(xlabel="time from the first bunch (µs)", ylabel="power at the end (kW)")
    settling.legend()
    figure.suptitle("One-turn feedback on the SPS's four short cavities")
    figure.savefig(picture)


if __name__ == "__main__":
    main(sys.argv[1], "--tiny" in sys.argv)
