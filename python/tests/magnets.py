"""Rings of magnets for xtrack and MAD-X, and what compares them with Kickdrift's."""

import numpy as np

from kickdrift import Beam, Tracker

NAMES = ("x", "px", "y", "py", "zeta", "delta")
SPREADS = (2e-3, 2e-4, 1.5e-3, 2e-4, 0.5, 1e-3)
CELLS, ANGLE = 8, np.pi / 8


def ring(xt, usual="bend-kick-bend", **particle):
    """Eight FODO cells in which nearly every element differs from the others. With `usual` None,
    some bends have xtrack's default, which only approximates the sector map."""
    random = np.random.default_rng(7)
    elements = {}

    def small(size):
        return size * random.normal()

    for cell in range(CELLS):
        moved = {"shift_x": small(1e-4), "shift_y": small(1e-4), "rot_s_rad": small(2e-3)}
        edges = {"edge_entry_angle": 0.1, "edge_exit_angle": 0.15, "edge_exit_fint": 0.5,
                 "edge_exit_hgap": 0.03, "edge_entry_angle_fdown": 0.01}  # fmt: skip
        bodies = [{"model": usual},
                  {"model": "bend-kick-bend", "num_multipole_kicks": 3, "integrator": "teapot"},
                  {"model": "mat-kick-mat", "num_multipole_kicks": 2, "integrator": "uniform"},
                  {"model": "drift-kick-drift-exact", "num_multipole_kicks": 14}]  # fmt: skip
        parts = [
            xt.Quadrupole(length=0.5, k1=0.5, k1s=small(1e-3), knl=[0, 0, small(0.02)], **moved),
            xt.Drift(length=0.3),
            xt.Marker(),
            xt.Drift(length=0.4, model="exact" if cell % 2 else None),
            xt.Sextupole(length=0.2, k2=0.4, k2s=0.02, num_multipole_kicks=cell % 3, **moved),
            xt.Bend(length=3, angle=ANGLE, k1=small(2e-3), k2=0.01, knl=[small(1e-4), 1e-3],
                    rot_s_rad=small(1e-4), **edges, **bodies[cell % 4]),
            xt.Multipole(knl=[small(1e-4), 0, 0, 2, 50, 0, 0, 0, 1e9][: 2 + cell],
                         ksl=[small(1e-4), 2e-3], **moved),
            xt.Drift(length=0.7),
            xt.Quadrupole(length=0.5, k1=-0.53, model=[None, "drift-kick-drift-expanded"][cell % 2],
                          integrator="yoshida-4", num_multipole_kicks=4),
            xt.Octupole(length=0.2, k3=3, k3s=-1, model=[None, "drift-kick-drift-exact"][cell % 2]),
            xt.Multipole(length=0.3, knl=[1e-3, 1e-3, 0.02], hxl=1e-3, isthick=cell % 2 == 0),
            xt.DipoleEdge(k=0.05, e1=0.02, e1_fd=0.01, hgap=0.02, fint=0.4),
            xt.RBend(length_straight=3, angle=ANGLE, model=usual,
                     k0=ANGLE / 3.02 if cell == 3 else "from_h"),
            xt.Drift(length=0.7),
        ]  # fmt: skip
        elements |= {f"e{cell}.{index}": part for index, part in enumerate(parts)}
    elements |= {
        "turned": xt.Rotation(rot_s_rad=0.3),
        "moved": xt.Translation(shift_x=1e-3),
        "inside": xt.Multipole(knl=[0, 0.01]),
        "back": xt.Translation(shift_x=-1e-3),
        "level": xt.Rotation(rot_s_rad=-0.3),
        "rf": xt.Cavity(length=0.5, voltage=6e4, harmonic=6, phase=np.pi + 0.02),
    }
    line = xt.Line(elements=elements, element_names=list(elements))
    line.particle_ref = xt.Particles(**({"mass0": xt.PROTON_MASS_EV, "p0c": 1.2e9} | particle))
    return line


def odd_elements(xt, slicing):
    """By name. xtrack cannot turn the thin slices of a bend, nor Kickdrift move those of a box."""
    shifts = {"shift_x": 2e-3, "shift_y": -1e-3, "shift_s": 3e-3, "rot_s_rad": 0.3}
    turns = {"rot_x_rad": 2e-3, "rot_y_rad": -3e-3, "rot_s_rad_no_frame": 4e-3}
    moved = shifts | turns | {"rot_shift_anchor": 0.4}
    curved = shifts | {"rot_shift_anchor": 0.4} if slicing else moved
    errors = {"knl_rel": [0, 0, 0, 0, 3], "ksl_rel": [1e-3, 0, 0, 0, 0, 50]}
    dipole = {"angle": 0.3, "k1": 0.2, "k2": 1, "model": "bend-kick-bend", "num_multipole_kicks": 7,
              "edge_entry_angle": 0.1, "edge_exit_angle": -0.2, "edge_entry_fint": 0.5,
              "edge_entry_hgap": 0.03, "edge_exit_fint": 0.4, "edge_exit_hgap": 0.02}  # fmt: skip
    full = {"edge_entry_model": "full", "edge_exit_model": "full"}
    box = dipole | {"length_straight": 2, "rbend_model": "straight-body", "rot_s_rad": 0.2}
    hard = {"length": 0.5, "edge_entry_active": True, "edge_exit_active": True}
    return {
        "full": xt.Bend(length=2, knl=[1e-3, 0.1], ksl=[0, 0.1], **dipole, **full, **curved),
        "dipole_only": xt.RBend(length_straight=2, edge_exit_model="dipole-only", **dipole),
        "errors": xt.Bend(length=2, **dipole, **curved, knl_rel=[1e-3, 0.1], ksl_rel=[1e-3]),
        "box": xt.RBend(**box, **full, **errors, rbend_shift=0.01, rbend_angle_diff=0.05),
        "plain_box": xt.RBend(**box, rbend_compensate_sagitta=False),
        "usual_box": xt.RBend(**box | {"model": "adaptive", "num_multipole_kicks": 0}),
        "quadrupole": xt.Quadrupole(k1=2, k1s=0.5, knl=[0, 0, 3], **hard, **errors, **moved),
        "sextupole": xt.Sextupole(k2=20, k2s=5, main_is_skew=True, **hard, **errors),
        "octupole": xt.Octupole(length=0.3, k3=900, edge_exit_active=True, **moved),
        "multipole": xt.Multipole(knl=[0, 0.1], main_order=1, **errors, **moved),
        "solenoid": xt.UniformSolenoid(length=2, ks=1.3, x0=1e-3, knl=[1e-3, 0.1], **moved),
        "idle_solenoid": xt.UniformSolenoid(length=2),
        "device": xt.Device(length=2, model="exact", **moved),
        "cavity": xt.Cavity(length=1, voltage=1e6, frequency=1e8, model="drift-kick-drift-exact",
                            **moved),
        "entry": xt.DipoleEdge(k=0.2, e1=0.2, fint=0.5, hgap=0.03, model="full"),
        "exit": xt.DipoleEdge(k=0.2, e1=0.2, fint=0.5, hgap=0.03, model="full", side="exit"),
        "pole_edge": xt.MultipoleEdge(kn=[0, 2, 9], ks=[0, 1, 0], order=2, is_exit=True),
        "rotation": xt.Rotation(rot_x_rad=0.1, rot_y_rad=0.2, rot_s_rad=0.3, seq="xsy"),
        "usual_order": xt.Rotation(rot_x_rad=0.1, rot_y_rad=0.2, rot_s_rad=0.3),
        "about_x": xt.XRotation(angle=3),
        "about_y": xt.YRotation(angle=3),
        "translation": xt.Translation(shift_x=1e-3, shift_s=0.2),
    }  # fmt: skip


def particles_for(line, count=40, size=1):
    random = np.random.default_rng(1)
    columns = {
        name: random.normal(0, size * s, count) for name, s in zip(NAMES, SPREADS, strict=True)
    }
    return line.build_particles(**columns)


def track(lattice, particles, turns):
    beam = Beam(**{name: getattr(particles, name).copy() for name in NAMES},
                state=np.ones(len(particles.x), np.int64))  # fmt: skip
    Tracker(lattice).track(beam, turns)
    return beam


def difference(beam, particles):
    """In rms spreads, over the survivors."""
    alive = particles.state > 0
    return max(
        abs(getattr(beam, name) - getattr(particles, name))[alive].max()
        / getattr(particles, name)[alive].std()
        for name in NAMES
    )


MADX_RING = """
beam, particle=proton, pc=3;
steer = 0;
qf: quadrupole, l=0.5, k1=0.5, apertype=ellipse, aperture={0.06, 0.03};
qd: quadrupole, l=0.5, k1=-0.48, k1s=0.002, tilt=0.003,
    apertype=racetrack, aperture={0.05, 0.04, 0.01, 0.01};
sb: sbend, l=3, angle=pi/8, e1=0.1, e2=0.15, k1=0.004, fint=0.5, fintx=0.3, hgap=0.03;
rb: rbend, l=3, angle=pi/8, e1=0.01, k2=0.01;
sf: sextupole, l=0.2, k2=0.4;
oc: octupole, l=0.2, k3=2;
mu: multipole, knl={0, 0.002, 0.01}, ksl={0, 0.001};
ed: dipedge, h=0.05, e1=0.02, fint=0.5, hgap=0.03;
hk: hkicker, l=0.2, kick:=2e-5*steer;
vk: vkicker, kick:=-1e-5*steer;
bpm: monitor, l=0.1;
rf: rfcavity, l=0.5, volt=0.05, harmon=6, lag=0.5;
d: drift, l=0.6;
cell: line=(qf, sf, d, sb, mu, ed, d, hk, qd, oc, bpm, vk, rb, d);
ring: line=(8*cell, rf);
use, period=ring;
"""
