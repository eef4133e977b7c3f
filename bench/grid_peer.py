"""Times xfields' particle-in-cell kick, and prints the seconds for one."""

import json
import sys
from pathlib import Path

import numpy as np
import xfields as xf
import xobjects as xo
import xtrack as xt

from optics_peer import PROTON, C, seconds_a_turn


def main(file: str, device: str) -> None:
    lattice = json.loads(Path(file).read_text())
    momentum, beam, grid = lattice["ring"]["momentum"], lattice["beam"], lattice["elements"][0]
    context = xo.ContextCupy() if device == "cuda" else xo.ContextCpu()
    energy, count = np.hypot(momentum, PROTON), beam["particles"]
    length = C * momentum / energy * (grid["to"] - grid["from"])
    halves = dict(zip("xyz", (grid["half_width_x"], grid["half_width_y"], length / 2), strict=True))
    element = xf.SpaceCharge3D(
        _context=context,
        length=grid["span"],
        solver="FFTSolver3D" if grid["solver"] == "3d" else "FFTSolver2p5D",
        apply_z_kick=grid["solver"] == "3d",
        gamma0=energy / PROTON,
        **{f"{axis}_range": (-half, half) for axis, half in halves.items()},
        **{f"n{axis}": cells for axis, cells in zip("xyz", grid["cells"], strict=True)},
    )
    x, y, zeta = (np.random.default_rng(k).normal(0, halves["xyz"[k]] / 5, count) for k in range(3))
    particles = xt.Particles(
        p0c=momentum, x=x, y=y, zeta=zeta, delta=0 * x, weight=beam["intensity"] / count
    )
    particles.move(_context=context)

    def track(turns: int) -> None:
        for _ in range(turns):
            element.track(particles)
        context.synchronize()

    print(seconds_a_turn(track))


if __name__ == "__main__":
    main(*sys.argv[1:])
