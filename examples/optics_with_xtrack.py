"""An xtrack script with a wake element of its own, run as it is and with its optics handed to
Kickdrift in two chunks around that element."""

from typing import Any

import numpy as np
import xtrack as xt

import kickdrift

TURNS, COUNT = 100, 100
TOLERANCE = 1e-8  # of the rms spreads


class Wake:
    """Each particle is kicked by the offsets of all those ahead of it."""

    def track(self, particles: Any) -> None:
        order = np.argsort(-particles.zeta)
        ahead = np.cumsum(particles.x[order]) - particles.x[order]
        particles.px[order] += 2e-3 * ahead / COUNT


def make_line() -> Any:
    faces = {"edge_entry_angle": 0.13, "edge_exit_angle": 0.13}
    bend = xt.Bend(length=3, angle=np.pi / 12, model="bend-kick-bend", **faces)
    cell = [
        xt.Quadrupole(length=0.5, k1=0.61),
        xt.Sextupole(length=0.2, k2=0.4),
        xt.Drift(length=0.7),
        bend,
        xt.Quadrupole(length=0.5, k1=-0.56),
        xt.Drift(length=0.7),
        bend,
        xt.Drift(length=0.7),
    ]
    elements = {f"cell{n}.{k}": part.copy() for n in range(12) for k, part in enumerate(cell)}
    names = list(elements)
    elements |= {"wake": Wake(), "rf": xt.Cavity(voltage=4e4, harmonic=4)}
    line = xt.Line(elements=elements, element_names=[*names[:40], "wake", *names[40:], "rf"])
    line.particle_ref = xt.Particles(mass0=xt.PROTON_MASS_EV, p0c=2e9)
    return line


def run(hand_over: bool) -> Any:
    random = np.random.default_rng(1)
    spreads = {"x": 2e-3, "px": 2e-4, "y": 1e-3, "py": 2e-4, "zeta": 2, "delta": 1e-3}
    columns = {name: random.normal(0, spread, COUNT) for name, spread in spreads.items()}
    particles = xt.Particles(mass0=xt.PROTON_MASS_EV, p0c=2e9, **columns)

    line = make_line()
    if hand_over:
        tracker = kickdrift.Tracker(kickdrift.import_lattice(line, keep="wake"))
        before = kickdrift.XtrackElement(tracker, stop="wake")
        after = kickdrift.XtrackElement(tracker, start="wake")
        line = xt.Line(elements=[before, line["wake"], after])
    line.track(particles, num_turns=TURNS)
    return particles


if __name__ == "__main__":
    own, shared = run(hand_over=False), run(hand_over=True)
    difference = max(
        abs(getattr(own, name) - getattr(shared, name)).max() / getattr(own, name).std()
        for name in ("x", "px", "y", "py", "zeta", "delta")
    )
    print(f"They differ by {difference:.1e} rms spreads")
    assert difference < TOLERANCE
