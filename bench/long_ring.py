"""What a long ring costs the host: for a new strength, and for a turn in which nothing changes."""

import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import kickdrift
from tools import Lattice, microseconds, print_head, print_row

CELLS = 7500


def ring() -> Lattice:
    """30,000 elements, each with a name of its own."""
    elements: list[Lattice] = []
    for cell in range(CELLS):
        elements += [
            {"type": "quadrupole", "name": f"qf{cell}", "length": 0.5, "k1": 0.6},
            {"type": "bend", "name": f"b{cell}", "length": 3, "angle": 2 * np.pi / CELLS},
            {"type": "quadrupole", "name": f"qd{cell}", "length": 0.5, "k1": -0.6},
            {"type": "straight", "name": f"s{cell}", "length": 3},
        ]
    return {"format": 1, "ring": {"particle": "proton", "momentum": 2e9}, "elements": elements}


def median_seconds(work: Callable[[int], object], repeats: int) -> float:
    times = []
    for index in range(repeats):
        start = time.perf_counter()
        work(index)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def host_costs() -> None:
    tracker = kickdrift.Tracker(ring(), device="cpu")
    columns: dict[str, Any] = {name: np.zeros(0) for name in ("dt", "dE", "x", "px", "y", "py")}
    beam = kickdrift.Beam(**columns)
    warnings.filterwarnings("ignore", "nothing is tracked")  # only the host's work is left
    tracker.track(beam, 20)
    change = median_seconds(lambda index: tracker.set(f"qf{index * 70}.k1", 0.61), 100)
    turn = median_seconds(lambda _: tracker.track(beam, 1000), 5) / 1000
    title = "Microseconds on a ring of 30,000 elements, from Python."
    print_head(title, "Setting one k1", "A turn with no particles")
    print_row(microseconds(change), microseconds(turn))
