"""Times xtrack or PyHEADTAIL, and prints the seconds a turn as a JSON list."""

import gzip
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

C, E, PROTON = 299792458.0, 1.602176634e-19, 938272089.4282573


def seconds_a_turn(track: Callable[[int], None]) -> float:
    def timed(turns: int) -> float:
        start = time.perf_counter()
        track(turns)
        return time.perf_counter() - start

    turns = 1
    timed(turns)
    while timed(turns) < 0.15:
        turns *= 2
    return statistics.median(timed(turns) / turns for _ in range(5))


def load_line(
    file: str, beam_file: str, device: str
) -> tuple[Callable[[Any, int], None], Callable[[int], Any]]:
    """Gives a function that tracks, and one that makes so many particles from the file's rows."""
    import xobjects as xo
    import xtrack as xt

    data = Path(file).read_bytes()
    saved = json.loads(gzip.decompress(data) if file.endswith(".gz") else data)
    line = xt.Line.from_dict(saved.get("line", saved))
    particle = saved.get("particle") or saved["particle_ref"]
    mass, momentum = particle["mass0"], float(np.ravel(particle["p0c"])[0])
    context = xo.ContextCupy() if device == "cuda" else xo.ContextCpu()
    line.build_tracker(_context=context, compile=False)
    line.optimize_for_tracking(compile=False, verbose=False)
    beam = np.genfromtxt(beam_file, delimiter=",", names=True)

    def track(particles: Any, turns: int) -> None:
        line.track(particles, num_turns=turns)
        context.synchronize()

    def make_particles(count: int) -> Any:
        rows = np.resize(beam, count)
        return xt.Particles(
            _context=context,
            mass0=mass,
            q0=particle["q0"],
            p0c=momentum,
            zeta=-C * momentum / np.hypot(mass, momentum) * rows["dt"],
            ptau=rows["dE"] / momentum,
            **{name: rows[name].copy() for name in ("x", "px", "y", "py")},
        )

    return track, make_particles


def time_xtrack(file: str, beam_file: str, device: str, *sizes: str) -> list[float]:
    track, make_particles = load_line(file, beam_file, device)
    times = []
    for size in sizes:
        particles = make_particles(int(float(size)))
        times.append(seconds_a_turn(partial(track, particles)))
        if not (particles.state > 0).all():
            raise SystemExit("particles were lost, so the time is not that of the whole beam")
    return times


def time_aperture(file: str, beam_file: str, device: str, count: str, turns: str) -> list[float]:
    """The seconds a turn in the second half of those turns, and the share that survives them."""
    track, make_particles = load_line(file, beam_file, device)
    particles, half = make_particles(int(count)), int(turns) // 2
    track(particles, half)
    start = time.perf_counter()
    track(particles, half)
    return [(time.perf_counter() - start) / half, float((particles.state > 0).mean())]


def time_pyheadtail(file: str) -> list[float]:
    from PyHEADTAIL.impedances.wakes import CircularResonator, WakeField
    from PyHEADTAIL.particles.particles import Particles
    from PyHEADTAIL.particles.slicing import UniformBinSlicer
    from PyHEADTAIL.trackers.detuners import Chromaticity
    from PyHEADTAIL.trackers.longitudinal_tracking import RFSystems
    from PyHEADTAIL.trackers.transverse_tracking import TransverseMap

    lattice = json.loads(Path(file).read_text())
    ring, (slices, wake, smooth, rf, _) = lattice["ring"], lattice["elements"]
    length, gamma, mass = (
        ring["circumference"],
        np.hypot(1, ring["momentum"] / PROTON),
        PROTON * E / C**2,
    )
    count, random = int(lattice["beam"]["particles"]), np.random.default_rng(1)
    spreads = {"x": 2e-3, "xp": 4e-5, "y": 2e-3, "yp": 4e-5, "z": 0.09, "dp": 6e-4}
    columns = {name: random.normal(0, spread, count) for name, spread in spreads.items()}
    beam = Particles(count, lattice["beam"]["intensity"] / count, E, mass, length, gamma, columns)
    x, y, source = smooth["x"], smooth["y"], wake["sources"][0]
    cut, none = C * (slices["to"] - slices["from"]) / 2, np.zeros(2)
    resonator = CircularResonator(
        source["shunt_impedance"], source["frequency"], source["quality_factor"]
    )
    elements = [
        WakeField(UniformBinSlicer(slices["bins"], z_cuts=(-cut, cut)), resonator),
        *TransverseMap(
            np.array([0, length]),
            none,
            none + x["beta"],
            none,
            none,
            none + y["beta"],
            none,
            x["tune"],
            y["tune"],
            [Chromaticity([x["chromaticity"]], [y["chromaticity"]])],
        ),
        RFSystems(
            length,
            [rf["harmonic"]],
            [rf["voltage"]],
            [0],
            [ring["gamma_transition"] ** -2],
            gamma,
            charge=E,
            mass=mass,
        ),
    ]

    def track(turns: int) -> None:
        for element in elements * turns:
            element.track(beam)

    return [seconds_a_turn(track)]


if __name__ == "__main__":
    peers: Any = {"xtrack": time_xtrack, "aperture": time_aperture, "pyheadtail": time_pyheadtail}
    print(json.dumps(peers[sys.argv[1]](*sys.argv[2:])))
