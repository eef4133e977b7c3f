"""What users pay beside the turn itself: precision, monitors, start-up, memory, device choice."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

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

CONTEXT = """
import ctypes, time
start = time.perf_counter()
driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Watched:
    device: str
    first_turn: float  # s after the start
    total: float  # s
    host_bytes: int
    gpu_bytes: float


def gpu_bytes_used() -> float:
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return float(output_of(query)) * 2**20


def watch(command: Sequence[str | Path], weigh_gpu: bool = False, **variables: str) -> Watched:
    """The program names its device just before the first turn."""
    idle = gpu_bytes_used() if weigh_gpu else 0
    start = time.perf_counter()
    with subprocess.Popen(
        command,
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stderr
        line = process.stderr.readline()
        first_turn = time.perf_counter() - start
        gpu_bytes = gpu_bytes_used() - idle if weigh_gpu else 0
        # The peak that wait4 reports would start from this script's own.
        host_bytes = 0
        while process.poll() is None:
            for entry in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if entry.startswith("VmHWM:"):
                    host_bytes = int(entry.split()[1]) * 1024
            time.sleep(0.002)
        total = time.perf_counter() - start
        rest = process.stderr.read()
    if process.returncode:
        raise SystemExit(line + rest)
    return Watched(line.split()[1].partition(":")[0], first_turn, total, host_bytes, gpu_bytes)


def options(kickdrift: Kickdrift, device: Device, sizes: Sequence[float]) -> None:
    print_head(
        f"{device}: single precision, and moments every turn (wake) or every 100 (ramp).",
        "Workload",
        "Particles",
        "Double, µs",
        "Single, µs",
        "Gain",
        "With moments, µs",
        "Cost",
    )
    for name, every in (("ramp", 100), ("wake", 1)):
        for particles in sizes:
            lattice = load_workload(name, particles)
            plain = kickdrift.seconds_a_turn(lattice, device)
            single = kickdrift.seconds_a_turn(lattice, device, "single")
            lattice["elements"].insert(0, {"type": "moments", "every": every})
            recorded = kickdrift.seconds_a_turn(lattice, device)
            print_row(
                name,
                count(particles),
                microseconds(plain),
                microseconds(single),
                f"{plain / single:.2f}",
                microseconds(recorded),
                f"{recorded / plain - 1:.0%}",
            )


def phase_loop(kickdrift: Kickdrift, devices: Sequence[Device]) -> None:
    print_head(
        "Microseconds a turn of wake at 1e6 particles, under beam control.",
        "Device",
        "Without",
        "Phase and synchro loops",
        "Cost",
        "With a radial loop too",
        "Cost",
    )
    loops = {"type": "beam_control", "profile": "wall", "phase_gain": 2000, "synchro_gain": 200}
    for device in devices:
        plain = kickdrift.seconds_a_turn(load_workload("wake", 1e6), device)
        cells = []
        for control in (loops, loops | {"radial_gain": 1e4}):
            lattice = load_workload("wake", 1e6)
            lattice["elements"].insert(1, control)
            for element in lattice["elements"]:
                if element["type"] == "rf_kick":
                    element["loop"] = "beam_control"
            seconds = kickdrift.seconds_a_turn(lattice, device)
            cells += [microseconds(seconds), f"{seconds / plain - 1:.0%}"]
        print_row(device, microseconds(plain), *cells)


def start_up(kickdrift: Kickdrift, gpu: bool) -> None:
    context = (
        statistics.median(float(output_of([sys.executable, "-c", CONTEXT])) for _ in range(3))
        if gpu
        else 0
    )
    print_head(
        f"Seconds to the first turn with 1e6 particles, less {context:.2f} s for a GPU's context.",
        "Workload",
        "CPU",
        *["GPU, cold cache", "GPU, warm cache"] * gpu,
    )
    for name in ("ramp", "wake", "train"):
        command = kickdrift.command(load_workload(name, 1e6), "--turns", "1", "--device")
        times = [statistics.median(watch([*command, "cpu"]).first_turn for _ in range(3))]
        if gpu:
            with tempfile.TemporaryDirectory() as cache:
                runs = [
                    watch(
                        [*command, "cuda"], KICKDRIFT_CACHE_DIR=cache, CUDA_CACHE_PATH=cache
                    ).first_turn
                    for _ in range(4)
                ]
            times += [runs[0] - context, statistics.median(runs[1:]) - context]
        print_row(name, *(f"{seconds:.2f}" for seconds in times))


def matching(kickdrift: Kickdrift) -> None:
    title = "Seconds to match a beam to its wake, on one core."
    print_head(title, "Workload", "Particles", "Type", "s")
    cases = [("light_source", load_workload("light_source"))]
    for name in ("wake", "train"):
        for shape in ({"type": "binomial", "exponent": 1.5}, {"type": "thermal"}):
            lattice = load_workload(name, 1e7)
            lattice["beam"]["distribution"] = shape | {"sigma_dt": 0.4e-9}
            cases.append((name, lattice))
    for name, lattice in cases:
        command = kickdrift.command(lattice, "--turns", "1", *Device("cpu", 1).options())
        seconds = statistics.median(watch(command).first_turn for _ in range(3))
        beam = lattice["beam"]
        print_row(name, count(beam["particles"]), beam["distribution"]["type"], f"{seconds:.2f}")


def memory(kickdrift: Kickdrift, gpu: bool) -> None:
    print_head("Peak memory, MB.", "Workload", "Device", "Particles", "Turns", "Host", "GPU")
    cases = [
        ("ramp", "cpu", 10, 1e6),
        ("ramp", "cpu", 10, 1e8),
        ("wake", "cpu", 1e8, 2),
        ("ramp-exact", "cpu", 1e8, 2),
    ]
    if gpu:
        cases += [
            ("wake", "cuda", 1e6, 1e5),
            ("wake, with moments", "cuda", 1e6, 1e5),
            ("wake", "cuda", 1e9, 50),
            ("ramp-exact", "cuda", 1e9, 100),
        ]
    for name, device, particles, turns in cases:
        workload, _, monitored = name.partition(",")
        lattice = load_workload(workload, particles)
        lattice["elements"] += [{"type": "moments"}] * bool(monitored)
        command = kickdrift.command(lattice, "--turns", str(turns), "--device", device)
        run = watch(command, weigh_gpu=device == "cuda")
        print_row(
            name,
            device,
            count(particles),
            count(turns),
            f"{run.host_bytes / 1e6:,.0f}",
            f"{run.gpu_bytes / 1e6:,.0f}",
        )


def device_choice(kickdrift: Kickdrift) -> None:
    print_head(
        "Seconds for the whole command, and the choice of --device auto.",
        "Workload",
        "Particles",
        "CPU",
        "GPU",
        "auto takes",
        "Over the better",
    )
    sizes = {"ramp": (1e2, 1e5, 1e6, 3e6), "wake": (1e2, 1e5, 1e6, 3e6), "train": (1e2, 1e6)}
    for name, counts in sizes.items():
        for particles in counts:
            command = kickdrift.command(load_workload(name, particles), "--device")
            auto = watch([*command, "auto"])
            totals = {device: watch([*command, device]).total for device in ("cpu", "cuda")}
            ratio = totals[auto.device] / min(totals.values())
            print_row(
                name,
                count(particles),
                *(f"{t:.2f}" for t in totals.values()),
                auto.device,
                f"{ratio:.2f}",
            )


def single_precision_error(kickdrift: Kickdrift) -> None:
    print_head(
        "Single against double precision, 2e4 particles, in rms energy spreads.",
        "Workload",
        "Bucket",
        "Turns",
        "Median error of a particle's dE",
        "Change of the rms spread",
    )
    cases = [
        ("ramp", 0, 1e3),
        ("ramp", 0, 1e5),
        ("ramp", 10, 1e5),
        ("ramp", 500, 1e5),
        ("wake", 0, 1e3),
        ("wake", 0, 1e5),
    ]
    for name, bucket, turns in cases:
        lattice = load_workload(name, 2e4)
        if bucket:
            lattice["beam"]["distribution"]["center_dt"] = 1.21541e-9 + bucket * 2.49508011e-9
        double, single = (
            np.loadtxt(
                kickdrift.final_beam(
                    lattice, precision, "--turns", str(turns), "--precision", precision
                ),
                delimiter=",",
                skiprows=1,
                usecols=1,
            )
            for precision in ("double", "single")
        )
        # Leave out the few that left the bucket, which would rule the rms.
        held = np.maximum(abs(double), abs(single)) < 8 * np.median(abs(double))
        spread = double[held].std()
        error = np.median(abs(single - double)) / spread
        print_row(
            name, bucket, count(turns), f"{error:.0e}", f"{single[held].std() / spread - 1:+.0e}"
        )


def third_party(kickdrift: Kickdrift, devices: Sequence[Device]) -> None:
    """A copy of rf_kick under another type, built as an outsider would."""
    folder = shutil.copytree(HERE.parent / "plugins", kickdrift.scratch / "copy") / "rf/rf_kick"
    source, plugin = folder / "rf_kick.c", folder / "copy.so"
    source.write_text(source.read_text().replace('"rf_kick"', '"copied_kick"'))
    output_of(
        [kickdrift.bundle / "bin" / "kickdrift-build-plugin", source, "-o", plugin], NVCC="no"
    )
    print_head("Microseconds a turn of ramp.", "Device", "Particles", "Bundled kick", "Outsider's")
    for device in devices:
        for particles in (1e6, 1e8) if device.name == "cuda" else (1e6,):
            lattice = load_workload("ramp", particles)
            bundled = kickdrift.seconds_a_turn(lattice, device)
            lattice["elements"][0]["type"] = "copied_kick"
            copied = kickdrift.seconds_a_turn(lattice, device, KICKDRIFT_PLUGIN_PATH=str(plugin))
            print_row(device, count(particles), f"{bundled * 1e6:.4g}", f"{copied * 1e6:.4g}")
