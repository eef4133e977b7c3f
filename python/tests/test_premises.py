"""Cavities know their own RF, and what elements take for granted is checked."""

import re

import numpy as np
import pytest

from kickdrift import InputError, KickdriftWarning, Tracker, elements

pytestmark = pytest.mark.filterwarnings("error::kickdrift.KickdriftWarning")
MASS, MOMENTUM, CHARGE, VOLTAGE, SHUNT = 37.2e9, 40e9, 18, 5e4, 5e4
TURN = 300 / 299792458 * np.hypot(MOMENTUM, MASS) / MOMENTUM
BUCKET = TURN / 10
CAVITY = {"profile": "wall", "harmonic": 10, "r_over_q": 100, "quality_factor": 500}
WALL = elements.profile(name="wall", harmonic=10, bins=128, from_=0, to=0.999 * BUCKET)
SLICES = elements.slices(name="wall", harmonic=10, bins=16, from_=0, to=0.999 * BUCKET)
HALF, DRIFT = elements.drift(length=150), elements.drift()
MOMENTS = elements.moments(name="bunches", profile="wall")
IMPEDANCE = elements.impedance(profile="wall", sources=[elements.inductive(z_over_n=1)])


def ring(*items, turns=100, **beam):
    return {
        "format": 1,
        "ring": {
            "particle": {"mass": MASS, "charge": CHARGE},
            "circumference": 300,
            "gamma_transition": 7,
            "momentum": MOMENTUM,
        },
        "beam": {
            "intensity": 2e11,
            "particles": 10000,
            "bunches": {"count": 10},
            "distribution": elements.binomial(exponent=1.5, sigma_dt=8e-9),
        }
        | beam,
        "elements": list(items),
    } | ({"turns": turns} if turns else {})


def kick(name="rf", **keys):
    return elements.rf_kick(name=name, harmonic=10, **{"voltage": VOLTAGE, "phase": np.pi} | keys)


def control(name="cavity", **keys):
    loops = {"gain": 20, "integral_gain": 1e6, "delay": 2e-7, "tuner": {"rate": 100}}
    return elements.cavity_control(name=name, record_every=1, **CAVITY | loops | keys)


def stations(first, second, *kicks):
    one, two = kicks or (kick("one"), kick("two"))
    other = WALL | {"name": "other"}
    return ring(WALL, first, one, HALF, other, second | {"profile": "other"}, two, HALF)


def run(lattice, turns=100):
    tracker = Tracker(lattice)
    beam = tracker.make_beam()
    tracker.track(beam, turns)
    return tracker, beam


@pytest.mark.parametrize("angle", [0, 0.5])
def test_each_station_pays_for_its_own_voltage_and_its_own_work(angle):
    """At the optimum detuning P = (V + R I sin(phi))^2/8R, from the first turn on."""
    kicks = kick("one", phase=np.pi + angle), kick("two", phase=np.pi - angle)
    lattice = stations(control("a", rf="one"), control("b", rf=["two"]), *kicks)
    lattice["beam"]["particles"] = 300_000  # the noise of fewer makes the power swing
    tracker, beam = run(lattice)
    form = np.abs(np.exp(2j * np.pi * beam.dt / BUCKET).mean())
    current = 2 * CHARGE * 1.602176634e-19 * 2e11 / TURN * form
    for name, sign in (("a", 1), ("b", -1)):
        records = tracker.records(name)
        power = (VOLTAGE + sign * SHUNT * current * np.sin(angle)) ** 2 / (8 * SHUNT)
        assert records["mean_power"] == pytest.approx(power, rel=0.01)
        assert records["amplitude"].mean(axis=1) == pytest.approx(VOLTAGE, rel=1e-3)
        detuning = 100 * current * np.cos(angle) / (2 * VOLTAGE * BUCKET)
        assert records["detuning"] == pytest.approx(detuning, rel=0.01)


def test_a_control_follows_its_own_programs_and_steering():
    ramped = kick("one", voltage={"turn": [0, 50], "value": [VOLTAGE, 1.2 * VOLTAGE]})
    lattice = stations(
        control("a", rf="one"), control("b", rf="two"), ramped, kick("two", loop="loop")
    )
    lattice["elements"].insert(1, elements.beam_control(name="loop", profile="wall", phase_gain=1))
    tracker, _ = run(lattice)
    held = [tracker.records(name)["amplitude"][-1].mean() for name in "ab"]
    assert held == pytest.approx([1.2 * VOLTAGE, VOLTAGE], rel=1e-3)


@pytest.mark.parametrize("order", [1, -1])
def test_a_name_in_a_cell_means_the_nearest_copy(order):
    near, far = elements.drift(length=1), elements.drift(length=149)
    pair = [[WALL, control(rf="rf")], [near], [kick()]][::order]
    tracker = Tracker(ring({"repeat": 2, "elements": [*(e for p in pair for e in p), far]}))
    kicks = [name for name in tracker.elements if name.startswith("rf")]
    cavities = [name for name in tracker.elements if name.startswith("cavity")]
    tracker.set(f"{kicks[1]}.voltage", 1.5 * VOLTAGE)
    tracker.track(tracker.make_beam(), 1)
    held = [tracker.records(name)["amplitude"].mean() for name in cavities]
    assert held == pytest.approx([VOLTAGE, 1.5 * VOLTAGE], rel=1e-3)


def test_one_control_holds_all_kicks_and_several_may_share_them():
    tracker, _ = run(ring(WALL, control(), kick("one"), kick("two"), DRIFT), 1)
    assert tracker.records("cavity")["amplitude"].mean() == pytest.approx(2 * VOLTAGE, rel=1e-3)
    both = {"rf": ["one", "two"]}
    tracker, _ = run(
        stations(control("a", share=0.25, **both), control("b", share=0.75, **both)), 1
    )
    assert tracker.records("a")["amplitude"].mean() == pytest.approx(VOLTAGE / 2, rel=1e-3)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({}, {}, r'\[1\]\.rf: missing.*hold the sum.*"rf": "one"'),
        ({"rf": "one"}, {"share": 0.5}, r"\[5\]\.rf: missing"),
        ({"rf": "one"}, {"rf": ["one", "two"], "share": 0.5}, r'share.*"one" add up to 1\.5'),
        ({"rf": "one"}, {"rf": "twoo"}, 'did you mean "two"'),
        ({"rf": "one"}, {"rf": "wall"}, "no RF element"),
        ({"rf": "one"}, {"rf": "two", "harmonic": 5}, "has the harmonic 10, and not 5"),
        ({"rf": "one"}, {"rf": []}, "a list of names"),
        ({"rf": "one"}, {"rf": ["two", 1]}, "a list of names"),
    ],
)
def test_stations_that_do_not_fit_are_refused(first, second, cause):
    with pytest.raises(InputError, match=cause):
        Tracker(stations(control("a") | first, control("b") | second))


def test_shares_are_watched_along_their_programs():
    rising = control("b", share={"turn": [0, 50, 60], "value": [0.5, 0.5, 0.6]})
    with pytest.warns(KickdriftWarning, match=r"share: in turn 5\d, .* add up to 1\.0"):
        Tracker(ring(WALL, control("a", share=0.5), rising, kick(), DRIFT))


def test_beam_loading_records_its_own_voltage():
    def loads(*names):
        keys = CAVITY | {"r_over_q": 1e-3, "record_every": 1}
        return stations(*(elements.beam_loading(**keys) | own for own in names))

    with pytest.warns(KickdriftWarning, match=r"rf: missing.*record the sum"):
        Tracker(loads({}, {}))
    tracker, _ = run(loads({"name": "a", "rf": "one"}, {"rf": "two"}), 1)
    assert tracker.records("a")["amplitude"] == pytest.approx(VOLTAGE, rel=1e-4)


def turn_of_warning(lattice, cause):
    with pytest.warns(KickdriftWarning, match=f"window for a bunch.*{cause}") as caught:
        Tracker(lattice)
    return int(re.search(r"turn (\d+)", str(caught[0].message))[1])


@pytest.mark.parametrize("turns", [1250, 10**7, None])
@pytest.mark.parametrize("offset", [300, -300])
def test_a_frequency_offset_walks_a_quarter_of_a_bucket(offset, turns):
    lattice = ring(WALL, MOMENTS, kick(frequency_offset=offset), DRIFT, turns=turns)
    expected = 1 / (4 * 300 * TURN)
    assert turn_of_warning(lattice, "frequency offset") == pytest.approx(expected, rel=0.01)
    Tracker(lattice | {"turns": 550})


def test_a_programmed_phase_walks_too():
    moving = kick(phase={"turn": [20, 80], "value": [np.pi, 2 * np.pi]})
    assert turn_of_warning(ring(WALL, MOMENTS, moving, DRIFT), "programs") == 50
    Tracker(ring(WALL, IMPEDANCE, elements.moments(), moving, DRIFT))
    assert turn_of_warning(ring(WALL, MOMENTS, kick(phase=0), DRIFT), "centre") == 0


def test_a_ramp_through_transition_keeps_its_windows():
    lattice = ring(WALL, MOMENTS, kick(), DRIFT, turns=20000)
    energy = np.hypot(MOMENTUM, MASS)
    lattice["ring"]["gamma_transition"] = (energy + 0.5e9) / MASS
    del lattice["ring"]["momentum"]
    lattice["ring"]["total_energy"] = {"turn": [0, 20000], "value": [energy, energy + 1e9]}
    lattice["elements"][2]["phase"] = {"turn": [10003, 10003], "value": [np.pi, 0]}
    Tracker(lattice)


@pytest.mark.parametrize(
    "items",
    [
        [WALL, elements.bunch_length(profile="wall")],
        [SLICES, elements.position_monitor(slices="wall")],
        [
            SLICES,
            elements.bunch_damper(slices="wall", x={"damping_time": 50, "beta": 9, "tune": 4.2}),
        ],
        [WALL, elements.space_charge(follow=True, profile="wall", span=300)],
    ],
)
def test_all_that_take_a_window_for_a_bunch_are_warned(items):
    assert turn_of_warning(ring(*items, kick(frequency_offset=3e3), DRIFT), "offset") == 61


@pytest.mark.parametrize("load", [IMPEDANCE, control(), elements.beam_loading(**CAVITY)])
def test_stale_counts_are_noticed(load):
    def lattice(*items):
        return ring(*items, intensity=1e9)

    with pytest.warns(KickdriftWarning, match="only once in 10 turns"):
        Tracker(lattice(WALL | {"every": 10}, load, kick(), DRIFT))
    with pytest.warns(KickdriftWarning, match='a whole turn ago.*move "wall" in front'):
        Tracker(lattice(load, kick(), WALL, DRIFT))
    Tracker(lattice(load, kick(), DRIFT, WALL))
    Tracker(lattice(load, kick(), HALF, WALL, HALF))


def test_stale_slices_are_noticed_in_a_cell():
    source = elements.transverse_resonator(shunt_impedance=1e3, frequency=1e7, quality_factor=1)
    wake = elements.wake(slices="wall", sources=[source])
    with pytest.warns(KickdriftWarning, match="slices: .* a whole cell ago") as caught:
        Tracker(ring(kick(), {"repeat": 2, "elements": [wake, SLICES, HALF]}))
    assert len(caught) == 1
    Tracker(ring(kick(), {"repeat": 2, "elements": [SLICES, wake, HALF]}))


def test_a_resting_tuner_needs_a_steady_state():
    items = WALL, control(tuner={"rate": 0}), kick(), DRIFT
    Tracker(ring(*items))
    Tracker(ring(*items, distribution=elements.gaussian(sigma_dt=8e-9, memory="steady")))
    drawn = ring(*items, distribution=elements.gaussian(sigma_dt=8e-9), intensity=1e10)
    hosted = ring(WALL | {"buckets": [0]}, *items[1:]) | {"beam": {"intensity": 1e10}}
    for lattice in (drawn, hosted):
        with pytest.warns(KickdriftWarning, match="tuner: .* not start in a steady state"):
            Tracker(lattice)


def test_too_many_bunches_are_counted_in_buckets():
    with pytest.raises(InputError, match=r"harmonic: .* bucket 11, .* 0 to 9"):
        Tracker(ring(WALL, kick(), DRIFT, bunches={"count": 12}))
    with pytest.raises(InputError, match="lasts 11 buckets, but a turn only 10;"):
        Tracker(ring(kick(), DRIFT, bunches={"count": 11}))
