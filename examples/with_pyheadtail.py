"""A PyHEADTAIL script, run as it is and with its longitudinal map handed to Kickdrift."""

from typing import Any

import numpy as np
from PyHEADTAIL.aperture.aperture import RectangularApertureX
from PyHEADTAIL.particles.particles import Particles
from PyHEADTAIL.trackers.detuners import Chromaticity
from PyHEADTAIL.trackers.longitudinal_tracking import RFSystems
from PyHEADTAIL.trackers.transverse_tracking import TransverseMap
from scipy.constants import c, e, m_p

import kickdrift

TURNS, COUNT = 500, 5000
CIRCUMFERENCE, COMPACTION, GAMMA = 26658.883, 3.225e-4, 7247.4
# PyHEADTAIL takes dp/p to be linear in dE, which is off by dp/p over 2 gamma^2: 1e-12 here.
TOLERANCE = 1e-8  # of the rms spreads

LATTICE = {
    "format": 1,
    "ring": {
        "particle": "proton",
        "circumference": CIRCUMFERENCE,
        "momentum_compaction": COMPACTION,
        "total_energy": GAMMA * m_p * c**2 / e,
    },
    # RFSystems kicks halfway round. Its phase runs with z, that is against dt.
    "elements": [
        {"type": "drift", "solver": "linear", "length": CIRCUMFERENCE / 2},
        {"type": "rf_kick", "harmonic": 35640, "voltage": 16e6, "phase": np.pi},
        {"type": "drift", "solver": "linear", "length": CIRCUMFERENCE / 2},
    ],
}


def make_beam(gamma: float = GAMMA) -> Any:
    random = np.random.default_rng(1)
    spreads = {"x": 2e-4, "xp": 2e-6, "y": 2e-4, "yp": 2e-6, "z": 0.06, "dp": 8e-5}
    columns = {name: random.normal(0, spread, COUNT) for name, spread in spreads.items()}
    return Particles(COUNT, 1e11 / COUNT, e, m_p, CIRCUMFERENCE, gamma, columns)


def run(hand_over: bool) -> Any:
    beam = make_beam()
    zeros, betas = np.zeros(2), np.full(2, 100.0)
    optics = (zeros, betas, zeros) * 2
    ends = np.array([0, CIRCUMFERENCE])
    transverse = TransverseMap(ends, *optics, 62.31, 60.32, [Chromaticity(15, 15)])
    aperture = RectangularApertureX(-5e-4, 5e-4)

    longitudinal = RFSystems(
        CIRCUMFERENCE, [35640], [16e6], [0], [COMPACTION], GAMMA, charge=e, mass=m_p
    )
    if hand_over:
        longitudinal = kickdrift.PyHeadtailElement(LATTICE)

    one_turn_map = [*transverse, aperture, longitudinal]
    for turn in range(TURNS):
        for element in one_turn_map:
            element.track(beam)
        if turn == TURNS // 2:
            beam.sort_for("z")
    beam.sort_for("id")
    return beam


if __name__ == "__main__":
    own, shared = run(hand_over=False), run(hand_over=True)
    assert len(own.id) < COUNT and (own.id == shared.id).all()
    difference = max(
        abs(getattr(own, name) - getattr(shared, name)).max() / getattr(own, name).std()
        for name in ("x", "z", "dp")
    )
    print(f"{len(own.id)} particles are left, and differ by {difference:.1e} rms spreads")
    assert difference < TOLERANCE
