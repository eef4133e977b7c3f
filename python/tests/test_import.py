"""Xsuite's classes with attributes drawn at random, and files as older versions wrote them."""

import json
import warnings

import numpy as np
import pytest

from kickdrift import Beam, InputError, Tracker, import_lattice
from magnets import difference, particles_for, track
from rings import need_peer

EXPANDED, EXACT = "drift-kick-drift-expanded", "drift-kick-drift-exact"


@pytest.fixture(name="xt")
def xtrack():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # of the old classes
        yield need_peer("xtrack")


def random_elements(xt, random, slicing):
    """One of each class. It leaves out what docs/importing.md lists as differences."""

    def some(**choices):
        """Each key or none: an item of a tuple, or a Gaussian number or list of that size."""
        return {
            key: own[random.integers(len(own))]
            if isinstance(own, tuple)
            else (np.array(own) * random.normal(size=np.shape(own))).tolist()
            for key, own in choices.items()
            if random.random() < 0.6
        }

    def moved(turned=True):
        turns = some(rot_x_rad=1e-3, rot_y_rad=1e-3, rot_s_rad_no_frame=1e-3) if turned else {}
        return turns | some(shift_x=1e-3, shift_y=1e-3, shift_s=1e-3, rot_s_rad=0.3,
                            rot_shift_anchor=0.5)  # fmt: skip

    def poles():
        return some(knl=[0, 0.02, 0.2, 5], ksl=[1e-4, 0.02, 0.2, 5])

    def kicks():
        return poles() | some(integrator=("teapot", "uniform", "yoshida-4", "yoshida-6"),
                              num_multipole_kicks=(1, 2, 8))  # fmt: skip

    def straight():
        ends = some(edge_entry_active=(True,), edge_exit_active=(True,))
        models = ("mat-kick-mat", EXPANDED, EXACT, "rot-kick-rot-low-order")
        errors = some(knl_rel=[1e-4, 0.01, 0.1], ksl_rel=[1e-4, 0.01], main_is_skew=(True,))
        return {"length": 0.4} | kicks() | some(model=models) | moved() | (ends or errors)

    def dipole():
        keys = {"angle": 0.1, "k1": 0.05, "model": "bend-kick-bend"} | kicks()
        for end in ("entry", "exit"):
            face = some(angle=0.1, fint=(0.5,), hgap=(0.03,),
                        model=("full", "dipole-only", "suppressed"))  # fmt: skip
            keys |= {f"edge_{end}_{key}": value for key, value in face.items()}
        return keys | some(k2=0.3, model=("mat-kick-mat", EXPANDED, EXACT))

    def cavity():
        keys = {"length": 0.5, "frequency": 2e8, "model": EXACT}
        return keys | some(phase=1, lag=40, num_kicks=(2, 3)) | moved()

    thick = slicing != "thin"  # xtrack cannot turn the thin slices of a bend
    box = {"rbend_model": "straight-body"} | some(rbend_shift=1e-3, rbend_angle_diff=0.01)
    box |= moved() if thick else {}
    turns = some(mult_rot_x_rad=0.01, mult_rot_y_rad=0.01, mult_shift_x=1e-3, mult_shift_y=1e-3)
    placed = some(dx=1e-3, dy=1e-3, ds=1e-3, theta=1e-3, phi=1e-3, psi=1e-3, anchor=0.5, angle=0.2,
                  tilt=0.3, is_exit=(True,))  # fmt: skip
    face = some(model=("full", "dipole-only"), is_exit=(True,), face_angle=0.1, half_gap=(0.03,),
                fringe_integral=(0.5,), ks=[0, 0.2])  # fmt: skip
    return [
        xt.Bend(length=1, **dipole(), **moved(thick)),
        xt.RBend(length_straight=1, **dipole(), **moved(thick)),
        xt.RBend(length_straight=1, **dipole(), **box),
        xt.Magnet(length=1, **dipole(), **some(k3=5, k0s=1e-4, k1s=0.02, k2s=0.3), **moved()),
        xt.Quadrupole(k1=0.2, **some(k1s=0.1), **straight()),
        xt.Quadrupole(k1=-0.2, **straight() | {"model": "mat-kick-mat-exact"}),
        xt.Sextupole(k2=1, **some(k2s=1), **straight()),
        xt.Octupole(k3=20, **some(k3s=20), **straight()),
        xt.Multipole(length=0.3, isthick=True, **kicks(), **moved()),
        xt.UniformSolenoid(length=1, ks=0.3, **some(x0=1e-3), **kicks(), **moved()),
        xt.VariableSolenoid(length=1, ks_profile=[0.1, -0.4], **kicks(), **moved()),
        xt.Solenoid(length=1, ks=0.2, num_multipole_kicks=3, **poles(), **turns, **moved()),
        xt.Cavity(voltage=1e5, **cavity()),
        xt.CrabCavity(crab_voltage=1e5, **cavity()),
        xt.RFMultipole(frequency=2e8, **poles(), **some(voltage=1e5, pn=[0, 40]), **moved()),
        xt.MagnetEdge(kn=[0.1, 0.2, 1], **face, **moved()),
        xt.Misalignment(length=1, **placed),
        xt.TimeDelay(shift_zeta=0.01),
        xt.Wire(L_phy=1, L_int=2, xma=0.1),
        xt.LastTurnsMonitor(n_last_turns=1, num_particles=1),
    ]


@pytest.mark.parametrize(("seed", "slicing"), [(1, None), (2, "thin"), (3, "thick")])
def test_random_elements_track_as_in_xtrack(xt, seed, slicing, tmp_path):
    random = np.random.default_rng(seed)
    elements = [each for _ in range(3) for each in random_elements(xt, random, slicing)]
    line = xt.Line([*elements, xt.LongitudinalLimitRect(min_zeta=-0.5, max_pzeta=1e-3)])
    line.particle_ref = xt.Particles(p0c=2e9, q0=2)
    if slicing:
        whole = (xt.Magnet, xt.MagnetEdge, xt.VariableSolenoid, xt.Solenoid)
        strategies = [
            xt.Strategy(xt.Teapot(2, slicing)),
            xt.Strategy(xt.Uniform(2, "thick"), element_type=xt.UniformSolenoid),
            *(xt.Strategy(None, element_type=kind) for kind in whole),
        ]
        line.slice_thick_elements(strategies, with_progress=False)
    line.to_json(tmp_path / "line.json")
    particles = particles_for(line)
    beam = track(import_lattice(tmp_path / "line.json"), particles, 1)
    line.track(particles)
    particles.sort(interleave_lost_particles=True)
    assert np.array_equal(beam.state > 0, particles.state > 0)
    assert 15 < np.count_nonzero(particles.state > 0) < 40
    assert difference(beam, particles) < 1e-10


def test_a_taper_leaves_the_field_of_a_solenoid(xt):
    line = xt.Line([xt.UniformSolenoid(length=1, ks=0.5, ksl=[0, 0.1], delta_taper=0.02)])
    line.particle_ref = xt.Particles(p0c=1e8, mass0=xt.ELECTRON_MASS_EV)
    line.configure_radiation("mean")
    particles = particles_for(line)
    beam = track(import_lattice(line), particles, 1)
    line.track(particles)
    assert difference(beam, particles) < 1e-9


def imported(folder, document, **options):
    (folder / "old.json").write_text(json.dumps(document))
    return import_lattice(folder / "old.json", particle="proton", momentum=1e9, **options)


def test_an_old_edge_may_give_its_kicks(tmp_path):
    edge = {"__class__": "DipoleEdge", "_linear_mode": 1, "_r21": 0.02, "_r43": -0.03}
    elements = [edge, {"__class__": "Drift", "length": 1}]
    lattice = imported(tmp_path, {"elements": elements, "element_names": ["edge", "gap"]})
    beam = Beam(x=np.ones(1), y=np.ones(1), **{k: np.zeros(1) for k in ("px", "py", "dt", "dE")})
    Tracker(lattice).track(beam, 1)
    assert (beam.px[0], beam.py[0]) == pytest.approx((0.02, -0.03), rel=1e-14)


def test_a_multiline_keeps_the_knobs_of_each_line(tmp_path):
    def line_with(k1):
        magnet = {"__class__": "Quadrupole", "length": 1, "k1": k1}
        return {"elements": {"q": magnet}, "element_names": ["q"]}

    document = {
        "lines": {"b1": line_with(0.1), "b2": line_with(-0.1)},
        "_var_management_data": {"var_values": {"kq": 0.1}},
        "_var_manager": [
            ["eref['b1']['q'].k1", "vars['kq']"],
            ["eref['b2']['q'].k1", "(-1 * vars['kq'])"],
        ],
    }
    for name, formula in (("b1", "kq"), ("b2", "-1 * kq")):
        lattice = imported(tmp_path, document, line=name)
        assert (lattice["definitions"]["q"]["k1"], lattice["variables"]) == (formula, {"kq": 0.1})


def test_what_is_not_idle_is_refused(tmp_path):
    line = {"elements": [{"__class__": "Wire", "current": 3}], "element_names": ["wire"]}
    with pytest.raises(InputError, match=r'"current" set.*--drop Wire'):
        imported(tmp_path, line)
    with pytest.raises(InputError, match="PRESERVE_ANGLE"):
        imported(tmp_path, line | {"config": {"XTRACK_CAVITY_PRESERVE_ANGLE": True}})
