"""Space charge that follows the beam or takes its sizes, spread round a ring, and the beam that is
matched with it: against Laslett's and Sacherer's formulas, and then against xfields."""

import json

import numpy as np
import pytest
from scipy import optimize, stats

import kickdrift
from installed import ROOT
from rings import need_peer

pytestmark = pytest.mark.filterwarnings("error::kickdrift.KickdriftWarning")
COLUMNS = ("x", "px", "y", "py", "dt", "dE")
MASS, LIGHT, RADIUS = 938272089.43, 299792458, 1.5346983e-18
GAMMA = 1 + 160e6 / MASS
BETA = np.sqrt(1 - GAMMA**-2)
FOLLOW, FROZEN = {"type": "space_charge", "follow": True}, {"type": "space_charge"}
KINDS = pytest.mark.parametrize("kick", [FOLLOW, FROZEN], ids=["follow", "frozen"])

# A coasting beam of 1e11 a metre in smooth focusing. A turn is one short cell of it.
CELL, FOCUSING, EMITTANCE = 0.25, 2 * np.pi * 2.2 / 100, 5e-6
PERVEANCE = 2 * RADIUS * 1e11 / (BETA**2 * GAMMA**3)
SIZE = optimize.brentq(
    lambda s: FOCUSING**2 * s - EMITTANCE**2 / s**3 - PERVEANCE / (4 * s), 1e-3, 1e-1, xtol=1e-14
)


def smooth(kick, particles):
    plane = {"tune": FOCUSING * CELL / (2 * np.pi), "beta": 1 / FOCUSING}
    size = {"emittance": EMITTANCE * BETA * GAMMA}
    return {
        "format": 1,
        "ring": {"particle": "proton", "circumference": CELL, "gamma_transition": 4,
                 "kinetic_energy": 160e6},
        "beam": {"intensity": 1e11 * CELL, "particles": particles,
                 "distribution": {"type": "gaussian_6d", "x": size, "y": size, "sigma_dt": 1e-6,
                                  "sigma_dE": 0}},
        "elements": [{"type": "transverse_map", "x": plane, "y": plane}, {"type": "drift"}],
        "spread": {"count": 1, "element": kick},
    }  # fmt: skip


def fodo(kick, particles, intensity=6e11, count=48):
    lattice = json.loads((ROOT / "lattices" / "fodo_ring.json").read_text())
    lattice["elements"] = lattice["elements"][2:4]
    lattice["beam"] |= {"intensity": intensity, "particles": particles}
    del lattice["beam"]["distribution"]["x"]["offset"]
    return lattice | {"spread": {"count": count, "element": dict(kick)}}


def started(lattice):
    tracker = kickdrift.Tracker(lattice)
    return tracker, tracker.make_beam()


def quiet_gaussian(count, dimensions):
    """With means of exactly 0, and the unit matrix for a covariance."""
    half = stats.norm.ppf(stats.qmc.Sobol(dimensions, seed=1).random(count // 2)).T
    points = np.hstack([half, -half])
    return np.linalg.solve(np.linalg.cholesky(np.cov(points, bias=True)), points)


def quiet_beam(stretch_x=1.0, stretch_y=1.0):
    x, px, y, py, dt = quiet_gaussian(4096, 5)
    a, b = SIZE * stretch_x, SIZE * stretch_y
    # It starts just behind a kick, of which half is to come.
    px, py = (
        slope * EMITTANCE / own + u * PERVEANCE * CELL / (4 * (a + b))
        for slope, u, own in ((px, x, a), (py, y, b))
    )
    return kickdrift.Beam(x=a * x, px=px, y=b * y, py=py, dt=dt * 1e-6, dE=0 * dt)


def history(tracker, beam, turns, figure):
    found = []
    for _ in range(turns):
        tracker.track(beam, 1)
        found.append(figure(beam))
    return np.array(found)


def phase_advance(positions):
    """Of a sine, from its recurrence."""
    inner = positions[1:-1]
    return np.arccos(inner @ (positions[2:] + positions[:-2]) / (2 * inner @ inner))


def kicks_of(element, columns, *before):
    lattice = smooth(FOLLOW, 1) | {"beam": {"intensity": 1e11}}
    lattice["ring"]["circumference"] = 100
    lattice["elements"] = [*before, element | {"span": 1}, {"type": "drift"}]
    del lattice["spread"]
    zeros = {name: np.zeros(len(columns["x"])) for name in ("px", "py", "dE")}
    zeros["state"] = np.ones(len(columns["x"]), np.int64)
    beam = kickdrift.Beam(**zeros, **{name: np.array(values) for name, values in columns.items()})
    kickdrift.Tracker(lattice).track(beam, 1)
    return np.array([beam.px, beam.py])


def bunch(sizes, centers=(0, 0, 0), count=512):
    values = quiet_gaussian(count, 3) * np.c_[list(sizes)] + np.c_[list(centers)]
    return dict(zip(("x", "y", "dt"), values, strict=True))


def frozen_like(sizes, centers=(0, 0, 0), intensity=1e11):
    return FROZEN | {"intensity": intensity} | {
        f"{kind}_{name}": value
        for kind, values in (("sigma", sizes), ("center", centers))
        for name, value in zip(("x", "y", "dt"), values, strict=True)
    }  # fmt: skip


@pytest.mark.parametrize("sizes", [(3e-3, 1.5e-3, 3e-8), (1e-3, 2e-3, 1e-9), (2e-3, 2e-3, 3e-8)])
def test_a_following_kick_is_the_frozen_one_of_the_measured_beam(sizes):
    centers = (5e-3, -2e-3, 2e-7)
    columns = bunch(sizes, centers)
    expected = kicks_of(frozen_like(sizes, centers), columns)
    assert kicks_of(FOLLOW, columns) == pytest.approx(expected, abs=1e-6 * expected.max())


def test_a_rolled_beam_has_a_rolled_field():
    columns, roll = bunch((3e-3, 1e-3, 3e-8)), np.array([[0.8, -0.6], [0.6, 0.8]])
    x, y = roll @ [columns["x"], columns["y"]]
    expected = roll @ kicks_of(FOLLOW, columns)
    assert kicks_of(FOLLOW, columns | {"x": x, "y": y}) == pytest.approx(expected, abs=1e-13)


def test_each_bunch_of_a_train_has_its_own_field_and_the_lost_have_none():
    period = 100 / (BETA * LIGHT)
    shapes = [
        ((3e-3, 1e-3, 9e-9), (1e-3, 0, 8e-8)),
        ((1e-3, 2e-3, 5e-9), (0, 0, 8e-8 + period / 2)),
    ]
    bunches = [bunch(*shapes[0], 256), bunch(*shapes[1], 512), bunch(*shapes[1], 256)]
    bunches[2]["x"] += 0.1
    train = {name: np.concatenate([own[name] for own in bunches]) for name in bunches[0]}
    windows = {"type": "profile", "bins": 2, "from": 0, "to": 1.6e-7, "harmonic": 4,
               "buckets": [0, 2]}  # fmt: skip
    found = kicks_of(
        FOLLOW | {"profile": "profile"}, train, {"type": "aperture", "max_x": 0.05}, windows
    )
    expected = [kicks_of(frozen_like(*shapes[k], 2.5e10 * (k + 1)), bunches[k]) for k in (0, 1)]
    assert found == pytest.approx(np.hstack([*expected, np.zeros((2, 256))]), abs=1e-13)


def test_a_flat_beam_has_a_finite_field_and_a_point_has_none():
    flat = bunch((3e-3, 0, 3e-8))
    expected = kicks_of(frozen_like((3e-3, 1e-9, 3e-8)), flat)
    assert kicks_of(FOLLOW, flat) == pytest.approx(expected, rel=1e-5, abs=1e-15)
    with pytest.warns(kickdrift.KickdriftWarning, match="no length or no width"):
        assert not kicks_of(FOLLOW, bunch((0, 0, 3e-8), (1e-3, 1e-3, 0))).any()


@KINDS
def test_the_core_has_lasletts_tune_in_a_beam_of_sacherers_size(kick):
    beam = quiet_beam()
    pair = [0, len(beam.x) // 2]  # which mirror each other, so the centroid stays
    beam.x[pair], beam.px[pair], beam.y[pair], beam.py[pair] = (1e-4, -1e-4), 0, 0, 0
    positions = history(kickdrift.Tracker(smooth(kick, 1)), beam, 240, lambda b: b.x[0])
    expected = np.sqrt(FOCUSING**2 - PERVEANCE / (2 * SIZE**2)) * CELL
    assert expected < 0.75 * FOCUSING * CELL
    assert phase_advance(positions) == pytest.approx(expected, rel=0.01 if kick == FOLLOW else 1e-3)


def test_the_centroid_keeps_the_bare_tune():
    beam = quiet_beam()
    beam.x += 5e-3
    centers = history(kickdrift.Tracker(smooth(FOLLOW, 1)), beam, 100, lambda b: b.x.mean())
    assert phase_advance(centers) == pytest.approx(FOCUSING * CELL, rel=1e-9)


@pytest.mark.parametrize(("sign", "shares"), [(1, (2, 2)), (-1, (1, 3))])
def test_the_envelope_rings_at_its_two_frequencies(sign, shares):
    def sizes(change):
        beam = quiet_beam(1 + change, 1 + sign * change)
        return history(kickdrift.Tracker(smooth(FOLLOW, 1)), beam, 100, lambda b: b.x.std())

    swing = sizes(0.01) - sizes(-0.01)
    (found, *_), _ = optimize.curve_fit(
        lambda n, rate, size, phase: size * np.cos(rate * n + phase),
        np.arange(1, 101), swing, (2 * FOCUSING * CELL, swing[0], 0),
    )  # fmt: skip
    expected = np.sqrt(np.dot(shares, [FOCUSING**2, (EMITTANCE / SIZE**2) ** 2])) * CELL
    bare = 2 * FOCUSING * CELL
    assert bare - found == pytest.approx(bare - expected, rel=0.1)


def test_a_coasting_beam_is_drawn_with_sacherers_size():
    lattice = smooth(FOLLOW, 100)
    _, beam = started(lattice)
    _, bare = started(lattice | {"beam": lattice["beam"] | {"intensity": 0}})
    assert beam.y == pytest.approx(bare.y * SIZE / np.sqrt(EMITTANCE / FOCUSING), rel=2e-4)


@KINDS
def test_a_bunch_that_is_matched_to_magnets_keeps_its_sizes(kick):
    """Sampling noise makes any drawn beam swing, so a quiet one gets the moments of a large one."""
    lattice = fodo(kick, 400000)
    errors = {"type": "multipole", "normal": [2e-4], "skew": [2e-4, 0.01]}  # an orbit, and coupling
    lattice["elements"].insert(1, errors)

    def swing(intensity):
        _, large = started(lattice | {"beam": lattice["beam"] | {"intensity": intensity}})
        sample = np.array([getattr(large, name) for name in COLUMNS])
        values = np.linalg.cholesky(np.cov(sample)) @ quiet_gaussian(4096, 6)
        values += sample.mean(axis=1, keepdims=True)
        beam = kickdrift.Beam(**dict(zip(COLUMNS, values, strict=True)))
        first = np.array([beam.x.std(), beam.y.std()])
        sizes = history(kickdrift.Tracker(lattice), beam, 8, lambda b: (b.x.std(), b.y.std()))
        return np.abs(sizes / first - 1).max()

    assert swing(6e11) < 0.005 < 0.01 < swing(0)


def test_frozen_kicks_leave_the_closed_orbit_alone():
    lattice = fodo(FROZEN, 1)
    lattice["elements"].insert(1, {"type": "multipole", "normal": [2e-4], "skew": [2e-4]})
    optics = kickdrift.optics(lattice)
    beam = kickdrift.Beam(**{name: optics[name][:1].copy() for name in COLUMNS})
    kickdrift.Tracker(lattice).track(beam, 5)
    assert [beam.x[0], beam.y[0]] == pytest.approx([optics["x"][0], optics["y"][0]], rel=1e-5)


def test_frozen_kicks_are_the_same_in_every_bucket():
    tracker, beam = started(fodo(FROZEN, 20))
    later = beam.copy()
    later.dt += tracker.reference.period / 2
    tracker.track(beam, 1)
    kickdrift.Tracker(fodo(FROZEN, 20)).track(later, 1)
    assert later.y == pytest.approx(beam.y, rel=1e-6)


def test_without_a_match_there_is_a_warning_and_the_bare_beam():
    lattice = fodo(FOLLOW, 10, 1e14)
    lattice["beam"]["distribution"]["y"]["emittance"] = 0
    with pytest.warns(kickdrift.KickdriftWarning, match="no beam was found that is matched"):
        _, beam = started(lattice)
    _, bare = started(lattice | {"beam": lattice["beam"] | {"intensity": 0}})
    assert np.array_equal(beam.x, bare.x)


def test_spread_kicks_give_lasletts_integral():
    lattice = fodo(FROZEN, 1, intensity=1e9, count=96)
    lattice["beam"]["distribution"] |= {"sigma_dt": 1e-5, "sigma_dE": 2e6}
    del lattice["elements"][1]
    edge = {"angle": np.pi / 240}
    piece = {"type": "bend", "length": 0.3, "angle": np.pi / 120, "entry": edge, "exit": edge}
    lattice["definitions"]["dipole"] = {"repeat": 10, "elements": [piece]}
    tracker, optics = kickdrift.Tracker(lattice), kickdrift.optics(lattice)
    at, kicks = tracker.reference, np.char.startswith(optics["name"], "space_charge")
    spans = np.array([tracker.get(f"space_charge_{k + 1}.span") for k in range(96)])
    assert kicks.sum() == 96
    assert spans.sum() == pytest.approx(at.circumference)
    assert spans[8:] == pytest.approx(spans[:-8])  # like cells get like kicks
    s = np.linspace(0, at.circumference, 10000)
    beta_x, beta_y, dispersion = (
        np.interp(s, optics["s"], optics[name]) for name in ("beta_x", "beta_y", "dispersion_x")
    )
    emittance, delta = 2e-6 / (at.beta * at.gamma), 2e6 / (at.beta * at.momentum)
    x, y = np.sqrt(emittance * beta_x + (dispersion * delta) ** 2), np.sqrt(emittance * beta_y)
    beam = kickdrift.Beam(**{name: np.array([1e-7 * (name in "xy")]) for name in COLUMNS})
    turns = history(tracker, beam, 8, lambda b: (b.x[0], b.y[0])).T
    for plane, beta, size, positions in zip("xy", (beta_x, beta_y), (x, y), turns, strict=True):
        shift = -RADIUS * 1e9 * np.mean(beta / (size * (x + y))) / (at.beta**2 * at.gamma**3)
        bare = np.arccos(np.cos(2 * np.pi * optics[f"tune_{plane}"]))
        found = (phase_advance(positions) - bare) * np.sign(0.5 - optics[f"tune_{plane}"] % 1)
        assert found == pytest.approx(shift, rel=0.003)


@KINDS
def test_members_and_resumed_runs_have_the_bits_of_a_plain_run(kick, tmp_path):
    members = {"beam.intensity": [1e11, 3e11], "spread.count": [12, 24]}
    ensemble = kickdrift.Ensemble(fodo(kick, 300), members)
    ensemble.track(4)
    tracker, beam = started(fodo(kick, 300, 3e11, 24))
    tracker.track(beam, 2)
    tracker.save(tmp_path / "half.checkpoint", beam)
    tracker.track(beam, 2)
    resumed = kickdrift.Tracker(fodo(kick, 300, 3e11, 24))
    restored = resumed.restore(tmp_path / "half.checkpoint")
    resumed.track(restored, 2)
    for name in COLUMNS:
        assert np.array_equal(getattr(ensemble.beam(3), name), getattr(beam, name))
        assert np.array_equal(getattr(restored, name), getattr(beam, name))


def test_a_setting_sizes_the_kicks_anew():
    tracker, beam = started(fodo(FROZEN, 50))
    lattice, twin = fodo(FROZEN, 50, 3e11), beam.copy()
    lattice["definitions"]["qf"]["k1"] = 0.62
    tracker.set("qf.k1", 0.62)
    tracker.set("beam.intensity", 3e11)
    tracker.track(beam, 2)
    kickdrift.Tracker(lattice).track(twin, 2)
    assert np.array_equal(beam.y, twin.y)


def test_a_python_function_keeps_its_place_among_the_kicks():
    lattice, seen = smooth(FOLLOW, 10), []
    lattice["elements"].append(lambda beam, reference: seen.append(beam.px.copy()))
    tracker, beam = started(lattice)
    tracker.track(beam, 1)
    assert np.array_equal(seen, [beam.px])


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("spread.count", 500, "more than the ring's 120 elements"),
        ("spread.element.span", 1, "each copy gets its own"),
        ("spread.element", {"type": "marker"}, 'no "span"'),
        ("spread.element.sigma_dt", 1e-9, "that of the beam"),
        ("spread.element", FOLLOW | {"intensity": 1}, "it is measured"),
        ("spread.element.sigma_x", 1e-3, "give both sizes"),
        ("beam.distribution", {"type": "gaussian", "sigma_dt": 8e-9}, "no gaussian_6d"),
        ("beam.distribution.y.emittance", 0, "has none here"),
        ("beam.intensity", None, "give the beam one"),
    ],
)
def test_refusals(key, value, message):
    with pytest.raises(kickdrift.InputError, match=message):
        kickdrift.Tracker(fodo(FROZEN, 10)).set(key, value)


def test_a_train_needs_its_windows():
    lattice = fodo(FOLLOW, 100)
    with pytest.raises(kickdrift.InputError, match="a window on each"):
        kickdrift.Tracker(lattice | {"beam": lattice["beam"] | {"bunches": {"count": 2}}})
    tracker, beam = started(lattice)
    beam.dt[::2] += tracker.reference.period / 4
    with pytest.warns(kickdrift.KickdriftWarning, match="several RF buckets"):
        tracker.track(beam, 2)


def test_the_following_kick_is_that_of_xfields():
    xt, xf = need_peer("xtrack"), need_peer("xfields")
    columns = bunch((3e-3, 1.5e-3, 3e-8), (1e-3, -2e-3, 0))
    particles = xt.Particles(
        mass0=MASS, kinetic_energy0=160e6, x=columns["x"], y=columns["y"],
        zeta=-BETA * LIGHT * columns["dt"], weight=1e11 / 512,
    )  # fmt: skip
    profile = xf.LongitudinalProfileQGaussian(number_of_particles=1e11, sigma_z=BETA * LIGHT * 3e-8)
    xf.SpaceChargeBiGaussian(
        length=1, longitudinal_profile=profile, sigma_x=1, sigma_y=2, update_on_track=True
    ).track(particles)
    expected = np.array([particles.px, particles.py])
    assert kicks_of(FOLLOW, columns) == pytest.approx(expected, abs=1e-5 * expected.max())


def test_a_constructor_leaves_the_span_to_spread():
    made = kickdrift.elements.space_charge(follow=True)
    assert made == FOLLOW
    lattice = smooth(made, 100)
    kickdrift.Tracker(lattice).track(1)
    lattice["elements"].append(lattice.pop("spread")["element"])
    with pytest.raises(kickdrift.InputError, match="span: missing"):
        kickdrift.Tracker(lattice)
