"""A light source's fill with two loaded cavities, beside mbtrack2."""

import sys

from tools import HERE, Device, Kickdrift, load_workload, output_of, print_head, print_row


def compare(kickdrift: Kickdrift, devices: list[Device]) -> None:
    title = "Milliseconds a turn of light_source; mbtrack2 on one core."
    print_head(title, "Device", "Kickdrift", "mbtrack2", "Ratio")
    lattice = load_workload("light_source")
    beam = kickdrift.final_beam(lattice, "light_source", "--turns", "0")
    command = [sys.executable, str(HERE / "light_source_peer.py"), str(kickdrift.save(lattice))]
    other = float(output_of([*command, beam], OMP_NUM_THREADS="1").splitlines()[-1])
    for device in devices:
        own = kickdrift.seconds_a_turn(lattice, device)
        print_row(device, f"{1e3 * own:.3g}", f"{1e3 * other:.3g}", f"{other / own:.0f}")
