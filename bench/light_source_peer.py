"""Times mbtrack2 on the light source, from Kickdrift's beam, and prints the seconds a turn."""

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

ELECTRON = 510998.95  # eV
ELECTRON_RADIATION = 8.8463e-32  # Sands's C_gamma, in m/eV^3
CHECKED_TURNS = 100  # in which a voltage that is 1% off moves the bunches visibly


def main(file: str, beam_file: str, bins: str) -> None:
    lattice = json.loads(Path(file).read_text())
    ring, given = lattice["ring"], lattice["beam"]
    profile, *loaded, kick, _, radiation, _ = lattice["elements"]
    energy, period = ring["total_energy"], ring["circumference"] / C
    bucket = period * (1 + (ELECTRON / energy) ** 2 / 2) / profile["harmonic"]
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
    columns = np.genfromtxt(beam_file, delimiter=",", names=True)
    times, energies = (columns[key].reshape(count, -1) for key in ("dt", "dE"))
    times = times - np.arange(count)[:, None] * bucket
    origin = times.mean()  # its bins are tightest about 0
    for bunch, own in zip(beam.not_empty, times - origin, strict=True):
        bunch["tau"] = own
    cavities = [
        CavityResonator(
            machine,
            each["harmonic"] // machine.h,
            each["r_over_q"] * each["quality_factor"],
            each["quality_factor"],
            each["quality_factor"],
            each["detuning"],
            n_bin=int(bins),
        )
        for each in loaded
    ]
    # Its voltage is a cosine, and leaves out the electron's sign.
    phase = kick["phase"] + machine.omega1 * origin
    cavities[0].generator_phasor_record[:] = 1j * kick["voltage"] * np.exp(1j * phase)
    # Its own ways to charge a cavity take the bunches for points at 0.
    for cavity in cavities:
        for _ in range(round(10 * cavity.filling_time / period)):
            cavity.track(beam)
    for bunch, own in zip(beam.not_empty, energies, strict=True):
        bunch["delta"] = (own + loss) / energy  # it takes the loss off after the cavities
    elements = [
        *cavities,
        LongitudinalMap(machine),
        SynchrotronRadiation(machine, np.arange(3) < 1),
    ]

    def track(turns: int) -> None:
        for element in elements * turns:
            element.track(beam)

    seconds = seconds_a_turn(track)
    track(CHECKED_TURNS)
    now, lengths = origin + np.array([bunch["tau"] for bunch in beam.not_empty]), times.std(axis=1)
    moved = np.mean(abs(now.mean(axis=1) - times.mean(axis=1)) / lengths)
    changed = np.mean(abs(now.std(axis=1) / lengths - 1))
    if not (moved < 0.05 and changed < 0.03):
        raise SystemExit(
            f"the bunches have moved by {moved:.0%} of their length, and that has changed by "
            f"{changed:.0%}, so the time is not that of the steady machine"
        )
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
