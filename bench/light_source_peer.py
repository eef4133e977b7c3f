"""Times mbtrack2 on the light source, and prints the seconds a turn."""

import json
import sys
from pathlib import Path

import numpy as np
from mbtrack2 import (
    Beam,
    CavityResonator,
    Electron,
    LongitudinalMap,
    Optics,
    Synchrotron,
    SynchrotronRadiation,
)

from optics_peer import C, E, seconds_a_turn

ELECTRON_RADIATION = 8.8463e-32  # Sands's C_gamma, in m/eV^3
CAVITY_VOLTAGE = 1.7e6  # V, of the workload's generator and beam together


def main(file: str) -> None:
    lattice = json.loads(Path(file).read_text())
    ring, given = lattice["ring"], lattice["beam"]
    profile, *loaded, _, _, radiation, _ = lattice["elements"]
    energy, period = ring["total_energy"], ring["circumference"] / C
    loss = ELECTRON_RADIATION * energy**4 / radiation["bending_radius"]
    machine = Synchrotron(
        h=profile["harmonic"],
        optics=Optics(local_beta=np.ones(2), local_alpha=np.zeros(2), local_dispersion=np.zeros(4)),
        particle=Electron(),
        L=ring["circumference"],
        E0=energy,
        ac=ring["momentum_compaction"][0],
        U0=loss,
        tau=np.full(3, energy * period / loss),
        emit=np.full(2, 1e-10),
        tune=np.full(2, 0.2),
        chro=np.zeros(2),
        sigma_0=15e-12,
        sigma_delta=given["distribution"]["sigma_dE"] / energy,
    )
    count, beam = given["bunches"]["count"], Beam(machine)
    current = E * given["intensity"] / period / count
    filled = np.arange(machine.h) < count
    beam.init_beam(filled, current, given["particles"] // count, track_alive=False)
    cavities = [
        CavityResonator(
            machine,
            each["harmonic"] // machine.h,
            each["r_over_q"] * each["quality_factor"],
            each["quality_factor"],
            each["quality_factor"],
            each["detuning"],
        )
        for each in loaded
    ]
    # Its voltage is a cosine, and its bunches sit about 0, where the whole voltage meets the loss.
    voltage = CAVITY_VOLTAGE
    cavities[0].Vc, cavities[0].theta = voltage, np.arccos(loss / voltage)
    for cavity in cavities:
        cavity.init_phasor(beam)
    drive = voltage * np.exp(1j * cavities[0].theta) - cavities[0].beam_phasor
    cavities[0].Vg, cavities[0].theta_g = abs(drive), np.angle(drive)
    elements = [
        *cavities,
        LongitudinalMap(machine),
        SynchrotronRadiation(machine, np.arange(3) < 1),
    ]

    def track(turns: int) -> None:
        for element in elements * turns:
            element.track(beam)

    print(seconds_a_turn(track))


if __name__ == "__main__":
    main(sys.argv[1])
