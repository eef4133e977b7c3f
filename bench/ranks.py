"""Weak scaling over the MPI ranks of this host."""

import re
import statistics

from tools import Kickdrift, count, load_workload, microseconds, output_of, print_head, print_row

PARTICLES = 1e6  # a rank
TURNS = {"ramp": 5000, "wake": 200}


def seconds_a_turn(kickdrift: Kickdrift, workload: str, ranks: int, shared: bool) -> float:
    """Of the slowest run, if they are independent."""
    lattice = load_workload(workload, PARTICLES * (ranks if shared else 1))
    options = ["--device", "cpu", "--threads", "1", "--turns", str(TURNS[workload])]
    launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    command = kickdrift.command(lattice, *options, *([] if shared else ["--no-mpi"]))
    said = [output_of([*launch, "-n", str(ranks), *command]) for _ in range(3)]
    slowest = [max(map(float, re.findall(r"\((\S+) us a turn", text))) for text in said]
    return 1e-6 * statistics.median(slowest)


def weak_scaling(kickdrift: Kickdrift, cores: int) -> None:
    print_head(
        f"Microseconds a turn, with {count(PARTICLES)} particles and one thread on each rank.",
        "Workload",
        "Ranks",
        "Sharing one beam",
        "Efficiency",
        "As many independent runs",
        "Efficiency against those",
    )
    for workload in TURNS:
        alone = seconds_a_turn(kickdrift, workload, 1, True)
        print_row(workload, 1, microseconds(alone), "", "", "")
        for ranks in sorted({max(2, cores // 2), max(2, cores)}):
            shared, apart = (seconds_a_turn(kickdrift, workload, ranks, s) for s in (True, False))
            times = microseconds(shared), microseconds(apart)
            print_row(
                "", ranks, times[0], f"{alone / shared:.0%}", times[1], f"{apart / shared:.0%}"
            )
