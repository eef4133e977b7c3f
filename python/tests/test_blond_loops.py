"""BLonD's beam feedbacks as `beam_control`, against BLonD and against their linear theory."""

import copy
import json
import types

import numpy as np
import pytest

import kickdrift
from blond_scripts import blond_names  # noqa: F401
from kickdrift import BlondElement, InputError, elements, from_blond

TURNS = 120
TOLERANCE = 1e-6
OFFSET = 3  # 1/s; with much more, some particle falls into another bin than in BLonD
MACHINES = {
    "LHC": {"PL_gain": 3e3, "SL_gain": 300.0},
    "LHC_F": {"PL_gain": 3e3, "FL_gain": 0.3, "time_offset": 2.2e-9, "window_coefficient": -4e8},
    "SPS_F": {"PL_gain": 3e3, "FL_gain": 0.1, "time_offset": 4.3e-9, "window_coefficient": -3e8},
    "SPS_RL": {"PL_gain": 3e3, "RL_gain": 1e8, "window_coefficient": 2e8},
    "PSB": {"PL_gain": 4e4, "RL_gain": [1e7, 1e5]},
}


def script(b, machine, delay=0, busy=False, **settings):
    """A bunch off its bucket's centre on a ramp. A busy one has noise, an offset and a wake."""
    random, count = np.random.default_rng(5), 500
    if machine == "PSB":
        ring = b.Ring(157.08, 1 / 4.1**2, np.linspace(6e8, 6.002e8, TURNS + 1), b.Proton(), TURNS)
        rf = b.RFStation(ring, [1, 2], [8e3, 2e3], [np.pi, 0.0], 2)
        window, spread = 9.7e-7, 3e5
    else:
        momentum = np.linspace(26e9, 26.01e9, TURNS + 1)
        ring = b.Ring(6911.56, 1 / 22.8**2, momentum, b.Proton(), TURNS)
        rf = b.RFStation(
            ring,
            [4620, 18480],
            [np.linspace(1e5, 2e5, TURNS + 1), np.full(TURNS + 1, 1e4)],
            [0.0, np.pi],
            2,
        )
        window, spread = 5e-9, 2e6
    dt, dE = (
        random.normal(0.47 * window, 0.05 * window, count),
        random.normal(spread, spread, count),
    )
    dt[:3] = 0.002 * window, 0.999 * window, 1.2 * window
    beam = b.Beam(ring, count, 1e9, dt, dE)
    profile, noise, total = b.Profile(beam, b.CutOptions(0, window, 64)), None, None
    steps = [profile]
    if busy:
        noise = types.SimpleNamespace(dphi=random.normal(0, 0.02, TURNS + 1))
        rf.omega_rf[:, 30:] += OFFSET * rf.harmonic[:, :1] / rf.harmonic[0, 0]
        wall = b.Profile(beam, b.CutOptions(0, window, 50))
        part = b.InductiveImpedance(beam, wall, np.full(TURNS + 1, 5.0), rf)
        steps += [wall, total := b.TotalInducedVoltage(beam, wall, [part])]
    settings = copy.deepcopy(MACHINES[machine]) | {"machine": machine} | settings
    loop = b.BeamFeedback(ring, rf, profile, settings, noise, delay=delay)
    loop.reference = 0.1 if busy and machine != "SPS_RL" else 0
    tracker = b.RingAndRFTracker(rf, beam, beam_feedback=loop)
    return types.SimpleNamespace(
        rf=rf, beam=beam, loop=loop, total=total, tracker=tracker, steps=[*steps, tracker]
    )


def by_blond(one, turns=TURNS):
    for step in one.steps * turns:
        step.track()
    return one


def adapter(one, **options):
    return BlondElement(from_blond(one.tracker, one.total), one.beam, one.tracker, **options)


def assert_near(found, expected, tolerance=TOLERANCE):
    assert abs(found - expected).max() < tolerance * np.std(expected)


def tolerance_beside(offset, station):
    """The gathered phase counts periods of the RF with its offset, and in BLonD of that without."""
    return TOLERANCE + 10 * offset / station.omega_rf_d[0, 0]


def assert_same_run(ours, theirs, offset=0):
    tolerance = tolerance_beside(offset, ours.rf)
    assert_near(ours.beam.dE, theirs.beam.dE, tolerance)
    assert_near(*(one.rf.omega_rf - one.rf.omega_rf_d for one in (ours, theirs)), tolerance)
    assert_near(*(one.rf.phi_rf - one.rf.phi_rf_d for one in (ours, theirs)), tolerance)
    assert ours.rf.dphi_rf == pytest.approx(theirs.rf.dphi_rf, abs=tolerance)
    assert ours.loop.dphi == pytest.approx(theirs.loop.dphi, abs=tolerance)
    assert ours.loop.domega_rf == pytest.approx(theirs.loop.domega_rf, rel=10 * tolerance)
    np.testing.assert_array_equal(*(one.loop.profile.n_macroparticles for one in (ours, theirs)))


@pytest.mark.parametrize("options", [{}, {"delay": 7, "busy": True}])
@pytest.mark.parametrize("machine", MACHINES)
def test_each_machine(b, machine, options, monkeypatch):
    for name, function in (("logical_and", np.logical_and), ("trapz", np.trapezoid)):
        monkeypatch.setattr(b.bmath, name, function, raising=False)  # BLonD's SPS_F lacks them
    theirs, offset = by_blond(script(b, machine, **options)), OFFSET if options else 0
    assert abs(theirs.rf.dphi_rf[0]) > 0.01
    for calls in ([1] * TURNS, [3, 1, 40, TURNS - 44]):
        element = adapter(ours := script(b, machine, **options))
        for turns in calls:
            element.track(turns)
        assert_same_run(ours, theirs, offset)
    alone = script(b, machine, **options)
    lattice = json.loads(json.dumps(from_blond(alone.tracker, alone.total)))
    kickdrift.Tracker(lattice).track(kickdrift.Beam(dt=alone.beam.dt, dE=alone.beam.dE))
    assert_near(alone.beam.dE, theirs.beam.dE, tolerance_beside(offset, alone.rf))


@pytest.mark.parametrize("period", [0, 5e-7, 3e-6, "five turns"])
def test_periods_of_the_booster(b, period):
    period = 5 * script(b, "PSB").rf.t_rev[40] if period == "five turns" else period
    adapter(ours := script(b, "PSB", period=period)).track(TURNS)
    assert_same_run(ours, by_blond(script(b, "PSB", period=period)))


@pytest.mark.parametrize("turns", [1, 10])
@pytest.mark.parametrize("machine", ["LHC", "LHC_F", "PSB"])
def test_edits_under_a_loop(b, machine, turns):
    ours, theirs = script(b, machine), script(b, machine)
    element = adapter(ours, start="beam_control")
    element = element if turns == 1 else adapter(ours)
    for turn in range(0, TURNS, turns):
        for one in (ours, theirs):
            one.rf.voltage[0, turn] *= 1.01
            one.rf.phi_rf[0, turn] = one.rf.phi_rf_d[0, turn] + one.rf.dphi_rf[0] / 2
            one.rf.omega_rf[:, turn + 1] += OFFSET
            if turn == 50:
                one.loop.gain, one.loop.reference = 0.5 * one.loop.gain, 0.2
                one.rf.dphi_rf += 0.05
        ours.loop.profile.track()
        element.track(turns)
        by_blond(theirs, turns)
    assert_same_run(ours, theirs, OFFSET)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("machine", "PS", "use one of LHC"),
        ("noiseFB", object(), "LHCNoiseFB"),
        ("sample_dE", 10, "set sample_dE to 1"),
        ("reference", 1e-3, "radial_offset"),
        ("time_offset", 1.0, "fewer than two"),
    ],
)
def test_what_a_feedback_cannot_hand_over(b, key, value, message):
    element = adapter(one := script(b, "SPS_RL"))
    setattr(one.loop, key, value)
    with pytest.raises(InputError, match=message):
        from_blond(one.tracker)
    with pytest.raises(InputError, match=f"{message}|cannot follow"):
        element.track()


@pytest.mark.parametrize(
    ("key", "factor", "message"), [("voltage", 0, "no voltage"), ("omega_rf", 1.01, "0.1% off")]
)
def test_a_loop_that_would_lose_its_wave(b, key, factor, message):
    element = adapter(one := script(b, "LHC"))
    getattr(one.rf, key)[0, 1] *= factor
    element.track()
    with pytest.raises(InputError, match=message):
        element.track()


def test_a_loop_is_never_left_behind(b):
    one = script(b, "LHC")
    with pytest.raises(InputError, match='start it at "beam_control"'):
        adapter(one, start="rf_kick")
    (later := from_blond(one.tracker))["elements"][1]["delay"] = 3
    with pytest.raises(InputError, match='another "delay"'):
        BlondElement(later, one.beam, one.tracker)
    copied = BlondElement(copy.deepcopy(from_blond(one.tracker)), one.beam, one.rf)
    copied.track(5)
    copied.track()
    steered = one.rf.omega_rf.copy()
    assert_near(
        steered[0] - one.rf.omega_rf_d[0],
        by_blond(script(b, "LHC"), 6).rf.omega_rf[0] - one.rf.omega_rf_d[0],
    )
    one.loop.gain *= 2
    with pytest.raises(InputError, match="cannot follow"):
        copied.track()
    np.testing.assert_array_equal(one.rf.omega_rf, steered)
    with pytest.raises(InputError, match="has run before"):
        from_blond(one.tracker)
    one.rf.counter[0] += 1
    one.beam.momentum = one.rf.momentum[7]
    with pytest.raises(InputError, match="are at turn 6"):
        copied.track()


def roots_of(signal, step, count):
    rows = np.lib.stride_tricks.sliding_window_view(signal, count + 1)
    factors = np.linalg.lstsq(rows[:, :count], -rows[:, count], rcond=None)[0]
    return np.sort_complex(np.log(np.roots([1, *factors[::-1]]).astype(complex)) / step)


def short_bunch(period):
    """At the centre of the LHC's bucket, and narrow against the wave but not against the bins."""
    return period / 35640 / 2 + np.linspace(-2e-12, 2e-12, 401)


def test_the_lhc_has_the_roots_of_theory(b):
    """(s² + ω²)(s + Ks) + s² Kp = 0, to the 1% that steps of a turn make; and BLonD's to less."""

    def roots(handed_over):
        ring = b.Ring(26658.883, 1 / 55.76**2, 450e9, b.Proton(), 1000)
        rf, dt = b.RFStation(ring, [35640], [6e6], [0.0]), short_bunch(ring.t_rev[0])
        beam = b.Beam(ring, len(dt), 1, dt, 0 * dt)
        profile = b.Profile(beam, b.CutOptions(1.2e-9, 1.3e-9, 1024))
        loop = b.BeamFeedback(ring, rf, profile, {"PL_gain": 200.0, "SL_gain": 20.0})
        loop.reference, tracker = -0.05, b.RingAndRFTracker(rf, beam, beam_feedback=loop)
        if handed_over:
            BlondElement(from_blond(tracker), beam, tracker).track(1000)
        else:
            by_blond(types.SimpleNamespace(steps=[profile, tracker]), 1000)
        return roots_of(rf.phi_rf[0, 10::30] - 0.05, 30 * ring.t_rev[0], 4)

    assert roots(True) == pytest.approx([-248.3, -93 - 319j, -93 + 319j, -17.65], rel=0.02)
    assert roots(True) == pytest.approx(roots(False), rel=1e-4)


def lhc_records(turns, **keys):
    ring = {"particle": "proton", "circumference": 26658.883, "gamma_transition": 55.76}
    lattice = {"format": 1, "ring": ring | {"momentum": 450e9}, "beam": {"intensity": 1}}
    lattice["elements"] = [
        {"type": "profile", "bins": 512, "from": 1.2e-9, "to": 1.3e-9, "weights": "linear"},
        elements.beam_control(name="loops", profile="profile", record_every=1, **keys),
        elements.rf_kick(harmonic=35640, voltage=6e6, loop="loops"),
        elements.drift(),
    ]
    tracker = kickdrift.Tracker(lattice)
    dt = short_bunch(period := tracker.reference.period) + 1e-11
    tracker.track(kickdrift.Beam(dt=dt, dE=0 * dt), turns)
    return tracker.records("loops"), period


def test_a_frequency_loop_divides_the_phase_gain():
    records, period = lhc_records(600, phase_gain=150, frequency_gain=0.5)
    roots = roots_of(records["phase_error"][30::20], 20 * period, 2)
    assert roots == pytest.approx(np.sort(np.roots([1, 100, (2 * np.pi * 55.087) ** 2])), rel=0.005)


def test_an_interval_holds_the_mean_and_keeps_a_filter_in_place():
    period = lhc_records(1)[1]
    records, _ = lhc_records(40, phase_gain=100, interval=3.5 * period, first_turn=3)
    shift, error = -2 * np.pi * records["frequency_shift"] / 100, records["phase_error"]
    assert not shift[:7].any()
    assert shift[7:11] == pytest.approx([error[3:8].mean()] * 4)
    assert shift[11:15] == pytest.approx([error[8:12].mean()] * 4)
    integrator = {"poles": [0], "zeros": [10]}
    keys = {"frequency_gain": 0.1, "frequency_offset": 1e-3, "frequency_filter": integrator}
    records, _ = lhc_records(800, interval=3.5 * period, **keys)
    (root,) = roots_of(records["frequency_shift"][40::40] - 1e-3, 40 * period, 1)
    assert root == pytest.approx(-20 * np.pi * 0.1 / 1.1, rel=0.01)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"advance": "before"}, "give at least 1"),
        ({"frequency_offset": 1}, "frequency_gain.*missing"),
        ({"frequency_filter": {"input": 0}}, "has no gain"),
        ({"window": {"decay": -1e14}}, "overflow"),
        ({"window": {"from": 1.0}}, "none of the profile"),
        ({"frequency_gain": 1.5}, "overcorrects"),
    ],
)
def test_loops_that_cannot_work(keys, message):
    with pytest.raises((InputError, kickdrift.KickdriftWarning), match=message):
        lhc_records(1, phase_gain=100, **keys)
