"""Rotates a bunch in the PS, and injects a train of its copies into the SPS with an energy error.

python ps_to_sps.py PICTURE.png [--tiny]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import kickdrift
from kickdrift import elements

EXTRACTION = 260e-6  # s
COPIES, SPACING = 4, 5


def rise(start: float, low: float, high: float) -> dict[str, Any]:
    return {"time": [start, start + 20e-6], "value": [low, high], "smooth": True}


def ps(particles: int) -> dict[str, Any]:
    ring = {"particle": "proton", "circumference": 628.3185, "gamma_transition": 6.1}
    bunch = elements.binomial(exponent=1, emittance=0.35)
    return {
        "format": 1,
        "ring": ring | {"momentum": 25.92e9},
        "beam": {"particles": particles, "distribution": bunch},
        "elements": [
            elements.rf_kick(harmonic=84, voltage=rise(10e-6, 100e3, 300e3)),
            elements.rf_kick(harmonic=168, voltage=rise(150e-6, 0, 600e3), phase=np.pi),
            elements.drift(),
        ],
    }


def sps(file: Path) -> dict[str, Any]:
    """Its field is 0.04% too low for the beam."""
    ring = {"particle": "proton", "circumference": 6911.5035, "gamma_transition": 18}
    return {
        "format": 1,
        "ring": ring | {"momentum": 25.91e9},
        "beam": {"file": str(file)},
        "transfer": {"reference": "convert", "copies": COPIES, "spacing": SPACING},
        "elements": [elements.rf_kick(harmonic=4620, voltage=4.5e6), elements.drift()],
    }


def draw(axes: Any, title: str, beam: kickdrift.Beam, bucket: kickdrift.Bucket) -> None:
    axes.plot(1e9 * beam.dt, 1e-6 * beam.dE, ".", markersize=1, alpha=0.3)
    for sign in (1, -1):
        axes.plot(1e9 * bucket.dt, sign * 1e-6 * bucket.separatrix, "k", linewidth=1)
    axes.set(xlabel="dt (ns)", ylabel="dE (MeV)", xlim=1e9 * bucket.dt[[0, -1]])
    axes.set_title(title, loc="left")


def main(picture: str, tiny: bool) -> None:
    figure = Figure(figsize=(9, 7), layout="constrained")
    panels = figure.subplot_mosaic("ab;cd;ee", height_ratios=[2, 2, 1])
    first = kickdrift.Tracker(ps(200 if tiny else 20_000))
    beam = first.make_beam()
    draw(panels["a"], "PS, before the rotation", beam, first.bucket())
    first.track(beam, until=EXTRACTION)
    draw(panels["b"], "PS, at extraction", beam, first.bucket(dt=float(beam.dt.mean())))

    with TemporaryDirectory() as folder:
        beam.save(Path(folder, "ps.csv"), first)
        second = kickdrift.Tracker(sps(Path(folder, "ps.csv")))
        bucket = second.bucket()
        # The rings are locked in phase; "center" would take the energy error away too.
        second.set("transfer.offset_dt", bucket.center - float(beam.dt.mean()))
        train = second.make_beam()
        draw(panels["c"], "SPS, at injection", train, bucket)
        second.track(train, until=0.001 if tiny else 0.05)
    draw(panels["d"], f"SPS, after {second.position.turn} turns", train, bucket)
    panels["e"].hist(1e9 * train.dt, 800, range=(-10, 90), histtype="step")
    panels["e"].set(xlabel="dt (ns)", ylabel="macroparticles")
    figure.savefig(picture)

    outside = abs(train.dt[: len(beam)] - bucket.center) > np.ptp(bucket.dt) / 2
    print(
        f"4 sigma at extraction: {4e9 * beam.dt.std():.2f} ns; not captured: {outside.mean():.2%}"
    )


if __name__ == "__main__":
    main(sys.argv[1], "--tiny" in sys.argv)
