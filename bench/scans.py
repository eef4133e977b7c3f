"""Ensembles: a member's turn beside BLonD's, a whole scan, and its memory."""

import tempfile
from pathlib import Path

import compare
import optics
from figures import watch
from tools import Device, Kickdrift, Lattice, load_workload, microseconds, print_head, print_row

MATCHED = {"type": "binomial", "exponent": 1.5, "full_length": 2e-9}
INTENSITIES = "beam.intensity=1e9:2e10:{}"


def scan(
    kickdrift: Kickdrift, lattice: Lattice, varied: str, turns: int, device: Device
) -> list[str | Path]:
    options = ["--vary", varied, "--turns", str(turns), *device.options()]
    program, _, *rest = kickdrift.command(lattice, *options)
    return [program, "scan", *rest]


def turns_of_members(kickdrift: Kickdrift, device: Device, line: Path | None) -> None:
    on_gpu = device.name == "cuda"
    title = f"{device}: microseconds for a turn of one member."
    print_head(title, "Workload", "Members", "Particles", "Kickdrift", "BLonD", "Ratio")
    # BLonD takes its members one after the other, or on the CPU as a process for each core.
    alone = device if on_gpu else Device("cpu", 1)
    with compare.start_peer(alone) as peer:
        sample, _ = compare.check_agreement(kickdrift, peer, alone, "wake")
        for members, particles in (1056, 10_240), (256, 98_304):
            lattice = load_workload("wake", particles)
            size = members if on_gpu else 8 * device.threads
            own = kickdrift.seconds_a_turn(lattice, device, vary=INTENSITIES.format(size))
            theirs = min(peer(lattice=lattice, before=sample).values())
            theirs /= 1 if on_gpu else device.threads
            cells = microseconds(own), microseconds(theirs), f"{theirs / own:.1f}"
            print_row("wake", size, f"{particles:,}", *cells)
    if line:
        lattice = optics.imported(kickdrift, line, 1000)
        magnet = optics.first_multipole(lattice)
        size = 1000 if on_gpu else 4 * device.threads
        own = kickdrift.seconds_a_turn(lattice, device, vary=f"{magnet}.skew=1e-7:1e-6:{size}")
        print_row(line.stem, size, "1,000", microseconds(own), "", "")


def whole_scans(kickdrift: Kickdrift, devices: list[Device]) -> None:
    title = "The whole command for matched members of 10,240 particles, with moments every 100."
    print_head(title, "Device", "Members", "Turns", "s", "s a member", "MB")
    lattice = load_workload("wake", 10_240)
    lattice["beam"]["distribution"] = MATCHED
    lattice["elements"].insert(0, {"type": "moments", "every": 100})
    for device in devices:
        members = 1024 if device.name == "cuda" else 32 * device.threads
        cache = tempfile.mkdtemp(dir=kickdrift.scratch)
        # On a GPU the first compiles its kernel.
        for turns in [10_000] * (device.name == "cuda") + [10_000, 30_000]:
            command = scan(kickdrift, lattice, INTENSITIES.format(members), turns, device)
            run = watch([*command, "-o", kickdrift.scratch / "scan.h5"], KICKDRIFT_CACHE_DIR=cache)
            figures = (
                f"{run.total:.3g}",
                f"{run.total / members:.3g}",
                f"{run.host_bytes / 1e6:.0f}",
            )
            print_row(device, members, f"{turns:,}", *figures)
