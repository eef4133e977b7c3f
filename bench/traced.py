"""Elements that are traced from Python, beside the same in C."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kickdrift import Reference, element
from tools import (
    HERE,
    Device,
    Kickdrift,
    Lattice,
    count,
    load_workload,
    microseconds,
    output_of,
    print_head,
    print_row,
)


@element
def cavity(p: Any, reference: Reference, voltage: float = 6e6, phase: float = 0) -> None:
    omega = 2 * np.pi * 35640 / reference.period
    p.dE += reference.charge * voltage * np.sin(omega * p.dt + phase)


@element
def knockout(p: Any, reference: Reference, amplitude: float = 1e-9, tune: float = 0.33) -> None:
    p.px += amplitude * np.sin(2 * np.pi * tune * reference.turn)


@element
def lens(p: Any, reference: Reference, strength: float = 1e-9, sigma: float = 2e-3) -> None:
    r2 = p.x**2 + p.y**2 + 1e-20  # so that the axis is no 0/0
    pull = strength * (1 - np.exp(-0.5 / sigma**2 * r2)) / r2
    p.px -= pull * p.x
    p.py -= pull * p.y
    p.lose(r2 > 0.05**2)


@element
def noise(p: Any, reference: Reference, rms: float = 1e-9) -> None:
    p.px += p.random.normal(0, rms)
    p.py += p.random.normal(0, rms)


def pairs(particles: float) -> Iterator[tuple[str, Lattice, Lattice]]:
    """A name, and a lattice with the element in C and traced. Each is as bare as a ring can be."""
    ramp = load_workload("ramp", particles)
    drift = ramp["elements"][-1]
    ramp["beam"]["distribution"] |= {"sigma_dE": 2e8, "center_dt": 1.25e-9}  # needs no RF system
    yield "cavity", ramp, ramp | {"elements": [cavity(), drift]}
    smooth = load_workload("head_tail", particles)
    ring = smooth["elements"][2:]
    for traced in knockout, lens, noise:
        twin = {"type": "twin", "of": traced.__name__}
        yield (
            traced.__name__,
            smooth | {"elements": [twin, *ring]},
            smooth | {"elements": [traced(), *ring]},
        )


def beside_c(kickdrift: Kickdrift, devices: Sequence[Device]) -> None:
    plugin = kickdrift.scratch / "twin.so"
    builder = kickdrift.bundle / "bin" / "kickdrift-build-plugin"
    output_of([builder, HERE / "twin" / "twin.c", "-o", plugin], NVCC="no")
    print_head("Microseconds a turn.", "Element", "Device", "Particles", "In C", "Traced", "Ratio")
    for device in devices:
        for particles in (1e6, 1e8) if device.name == "cuda" else (1e6,):
            for name, *lattices in pairs(particles):
                in_c, traced = (
                    kickdrift.seconds_a_turn(lattice, device, KICKDRIFT_PLUGIN_PATH=str(plugin))
                    for lattice in lattices
                )
                times = microseconds(in_c), microseconds(traced), f"{traced / in_c:.2f}"
                print_row(name, device, count(particles), *times)
