"""The studies that lie near the workloads: other sizes, the examples, and rings with kicks."""

import copy
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import optics
from tools import (
    Device,
    Kickdrift,
    Lattice,
    count,
    load_workload,
    microseconds,
    print_head,
    print_row,
)

Study = tuple[str, Lattice, float]


def wake_with(kind: str, **keys: Any) -> Lattice:
    lattice = load_workload("wake")
    next(each for each in lattice["elements"] if each["type"] == kind).update(keys)
    return lattice


def small_lattices(kickdrift: Kickdrift) -> Iterator[Study]:
    def example(name: str) -> Lattice:
        file = kickdrift.bundle / "share/kickdrift/lattices" / f"{name}.json"
        return dict(json.loads(file.read_text()))

    for particles in 1e4, 1e6, 4e6:
        yield "wake", load_workload("wake"), particles
    for bins in 512, 1024, 8192:
        yield f"wake, {bins:,} bins", wake_with("profile", bins=bins), 1e6
    yield "wake, over two turns", wake_with("impedance", multi_turn="grid", wake_length=5e-5), 1e6
    for name in "sps_impedance", "electron_ring", "sps_bunch_train":
        yield name, example(name), 1e6
    muons = example("muon_rcs")
    muons["ring"]["total_energy"] = 63e9
    yield "muon_rcs, flat", muons, 1e6
    for name in "train", "head_tail":
        yield name, load_workload(name), 1e6
    yield "light_source", load_workload("light_source"), 8e5


def spread(ring: Lattice, number: int, make: Callable[[int], list[Lattice]]) -> Lattice:
    ring = copy.deepcopy(ring)
    step = len(ring["elements"]) // number
    for k in reversed(range(number)):
        ring["elements"][k * step : k * step] = make(k)
    return ring


def transverse_wake(k: int) -> list[Lattice]:
    source = {"shunt_impedance": 1e4, "frequency": 1.3e9, "quality_factor": 1}
    return [
        {"type": "slices", "name": f"s{k}", "bins": 100, "from": -2.5e-9, "to": 2.5e-9},
        {"type": "wake", "slices": f"s{k}", "sources": [{"type": "transverse_resonator"} | source]},
    ]


def long_rings(kickdrift: Kickdrift, line: Path) -> Iterator[Study]:
    ring = optics.imported(kickdrift, line, 1)
    ring["beam"]["intensity"] = 1e10
    charge = {"type": "space_charge", "intensity": 1e10, "span": 12.8, "center_dt": 0}
    charge |= {"sigma_x": 1.3e-3, "sigma_y": 0.8e-3, "sigma_dt": 2e-10}
    for particles in 1e3, 1e5, 1e6:
        yield "the line", ring, particles
    for number, particles in (1, 1e6), (100, 1e4), (100, 1e6):
        yield f"with {number} wake(s)", spread(ring, number, transverse_wake), particles
    yield "with 540 frozen space-charge kicks", spread(ring, 540, lambda _: [charge]), 1e6


def time_all(kickdrift: Kickdrift, device: Device, studies: Iterator[Study]) -> None:
    print_head(f"{device}: microseconds a turn.", "Lattice", "Particles", "Time")
    for name, lattice, particles in studies:
        lattice["beam"]["particles"] = int(particles)
        print_row(name, count(particles), microseconds(kickdrift.seconds_a_turn(lattice, device)))
