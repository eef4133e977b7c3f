"""Tunes the phases of the two splittings in the PS, until the four bunches are equal.

python ps_equal_bunches.py PICTURE.png [--tiny]

The cavities of harmonic 21 have a phase error, which those of 42 and 84 must follow.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import kickdrift

LATTICE = Path(__file__).resolve().parents[1] / "lattices" / "ps_bunch_splitting.json"
PHASE_ERROR = 0.1  # rad
UNTUNED = {"h42.phase": 0.0, "h84.phase": 0.0}


def shares(results: Any) -> Any:
    counts = results["bunches/alive"].isel(turn=-1)
    return counts / counts.sum("index")


def main(picture: str, tiny: bool) -> None:
    fixed = {"h21.phase": PHASE_ERROR, "turns": 2 if tiny else 70_000, "drift.solver": "linear"}
    warnings.filterwarnings("ignore", ".*single precision", kickdrift.KickdriftWarning)
    particles = 100 if tiny else 3500
    found = kickdrift.fit(
        LATTICE,
        UNTUNED,
        shares,
        measured=[0.25] * 4,
        errors=np.sqrt(0.25 / particles),  # the noise of counting is known, so no seeds are run
        seeds=0,
        precision="single",
        bounds=dict.fromkeys(UNTUNED, (-0.3, 0.7)),
        fixed=fixed | {"beam.particles": particles},
    )
    for key, value in found.values.items():
        print(f"{key} = {value:.3f} ± {found.errors[key]:.3f} rad")

    # Another, larger beam in double precision shows whether the phases hold.
    check = fixed | {"beam.particles": 4 * particles, "beam.distribution.seed": 2}
    results = kickdrift.scan(LATTICE, [UNTUNED, found.values], fixed=check)
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    for member, axes in enumerate(figure.subplots(1, 2, sharey=True)):
        wall = results.children["wall"].to_dataset().sel(member=member)
        dt = 1e9 * wall["bin_width"][0].item() * (np.arange(wall.sizes["index"]) + 0.5)
        axes.pcolormesh(dt, 1e3 * wall["time"], wall["counts"], cmap="magma", rasterized=True)
        parts = ", ".join(f"{share:.1%}" for share in shares(results).values[member])
        title = f"{('Before', 'After')[member]} tuning: {parts}"
        axes.set(xlabel="dt (ns)", ylabel=None if member else "time (ms)")
        axes.set_title(title, loc="left", fontsize="medium")
        print(title)
    figure.savefig(picture)


if __name__ == "__main__":
    main(sys.argv[1], "--tiny" in sys.argv)
