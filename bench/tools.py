"""Runs Kickdrift's programs, and lays out tables."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
Lattice = dict[str, Any]


def load_workload(name: str, particles: float | None = None) -> Lattice:
    """The name "ramp-exact" is "ramp" with the exact drift."""
    base, _, solver = name.partition("-")
    lattice: Lattice = json.loads((HERE / "workloads" / f"{base}.json").read_text())
    if solver:
        lattice["elements"][-1]["solver"] = solver
    if particles:
        lattice["beam"]["particles"] = int(particles)
    return lattice


def output_of(command: Sequence[str | Path], **variables: str) -> str:
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@dataclass(frozen=True)
class Device:
    name: str  # "cpu" or "cuda"
    threads: int

    def __str__(self) -> str:
        return "GPU" if self.name == "cuda" else f"CPU x{self.threads}"

    def options(self) -> list[str]:
        return ["--device", self.name, "--threads", str(self.threads)]


@dataclass(frozen=True)
class Kickdrift:
    """A bundle, and a folder for scratch files."""

    bundle: Path
    scratch: Path

    def save(self, lattice: Lattice) -> Path:
        path = self.scratch / "lattice.json"
        path.write_text(json.dumps(lattice))
        return path

    def command(self, lattice: Lattice, *options: str | Path) -> list[str | Path]:
        return [self.bundle / "bin" / "kickdrift", "run", self.save(lattice), *options]

    def final_beam(self, lattice: Lattice, name: str, *options: str) -> Path:
        path = self.scratch / f"{name}.csv"
        output_of(self.command(lattice, "--save-beam", path, *options))
        return path

    def seconds_a_turn(
        self,
        lattice: Lattice,
        device: Device,
        precision: str = "double",
        vary: str = "",
        **variables: str,
    ) -> float:
        """With `vary`, as KEY=VALUES, it is for one member of that ensemble."""
        command: list[str | Path] = [self.bundle / "libexec" / "timer", self.save(lattice)]
        command += [device.name, precision, str(device.threads), *["--vary", vary] * bool(vary)]
        text = output_of(command, **variables)
        return float(json.loads(text)["seconds"])


def count(number: float) -> str:
    return f"{number:.0e}".replace("e+0", "e")


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.0f}" if seconds >= 1e-4 else f"{seconds * 1e6:.3g}"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    print_row(*cells)
    print("|---" * len(cells) + "|")
