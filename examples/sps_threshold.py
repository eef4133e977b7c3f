"""Maps the threshold of the SPS's vertical mode-coupling instability over intensity and emittance.

python sps_threshold.py PICTURE.png [--tiny]
"""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import kickdrift

LATTICE = Path(__file__).resolve().parents[1] / "lattices" / "sps_head_tail.json"
LENGTH = "beam.distribution.sigma_dt"
FAST = 1e-2  # per turn: the growth that counts as unstable


def growth(results: Any) -> Any:
    return kickdrift.growth_rate(results["position_monitor/mean_y"]).value


def main(picture: str, tiny: bool) -> None:
    # Unstable members end as runaways, in a remnant that the slices no longer resolve.
    warnings.filterwarnings("ignore", ".*(runaway|too coarse)", kickdrift.KickdriftWarning)
    lengths = np.linspace(0.35e-9, 0.77e-9, 2 if tiny else 8)
    intensities = np.linspace(0.4e11, 4.6e11, 2 if tiny else 15)
    fixed = {
        "beam.particles": 300 if tiny else 5000,
        "turns": 60 if tiny else 500,
        "betatron.y.chromaticity": 0,
        "slices.bins": 128,
        "slices.from": 0,
        "slices.to": 5e-9,
        "slices.record_every": None,
        "wake.turns": 1,  # the growth is far faster than that from the wall's memory
    }
    results = kickdrift.scan(LATTICE, {LENGTH: lengths, "beam.intensity": intensities}, fixed=fixed)
    found = kickdrift.threshold(
        LATTICE,
        "beam.intensity",
        intensities[:: 1 if tiny else 2],
        lambda trials: growth(trials) > FAST,
        over={LENGTH: lengths},
        tolerance=0.9 if tiny else 0.04,
        points=1 if tiny else 3,
        fixed=fixed,
    )
    # The area of two rms sizes, as is usual in the SPS.
    emittances = 4 * np.asarray(results["summary/emittance"])[:, 0]
    for emittance, intensity in zip(emittances, found["threshold"].values, strict=True):
        print(f"{emittance:.3f} eV s: unstable above {intensity:.3g} protons")

    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.subplots()
    mesh = axes.pcolormesh(emittances, intensities / 1e11, growth(results).T, cmap="YlOrRd", vmin=0)
    axes.plot(emittances, found["threshold"] / 1e11, "ko-", label="threshold search")
    axes.set(xlabel="longitudinal emittance (eV s)", ylabel="intensity (10¹¹ protons)")
    axes.set_title("Mode coupling in the SPS at injection", loc="left")
    axes.legend(loc="lower right")
    figure.colorbar(mesh, label="growth rate of the vertical centroid (1/turn)")
    figure.savefig(picture)


if __name__ == "__main__":
    main(sys.argv[1], "--tiny" in sys.argv)
