"""Looks for steps in the time of a turn: against bins and particles, and beside other programs."""

import subprocess
import sys
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

from matplotlib.figure import Figure

from tools import Device, Kickdrift, load_workload, microseconds, print_head, print_row

# Each is timed with one more too, since limits lie at such numbers.
SIZES = {"bins": [64 << k for k in range(9)], "particles": [1024 << k for k in range(14)]}
FIXED = {"bins": 256, "particles": 1_000_000}


def time_with(kickdrift: Kickdrift, device: Device, sizes: dict[str, int]) -> float:
    lattice = load_workload("wake", sizes["particles"])
    profile = next(each for each in lattice["elements"] if each["type"] == "profile")
    profile["bins"] = sizes["bins"]
    return kickdrift.seconds_a_turn(lattice, device)


def sweep(kickdrift: Kickdrift, devices: list[Device], output: Path | None) -> None:
    title = "The worst steps in the time of a turn of wake, as factors."
    print_head(title, "Device", "Against", "Doubling", "from", "One more", "than")
    figure = Figure(figsize=(8, 3.4), layout="constrained")
    for axes, (key, sizes) in zip(figure.subplots(1, 2), SIZES.items(), strict=True):
        for device in devices:
            times = {
                size: time_with(kickdrift, device, FIXED | {key: size})
                for round_size in sizes
                for size in (round_size, round_size + 1)
            }
            doubling = max((times[high] / times[low], low) for low, high in pairwise(sizes))
            one_more = max((times[size + 1] / times[size], size) for size in sizes)
            print_row(
                device,
                key,
                *(cell for step, at in (doubling, one_more) for cell in (f"{step:.2f}", f"{at:,}")),
            )
            axes.loglog([*times], [1e6 * time for time in times.values()], ".-", label=str(device))
        other = next(name for name in FIXED if name != key)
        axes.set(xlabel=key, ylabel="µs a turn", title=f"{FIXED[other]:,} {other}")
        axes.grid(alpha=0.3)
        axes.legend()
    if output:
        output.mkdir(parents=True, exist_ok=True)
        figure.savefig(output / "sweep.png", dpi=100)


def beside_busy_programs(kickdrift: Kickdrift, cores: int) -> None:
    title = "Microseconds a turn while other programs keep half of the cores busy."
    print_head(title, "Workload", "Particles", "1 thread", f"{cores} threads", "Ratio")
    with ExitStack() as programs:
        for _ in range(max(cores // 2, 1)):
            busy = programs.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            programs.callback(busy.kill)
        for name, particles in ("wake", 2e4), ("wake", 1e6), ("train", 1e6):
            lattice = load_workload(name, particles)
            one, every = (kickdrift.seconds_a_turn(lattice, Device("cpu", n)) for n in (1, cores))
            print_row(
                name,
                f"{particles:,.0f}",
                microseconds(one),
                microseconds(every),
                f"{every / one:.2f}",
            )
