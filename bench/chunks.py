"""What it costs to track from another program: a call, a turn in BLonD's map, and batches from the
host's memory."""

import ctypes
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
RAMP_TURNS = 100_000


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
    if importlib.util.find_spec("blond"):
        edited_stations()


def blond_map(particles: int, case: str, hand_over: bool) -> tuple[Any, list[Any]]:
    """The RF station and the map of an SPS ramp."""
    from blond.beam.beam import Beam, Proton
    from blond.beam.profile import CutOptions, Profile
    from blond.impedances.impedance import InducedVoltageTime, TotalInducedVoltage
    from blond.impedances.impedance_sources import Resonators
    from blond.input_parameters.rf_parameters import RFStation
    from blond.input_parameters.ring import Ring
    from blond.llrf.beam_feedback import BeamFeedback
    from blond.trackers.tracker import RingAndRFTracker

    ring = Ring(6911.56, 1 / 22.8**2, np.linspace(26e9, 27e9, RAMP_TURNS + 1), Proton(), RAMP_TURNS)
    station = RFStation(ring, [4620], [2e6], [0.0])
    random = np.random.default_rng(1)
    dt, dE = random.normal(2.5e-9, 2e-10, particles), random.normal(0, 1e7, particles)
    beam = Beam(ring, particles, 1e10, dt, dE)
    profile = Profile(beam, CutOptions(cut_left=0, cut_right=5e-9, n_slices=128))
    induced, loop, steps = None, None, []
    if case == "wake":
        wake = InducedVoltageTime(beam, profile, [Resonators(1e5, 6e8, 10)])
        induced = TotalInducedVoltage(beam, profile, [wake])
        steps = [profile, induced]
    if case == "phase loop":
        gains = {"machine": "LHC_F", "PL_gain": 1e3, "FL_gain": 0.1}
        loop, steps = BeamFeedback(ring, station, profile, gains), [profile]
    tracker = RingAndRFTracker(station, beam, beam_feedback=loop)
    if hand_over:
        lattice = kickdrift.from_blond(tracker, induced)
        return station, [kickdrift.BlondElement(lattice, beam, tracker, threads=1)]
    return station, [*steps, tracker]


def edited_turns(station: Any, steps: list[Any], turns: int) -> float:
    """The process's CPU time for a turn, which other programs on the machine do not lengthen."""
    start = time.process_time()
    for turn in range(station.counter[0], station.counter[0] + turns):
        error = 1e-3 * (turn % 7 - 3)
        station.voltage[0, turn] *= 1 + error
        station.phi_rf[0, turn] += error
        station.omega_rf[0, turn + 1] += error
        for step in steps:
            step.track()
    return (time.process_time() - start) / turns


def edited_stations(cases: tuple[str, ...] = ("RF", "wake", "phase loop")) -> None:
    """BLonD runs its compiled loops on one thread, by turns with the adapter."""
    from blond.utils import bmath

    bmath.use_cpp()
    print_head(
        "Microseconds of CPU time for a turn of a BLonD script that edits the voltage, phase and "
        "frequency in each.",
        "Particles",
        *(f"{case}: {code}" for case in cases for code in ("BLonD", "BlondElement")),
    )
    ctypes.CDLL("libgomp.so.1").omp_set_num_threads(1)
    for particles in (1000, 10_000, 100_000, 1_000_000):
        maps = [blond_map(particles, case, ours) for case in cases for ours in (False, True)]
        turns = min(300, 5_000_000 // particles)
        times = [[edited_turns(*one, turns) for one in maps] for _ in range(7)]
        print_row(f"{particles:,}", *map(microseconds, np.median(times, axis=0)))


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
