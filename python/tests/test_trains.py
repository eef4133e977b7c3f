"""Transverse wakes along a train, the bunch-by-bunch damper, and each bunch's centroid."""

import numpy as np
import pytest

import kickdrift
import wake_theory as theory
from kickdrift import Beam, InputError, Tracker
from rings import need_peer, tracked
from wake_theory import CHARGE, PROTON, C

MOMENTUM, CIRCUMFERENCE, TUNE, BETA = 25.92e9, 6911.56, 20.13, 54.6
SPEED = MOMENTUM / np.hypot(MOMENTUM, PROTON)  # of light's
PERIOD, BUNCHES = CIRCUMFERENCE / (SPEED * C), 12
INTENSITY = 1e10  # of a bunch; so weak that theory of the first order holds
COLUMNS = ("dt", "dE", "x", "px", "y", "py")
PICK_UP = {"type": "slices", "bins": 1, "from": -5e-9, "to": 5e-9, "harmonic": BUNCHES,
           "buckets": [*range(BUNCHES)]}  # fmt: skip
MONITOR = {"type": "position_monitor", "name": "bunches", "slices": "slices"}
NARROW = theory.resonator(2e8, 3e5, 10, "transverse_resonator")
WALL = theory.transverse_wall(0.03, 1.4e6, CIRCUMFERENCE, SPEED)


def ring(*elements):
    keys = {"circumference": CIRCUMFERENCE, "gamma_transition": 17.95, "momentum": MOMENTUM}
    return {"format": 1, "ring": {"particle": "proton"} | keys,
            "beam": {"intensity": BUNCHES * INTENSITY},
            "elements": [*elements, {"type": "drift"}]}  # fmt: skip


def betatron(tune=TUNE):
    plane = {"tune": tune, "beta": BETA}
    return {"type": "transverse_map", "x": plane, "y": plane}


def wake(source, **keys):
    return {"type": "wake", "slices": "slices", "sources": [source.keys]} | keys


def damper(plane="x", **keys):
    channel = {"damping_time": 100, "beta": BETA} | keys
    return {"type": "bunch_damper", "slices": "slices", plane: channel}


def beam_at(dt, **columns):
    return Beam(
        **{name: np.zeros(len(dt)) + ({"dt": dt} | columns).get(name, 0) for name in COLUMNS}
    )


def swings(elements, turns):
    """Of rigid bunches of which the first starts off the axis: x + i beta px by turn and bunch."""
    tracker = Tracker(ring(*elements))
    places = np.arange(BUNCHES)
    tracker.track(beam_at(places * PERIOD / BUNCHES, x=1e-6 * (places == 0)), turns)
    records = tracker.records("bunches")
    return records["mean_x"] + 1j * BETA * records["mean_px"]


def rate_and_shift(swing, first):
    """A turn's growth, and the tune less TUNE, for each column."""
    turns = np.arange(first, len(swing))
    slow = (swing[first:].T * np.exp(2j * np.pi * TUNE * turns)).T
    phase = np.unwrap(np.angle(slow), axis=0)
    return np.polyfit(turns, np.log(abs(slow)), 1)[0], -np.polyfit(turns, phase, 1)[0] / (2 * np.pi)


MODES = TUNE - 26 + np.arange(BUNCHES)  # from -5.87 to 5.13


def tracked_modes(element):
    swing = swings([PICK_UP, MONITOR, element, betatron()], 800)
    return rate_and_shift(
        swing @ np.exp(2j * np.pi * np.outer(range(BUNCHES), MODES) / BUNCHES), 200
    )


def modes_in_theory(source):
    """The sum is tapered, since that of a wall converges slowly."""
    back = np.arange(1, 24000)
    wakes = source.late(back * PERIOD / BUNCHES, 0) * np.exp(-((back / 8000) ** 4))
    drive = np.exp(2j * np.pi * np.outer(MODES, back) / BUNCHES) @ wakes
    drive *= BETA * CHARGE * INTENSITY / (SPEED * MOMENTUM)
    return -drive.imag / 2, -drive.real / (4 * np.pi)


@pytest.mark.parametrize(
    ("source", "fastest", "rate"), [(NARROW, 5.13, 1.669e-4), (WALL, -0.87, 2.801e-5)]
)
def test_coupled_bunch_modes_grow_as_in_theory(source, fastest, rate):
    rates, shifts = tracked_modes(wake(source))
    expected, expected_shifts = modes_in_theory(source)
    assert MODES[rates.argmax()] == pytest.approx(fastest)
    assert rates.max() == pytest.approx(rate, rel=5e-3)
    np.testing.assert_allclose(rates, expected, atol=1e-2 * rate)
    # A bunch's wake on itself shifts all modes alike.
    np.testing.assert_allclose(np.diff(shifts), np.diff(expected_shifts), atol=2e-3 * rate)


def kicks_by_turn(elements, dt, offsets):
    """For particles that are put at these offsets in x and y, a row for each turn."""
    tracker, beam, kicks = Tracker(ring(*elements)), beam_at(dt), []
    for offset in offsets:
        beam.x[:] = beam.y[:] = offset
        beam.px[:] = beam.py[:] = 0
        tracker.track(beam, 1)
        kicks.append([beam.px.copy(), beam.py.copy()])
    return np.array(kicks)


def tabled_wall():
    times = np.concatenate([[0], np.geomspace(1e-9, 4.6 * PERIOD, 1500)])
    return theory.dipole_table([WALL], times)


@pytest.mark.parametrize("turns", [1, 2, 4])
@pytest.mark.parametrize("bins", [1, 201])
@pytest.mark.parametrize("source", [NARROW, WALL, tabled_wall()], ids=["mode", "wall", "table"])
def test_a_number_of_turns_is_all_that_acts(source, bins, turns):
    """One bunch passes off the axis once. Few bins are summed directly, and many go as modes."""
    buckets, offsets = np.array([0, 7, 8, 20, 31]), np.zeros((turns + 2, 5))
    offsets[1, 2] = 1e-3
    slices = PICK_UP | {"bins": bins, "harmonic": 60, "buckets": buckets}
    kicks = kicks_by_turn([slices, wake(source, turns=turns)], buckets * PERIOD / 60, offsets)[:, 0]
    ages = np.arange(turns + 2)[:, None] - 1
    delays = (ages + (buckets - 8) / 60) * PERIOD
    acts, expected = (delays > 0) & (ages < turns), np.zeros(delays.shape)
    expected[acts] = source.late(delays[acts], 0) * 1e-3
    expected *= CHARGE * BUNCHES * INTENSITY / 5 / (SPEED * MOMENTUM)
    others = delays != 0
    np.testing.assert_allclose(
        kicks[others], expected[others], rtol=5e-3, atol=1e-9 * expected.max()
    )


def test_a_train_feels_what_one_long_window_gives():
    """With quadrupolar wakes, and buckets that touch."""
    buckets, pitch = np.array([0, 1, 4]), PERIOD / 4620
    random = np.random.default_rng(1)
    dt = np.add.outer((buckets + 0.5) * pitch, 0.1 * pitch * theory.QUANTILES[15::30]).ravel()
    offsets = 1e-3 * (random.normal(size=(3, 1)) + np.sin(dt / pitch * 4))
    mode = theory.resonator(1e9, 3e8, 1e4, "transverse_resonator")
    sources = [each.keys | {"shape": "horizontal_plates"} for each in (mode, WALL)]
    train = {"bins": 90, "to": pitch, "harmonic": 4620, "buckets": buckets}
    own, other = (
        kicks_by_turn(
            [{"type": "slices", "from": 0} | keys, wake(mode, sources=sources)], dt, offsets
        )
        for keys in (train, {"bins": 450, "to": 5 * pitch})
    )
    np.testing.assert_allclose(own, other, atol=1e-3 * abs(other).max())


def test_kicks_agree_with_xwakes():
    xw, xt = need_peer("xwakes"), need_peer("xtrack")
    buckets, pitch, turns = np.array([0, 1, 2, 5]), PERIOD / 924, 3
    dt = np.add.outer(buckets * pitch, 3e-10 * theory.QUANTILES[15::30]).ravel()
    offsets = 1e-3 * np.cos(np.add.outer(np.arange(5), dt / pitch))
    mode = theory.resonator(1e9, 2.1e8, 2e4, "transverse_resonator")
    slices = PICK_UP | {"bins": 100, "from": -1.5e-9, "to": 1.5e-9, "harmonic": 924}
    own = kicks_by_turn([slices | {"buckets": buckets}, wake(mode, turns=turns)], dt, offsets)
    theirs = xw.WakeResonator(kind="dipolar_x", r=1e9, q=2e4, f_r=2.1e8)
    theirs.configure_for_tracking(
        zeta_range=(-1.5e-9 * SPEED * C, 1.5e-9 * SPEED * C),
        num_slices=100,
        filling_scheme=np.isin(range(924), buckets),
        bunch_spacing_zeta=CIRCUMFERENCE / 924,
        num_turns=turns,
        circumference=CIRCUMFERENCE,
    )
    weight = BUNCHES * INTENSITY / len(dt)
    slice_of = np.unique(
        (dt + 1.5e-9) % pitch // 3e-11 + 100 * np.round(dt / pitch), return_inverse=True
    )[1]
    for offset, (kick, _) in zip(offsets, own, strict=True):
        particles = xt.Particles(p0c=MOMENTUM, zeta=-SPEED * C * dt, x=offset, weight=weight)
        theirs.track(particles)
        # It gives a whole slice the kick at its centre.
        other, mine = (np.bincount(slice_of, each) for each in (particles.px, kick))
        assert abs(other - mine).max() < 0.005 * abs(mine).max()


FILTER = [0.09571, -0.34406, -0.37447, 0.02366, 0.59916]  # for a tune of 0.13 and a delay of 1


def test_the_filter_is_the_least_that_damps_and_each_bunch_has_its_own():
    offsets = np.full((15, BUNCHES), 2e-3)  # an orbit, which it leaves alone from the start
    offsets[7, 3] += 1e-3
    dt = np.arange(BUNCHES) * PERIOD / BUNCHES
    kicks = kicks_by_turn([PICK_UP | {"bins": 3}, damper("y", tune=TUNE)], dt, offsets)
    expected = np.zeros(kicks.shape)
    expected[8:13, 1, 3] = FILTER
    np.testing.assert_allclose(kicks / (-0.02 / BETA * 1e-3), expected, atol=1e-5)


def slowest_root(gain, coefficients, delay):
    """Its growth in a turn, and its tune less TUNE."""
    angle, ages = 2 * np.pi * TUNE, delay + len(coefficients)
    feedback = gain * np.sin(angle) * np.array([*coefficients, 0])
    roots = np.roots(np.polyadd([1, -2 * np.cos(angle), 1] + [0] * (ages - 1), feedback))
    root = roots[abs(roots).argmax()]
    return np.log(abs(root)), abs(np.angle(root)) / (2 * np.pi) - TUNE % 1


@pytest.mark.parametrize(
    ("gain", "keys"),
    [
        (0.02, {"tune": TUNE}),
        (0.85, {"tune": TUNE}),
        (0.01, {"coefficients": [1, -1], "delay": 3}),
    ],
)
def test_the_damper_follows_its_characteristic_roots(gain, keys):
    elements = [PICK_UP, MONITOR, damper(damping_time=2 / gain, **keys), betatron()]
    x = swings(elements, 300)[200:, 0].real
    # A lone damped wave obeys x(n + 1) = 2 Re(z) x(n) - |z|^2 x(n - 1).
    twice_real, square = np.linalg.lstsq(np.c_[x[1:-1], -x[:-2]], x[2:], rcond=None)[0]
    rate, tune = np.log(square) / 2, np.arccos(twice_real / 2 / square**0.5) / (2 * np.pi)
    expected = slowest_root(gain, keys.get("coefficients", FILTER), keys.get("delay", 1))
    assert (rate, tune - TUNE % 1) == pytest.approx(expected, rel=1e-3, abs=1e-7)
    assert gain != 0.02 or -1 / rate == pytest.approx(96.15, abs=0.01)
    assert gain != 0.85 or rate > 0


@pytest.mark.parametrize("error", [0, 1, np.pi / 2])
def test_a_pick_up_elsewhere_needs_its_phase_advance(error):
    keys = {"tune": TUNE, "damping_time": 2000, "phase_advance": 2 * np.pi * 3.3 - error}
    elements = [PICK_UP, MONITOR, betatron(3.3), damper(delay=2, **keys), betatron(TUNE - 3.3)]
    rate, shift = rate_and_shift(swings(elements, 400)[:, 0], 20)
    assert -2000 * rate == pytest.approx(np.cos(error), abs=0.01)
    assert 2000 * 2 * np.pi * shift == pytest.approx(np.sin(error), abs=0.01)


def test_each_bunch_has_its_moments_and_slices():
    random = np.random.default_rng(2)
    columns = {name: random.normal(0, 1e-3, (3, 50)) for name in ("x", "px", "y", "py")}
    starts = np.array([0, 2, 7]) * PERIOD / BUNCHES
    slices = PICK_UP | {"bins": 2, "buckets": [0, 2, 3, 7], "record_every": 1}
    tracker = Tracker(ring(slices, MONITOR))
    dt = np.add.outer(starts, np.repeat([-1e-9, 1e-9], 25)).ravel()
    tracker.track(beam_at(dt, **{name: each.ravel() for name, each in columns.items()}), 1)
    bunches, sliced, filled = tracker.records("bunches"), tracker.records("slices"), [0, 1, 3]
    assert bunches["alive"].tolist() == [[50, 50, 0, 50]]
    assert np.isnan(bunches["mean_x"][0, 2])
    for name, values in columns.items():
        np.testing.assert_allclose(bunches[f"mean_{name}"][0, filled], values.mean(axis=1))
    np.testing.assert_allclose(bunches["sigma_y"][0, filled], columns["y"].std(axis=1))
    np.testing.assert_allclose(sliced["window_start"][0, filled], starts - 5e-9)
    np.testing.assert_allclose(
        sliced["mean_y"][0].reshape(4, 2)[filled], columns["y"].reshape(3, 2, 25).mean(axis=2)
    )


def damped_train(intensity=1e12):
    slices = {"type": "slices", "bins": 90, "from": 1e-9, "to": 4e-9, "harmonic": 4620}
    lattice = ring(slices, wake(WALL, turns=60), wake(NARROW, name="mode"), damper(tune=TUNE),
                   betatron(), {"type": "rf_kick", "harmonic": 4620, "voltage": 4e6})  # fmt: skip
    planes = {"x": {"emittance": 2e-6, "offset": 1e-4}, "y": {"emittance": 2e-6}}
    lattice["beam"] = {
        "intensity": intensity,
        "particles": 600,
        "bunches": {"count": 3, "spacing": 5},
        "distribution": {"type": "gaussian_6d", "sigma_dt": 3e-10} | planes,
    }
    return lattice | {"turns": 70}


def test_a_checkpoint_and_a_member_have_the_bits_of_the_run(tmp_path):
    whole = tracked(damped_train())
    first = Tracker(damped_train())
    beam = first.make_beam()
    first.track(beam, 33)
    first.save(tmp_path / "checkpoint", beam)
    second = Tracker(damped_train())
    resumed = second.restore(tmp_path / "checkpoint")
    second.track(resumed, 37)
    ensemble = kickdrift.Ensemble(damped_train(5e11), {"beam.intensity": [0, 1e12]})
    ensemble.track()
    for other in (resumed, ensemble.beam(1)):
        np.testing.assert_array_equal(other.px, whole.px)


@pytest.mark.parametrize(
    ("element", "cure"),
    [
        (damper(), 'give "tune" or "coefficients"'),
        (damper(tune=20.5), "too near an integer or a half-integer"),
        (damper(tune=20.001), "too near an integer or a half-integer"),
        (damper(tune=TUNE, coefficients=[1, -1]), "the whole filter"),
        ({"type": "bunch_damper", "slices": "slices"}, "damps nothing"),
        (MONITOR | {"particles": 3}, "exclude each other"),
        (wake(NARROW, sampling="points"), "slices that stand still"),
        (wake(tabled_wall(), turns=5), "not known .* s behind"),
    ],
)
def test_what_cannot_work_is_refused(element, cure):
    with pytest.raises(InputError, match=cure):
        Tracker(ring(PICK_UP, element, betatron()))
