"""Six dimensions: a ring of magnets beside xtrack, and a head-tail run beside PyHEADTAIL."""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from figures import watch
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

# About 1 mm across, and inside every aperture.
PLANE = {"emittance": 3e-7}
BUNCH = {"type": "gaussian_6d", "sigma_dt": 2e-10, "x": PLANE, "y": PLANE}


def peer_seconds(*arguments: str | Path) -> list[float]:
    text = output_of([sys.executable, HERE / "optics_peer.py", *arguments], OMP_NUM_THREADS="1")
    return list(json.loads(text.splitlines()[-1]))


def imported(kickdrift: Kickdrift, line: Path, particles: float) -> Lattice:
    file = kickdrift.scratch / "imported.json"
    output_of([kickdrift.bundle / "bin" / "kickdrift", "import", line, "-o", file])
    beam = {"particles": int(particles), "distribution": BUNCH}
    return dict(json.loads(file.read_text())) | {"beam": beam}


def first_multipole(lattice: Lattice) -> str:
    return str(next(name for name, of in lattice["definitions"].items() if of.get("normal")))


def magnets(kickdrift: Kickdrift, line: Path, device: Device) -> None:
    print_head(
        f"{device}: particle-elements a second.", "Particles", "Kickdrift", "xtrack", "Ratio"
    )
    sizes = (1e4, 1e6) if device.name == "cuda" else (2e3,)
    beam = kickdrift.final_beam(imported(kickdrift, line, 1e4), "start", "--turns", "0")
    theirs = peer_seconds("xtrack", line, beam, device.name, *map(str, sizes))
    for particles, other in zip(sizes, theirs, strict=True):
        lattice = imported(kickdrift, line, particles)
        own, work = kickdrift.seconds_a_turn(lattice, device), particles * len(lattice["elements"])
        print_row(
            count(particles), f"{work / own:.2g}", f"{work / other:.2g}", f"{other / own:.1f}"
        )


def start_up(kickdrift: Kickdrift, line: Path, device: Device) -> None:
    print_head(
        f"{device}: seconds for a whole command of one turn, from a cold cache.",
        "Elements",
        "Particles",
        "s",
    )
    for copies, particles in (1, 1e6 if device.name == "cuda" else 1e3), (13, 1):
        lattice = imported(kickdrift, line, particles)
        if copies > 1:
            lattice["elements"] = [
                lattice["definitions"][name] for name in lattice["elements"]
            ] * copies
            lattice["beam"]["distribution"] = {"type": "coasting", "sigma_dE": 0}
        command = kickdrift.command(lattice, "--turns", "1", *device.options())
        times = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as cache:
                times.append(watch(command, KICKDRIFT_CACHE_DIR=cache, CUDA_CACHE_PATH=cache).total)
        print_row(
            f"{len(lattice['elements']):,}", count(particles), f"{statistics.median(times):.2f}"
        )


def head_tail(kickdrift: Kickdrift, devices: list[Device]) -> None:
    print_head(
        "Milliseconds a turn of head_tail; PyHEADTAIL on one core.",
        "Device",
        "Kickdrift",
        "PyHEADTAIL",
        "Ratio",
    )
    lattice = load_workload("head_tail")
    (other,) = peer_seconds("pyheadtail", kickdrift.save(lattice))
    for device in devices:
        own = kickdrift.seconds_a_turn(lattice, device)
        print_row(device, f"{1e3 * own:.3g}", f"{1e3 * other:.3g}", f"{other / own:.1f}")
