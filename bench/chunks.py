"""What it costs to track from another program: a call, and batches from the host's memory."""

import importlib
import importlib.util
import json
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

import kickdrift
from tools import Device, Kickdrift, load_workload, microseconds, output_of, print_head, print_row

CALLS = 10_000
BATCH, BATCHES = 20_000_000, 10


def time_calls(name: str, move: Callable[[Any], Any]) -> list[float]:
    tracker = kickdrift.Tracker(load_workload(name, 32))
    host = tracker.make_beam()
    beam = kickdrift.Beam(dt=move(host.dt), dE=move(host.dE))
    times = []
    for waits in (False, False, True):
        start = time.perf_counter()
        for _ in range(CALLS):
            tracker.track(beam, 1)
            if waits:
                tracker.wait()
        tracker.wait()
        times.append((time.perf_counter() - start) / CALLS)
    return times[1:]


def calls(bundle: Kickdrift, gpu: bool) -> None:
    print_head(
        "Microseconds for a call of one turn on 32 particles, its kernels included.",
        "Caller",
        *(f"{name}{how}" for name in ("ramp", "wake") for how in ("", ", then wait")),
    )
    for device in ["cpu", *["cuda"] * gpu]:
        program = bundle.bundle / "libexec" / "calls"
        answers = [
            json.loads(output_of([program, bundle.save(load_workload(name)), device]))
            for name in ("ramp", "wake")
        ]
        print_row(f"C, {device}", *(microseconds(t) for a in answers for t in a.values()))
    movers: dict[str, Callable[[Any], Any]] = {"NumPy": lambda array: array}
    if gpu:
        movers["CuPy"] = importlib.import_module("cupy").asarray
    if gpu and importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        movers["PyTorch"] = lambda array: torch.from_numpy(array).cuda()
    with warnings.catch_warnings(action="ignore", category=kickdrift.KickdriftWarning):
        for library, move in movers.items():
            times = [t for name in ("ramp", "wake") for t in time_calls(name, move)]
            print_row(f"Python, {library}", *map(microseconds, times))


def link_seconds(arrays: list[Any]) -> float:
    """For a particle's 16 bytes to go up while another's come down."""
    cupy = importlib.import_module("cupy")
    up, down = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    there = [cupy.asarray(array) for array in arrays[:2]]
    best = float("inf")
    for _ in range(3):
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        for _ in range(4):
            there[0].data.copy_from_host_async(arrays[0].ctypes.data, arrays[0].nbytes, up)
            there[1].data.copy_to_host_async(arrays[1].ctypes.data, arrays[1].nbytes, down)
        cupy.cuda.Device().synchronize()
        best = min(best, time.perf_counter() - start)
    return best / (2 * BATCH)


def batch_seconds(tracker: kickdrift.Tracker, arrays: list[Any], turns: int) -> float:
    batches = [kickdrift.Beam(dt=arrays[i], dE=arrays[i + 1]) for i in (0, 2)]
    tracker.submit(batches[0], turns)
    tracker.collect()
    start = time.perf_counter()
    tracker.submit(batches[0], turns)
    for number in range(1, BATCHES):
        tracker.submit(batches[number % 2], turns)
        tracker.collect()
    tracker.collect()
    return (time.perf_counter() - start) / (BATCH * BATCHES)


def batches(bundle: Kickdrift) -> None:
    lattice = load_workload("ramp", BATCH)
    a_turn = bundle.seconds_a_turn(lattice, Device("cuda", 1)) / BATCH
    tracker = kickdrift.Tracker(lattice, device="cuda")
    beam = tracker.make_beam()
    own = [column.copy() for column in (beam.dt, beam.dE) * 2]
    pinned = [kickdrift.pinned_zeros(BATCH) for _ in own]
    for target, source in zip(pinned, own, strict=True):
        np.copyto(target, source)
    link = link_seconds(pinned)
    print_head(
        f"Batches of 2e7 particles through ramp; the link moves {16e-9 / link:.1f} GB/s each way "
        "at once. Share of the slower of link and tracking.",
        "Turns",
        "Slower",
        "Pinned",
        "Registered",
        "Pageable",
    )
    cases = (1, 300, 3000)
    shares = []
    for arrays, registered in ((pinned, False), (own, True), (own, False)):
        with kickdrift.pinned(*arrays) if registered else nullcontext():
            shares.append(
                [max(link, n * a_turn) / batch_seconds(tracker, arrays, n) for n in cases]
            )
    for turns, *row in zip(cases, *shares, strict=True):
        slower = "link" if link > turns * a_turn else "tracking"
        print_row(turns, slower, *(f"{share:.0%}" for share in row))
