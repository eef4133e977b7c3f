"""What a profile of only the filled buckets saves."""

from collections.abc import Sequence

from tools import Device, Kickdrift, count, load_workload, microseconds, print_head, print_row


def filled_buckets(kickdrift: Kickdrift, devices: Sequence[Device], particles: float = 1e7) -> None:
    print_head(
        f"Microseconds a turn of fill, with {count(particles)} particles.",
        "Device",
        "Filled buckets",
        "As many bins, with no gaps",
        "One window over the fill",
    )
    for device in devices:
        times = [kickdrift.seconds_a_turn(load_workload("fill", particles), device)]
        for spacing in (1, 10):
            lattice = load_workload("fill", particles)
            lattice["beam"]["bunches"]["spacing"] = spacing
            profile, impedance = lattice["elements"][:2]
            buckets = spacing * lattice["beam"]["bunches"]["count"]
            profile.update(bins=profile["bins"] * buckets, to=2.4950801e-9 * buckets)
            del profile["harmonic"]
            impedance["multi_turn"] = "none"
            times.append(kickdrift.seconds_a_turn(lattice, device))
        print_row(device, *map(microseconds, times))
