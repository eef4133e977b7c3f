"""Times xwakes on a train, and prints the seconds a turn."""

import json
import sys
from pathlib import Path

import numpy as np
import xtrack as xt
import xwakes as xw

from optics_peer import PROTON, C, seconds_a_turn

PLANES = ["dipolar_x", "dipolar_y"]


def main(file: str) -> None:
    lattice = json.loads(Path(file).read_text())
    ring, beam, (slices, wake, *_) = lattice["ring"], lattice["beam"], lattice["elements"]
    source, bunches, count = wake["sources"][0], beam["bunches"], beam["particles"]
    speed = C * ring["momentum"] / np.hypot(ring["momentum"], PROTON)
    slots = slices["harmonic"] // bunches["spacing"]
    spacing, half = ring["circumference"] / slots, speed * (slices["to"] - slices["from"]) / 2
    if source["type"] == "transverse_resonator":
        element = xw.WakeResonator(
            kind=PLANES,
            r=source["shunt_impedance"],
            q=source["quality_factor"],
            f_r=source["frequency"],
        )
    else:
        element = xw.WakeThickResistiveWall(
            kind=PLANES,
            radius=source["radius"],
            length=ring["circumference"],
            resistivity=1 / source["conductivity"],
        )
    element.configure_for_tracking(
        zeta_range=(-half, half),
        num_slices=slices["bins"],
        filling_scheme=np.arange(slots) < bunches["count"],
        bunch_spacing_zeta=spacing,
        num_turns=wake["turns"],
        circumference=ring["circumference"],
    )
    random = np.random.default_rng(1)
    centers = -spacing * np.repeat(np.arange(bunches["count"]), count // bunches["count"])
    particles = xt.Particles(
        p0c=ring["momentum"],
        zeta=random.normal(centers, speed * beam["distribution"]["sigma_dt"]),
        x=random.normal(0, 2e-3, count),
        y=random.normal(0, 2e-3, count),
        weight=beam["intensity"] / count,
    )

    def track(turns: int) -> None:
        for _ in range(turns):
            element.track(particles)

    print(seconds_a_turn(track))


if __name__ == "__main__":
    main(sys.argv[1])
