"""What doubling the bins does to the example lattices, beside what another seed does."""

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from tools import Kickdrift, Lattice, output_of, print_head, print_row

SEEDS = 6

# The monitor and field of each figure, which is its rms over the last fifth of the run.
FIGURES = {
    "electron_ring": ("moments/sigma_dt", "moments/sigma_dE", "moments/mean_dt"),
    "lhc_blow_up": ("moments/sigma_dt", "moments/emittance"),
    "muon_rcs": ("moments/sigma_dt", "moments/sigma_dE", "moments/mean_dt"),
    "ps_bunch_splitting": ("bunches/emittance",),
    "sps_bunch_train": ("bunches/sigma_dt", "bunches/mean_dE"),
    "sps_head_tail": ("position_monitor/mean_y", "position_monitor/emittance_y"),
    "sps_impedance": ("moments/sigma_dt", "moments/sigma_dE", "moments/mean_dt"),
}


def with_bins(part: Any, factor: int) -> Any:
    if isinstance(part, list):
        return [with_bins(each, factor) for each in part]
    if isinstance(part, dict):
        return {k: v * factor if k == "bins" else with_bins(v, factor) for k, v in part.items()}
    return part


def measure(kickdrift: Kickdrift, lattice: Lattice, figures: tuple[str, ...], seed: int) -> Any:
    path = kickdrift.scratch / "run.h5"
    path.unlink(missing_ok=True)
    output_of(kickdrift.command(lattice, "--set", f"beam.distribution.seed={seed}", "-o", path))
    with h5py.File(path) as run:
        records = [run[f"monitors/{figure}"][:] for figure in figures]
    return [np.sqrt(np.mean(each[len(each) * 4 // 5 :] ** 2)) for each in records]


def double_the_bins(kickdrift: Kickdrift, folder: Path) -> None:
    title = f"The mean of {SEEDS} seeds, its change with twice the bins, and the rms of one seed."
    print_head(title, "Lattice", "Figure", "Value", "Change", "Noise")
    for name, figures in FIGURES.items():
        lattice = json.loads((folder / f"{name}.json").read_text())
        given, doubled = (
            np.array(
                [
                    measure(kickdrift, with_bins(lattice, factor), figures, seed)
                    for seed in range(1, SEEDS + 1)
                ]
            )
            for factor in (1, 2)
        )
        values = given.mean(axis=0)
        changes, noises = doubled.mean(axis=0) / values - 1, given.std(axis=0, ddof=1) / values
        for figure, value, change, noise in zip(figures, values, changes, noises, strict=True):
            print_row(name, figure.split("/")[1], f"{value:.4g}", f"{change:+.3%}", f"{noise:.3%}")
