"""Intrabeam scattering against xfields, in a coupled ring, and in ensembles and resumed runs."""

import numpy as np
import pytest

import kickdrift
from rings import need_peer

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
COLUMNS = ("x", "px", "y", "py", "dt", "dE")
SIZES = {"type": "gaussian_6d", "x": {"emittance": 2e-6}, "y": {"emittance": 1e-6}}


def rates(optics):
    return np.array([optics[f"scattering_rate_{mode}"] for mode in "xyz"])


def small_ring(intensity, particles, *elements):
    return {
        "format": 1,
        "ring": {"particle": "proton", "circumference": 100, "gamma_transition": 3.26,
                 "kinetic_energy": 5e8},
        "beam": {"intensity": intensity, "particles": particles,
                 "distribution": SIZES | {"sigma_dt": 1e-9, "matching": "linear"}},
        "elements": [
            {"type": "intrabeam_scattering"},
            {"type": "transverse_map", "name": "map",
             "x": {"tune": 0.27, "beta": 7, "alpha": 1, "dispersion": 1.5},
             "y": {"tune": 0.31, "beta": 6}},
            *elements,
            {"type": "cavity", "harmonic": 4, "voltage": 5e6},
            {"type": "drift"},
        ],
    }  # fmt: skip


def test_rates_are_those_of_xfields():
    momentum = 4e8  # slow, so that a wrong power of beta shows
    xt, xf = need_peer("xtrack"), need_peer("xfields")
    half = [xt.Drift(length=0.1)] * 5 + [xt.Bend(length=0.1, angle=np.pi / 120)] * 20
    cell = [xt.Multipole(knl=[0, 0.45]), *half, xt.Multipole(knl=[0, -0.4]), *half]
    line = xt.Line(elements=cell * 6)
    line.particle_ref = xt.Particles(mass0=xt.PROTON_MASS_EV, p0c=momentum)
    beta = float(line.particle_ref.beta0[0])
    theirs = xf.ibs.get_intrabeam_scattering_growth_rates(
        line.twiss4d(), "nagaitsev", 1e11, nemitt_x=2e-6, nemitt_y=1e-6, sigma_delta=2e-4,
        bunch_length=1.0,
    )  # fmt: skip
    lattice = kickdrift.import_lattice(line)
    sizes = SIZES | {"sigma_dt": 1 / (beta * 299792458), "sigma_dE": 2e-4 * beta * momentum}
    lattice["beam"] = {"intensity": 1e11, "particles": 1, "distribution": sizes}
    expected = 2 * np.array([theirs.Kx, theirs.Ky, theirs.Kz])  # it gives those of the amplitudes
    assert rates(kickdrift.optics(lattice)) == pytest.approx(expected, rel=0.02)


def emittances(beam, reference):
    """Of the three modes, from the eigenvalues of the covariance. The largest is longitudinal."""
    units = [1, 1, 1, 1, -reference.beta * 299792458, 1 / (reference.beta * reference.momentum)]
    covariance = np.cov(
        [getattr(beam, name) * unit for name, unit in zip(COLUMNS, units, strict=True)]
    )
    values = np.linalg.eigvals(covariance @ np.kron(np.eye(3), [[0, 1], [-1, 0]])).imag
    return np.sort(values[values > 0])[[1, 0, 2]]


def test_coupled_modes_grow_at_their_rates():
    lattice = small_ring(4e16, 60000, {"type": "multipole", "skew": [0, 0.03]})
    lattice["beam"]["distribution"] |= {"x": {"emittance": 4e-6}, "y": {"emittance": 5e-7}}
    tracker = kickdrift.Tracker(lattice)
    beam, reference, found = tracker.make_beam(), tracker.reference, []
    first = emittances(beam, reference)
    for turns in (0, 30, 30):
        if turns:
            tracker.track(beam, turns)
        x, y, _ = emittances(beam, reference) * reference.beta * reference.gamma
        sizes = {
            "x.emittance": x,
            "y.emittance": y,
            "sigma_dt": beam.dt.std(),
            "sigma_dE": beam.dE.std(),
        }
        fixed = {f"beam.distribution.{key}": value for key, value in sizes.items()}
        found.append(rates(kickdrift.optics(lattice, fixed=fixed)))
    expected = np.dot([1, 4, 1], found) * 10 * reference.period
    assert expected.max() > 0.25
    assert np.log(emittances(beam, reference) / first) == pytest.approx(
        expected, abs=0.05 * expected.max()
    )


def test_members_and_resumed_runs_have_the_bits_of_a_plain_run(tmp_path):
    lattice = small_ring(1e16, 500)
    members = {"beam.intensity": [1e16, 2e16], "map.x.beta": [7, 9]}
    ensemble = kickdrift.Ensemble(lattice, members)
    ensemble.track(6)
    lattice["beam"]["intensity"], lattice["elements"][1]["x"]["beta"] = 2e16, 9
    tracker, resumed = kickdrift.Tracker(lattice), kickdrift.Tracker(lattice)
    beam = tracker.make_beam()
    tracker.track(beam, 3)
    tracker.save(tmp_path / "half.checkpoint", beam)
    tracker.track(beam, 3)
    restored = resumed.restore(tmp_path / "half.checkpoint")
    resumed.track(restored, 3)
    for name in COLUMNS:
        assert np.array_equal(getattr(ensemble.beam(3), name), getattr(beam, name))
        assert np.array_equal(getattr(restored, name), getattr(beam, name))


def test_a_few_particles_in_other_buckets_do_not_slow_it():
    growth = []
    for strays in (0, 40):
        tracker = kickdrift.Tracker(small_ring(4e16, 8000))
        beam = tracker.make_beam()
        first = beam.y[40:].var()
        beam.dt[:strays] += np.arange(1, strays + 1) * tracker.reference.period / 4
        tracker.track(beam, 60)
        growth.append(np.log(beam.y[40:].var() / first))
    assert abs(growth[0]) > 0.1
    assert growth[1] == pytest.approx(growth[0], rel=0.05)
