"""A BLonD script, run as it is and with its wake, RF and drift handed to Kickdrift."""

from typing import Any

import numpy as np
from blond.beam.beam import Beam, Proton
from blond.beam.distributions import bigaussian
from blond.beam.profile import CutOptions, Profile
from blond.impedances.impedance import InducedVoltageTime, TotalInducedVoltage
from blond.impedances.impedance_sources import Resonators
from blond.input_parameters.rf_parameters import RFStation
from blond.input_parameters.ring import Ring
from blond.trackers.tracker import RingAndRFTracker

import kickdrift

TURNS = 300
TOLERANCE = 1e-9  # of the rms spreads


def run(hand_over: bool) -> Any:
    ring = Ring(6911.56, 1 / 22.8**2, np.linspace(26e9, 26.03e9, TURNS + 1), Proton(), TURNS)
    rf = RFStation(ring, [4620], [2e6], [0.0])
    beam = Beam(ring, 20_000, 1e11)
    bigaussian(ring, rf, beam, 0.4e-9, seed=1)
    profile = Profile(beam, CutOptions(cut_left=0, cut_right=5e-9, n_slices=128))
    wake = InducedVoltageTime(beam, profile, [Resonators(1e5, 6e8, 10)])
    induced = TotalInducedVoltage(beam, profile, [wake])
    tracker = RingAndRFTracker(rf, beam)

    turn_map = [profile, induced, tracker]
    if hand_over:
        lattice = kickdrift.from_blond(tracker, induced)
        turn_map = [kickdrift.BlondElement(lattice, beam, tracker)]

    for turn in range(TURNS):
        for step in turn_map:
            step.track()
        if turn == 100:
            beam.losses_energy_cut(-5e7, 5e7)
        if turn == 200:
            beam.eliminate_lost_particles()
    return beam


if __name__ == "__main__":
    own, shared = run(hand_over=False), run(hand_over=True)
    assert len(own.dt) == len(shared.dt) < 20_000
    difference = max(
        abs(own.dt - shared.dt).max() / own.dt.std(), abs(own.dE - shared.dE).max() / own.dE.std()
    )
    print(f"{len(own.dt)} particles are left, and differ by {difference:.1e} rms spreads")
    assert difference < TOLERANCE
