"""Kickdrift beside BLonD and beside the machine's ceilings."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from tools import (
    HERE,
    Device,
    Kickdrift,
    count,
    load_workload,
    microseconds,
    output_of,
    print_head,
    print_row,
)

# Floating-point instructions for a particle and turn, counted in the kernels' source; and the bytes
# that must move if the beam is larger than the caches.
COSTS = {"ramp": (17, 0), "ramp-exact": (46, 0), "wake": (43, 32), "train": (43, 32)}
CHECKED_PARTICLES, CHECKED_TURNS, TOLERANCE = 72_000, 50, 1e-7


class Peer(Protocol):
    def __call__(self, **request: object) -> dict[str, float]: ...


def build_blond(gpu: bool) -> None:
    """Compiles BLonD at its fastest settings, once."""
    spec = importlib.util.find_spec("blond")
    if not spec or not spec.origin:
        raise SystemExit("BLonD is missing; run: pip install blond==2.2.3")
    folder = Path(spec.origin).parent
    stamp = folder / ("optimised-with-gpu" if gpu else "optimised")
    if not stamp.exists():
        print("Compiling BLonD", file=sys.stderr)
        output_of([sys.executable, folder / "compile.py", "-p", "--optimize", *["--gpu"] * gpu])
        stamp.touch()


@contextmanager
def start_peer(device: Device) -> Iterator[Peer]:
    with subprocess.Popen(
        [sys.executable, HERE / "peer.py", device.name],
        env=os.environ | {"OMP_NUM_THREADS": str(device.threads)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def ask(**request: object) -> dict[str, float]:
            assert process.stdin and process.stdout
            print(json.dumps(request, default=str), file=process.stdin, flush=True)
            return dict(json.loads(process.stdout.readline() or sys.exit("BLonD failed")))

        yield ask


def ceilings(kickdrift: Kickdrift, device: Device) -> dict[str, Any]:
    if device.name == "cuda":
        return dict(json.loads(output_of([sys.executable, HERE / "gpu_ceilings.py"])))
    text = output_of(
        [kickdrift.bundle / "libexec" / "ceilings"], OMP_NUM_THREADS=str(device.threads)
    )
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {"name": name[1] if name else "CPU", **json.loads(text)}


def check_agreement(
    kickdrift: Kickdrift, peer: Peer, device: Device, name: str
) -> tuple[Path, float]:
    """Returns the initial beam, and how far the two codes take it apart with BLonD's wake."""
    lattice = load_workload(name, CHECKED_PARTICLES)
    for element in lattice["elements"]:
        if element["type"] == "impedance":
            element.update(sampling="points", multi_turn="none")
    before = kickdrift.final_beam(lattice, "before", "--turns", "0")
    after = kickdrift.final_beam(lattice, "after", "--turns", str(CHECKED_TURNS), *device.options())
    difference = peer(lattice=lattice, before=before, after=after, turns=CHECKED_TURNS)[
        "difference"
    ]
    if not difference <= TOLERANCE:
        raise SystemExit(f"{name} on {device}: the codes differ by {difference:.1e} rms spreads")
    return before, difference


def share_of_ceiling(name: str, particles: float, seconds: float, limits: dict[str, Any]) -> str:
    operations, traffic = COSTS[name]
    arithmetic = particles * operations / limits["fma_rate"]
    memory = particles * traffic / limits["bandwidth"] if particles >= 1e7 else 0
    return f"{max(arithmetic, memory) / seconds:.0%} {'memory' if memory > arithmetic else 'FMA'}"


def compare(kickdrift: Kickdrift, device: Device, sizes: Sequence[float]) -> list[dict[str, Any]]:
    limits = ceilings(kickdrift, device)
    print_head(
        f"{device}: {limits['name']}, {limits['bandwidth'] / 1e9:,.0f} GB/s, "
        f"{limits['fma_rate']:.3g} FMA/s. Microseconds a turn.",
        "Workload",
        "Particles",
        "Kickdrift",
        "BLonD",
        "Ratio",
        "BLonD, direct kick",
        "Ratio",
        "Of ceiling",
        "Difference",
    )
    rows = []
    with start_peer(device) as peer:
        for name in COSTS:
            sample, difference = check_agreement(kickdrift, peer, device, name)
            for particles in sizes:
                lattice = load_workload(name, particles)
                own = kickdrift.seconds_a_turn(lattice, device)
                theirs = peer(lattice=lattice, before=sample)
                best, direct = min(theirs.values()), theirs["direct"]
                print_row(
                    name,
                    count(particles),
                    microseconds(own),
                    microseconds(best),
                    f"{best / own:.1f}",
                    *(
                        [microseconds(direct), f"{direct / own:.1f}"]
                        if len(theirs) > 1
                        else ["", ""]
                    ),
                    share_of_ceiling(name, particles, own, limits),
                    f"{difference:.0e}",
                )
                rows.append(
                    {
                        "device": f"{device}: {limits['name']}",
                        "workload": name,
                        "particles": particles,
                        "kickdrift": own,
                        "blond": best,
                    }
                )
    return rows
