"""Resonators whose shunt impedance, frequency and Q follow programs, against theory."""

import numpy as np
import pytest

import kickdrift
from kickdrift import elements

CHARGE = 1.602176634e-19
RING = {"particle": "proton", "circumference": 157.08, "momentum": 2e9, "gamma_transition": 4.1}
SIGMA, CENTER = 4e-9, 30e-9
WINDOWS = {
    "standing": {"bins": 240, "from": 0, "to": 60e-9},
    "repeated": {"bins": 240, "from": 0, "to": 60e-9, "harmonic": 8, "buckets": [0, 1, 5]},
}
BUNCH = CENTER + SIGMA * np.sort(np.random.default_rng(1).standard_normal(20000))
pytestmark = pytest.mark.filterwarnings("ignore:.*(coarse|outside|bucket)")


def ring(element, window, **more):
    return {
        "format": 1,
        "ring": RING,
        "beam": {"intensity": 1e11},
        "elements": [
            {"type": "profile", "name": "wall", **window},
            element,
            elements.rf_kick(harmonic=8, voltage=0),
            elements.drift(),
        ],
    } | more


def impedance(*sources, **keys):
    return elements.impedance(name="z", profile="wall", sources=list(sources), **keys)


def resonator(r, f, q, **keys):
    return elements.resonator(shunt_impedance=r, frequency=f, quality_factor=q, **keys)


def program(values):
    return {"turn": list(range(len(values))), "value": list(map(float, values))}


def kicks(tracker, turns, dt=BUNCH):
    """Of a bunch that is put back after each turn."""
    beam, found = kickdrift.Beam(dt=dt.copy(), dE=0 * dt), []
    for _ in range(turns):
        beam.dt[:], beam.dE[:] = dt, 0
        tracker.track(beam, 1)
        found.append(beam.dE.copy())
    return np.array(found)


def theory(r, f, q, period):
    """The field keeps its phasor when the numbers change, which is at each turn's start."""
    decay = np.pi * f / q
    ringing = np.sqrt((2 * np.pi * f) ** 2 - decay**2)
    jumps = -1e11 * CHARGE / len(BUNCH) * 2 * decay * r * (1 + 1j * decay / ringing)
    field, found = 0, []
    for rate, jump in zip(1j * ringing - decay, jumps, strict=True):
        own = jump * np.exp(-rate * BUNCH)
        found.append(((field + np.cumsum(own) - own / 2) * np.exp(rate * BUNCH)).real)
        field = (field + own.sum()) * np.exp(rate * period)
    return np.array(found)


TURNS = np.arange(40)
ONES = np.ones(40)
COURSES = {
    "swept through a line": (1e5 * ONES, 20.3e6 + 2e4 * TURNS, 2e3 * ONES),
    "switched off and on": (1e5 * ((TURNS < 15) | (TURNS > 30)), 20.72e6 * ONES, 500 * ONES),
    "switched on": (1e5 * (TURNS > 5), 20.72e6 * ONES, 500 * ONES),
    "damped": (np.where(TURNS < 20, 1e5, 1e3), 20.72e6 * ONES, np.where(TURNS < 20, 2e3, 20)),
}


@pytest.mark.parametrize("sampling", ["converged", "points"])
@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("course", COURSES)
def test_the_field_is_carried_through_a_change(course, window, sampling):
    source = resonator(*map(program, COURSES[course]))
    tracker = kickdrift.Tracker(ring(impedance(source, sampling=sampling), WINDOWS[window]))
    expected = theory(*COURSES[course], tracker.reference.period)
    assert np.abs(kicks(tracker, 40) - expected).max() < 2e-3 * np.abs(expected).max()


def test_a_beam_loading_rings_down_when_its_r_over_q_is_switched_off():
    r, f, q = COURSES["switched off and on"]
    period = kickdrift.Tracker(ring(elements.marker(), WINDOWS["standing"])).reference.period
    keys = {"harmonic": 12, "detuning": f[0] - 12 / period, "quality_factor": q[0]}
    cavity = elements.beam_loading(profile="wall", r_over_q=program(r / q), **keys)
    found = kicks(kickdrift.Tracker(ring(cavity, WINDOWS["standing"])), 40)
    expected = theory(r, f, q, period)
    assert np.abs(found - expected).max() < 2e-3 * np.abs(expected).max()


@pytest.mark.parametrize("layout", ["standing", "repeated", "whole turn"])
def test_each_turn_has_the_wake_of_its_own_numbers(layout):
    """From overdamped to far beyond what the bins resolve, beside sources that stand still."""
    cases = [(3e7, 1), (3e7, 0.3), (1e8, 0.5), (1.5e9, 1), (2e9, 30), (2e10, 1), (2e7, 1.5)]
    others = [resonator(300, 5e7, 2), elements.inductive(z_over_n=1)]
    period = kickdrift.Tracker(ring(elements.marker(), WINDOWS["standing"])).reference.period
    window = WINDOWS.get(layout, {"bins": 2000, "from": 0, "to": period})
    dt = BUNCH if layout in WINDOWS else (BUNCH - CENTER) % period
    f, q = (program(np.repeat(each, 2)) for each in zip(*cases, strict=True))
    found = kicks(kickdrift.Tracker(ring(impedance(resonator(1e3, f, q), *others), window)), 14, dt)
    for own, case in zip(found[1::2], cases, strict=True):
        lattice = ring(impedance(resonator(1e3, *case), *others), window)
        expected = kicks(kickdrift.Tracker(lattice), 2, dt)[1]
        assert np.abs(own - expected).max() < 1e-5 * np.abs(expected).max(), case


def test_a_variable_drives_it_and_a_checkpoint_keeps_its_field(tmp_path):
    r, f, q = COURSES["swept through a line"]
    plain = ring(impedance(resonator(r[0], program(f), q[0])), WINDOWS["standing"])
    driven = ring(
        impedance(resonator(r[0], "20.3e6 + 2e4 * n", q[0])),
        WINDOWS["standing"],
        variables={"n": program(TURNS)},
    )
    first, second = kickdrift.Tracker(driven), kickdrift.Tracker(driven)
    kicks(first, 20)
    first.save(tmp_path / "half")
    second.restore(tmp_path / "half")
    assert np.array_equal(kicks(second, 5), kicks(kickdrift.Tracker(plain), 25)[20:])


@pytest.mark.parametrize("key", ["z.sources[0].shunt_impedance", "variables.r"])
def test_a_number_that_is_set_makes_the_wake_anew(key):
    source = resonator("r" if "variables" in key else 1e3, 3e7, 1)
    lattice = ring(impedance(source), WINDOWS["standing"], variables={"r": 1e3})
    tracker = kickdrift.Tracker(lattice)
    before = kicks(tracker, 1)
    tracker.set(key, 2e3)
    assert kicks(tracker, 1) == pytest.approx(2 * before)


def test_a_matched_beam_finds_it_charged():
    def first_kicks(r):
        lattice = ring(impedance(resonator(r, 20.72e6, 500)), WINDOWS["standing"] | {"to": 72e-9})
        lattice["elements"][2]["voltage"] = 5e4
        shape = {"type": "binomial", "exponent": 1.5, "sigma_dt": SIGMA}
        lattice["beam"] |= {"particles": 2000, "distribution": shape}
        lattice["elements"][2]["phase"] = np.pi
        tracker = kickdrift.Tracker(lattice)
        tracker.track(beam := tracker.make_beam(), 3)
        return beam.dE

    expected = first_kicks(1e4)
    found = first_kicks({"turn": [10, 20], "value": [1e4, 0]})
    assert found == pytest.approx(expected, abs=0.1)


def test_what_cannot_follow_a_program_says_what_can():
    moving = {"r": program([1, 2]), "f": 3e7, "q": 1}
    lattice = ring(
        impedance(resonator(**moving, method="spectrum"), sampling="points"), WINDOWS["standing"]
    )
    with pytest.raises(kickdrift.InputError, match=r'spectrum route.*leave out "method"'):
        kickdrift.Tracker(lattice)
    lattice["elements"][:2] = [
        {"type": "slices", "name": "cut", **WINDOWS["standing"]},
        elements.wake(slices="cut", sources=[resonator(**moving)]),
    ]
    with pytest.raises(kickdrift.InputError, match=r'shunt_impedance: it follows.*"impedance"'):
        kickdrift.Tracker(lattice)
