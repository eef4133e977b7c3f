"""Transfer maps and RF that keeps absolute time: against theory, and then against xtrack."""

import numpy as np
import pytest

from kickdrift import Beam, InputError, Tracker, dynamic_aperture, import_lattice, optics
from magnets import difference, particles_for, ring, track
from rings import need_peer

LIGHT = 299792458


@pytest.fixture(name="xt")
def xtrack():
    return need_peer("xtrack")


def line_of(xt, elements, **particle):
    line = xt.Line(elements)
    line.particle_ref = xt.Particles(**{"p0c": 2e9, "q0": 2} | particle)
    return line


def gap_to_xtrack(line, turns=1):
    particles = particles_for(line)
    beam = track(import_lattice(line), particles, turns)
    line.track(particles, num_turns=turns)
    return difference(beam, particles)


def test_the_terms_of_a_straight_make_that_straight():
    """What is left is of third order, so it falls 1000-fold with coordinates a tenth as large."""
    mass, momentum, length = 1e9, 2e9, 3
    beta, beta_gamma = momentum / np.hypot(momentum, mass), momentum / mass
    matrix, terms = np.eye(6), np.zeros((6, 6, 6))
    for u in (0, 2):
        matrix[u, u + 1] = length
        terms[u, u + 1, 5] = terms[u, 5, u + 1] = terms[4, u + 1, u + 1] = -length / (2 * beta)
    matrix[4, 5] = length / beta_gamma**2
    terms[4, 5, 5] = -1.5 * matrix[4, 5] / beta
    straight = {"type": "straight", "model": "exact"}
    series = {"type": "taylor_map", "matrix": matrix.ravel(), "second_order": terms.ravel()}
    units = {"x": 1, "px": 1, "y": 1, "py": 1, "dt": 1 / LIGHT, "dE": momentum}

    def after(element, size):
        start = size * np.random.default_rng(1).normal(size=(6, 20))
        beam = Beam(
            **{key: unit * row for (key, unit), row in zip(units.items(), start, strict=True)}
        )
        particle = {"particle": {"mass": mass, "charge": 1}, "momentum": momentum}
        elements = [element | {"length": length}]
        Tracker({"format": 1, "ring": particle, "elements": elements}).track(beam, 1)
        return np.array([getattr(beam, key) / unit for key, unit in units.items()])

    large, small = (abs(after(straight, size) - after(series, size)).max() for size in (1e-3, 1e-4))
    assert large / small == pytest.approx(1000, rel=0.01)


def test_taylor_maps_track_as_in_xtrack(xt):
    random = np.random.default_rng(2)
    offset, matrix = 1e-4 * random.normal(size=6), np.eye(6) + 1e-3 * random.normal(size=(6, 6))
    terms = 1e-3 * random.normal(size=(6, 6, 6))
    moved = {"shift_x": 1e-3, "rot_s_rad": 0.3, "rot_y_rad": 1e-3}
    elements = [xt.FirstOrderTaylorMap(length=2, m0=offset, m1=matrix, **moved),
                xt.SecondOrderTaylorMap(length=1, k=offset, R=matrix, T=terms, **moved),
                xt.SecondOrderTaylorMap()]  # fmt: skip
    assert gap_to_xtrack(line_of(xt, elements)) < 1e-11


OPTICS = {"length": 600, "qx": 6.31, "qy": 5.72, "betx": (30, 20), "bety": 12, "alfx": (1, -0.5),
          "dx": (2, 1), "dpx": (0.1, 0), "dy": 0.1, "dpy": (0, 0.01), "x_ref": (1e-3, 0),
          "py_ref": (0, 1e-5), "dqx": 3, "ddqx": 200, "dqy": -2,
          "det_xx": 1e3, "det_yx": -2e3}  # fmt: skip
RF = {"momentum_compaction_factor": 0.3, "voltage_rf": 1e5, "frequency_rf": 2e8}


@pytest.mark.parametrize(
    "keys",
    [
        {"energy_increment": 1e3, "damping_rate_px": 0.01, "shift_x": 1e-3, "rot_s_rad": 0.1},
        {"qs": 0.01, "bets": -900, "damping_matrix": 1e-4 * np.arange(36).reshape(6, 6)},
        {"qs": 0.01, "bets": 900, "bucket_length": 2e-9},
        RF | {"longitudinal_mode": "linear_fixed_rf", "slippage_length": 500},
        RF | {"voltage_rf": [1e5, 2e4], "frequency_rf": [2e8, 8e8], "phase_rf": [3, 0.2]},
    ],
)
def test_a_segment_tracks_as_in_xtrack(xt, keys):
    assert gap_to_xtrack(line_of(xt, [xt.LineSegmentMap(**OPTICS, **keys)]), 3) < 1e-9


def test_a_segment_has_its_optics_and_its_noise(xt):
    keys = {"length": 600, "qx": 0.31, "qy": 0.72, "betx": 30, "bety": 12, "dx": 2, "dqx": 3}
    line = line_of(xt, [xt.LineSegmentMap(**keys, **RF, phase_rf=np.pi)])
    found, beta = optics(import_lattice(line)), line.particle_ref.beta0[0]
    names = ("tune_x", "tune_y", "chromaticity_x", "momentum_compaction")
    assert [found[name] for name in names] == pytest.approx([0.31, 0.72, 3, 0.3], rel=1e-6)
    assert found["dispersion_x"][list(found["name"]).index("e0")] == pytest.approx(2)
    slip = 0.3 - (1 - beta**2)
    half_angle = np.sqrt(2 * np.pi * 2e8 * 2e5 * slip * 600 / (beta**2 * LIGHT * 2e9)) / 2
    assert found["synchrotron_tune"] == pytest.approx(np.arcsin(half_angle) / np.pi, rel=1e-6)

    sizes = np.array([1e-3, 1e-4, 2e-3, 2e-4, 0.1, 1e-5])
    covariance = np.outer(sizes, sizes) * (0.5 + 0.5 * np.eye(6))
    line = line_of(xt, [xt.LineSegmentMap(length=1, gauss_noise_matrix=covariance)])
    beam = track(import_lattice(line), particles_for(line, count=20000, size=0), 1)
    spread = np.cov([beam.x, beam.px, beam.y, beam.py, beam.zeta, beam.delta])
    assert abs((spread - covariance) / np.outer(sizes, sizes)).max() < 0.04


def test_a_map_that_focuses_in_time_has_a_bucket(xt):
    segment = xt.LineSegmentMap(length=600, qx=0.31, qy=0.22, dx=2, qs=0.02, bets=100)
    lattice = import_lattice(line_of(xt, [segment]))
    assert optics(lattice)["synchrotron_tune"] == pytest.approx(0.02, rel=1e-6)
    sizes = {"x": {"emittance": 1e-6}, "y": {"emittance": 1e-6}, "sigma_dt": 3e-10}
    lattice["beam"] = {"particles": 5000, "distribution": {"type": "gaussian_6d"} | sizes}
    tracker = Tracker(lattice)
    beam, beta = tracker.make_beam(), tracker.reference.beta
    zeta, pzeta = beam.dt * beta * LIGHT, beam.dE / (beta * 2e9)
    assert zeta.std() / pzeta.std() == pytest.approx(100, rel=0.05)
    lattice["elements"].append({"type": "aperture", "radius_x": 0.01, "radius_y": 0.01})
    found = dynamic_aperture(lattice, turns=120, steps=16, angles=3)
    assert found["y_high"].item() == pytest.approx(0.01, abs=found["resolution"].item())


def with_absolute_time(xt, detuning):
    """The RF is spread over elements of three classes, of which one is thick and repeated."""
    line = ring(xt)
    line["rf"].voltage = 0
    frequency = 6 * (1 + detuning) * line.particle_ref.beta0[0] * LIGHT / (line.get_length() + 1)
    wave = {"frequency": frequency, "absolute_time": 1}
    elements = [line[name] for name in line.element_names]
    cavity = xt.Cavity(voltage=1e4, length=0.5, phase=1, **wave)
    others = [xt.CrabCavity(crab_voltage=1e3, **wave | {"frequency": 2 * frequency}),
              xt.RFMultipole(knl=[1e-6, 1e-4], ksl=[0, 0, 0.01], voltage=1e3, **wave)]  # fmt: skip
    names = [*line.element_names[:9], "cavity", *line.element_names[9:], "cavity", "crab", "poles"]
    named = dict(
        zip(
            [*line.element_names, "cavity", "crab", "poles"],
            [*elements, cavity, *others],
            strict=True,
        )
    )
    whole = xt.Line(elements=named, element_names=names)
    whole.particle_ref = line.particle_ref.copy()
    return whole


@pytest.mark.parametrize("detuning", [0, 1e-6])
def test_absolute_time_tracks_as_in_xtrack(xt, detuning):
    line, turns = with_absolute_time(xt, detuning), 10
    signal = {"samples": np.sin(np.arange(5000)), "sampling_frequency": 1e9, "knl": [1e-6]}
    line.append("steady", xt.Exciter(**signal, frev=3e6, start_turn=2))
    line.append("running", xt.Exciter(**signal, frev=3e6, start_turn=2, absolute_time=True))
    particles = particles_for(line)
    beam = track(import_lattice(line), particles, turns)
    line.track(particles, num_turns=turns)
    particles.zeta -= turns * line.get_length() * detuning / (1 + detuning)
    assert difference(beam, particles) < 1e-9


def test_a_detuned_cavity_steers_the_momentum(xt):
    def detuned(by):
        line = ring(xt)
        revolution = line.particle_ref.beta0[0] * LIGHT / line.get_length()
        line["rf"].harmonic, line["rf"].frequency = 0, 6 * (1 + by) * revolution
        line["rf"].absolute_time = 1
        return optics(import_lattice(line))

    centre, off = detuned(0), detuned(1e-7)
    mass = xt.PROTON_MASS_EV
    energies = np.hypot(1.2e9, mass) + np.array([centre["dE"][0], off["dE"][0]])
    delta = np.diff(np.sqrt(energies**2 - mass**2))[0] / 1.2e9
    slip = (centre["slip_factor"] + off["slip_factor"]) / 2
    assert delta == pytest.approx(-1e-7 / slip, rel=1e-4)


def test_rf_on_two_clocks_is_refused(xt):
    line = with_absolute_time(xt, 1e-6)
    line["rf"].voltage = 1e3
    line["crab"].frequency *= 1.001
    with pytest.raises(InputError, match=r'(?s)"rf".*give all RF.*"crab".*no harmonic'):
        import_lattice(line)
