"""What the loops of `cavity_control` add to a turn, over the beam loading of the same cavities."""

import math
from typing import Any

from tools import Device, Kickdrift, Lattice, load_workload, microseconds, print_head, print_row

PARTICLES = 1_000_000
Element = dict[str, Any]


def light_source() -> tuple[Lattice, Lattice]:
    """The main cavity gets amplitude and phase loops, a tuner and a limit on power."""
    plain, looped = (load_workload("light_source", PARTICLES) for _ in range(2))
    loops = {"gain": 1, "integral_gain": 2000, "delay": 4e-7, "max_power": 1e6}
    looped["elements"][1] |= {"type": "cavity_control", "tuner": {"rate": 10}, **loops}
    looped["elements"][3] |= {"voltage": 1.7e6, "phase": math.pi}
    return plain, looped


def train(ring: Element, harmonic: int, voltage: float, cavities: list[Element]) -> Lattice:
    """72 bunches, 25 ns apart."""
    bucket = ring["circumference"] / 299792458 / harmonic
    window = {"harmonic": harmonic, "bins": 64, "from": 0, "to": bucket}
    return {
        "format": 1,
        "ring": {"particle": "proton", **ring},
        "beam": {
            "intensity": 72 * 3e10,
            "particles": PARTICLES // 72 * 72,
            "bunches": {"count": 72, "spacing": round(25e-9 / bucket)},
            "distribution": {"type": "gaussian", "sigma_dt": bucket / 10},
        },
        "turns": 20000,
        "elements": [
            {"type": "profile", "name": "wall", **window},
            *({"profile": "wall", **cavity} for cavity in cavities),
            {"type": "rf_kick", "harmonic": harmonic, "voltage": voltage},
            {"type": "drift"},
        ],
    }


def sps(**direct_loop: float) -> tuple[Lattice, Lattice]:
    """That of examples/sps_one_turn_feedback.py: two groups of cavities, with a comb each."""
    ring = {"circumference": 6911.56, "gamma_transition": 17.95, "momentum": 25.92e9}
    groups = {
        0.6: {"shunt_impedance": 4 * 485.2e3, "filling_time": 461.9e-9},
        0.4: {"shunt_impedance": 2 * 876.1e3, "filling_time": 620.7e-9},
    }
    sources = [
        {"type": "travelling_wave", "frequency": 200.222e6} | each for each in groups.values()
    ]
    loops = {"harmonic": 4620, "detuning": -43e3, "comb": {"gain": 10, "retention": 63 / 64}}
    cavities = [
        {"type": "cavity_control", "share": share, **loops, **direct_loop, **each}
        for share, each in groups.items()
    ]
    return (
        train(ring, 4620, 4.5e6, [{"type": "impedance", "sources": sources}]),
        train(ring, 4620, 4.5e6, cavities),
    )


def lhc() -> tuple[Lattice, Lattice]:
    """A turn is 137 delays long, and one thread goes through them in order."""
    ring = {"circumference": 26658.883, "gamma_transition": 55.76, "momentum": 450e9}
    cavity = {"harmonic": 35640, "r_over_q": 360, "quality_factor": 2e4}
    direct = {"type": "beam_loading", "feedback_gain": 18, "feedback_delay": 650e-9}
    loops = {"type": "cavity_control", "gain": 18, "integral_gain": 1e5, "delay": 650e-9}
    loops |= {"comb": {"gain": 100, "bandwidth": 2e5}, "tuner": {"rate": 10}, "max_power": 2.4e6}
    return train(ring, 35640, 6e6, [cavity | direct]), train(ring, 35640, 6e6, [cavity | loops])


def compare(kickdrift: Kickdrift, devices: list[Device]) -> None:
    title = "Microseconds a turn of 1e6 particles, with beam loading alone and with cavity loops."
    print_head(title, "Machine", "Device", "Without", "With", "Added")
    machines = {
        "light source": light_source(),
        "SPS train": sps(),
        "SPS, direct loop": sps(gain=0.3, delay=1e-6),
        "LHC train": lhc(),
    }
    for device in devices:
        for name, lattices in machines.items():
            plain, looped = (kickdrift.seconds_a_turn(each, device) for each in lattices)
            added = f"{looped / plain - 1:+.0%}"
            print_row(name, device, microseconds(plain), microseconds(looped), added)
