"""Beam-beam lenses, crab cavities, exciters and polygons against xtrack, xfields and MAD-X."""

import numpy as np
import pytest
from scipy.special import wofz

from kickdrift import Beam, InputError, KickdriftWarning, Tracker, import_lattice
from magnets import difference, track
from rings import need_peer

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def lenses(xt, xf):
    sigmas = {"11": [4e-6, 3e-6, 2e-6], "12": 1e-6, "22": 3e-6, "33": 3e-6, "34": -5e-7,
              "44": 2e-6, "13": 4e-7, "14": 2e-7, "23": -1e-7, "24": 3e-7}  # fmt: skip
    shifts = {"x": 2e-4, "px": 1e-5, "y": -1e-4, "py": 2e-5, "zeta": 0.01, "pzeta": 1e-5}
    return [
        xf.BeamBeamBiGaussian2D(
            other_beam_q0=-2, other_beam_beta0=0.8, other_beam_num_particles=2e11,
            other_beam_Sigma_11=1e-6, other_beam_Sigma_33=4e-6, ref_shift_x=1e-4,
            other_beam_shift_y=3e-3, post_subtract_py=1e-6, scale_strength=0.9,
        ),
        xf.BeamBeamBiGaussian3D(
            phi=0.02, alpha=0.6, other_beam_q0=1, scale_strength=0.8,
            slices_other_beam_num_particles=[2e11, 3e11, 1e11],
            slices_other_beam_zeta_center=np.array([0.2, 0.01, -0.15]),
            slices_other_beam_x_center=np.array([1e-4, 0, -2e-4]),
            slices_other_beam_py_center=np.array([1e-4, 2e-4, 0]),
            **{f"slices_other_beam_Sigma_{k}": np.ones(3) * v for k, v in sigmas.items()},
            **{f"ref_shift_{k}": v for k, v in shifts.items()},
            **{f"other_beam_shift_{k}": 2 * v for k, v in shifts.items()},
            **{f"post_subtract_{k}": v / 50 for k, v in shifts.items()},
        ),
        xf.SpaceChargeBiGaussian(
            length=100, sigma_x=2e-3, sigma_y=1e-3, mean_x=3e-4,
            longitudinal_profile=xf.LongitudinalProfileQGaussian(
                number_of_particles=1e11, sigma_z=0.2, z0=0.05),
        ),
        xt.CrabCavity(crab_voltage=2e5, frequency=4e8, phase=0.2, lag=10, length=1, num_kicks=3,
                      rot_s_rad=0.4, shift_x=1e-3),
        xt.CrabCavity(crab_voltage=1e5, frequency=2e8, length=0.5, model="drift-kick-drift-exact"),
        xt.RFMultipole(voltage=1e4, frequency=3e8, phase=3, knl=[1e-5, 1e-3, 0.2],
                       ksl=[2e-5, 0, 0, 50], phase_n=[0.1, 0.2, 0.3], ps=[10, 20, 30, 40]),
        xt.Exciter(samples=np.sin(np.arange(7)), sampling_frequency=1e9, frev=1.1e6, start_turn=2,
                   duration=1e-5, knl=[1e-5, 1e-3], ksl=[2e-5]),
        xt.LimitPolygon(x_vertices=[-5e-3, 6e-3, 3e-3, 5e-3, -4e-3],
                        y_vertices=[-4e-3, -5e-3, 0, 4e-3, 5e-3], shift_y=5e-4, rot_s_rad=0.1),
    ]  # fmt: skip


def test_a_ring_of_lenses_tracks_as_in_xtrack():
    xt, xf = need_peer("xtrack"), need_peer("xfields")
    cell = [xt.Multipole(knl=[0, 0.3]), xt.Drift(length=2), xt.Multipole(knl=[0, -0.28])]
    line = xt.Line([*lenses(xt, xf), *cell, xt.Drift(length=2)])
    line.particle_ref = xt.Particles(mass0=xt.PROTON_MASS_EV, p0c=1.2e10, q0=-2)
    line.slice_thick_elements([xt.Strategy(None), xt.Strategy(xt.Teapot(2), name="e4")])
    line.vars.update({"collide": 0, "crab": 0})
    line["e0"].scale_strength = line["e1"].scale_strength = "0.9 * collide"
    line["e3"].crab_voltage, line["e5"].knl[0] = "2e5 * crab", "1e-5 * crab"
    lattice = import_lattice(line)
    for variables in (line.vars, lattice["variables"]):
        variables.update({"collide": 1, "crab": 0.8})
    spreads = {"x": 1e-3, "px": 1e-4, "y": 1e-3, "py": 1e-4, "zeta": 0.1, "delta": 1e-3}
    random = np.random.default_rng(1)
    particles = line.build_particles(**{k: random.normal(0, s, 100) for k, s in spreads.items()})
    beam = track(lattice, particles, 20)
    line.track(particles, num_turns=20)
    particles.sort(interleave_lost_particles=True)
    assert 10 < (particles.state > 0).sum() < 95
    np.testing.assert_array_equal(beam.state > 0, particles.state > 0)
    assert difference(beam, particles) < 1e-6


def test_the_field_is_that_of_scipys_faddeeva_function():
    """Bassetti and Erskine's formula, through the whole quadrant of its argument."""
    a, b = 1e-3, 2e-4
    radius, angle = np.meshgrid(np.geomspace(1e-4, 0.1, 200), np.linspace(0, np.pi / 2, 50))
    x, y = (radius * np.cos(angle)).ravel(), (radius * np.sin(angle)).ravel()
    focus = np.sqrt(2 * (a * a - b * b))
    inner = np.exp(-((x / a) ** 2 + (y / b) ** 2) / 2) * wofz((x * b / a + 1j * y * a / b) / focus)
    field = np.sqrt(np.pi) / focus * (wofz((x + 1j * y) / focus) - inner)
    lens = {"type": "beam_beam", "intensity": 1e11, "charge": 1, "sigma_x": a, "sigma_y": b}
    elements = [lens | {"speed": 1}, {"type": "straight", "length": 1}]
    beam = Beam(x=x, y=y, **{name: np.zeros_like(x) for name in ("px", "py", "dt", "dE")})
    ring = {"particle": "proton", "momentum": 1e12}
    Tracker({"format": 1, "ring": ring, "elements": elements}).track(beam, 1)
    strength = 1e11 * 1.602176634e-19 / (2 * np.pi * 8.8541878188e-12 * 1e12)
    np.testing.assert_allclose(beam.py + 1j * beam.px, strength * field, rtol=2e-12)


def test_a_crab_cavity_kicks_as_in_madx(tmp_path):
    need_peer("cpymad")
    from cpymad.madx import Madx

    with Madx(stdout=False) as madx:
        madx.input(f"""
            beam, particle=ion, mass=3, charge=2, pc=20;
            crab: crabcavity, l=1, volt=2, lag=0.1, freq=400, tilt=0.3;
            lens: beambeam, sigx=1e-3, sigy=1e-3, charge=0;
            both: line=(crab, lens);
            use, period=both;
            twiss, betx=1, bety=1, x=1e-3, t=0.05, file="{tmp_path}/both.tfs";""")
        expected = {name: madx.table.twiss[name][-1] for name in ("px", "py", "pt")}
    with pytest.raises(InputError, match="write it as a beam_beam"):
        import_lattice(tmp_path / "both.tfs")
    start = {"x": 1e-3, "px": 0, "y": 0, "py": 0, "dt": -0.05 / 299792458, "dE": 0}
    beam = Beam(**{name: np.array([value], float) for name, value in start.items()})
    with pytest.warns(KickdriftWarning):  # of what is dropped, and that it is no ring
        Tracker(import_lattice(tmp_path / "both.tfs", drop=["BEAMBEAM"])).track(beam, 1)
    found = {"px": beam.px[0], "py": beam.py[0], "pt": beam.dE[0] / 20e9}
    assert found == pytest.approx(expected, rel=1e-6)
