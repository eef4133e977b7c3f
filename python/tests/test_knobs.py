"""An Xsuite line's knobs, which must do what they do in xtrack."""

import numpy as np
import pytest

from kickdrift import import_lattice
from magnets import difference, particles_for, track
from rings import need_peer

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
START = {"kf": 0.5, "turn": 0.2, "long": 0.5, "steer": 0, "gap": 0.03, "volts": 1e4, "on": 0.5}
CHANGED = {"kf": 0.6, "turn": 0.23, "long": 0.7, "steer": -2, "gap": 0.05, "volts": 3e4, "on": 2.5}


def line_with_knobs(xt):
    env = xt.Environment()
    env.vars.update(START)
    env["kd"] = "-1.1 * kf + 1e-3 * sin(steer)"
    env.functions["ramp"] = need_peer("xdeps").FunctionPieceWiseLinear([0, 1, 2, 4], [1, 3, 3, 0])
    knob, f = env.ref, env.functions
    exact = {"model": "bend-kick-bend"}
    names = [
        env.new("qf", xt.Quadrupole, length="long", k1="kf", k1s="1e-3 * steer", knl=[0, 0.01],
                shift_x="1e-4 * steer", rot_s_rad="1e-2 * steer"),
        env.new("d", xt.Drift, length="2 - long"),
        env.new("sb", xt.Bend, length="4 * long", angle="turn", k1="0.01 * steer",
                edge_entry_angle="turn / 3", edge_entry_fint=0.5, edge_entry_hgap="gap", **exact),
        env.new("qd", xt.Quadrupole, length=0.4, k1="kd"),
        env.new("rb", xt.RBend, length_straight="3 * long", angle="turn", **exact),
        env.new("own", xt.RBend, length_straight=1, angle="turn / 9", k0="turn / 9.01", **exact),
        env.new("kick", xt.Multipole, knl=["1e-4 * steer", 0, 0], ksl=[0, 0, "0.1 * steer"]),
        env.new("lens", xt.Multipole, length=0.3, knl=["1e-3 * steer", 0.01], hxl="1e-3 * steer"),
        env.new("sf", xt.Sextupole, length=0.2),
        env.new("edge", xt.DipoleEdge, k="turn", e1="turn / 2", hgap="gap", fint=0.4),
        env.new("rf", xt.Cavity, length="long", voltage="volts", frequency=1e7, phase="3 + turn"),
        env.new("hole", xt.LimitEllipse, a="10 * gap", b=0.4),
    ]  # fmt: skip
    env["sf"].k2 = f["ramp"](2 * knob["on"] - 2) + f.round(knob["on"]) + f.frac(knob["steer"] / 7)
    env["kick"].knl[1] = 0.01 * knob["qf"].k1 * knob["rb"].length * knob["qd"].length
    line = env.new_line(components=names)
    line.particle_ref = xt.Particles(p0c=1.2e9)
    return line


def assert_tracks_alike(line, lattice, turns):
    particles = particles_for(line, 10)
    beam = track(lattice, particles, turns)
    line.track(particles, num_turns=turns)
    assert np.all(particles.state > 0) and difference(beam, particles) < 1e-8


@pytest.mark.parametrize("mode", [None, "thin", "thick"])
def test_knobs_act_as_in_xtrack(mode, tmp_path):
    xt = need_peer("xtrack")
    line = line_with_knobs(xt)
    if mode:
        kinds = (xt.Bend, xt.RBend, xt.Quadrupole, xt.Sextupole)
        cuts = [xt.Strategy(xt.Teapot(3, mode=mode), element_type=kind) for kind in kinds]
        line.slice_thick_elements([xt.Strategy(None), *cuts])
    line.to_json(tmp_path / "line.json")
    lattice = import_lattice(line)
    assert import_lattice(tmp_path / "line.json") == lattice
    assert not any(name.startswith("fixed.") for name in lattice["variables"])
    assert_tracks_alike(line, lattice, 1)
    line.vars.update(CHANGED)
    lattice["variables"] |= CHANGED
    assert_tracks_alike(line, lattice, 1)


def test_knobs_follow_the_time_as_in_xtrack():
    line = line_with_knobs(need_peer("xtrack"))
    line["steer"] = line.functions["ramp"](1e7 * line.ref["t_turn_s"])
    line.enable_time_dependent_vars = True
    assert_tracks_alike(line, import_lattice(line), 3)
