"""Tomography beside CERN's longitudinal-tomography."""

import gzip
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tools import HERE, Device, Kickdrift, print_head, print_row


def measure(command: Sequence[str | Path], threads: int) -> dict[str, float]:
    """What the command prints, and its peak memory on the host."""
    with subprocess.Popen(
        command,
        env=os.environ | {"OMP_NUM_THREADS": str(threads)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        text = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{text}")
    figures: dict[str, float] = json.loads(text.splitlines()[-1])
    return figures | {"megabytes": usage.ru_maxrss * 1024 / 1e6}


def compare(kickdrift: Kickdrift, devices: Sequence[Device], file: Path | None) -> None:
    file = file or kickdrift.bundle / "share" / "kickdrift" / "lattices" / "hollow_bunch.dat"
    plain, ours, theirs = (kickdrift.scratch / name for name in ("shot.dat", "ours", "theirs"))
    contents = file.read_bytes()
    plain.write_bytes(gzip.decompress(contents) if file.suffix == ".gz" else contents)
    print_head(
        f"Tomography of {file}: seconds from the file to the image, and the host's memory.",
        *("Device", "Precision", "Kickdrift", "Peer", "Times as fast", "First run"),
        *("Repeated shot (ms)", "MB", "Peer's MB", "Charge elsewhere"),
    )
    for device in devices:
        on_gpu = device.name == "cuda"
        for precision in ("double", "single") if on_gpu else ("double",):
            setting = [str(plain), device.name, precision]
            timer = kickdrift.bundle / "libexec" / "shots"
            own = measure([timer, *setting, str(device.threads), ours], device.threads)
            # On a CPU the peer takes so long that a first run costs it no more than the others.
            script = [sys.executable, str(HERE / "tomography_peer.py")]
            peer = measure([*script, *setting, "3" if on_gpu else "0", theirs], device.threads)
            print_row(
                *(device, precision, f"{own['whole']:.3g}", f"{peer['whole']:.3g}"),
                *(f"{peer['whole'] / own['whole']:.1f}", f"{own['first']:.3g}"),
                f"{own['repeated'] * 1e3:.3g}",
                *(f"{own['megabytes']:.0f}", f"{peer['megabytes']:.0f}"),
                f"{np.abs(np.fromfile(ours) - np.fromfile(theirs)).sum() / 2:.2%}",
            )
