"""A light source's fill with two loaded cavities, beside mbtrack2."""

import sys

from tools import HERE, Device, Kickdrift, load_workload, output_of, print_head, print_row

# mbtrack2 spans each bunch with its bins, and loops over them in Python. The first number is its
# default, and with the second they are as wide as the workload's.
PEER_BINS = (75, 18)


def compare(kickdrift: Kickdrift, devices: list[Device]) -> None:
    title = "Milliseconds a turn of light_source; mbtrack2 on one core."
    print_head(title, "Device", "Kickdrift", "mbtrack2's bins", "mbtrack2", "Ratio")
    lattice = load_workload("light_source")
    beam = kickdrift.final_beam(lattice, "light_source", "--turns", "0")
    command = [sys.executable, str(HERE / "light_source_peer.py"), str(kickdrift.save(lattice))]
    others = [
        float(output_of([*command, beam, str(bins)], OMP_NUM_THREADS="1").splitlines()[-1])
        for bins in PEER_BINS
    ]
    for device in devices:
        own = kickdrift.seconds_a_turn(lattice, device)
        for bins, other in zip(PEER_BINS, others, strict=True):
            print_row(device, f"{1e3 * own:.3g}", bins, f"{1e3 * other:.3g}", f"{other / own:.0f}")
