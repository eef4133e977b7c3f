"""An xtrack script, run as it is and with its cavity and slip handed to Kickdrift."""

from typing import Any

import numpy as np
import xtrack as xt

import kickdrift

TURNS, COUNT = 300, 2000
CIRCUMFERENCE, COMPACTION, MOMENTUM, HARMONIC = 6911.56, 1 / 22.8**2, 26e9, 4620
TOLERANCE = 1e-8  # of the rms spreads; xtrack rounds ptau and delta to 1e-16, not relatively

LATTICE = {
    "format": 1,
    "ring": {
        "particle": {"mass": xt.PROTON_MASS_EV, "charge": 1},
        "circumference": CIRCUMFERENCE,
        "momentum_compaction": COMPACTION,
        "momentum": MOMENTUM,
    },
    "elements": [
        {"type": "rf_kick", "harmonic": HARMONIC, "voltage": 2e6, "phase": np.pi},
        {"type": "drift", "solver": "linear"},
    ],
}


def make_particles(**options: Any) -> Any:
    random = np.random.default_rng(1)
    spreads = {"x": 2e-3, "px": 4e-5, "y": 2e-3, "py": 4e-5, "zeta": 0.1, "delta": 1e-3}
    columns = {name: random.normal(0, spread, COUNT) for name, spread in spreads.items()}
    return xt.Particles(mass0=xt.PROTON_MASS_EV, p0c=MOMENTUM, **columns, **options)


def run(hand_over: bool) -> Any:
    particles = make_particles()
    beta, gamma = particles.beta0[0], particles.gamma0[0]
    transverse = xt.LineSegmentMap(
        qx=26.13, qy=26.18, dqx=5, betx=50, bety=50, longitudinal_mode="frozen"
    )
    aperture = xt.LimitRect(min_x=-5e-3, max_x=5e-3, min_y=-1, max_y=1)

    frequency = HARMONIC * beta * 299792458 / CIRCUMFERENCE
    slip = np.eye(6)  # of (x, px, y, py, tau, ptau)
    slip[4, 5] = -CIRCUMFERENCE * (COMPACTION - 1 / gamma**2) / beta**2
    longitudinal = [
        xt.Cavity(voltage=2e6, frequency=frequency, phase=np.pi),
        xt.FirstOrderTaylorMap(m1=slip),
    ]
    if hand_over:
        longitudinal = [kickdrift.XtrackElement(LATTICE)]

    line = xt.Line(elements=[transverse, aperture, *longitudinal])
    line.track(particles, num_turns=TURNS)
    particles.sort(interleave_lost_particles=True)
    return particles


if __name__ == "__main__":
    own, shared = run(hand_over=False), run(hand_over=True)
    assert (own.state <= 0).any() and (own.at_turn == shared.at_turn).all()
    difference = max(
        abs(getattr(own, name) - getattr(shared, name)).max() / getattr(own, name).std()
        for name in ("x", "zeta", "delta", "ptau", "rvv")
    )
    print(f"{sum(own.state > 0)} particles are left, and differ by {difference:.1e} rms spreads")
    assert difference < TOLERANCE
