"""Tracks a workload with BLonD. It is a process of its own, since BLonD's back end and OpenMP's
thread count are set once. It reads a request as JSON on each line and answers on one."""

import contextlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from blond.beam.beam import Beam, Proton
from blond.beam.profile import CutOptions, Profile
from blond.impedances.impedance import InducedVoltageTime, TotalInducedVoltage
from blond.impedances.impedance_sources import Resonators
from blond.input_parameters.rf_parameters import RFStation
from blond.input_parameters.ring import Ring
from blond.trackers.tracker import RingAndRFTracker
from blond.utils import bmath
from numpy.typing import NDArray

from tools import Lattice

Array = NDArray[np.float64]
ON_GPU = sys.argv[1:] == ["cuda"]
TURNS = 4000


def of_type(lattice: Lattice, kind: str) -> list[dict[str, Any]]:
    return [element for element in lattice["elements"] if element["type"] == kind]


def make_ring(lattice: Lattice) -> Any:
    ring = lattice["ring"]
    momentum = ring["momentum"]
    if isinstance(momentum, dict):
        momentum = np.interp(np.arange(TURNS + 1), momentum["turn"], momentum["value"])
    compaction = ring.get("momentum_compaction") or [ring["gamma_transition"] ** -2]
    return Ring(ring["circumference"], compaction[0], momentum, Proton(), TURNS)


def make_wake(lattice: Lattice, beam: Any) -> tuple[Any, Any]:
    window = of_type(lattice, "profile")[0]
    cuts = CutOptions(cut_left=window["from"], cut_right=window["to"], n_slices=window["bins"])
    profile = Profile(beam, cuts)
    sources = of_type(lattice, "impedance")[0]["sources"]
    keys = ("shunt_impedance", "frequency", "quality_factor")
    resonators = Resonators(*([source[key] for source in sources] for key in keys))
    induced = InducedVoltageTime(beam, profile, [resonators])
    return profile, TotalInducedVoltage(beam, profile, [induced])


def build(
    lattice: Lattice, dt: Array, de: Array, interpolated: bool
) -> tuple[Any, list[Callable[[], None]]]:
    """The beam, and the calls that make a turn."""
    bmath.use_cpp()
    ring = make_ring(lattice)
    systems = of_type(lattice, "rf_kick")
    keys = ("harmonic", "voltage", "phase")
    rf = RFStation(
        ring, *([system.get(key, 0.0) for system in systems] for key in keys), len(systems)
    )
    beam = Beam(ring, len(dt), lattice["beam"]["intensity"])
    beam.dt[:], beam.dE[:] = dt, de
    profile, wake = make_wake(lattice, beam) if of_type(lattice, "profile") else (None, None)
    tracker = RingAndRFTracker(
        rf,
        beam,
        solver="simple" if of_type(lattice, "drift")[0]["solver"] == "linear" else "exact",
        interpolation=interpolated,
        profile=profile,
        total_induced_voltage=wake if interpolated else None,
    )
    if ON_GPU:
        bmath.use_gpu()
        for part in (tracker, profile, wake):
            if part:
                part.to_gpu()
    if not profile or not wake:
        return beam, [tracker.track]
    return beam, [
        profile.track,
        wake.induced_voltage_sum if interpolated else wake.track,
        tracker.track,
    ]


def run(steps: list[Callable[[], None]], turns: int) -> float:
    start = time.perf_counter()
    for _ in range(turns):
        for step in steps:
            step()
    if ON_GPU:
        sys.modules["cupy"].cuda.Device().synchronize()
    return (time.perf_counter() - start) / turns


def read_beam(path: str) -> tuple[Array, Array]:
    table = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1))
    return table[:, 0], table[:, 1]


def difference(request: dict[str, Any]) -> float:
    """The largest difference from Kickdrift's final beam, in rms spreads of one bunch."""
    lattice = request["lattice"]
    beam, steps = build(lattice, *read_beam(request["before"]), interpolated=False)
    run(steps, request["turns"])
    dt, de = read_beam(request["after"])
    own_dt, own_de = (beam.dt.get(), beam.dE.get()) if ON_GPU else (beam.dt, beam.dE)
    length = lattice["beam"]["distribution"]["sigma_dt"]
    return float(max(abs(own_dt - dt).max() / length, abs(own_de - de).max() / de.std()))


def enlarge(lattice: Lattice, sample: str) -> tuple[Array, Array]:
    """The workload's beam, from copies of a sample of each bunch, in Kickdrift's order."""
    bunches = lattice["beam"].get("bunches", {}).get("count", 1)
    particles = lattice["beam"]["particles"]
    shares = np.diff(np.linspace(0, particles, bunches + 1).round().astype(int))
    dt, de = (
        np.concatenate(
            [
                np.resize(part, share)
                for part, share in zip(np.split(column, bunches), shares, strict=True)
            ]
        )
        for column in read_beam(sample)
    )
    return dt, de


def seconds_a_turn(lattice: Lattice, dt: Array, de: Array, interpolated: bool) -> float:
    _, steps = build(lattice, dt, de, interpolated)
    run(steps, 1)
    turns = int(np.clip(0.1 / run(steps, 1), 1, TURNS // 10))
    return statistics.median(run(steps, turns) for _ in range(5))


def answer(request: dict[str, Any]) -> dict[str, float]:
    if "after" in request:
        return {"difference": difference(request)}
    lattice = request["lattice"]
    beam = enlarge(lattice, request["before"])
    times = {"direct": seconds_a_turn(lattice, *beam, interpolated=False)}
    if of_type(lattice, "profile"):  # BLonD interpolates on a profile's bins
        times["interpolated"] = seconds_a_turn(lattice, *beam, interpolated=True)
    return times


if __name__ == "__main__":
    for line in sys.stdin:
        with contextlib.redirect_stdout(sys.stderr):
            reply = answer(json.loads(line))
        print(json.dumps(reply), flush=True)
