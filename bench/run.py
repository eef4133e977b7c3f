"""Times Kickdrift beside its peers here, and prints the tables of docs/performance.md."""

import argparse
import importlib.util
import json
import os
import shutil
import tempfile
from pathlib import Path

import aperture
import cavity_loops
import chunks
import cliffs
import compare
import convergence
import figures
import grid
import light_source
import long_ring
import neighbours
import optics
import plot
import ranks
import scans
import tomography
import traced
import transverse_train
import wakes
from tools import HERE, Device, Kickdrift

PARTS = (
    "gpu",
    "cpu",
    "options",
    "loop",
    "fill",
    "convergence",
    "matching",
    "start-up",
    "memory",
    "auto",
    "single",
    "calls",
    "long-ring",
    "batches",
    "plugin",
    "traced",
    "optics",
    "head-tail",
    "transverse-train",
    "grid",
    "tomo",
    "ranks",
    "scans",
    "aperture",
    "neighbours",
    "sweep",
    "busy",
    "light-source",
    "cavity_loops",
)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="the folder that `make bundle` made")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument("--threads", nargs="+", type=int, help="of the CPU; default: 1 and all")
    parser.add_argument("--line", type=Path, help="an Xsuite line, for the parts that need a ring")
    parser.add_argument("--output", type=Path, help="a folder for results.json and the pictures")
    parser.add_argument("--shot", type=Path, help="a tomoscope's input; default: the example")
    return parser.parse_args()


def run(
    kickdrift: Kickdrift,
    parts: list[str],
    teams: list[int] | None,
    output: Path | None,
    line: Path | None,
    shot: Path | None,
) -> None:
    has_gpu = bool(shutil.which("nvidia-smi") and importlib.util.find_spec("cupy"))
    if not has_gpu:
        print("The GPU is left out: it needs the driver, and CuPy for BLonD.")
    cores = len(os.sched_getaffinity(0))
    gpu, cpu = Device("cuda", cores), Device("cpu", cores)
    rows = []
    if {"gpu", "cpu", "scans"} & {*parts}:
        compare.build_blond(has_gpu)
    if "gpu" in parts and has_gpu:
        rows += compare.compare(kickdrift, gpu, (1e6, 1e7, 1e8))
    for threads in (teams or sorted({1, cores})) if "cpu" in parts else ():
        rows += compare.compare(kickdrift, Device("cpu", threads), (1e6, 1e7))
    if output and rows:
        output.mkdir(parents=True, exist_ok=True)
        (output / "results.json").write_text(json.dumps(rows, indent=1))
        plot.draw(rows, output / "performance.png")
    if "options" in parts:
        if has_gpu:
            figures.options(kickdrift, gpu, (1e6, 1e8))
        figures.options(kickdrift, cpu, (1e7,))
    if "fill" in parts:
        wakes.filled_buckets(kickdrift, [gpu, cpu] if has_gpu else [cpu])
    if "convergence" in parts:
        convergence.double_the_bins(kickdrift, HERE.parent / "lattices")
    if "matching" in parts:
        figures.matching(kickdrift)
    if "loop" in parts:
        figures.phase_loop(kickdrift, [gpu, cpu] if has_gpu else [cpu])
    if "start-up" in parts:
        figures.start_up(kickdrift, has_gpu)
    if "memory" in parts:
        figures.memory(kickdrift, has_gpu)
    if "auto" in parts and has_gpu:
        figures.device_choice(kickdrift)
    if "single" in parts:
        figures.single_precision_error(kickdrift)
    if "calls" in parts:
        chunks.calls(kickdrift, has_gpu)
    if "long-ring" in parts:
        long_ring.host_costs()
    if "batches" in parts and has_gpu:
        chunks.batches(kickdrift)
    if "plugin" in parts:
        figures.third_party(kickdrift, [gpu, cpu] if has_gpu else [cpu])
    if "traced" in parts:
        traced.beside_c(kickdrift, [gpu] * has_gpu + [Device("cpu", 1)])
    if {"optics", "aperture"} & {*parts} and not line:
        print("\nThe optics and the aperture are left out: they need --line.")
    for device in [gpu] * has_gpu + [Device("cpu", 1)] if "optics" in parts and line else []:
        assert line
        optics.magnets(kickdrift, line.resolve(), device)
        optics.start_up(kickdrift, line.resolve(), device)
    if "head-tail" in parts:
        optics.head_tail(kickdrift, [Device("cpu", 1)] + [gpu] * has_gpu)
    if "transverse-train" in parts:
        transverse_train.compare(kickdrift)
    if "grid" in parts:
        grid.compare(kickdrift, [gpu] * has_gpu + [Device("cpu", 1)])
        if line and has_gpu:
            grid.round_a_ring(kickdrift, gpu, line.resolve())
    if "tomo" in parts:
        devices = [Device("cpu", threads) for threads in teams or sorted({1, cores})]
        tomography.compare(kickdrift, [gpu] * has_gpu + devices, shot)
    if "ranks" in parts and shutil.which("mpirun"):
        ranks.weak_scaling(kickdrift, cores)
    elif "ranks" in parts:
        print("\nThe ranks are left out: they need mpirun.")
    if "scans" in parts:
        for device in [gpu] * has_gpu + [cpu]:
            scans.turns_of_members(kickdrift, device, line and line.resolve())
        devices = [Device("cpu", threads) for threads in teams or sorted({1, cores})]
        scans.whole_scans(kickdrift, [gpu] * has_gpu + devices)
    if "aperture" in parts and line:
        aperture.compare(kickdrift, line.resolve(), [gpu] * has_gpu + [Device("cpu", 1)])
    if "neighbours" in parts and has_gpu:
        neighbours.time_all(kickdrift, gpu, neighbours.small_lattices(kickdrift))
        if line:
            neighbours.time_all(kickdrift, gpu, neighbours.long_rings(kickdrift, line.resolve()))
    if "sweep" in parts:
        cliffs.sweep(kickdrift, [gpu] * has_gpu + [Device("cpu", 1)], output)
    if "busy" in parts:
        cliffs.beside_busy_programs(kickdrift, cores)
    if "light-source" in parts:
        light_source.compare(kickdrift, [Device("cpu", 1)] + [gpu] * has_gpu)
    if "cavity_loops" in parts:
        # No peer runs here, so a GPU needs no CuPy.
        cards = [gpu] * bool(shutil.which("nvidia-smi"))
        cavity_loops.compare(kickdrift, [*cards, Device("cpu", 1)])


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        kickdrift = Kickdrift(arguments.bundle.resolve(), Path(scratch))
        run(
            kickdrift,
            arguments.only,
            arguments.threads,
            arguments.output,
            arguments.line,
            arguments.shot,
        )


if __name__ == "__main__":
    main()
