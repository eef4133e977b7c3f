import copy
import runpy

import numpy as np
import pytest

from kickdrift import InputError, KickdriftWarning, Tracker, XtrackElement
from rings import EXAMPLES, WAKE, need_gpu, need_peer


@pytest.fixture(name="example")
def example_names():
    need_peer("xtrack")
    return runpy.run_path(str(EXAMPLES / "with_xtrack.py"))


def ramp(example):
    lattice = copy.deepcopy(example["LATTICE"])
    lattice["ring"]["momentum"] = {"turn": [0, 100], "value": [26e9, 26.01e9]}
    lattice["elements"][1]["solver"] = "exact"
    return lattice


def test_example(example):
    runpy.run_path(str(EXAMPLES / "with_xtrack.py"), run_name="__main__")


def test_ramp_loss_spare_slots_and_a_second_beam(example):
    xt = example["xt"]
    line = xt.Line(elements=[xt.Drift(length=0), XtrackElement(ramp(example))])
    results = []
    for _ in range(2):
        particles = example["make_particles"](_capacity=2010)
        particles.delta[3], particles.zeta[3] = -0.99999, -0.3
        px = particles.px[:2000].copy()
        line.track(particles, num_turns=100)
        assert (particles.zeta[2000:] == -999999999).all()
        particles = particles.remove_unused_space()
        particles.sort(interleave_lost_particles=True)
        alive = particles.state > 0
        assert np.flatnonzero(~alive).tolist() == [3]
        assert (particles.state[3], particles.at_turn[3]) == (-2, 0)
        assert (particles.p0c[alive] == 26.01e9).all()
        np.testing.assert_allclose(particles.px[alive], px[alive] * 26 / 26.01, rtol=1e-13)
        np.testing.assert_allclose(
            particles.rpp[alive] * (1 + particles.delta[alive]), 1, rtol=1e-15
        )
        results.append(particles.zeta.copy())
    np.testing.assert_array_equal(*results)


def test_each_run_shares_out_the_intensity(example):
    lattice = example["LATTICE"] | {"beam": {"intensity": 1e11}}
    element = XtrackElement(lattice | {"elements": [*WAKE, *lattice["elements"]]})
    for count in (100, 1000):
        zeta = np.linspace(-1, -0.5, count)
        particles = example["xt"].Particles(p0c=26e9, mass0=938272089.4282573, zeta=zeta)
        element.track(particles)
        particles.state[50:] = 0
        element.track(particles)
        assert element.tracker.reference.weight == 1e11 / count
    element.tracker.set("beam.intensity", 3e11)
    element.track(particles)
    assert element.tracker.reference.weight == 3e8


@pytest.mark.parametrize("loser", ["xtrack", "an earlier chunk"])
def test_losses_before_the_element_leave_the_weight(example, loser):
    xt, cut = example["xt"], {"type": "aperture", "max_x": 1e-3}
    elements = [cut, *WAKE, *example["LATTICE"]["elements"]]
    tracker = Tracker(example["LATTICE"] | {"beam": {"intensity": 1e11}, "elements": elements})
    first = xt.LimitRect(max_x=1e-3) if loser == "xtrack" else XtrackElement(tracker, stop=1)
    x, zeta = np.tile([0, 2e-3], 50), np.linspace(-1, -0.5, 100)
    particles = xt.Particles(p0c=26e9, mass0=938272089.4282573, x=x, zeta=zeta, _capacity=120)
    xt.Line(elements=[first, XtrackElement(tracker, start=1)]).track(particles, num_turns=2)
    assert (particles.state > 0).sum() == 50
    assert tracker.reference.weight == 1e9


def test_a_lost_particle_awaits_no_injection(example):
    bunch = {"type": "gaussian", "sigma_dt": 1e-10}
    beam = {"particles": 2, "distribution": bunch, "bunches": {"count": 2, "turns": [0, 1]}}
    xt = example["xt"]
    particles = xt.Particles(p0c=26e9, mass0=938272089.4282573, zeta=[0, 0], state=[1, -2])
    xt.Line(elements=[XtrackElement(example["LATTICE"] | {"beam": beam})]).track(
        particles, num_turns=3
    )
    assert particles.state.tolist() == [1, -2]


def test_what_would_be_wrong_is_refused(example):
    make, lattice = example["make_particles"], example["LATTICE"]
    with pytest.raises(InputError, match="has charge 2"):
        XtrackElement(lattice).track(make(q0=2))
    with pytest.raises(InputError, match="species"):
        XtrackElement(lattice).track(make(chi=0.5, charge_ratio=0.5))
    collective = lattice | {"elements": [*WAKE, *lattice["elements"]]}
    with pytest.raises(InputError, match="weight runs from 1 to 2000"):
        XtrackElement(collective).track(make(weight=np.arange(1.0, 2001)))


@pytest.mark.filterwarnings("ignore:.*too coarse for the beam")
def test_default_weight_leaves_it_to_the_lattice(example):
    lattice = example["LATTICE"] | {"elements": [*WAKE, *example["LATTICE"]["elements"]]}
    with pytest.raises(InputError, match='give the particles a "weight"'):
        XtrackElement(lattice).track(example["make_particles"]())
    element = XtrackElement(lattice | {"beam": {"intensity": 1e11}})
    with pytest.warns(KickdriftWarning, match="outside the profile's window"):
        element.track(example["make_particles"]())
    assert element.tracker.reference.weight == 5e7


def test_cupy_particles(example):
    _, xo = need_gpu("cupy", "xobjects")
    host, device = example["make_particles"](), example["make_particles"](_context=xo.ContextCupy())
    for particles in (host, device):
        element = XtrackElement(ramp(example))
        for _ in range(5):
            element.track(particles)
            particles.at_turn += 1
    assert element.tracker.device == "cuda:0"
    for name in ("zeta", "delta", "px", "rvv", "p0c"):
        np.testing.assert_allclose(getattr(device, name).get(), getattr(host, name), rtol=1e-14)
