"""Space charge by particle-in-cell: against the fields of Gaussian and uniform beams and Sacherer's
matched beam, and then against xfields."""

import numpy as np
import pytest
from scipy import integrate, stats

import kickdrift
from rings import need_peer
from test_space_charge import (
    BETA,
    COLUMNS,
    GAMMA,
    LIGHT,
    MASS,
    RADIUS,
    SIZE,
    fodo,
    history,
    quiet_beam,
    quiet_gaussian,
    smooth,
)

pytestmark = pytest.mark.filterwarnings("error::kickdrift.KickdriftWarning")
GRID = {"type": "space_charge_grid"}
SOLVERS = pytest.mark.parametrize("solver", ["2.5d", "3d"])
SPEED, RING = BETA * LIGHT, 1000
STRENGTH = RADIUS / (BETA**2 * GAMMA**3)
LONG, SPHERE = (3e-3, 1.5e-3, 3e-8), (2e-3, 2e-3, 2e-3 / (GAMMA * SPEED))


def one_kick(intensity=1e11, **keys):
    return {
        "format": 1,
        "ring": {"particle": "proton", "circumference": RING, "gamma_transition": 4,
                 "kinetic_energy": 160e6},
        "beam": {"intensity": intensity},
        "elements": [GRID | {"span": 1} | keys, {"type": "drift"}],
    }  # fmt: skip


def kicks(places, intensity=1e11, state=None, **keys):
    """px, py and dE, for rows of x, y and dt."""
    x, y, dt = np.array(places)
    more = {} if state is None else {"state": state}
    beam = kickdrift.Beam(x=x, y=y, dt=dt, px=0 * x, py=0 * x, dE=0 * x, **more)
    kickdrift.Tracker(one_kick(intensity, **keys)).track(beam, 1)
    return np.array([beam.px, beam.py, beam.dE])


def gaussian(sizes, count=2**17):
    return quiet_gaussian(count, 3) * np.c_[list(sizes)]


def ellipse(duration, count=2**17):
    """Evenly filled, with half axes of 6 and 3 mm."""
    area, angle, time = stats.qmc.Sobol(3, seed=1).random(count).T
    point = np.sqrt(area) * np.exp(2j * np.pi * angle)
    return np.array([6e-3 * point.real, 3e-3 * point.imag, duration * (time - 0.5)])


def gaussian_kicks(places, sizes, intensity=1e11):
    """From the potential of a Gaussian bunch in its own frame."""
    scale = np.c_[[1, 1, GAMMA * SPEED]]
    u, twice = places * scale, 2 * (np.c_[list(sizes)] * scale) ** 2
    logs = np.linspace(-30, 20, 400)
    q = np.exp(logs)[:, None, None]
    weights = q[:, 0] * np.exp(-(u**2 / (twice + q)).sum(1)) / np.sqrt((twice + q).prod(1))
    field = integrate.trapezoid(2 * u / (twice + q) * weights[:, None], logs, axis=0)
    field *= intensity * GAMMA * STRENGTH / np.sqrt(np.pi)
    return field * np.c_[[1, 1, -(BETA**2) * GAMMA**2 * MASS]]


def rms_errors(found, expected):
    return np.sqrt(((found - expected) ** 2).mean(1) / (expected**2).mean(1))


def test_the_reference_has_the_known_values():
    long = gaussian_kicks(np.array([[3e-3, 0], [1.5e-3, 0], [0, 3e-8]]), LONG)
    assert [*long[:2, 0], long[2, 1]] == pytest.approx([8.9417e-6, 8.0141e-6, -17.86], rel=1e-3)
    sphere = gaussian_kicks(np.c_[[2e-3, 0, SPHERE[2]]], SPHERE, 1e8)
    assert sphere[::2, 0] == pytest.approx([1.5671e-5, -5442], rel=1e-3)


@pytest.mark.parametrize(("solver", "sizes"), [("2.5d", LONG), ("3d", LONG), ("3d", SPHERE)])
def test_a_gaussian_converges_with_the_square_of_the_cells(solver, sizes):
    places = gaussian(sizes, 2**19)
    expected = gaussian_kicks(places[:, :500], sizes)
    found = [kicks(places, cells=[n] * 3, solver=solver)[:, :500] for n in (27, 51)]
    planes = 3 if solver == "3d" else 2
    coarse, fine = (rms_errors(own, expected)[:planes] for own in found)
    assert (fine[:2] < 0.03).all()
    assert coarse[:2] / fine[:2] == pytest.approx([4, 4], rel=0.25)
    # The energy's kick is a difference between slices, and so has more of the particles' noise.
    limit = rms_errors((4 * found[1] - found[0]) / 3, expected)
    assert (limit < [0.01, 0.01, 0.02])[:planes].all()
    assert solver == "3d" or not found[1][2].any()


def test_the_noise_falls_with_the_root_of_the_particles():
    smoothed = kicks(quiet := gaussian(LONG), cells=[24, 24, 24])[:2, :500]
    noise = []
    for count in (2**14, 2**18):
        places = np.random.default_rng(1).normal(size=(3, count)) * np.c_[list(LONG)]
        places[:, :500] = quiet[:, :500]
        noise.append(rms_errors(kicks(places, cells=[24, 24, 24])[:2, :500], smoothed).mean())
    assert noise[0] / noise[1] == pytest.approx(4, rel=0.35)


def ellipse_kicks(x, y, duration):
    w, (a, b) = x + 1j * y, (6e-3, 3e-3)
    outside = np.conj(2 / (w * (1 + np.sqrt(1 - (a**2 - b**2) / w**2))))
    field = np.where((x / a) ** 2 + (y / b) ** 2 < 1, 2 * (x / a + 1j * y / b) / (a + b), outside)
    return 2 * STRENGTH * 1e11 / (SPEED * duration) * np.array([field.real, field.imag])


@pytest.mark.parametrize(("solver", "planes"), [("2.5d", 1), ("2.5d", 9), ("3d", 8)])
def test_a_coasting_ellipse_has_its_field_all_round_the_ring(solver, planes):
    period = RING / SPEED
    places = ellipse(period)
    # Inside it, beside it, and off the grid; some are turns ahead.
    probes = [[3e-3, 7e-3, -30e-3, 0], [1.5e-3, 3e-3, 1e-3, 20e-3], [0, 0.5, -0.49, 7.3]]
    places[:, :4] = probes * np.c_[[1, 1, period]]
    keys = {"half_width_x": 9e-3, "half_width_y": 5e-3, "solver": solver}
    found = kicks(places, cells=[80, 48, planes], **keys)[:2, :4]
    expected = ellipse_kicks(*places[:2, :4], period)
    assert (np.hypot(*(found - expected)) < 5e-3 * np.hypot(*expected)).all()


@SOLVERS
def test_a_grid_that_wraps_has_no_seam(solver):
    period = RING / SPEED
    places = gaussian((3e-3, 1.5e-3, 0.15 * period), 2**14)
    at_seam, away = (
        kicks(places + np.c_[[0, 0, shift * period]], cells=[24, 24, 16], solver=solver)
        for shift in (0, -2.5)
    )
    assert (abs(at_seam - away).max(1) <= 1e-5 * abs(away).max(1)).all()


def test_each_slice_has_its_own_field_and_the_momentum_is_kept():
    places = ellipse(1e-7, 2**18)
    tilt = 4e-3 * places[2] / 1e-7
    found = kicks(places + np.outer([1, 0, 0], tilt) + np.c_[[0.1, -0.2, 1e-6]], cells=[96, 64, 40])
    core = (abs(places[2]) < 3e-8) & (np.hypot(places[0] / 6e-3, places[1] / 3e-3) < 0.7)
    assert (rms_errors(found[:2, core], ellipse_kicks(*places[:2, core], 1e-7)) < 0.02).all()
    assert (abs(found[:2].mean(1)) < 1e-8 * found[:2].std(1)).all()


@pytest.mark.parametrize(("solver", "sizes"), [("2.5d", LONG), ("3d", LONG), ("3d", SPHERE)])
def test_particles_off_the_grid_feel_the_beam(solver, sizes):
    places = gaussian(sizes)
    places[:, :3] = np.c_[[6, 1, 1], [-1, 7, -0.5], [8, -9, 0.2]] * np.c_[list(sizes)]
    if sizes == SPHERE:
        places[:, 2] = np.array([1, -1, -8]) * sizes
    planes = 3 if solver == "3d" else 2
    found = kicks(places, cells=[32, 32, 48], solver=solver)[:planes, :3]
    assert found == pytest.approx(gaussian_kicks(places[:, :3], sizes)[:planes], rel=0.015)


def test_lost_particles_have_no_field():
    places = gaussian(LONG, 2**14)
    state = np.repeat([1, 0], 2**14)
    both = kicks(np.hstack([places, places / 2]), 2e11, state, cells=[24, 24, 24])
    assert (both[:, : 2**14] == kicks(places, cells=[24, 24, 24])).all()
    assert not both[:, 2**14 :].any()


def test_a_matched_beam_keeps_its_size():
    swings = []
    for intensity in (1, 1e-9):
        lattice = smooth(GRID | {"cells": [48, 48, 1]}, 4096)
        lattice["beam"]["intensity"] *= intensity
        tracker = kickdrift.Tracker(lattice)
        sizes = history(tracker, quiet_beam(), 200, lambda beam: [beam.x.std(), beam.y.std()])
        swings.append(abs(sizes / SIZE - 1).max())
    assert swings[0] < 0.005
    assert swings[1] > 0.1


def small_ring(solver, particles=20000):
    return fodo(GRID | {"cells": [24, 24, 24], "solver": solver}, particles, count=12)


def test_the_beam_is_matched_as_with_gaussian_kicks():
    gaussians = fodo({"type": "space_charge", "follow": True}, 100, count=12)
    beams = [kickdrift.Tracker(own).make_beam() for own in (small_ring("2.5d", 100), gaussians)]
    assert (beams[0].y == beams[1].y).all()


@SOLVERS
def test_threads_checkpoints_and_members_have_the_same_bits(solver, tmp_path):
    lattice = small_ring(solver)
    one, first, second = (kickdrift.Tracker(lattice, threads=count) for count in (1, 3, 2))
    whole, part = one.make_beam(), first.make_beam()
    one.track(whole, 2)
    first.track(part, 1)
    first.save(tmp_path / "saved", part)
    resumed = second.restore(tmp_path / "saved")
    second.track(resumed, 1)
    ensemble = kickdrift.Ensemble(lattice, {"beam.intensity": [1e11, 6e11]})
    ensemble.track(2)
    for name in COLUMNS:
        assert (getattr(resumed, name) == getattr(whole, name)).all()
        assert (getattr(ensemble.beam(1), name) == getattr(whole, name)).all()


def test_a_run_may_start_in_any_turn():
    keys = {"cells": [32, 32, 32], "half_width_x": 0.015, "half_width_y": 0.008}
    x, y, dt = places = gaussian(LONG, 2**14)
    beam = kickdrift.Beam(x=x, y=y, dt=dt, px=0 * x, py=0 * x, dE=0 * x)
    kickdrift.Tracker(one_kick(**keys)).track(beam, 1, start=(3, 0))
    assert beam.px == pytest.approx(kicks(places, **keys)[0], rel=1e-9)


def test_new_cells_take_effect_under_a_beam():
    found = []
    for cells in ([32, 24, 24], [24, 32, 24]):
        tracker = kickdrift.Tracker(one_kick(cells=cells))
        for _ in range(2):
            x, y, dt = gaussian(LONG, 2**15)
            beam = kickdrift.Beam(x=x, y=y, dt=dt, px=0 * x, py=0 * x, dE=0 * x)
            tracker.track(beam, 1)
            tracker.set("space_charge_grid.cells", [24, 32, 24])
        found.append(beam.px)
    assert (found[0] == found[1]).all()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"half_width_y": 0.05}, "size in y is only 0.4[34] cells"),
        ({"cells": [32, 32, 1]}, "size in dt is only"),
        ({"cells": [128, 128, 64]}, "holds only 0.5. particles"),
        ({"half_width_x": 3e-3}, "31.7% of the beam is off the grid"),
    ],
)
def test_a_poor_grid_warns(keys, words):
    with pytest.warns(kickdrift.KickdriftWarning, match=words):
        kicks(gaussian(LONG, 2**14), **{"cells": [32, 32, 32]} | keys)


def test_odd_beams_warn_or_have_a_finite_field():
    with pytest.warns(kickdrift.KickdriftWarning, match="core of a slice covers only"):
        assert np.isfinite(kicks(gaussian((3e-3, 0, 3e-8), 2**14), cells=[33, 33, 32])).all()
    with pytest.warns(kickdrift.KickdriftWarning, match="no length or no width"):
        assert not kicks(gaussian((0, 0, 3e-8), 64)).any()


def test_cells_that_suit_only_the_rms_sizes_warn():
    x, y, dt = gaussian((3e-3, 3e-4, 3e-8), 2**15)
    with pytest.warns(kickdrift.KickdriftWarning, match="rolled.* only 0.8. cells"):
        kicks([x + y, x - y, dt])
    x, y, dt = gaussian(LONG, 2**15)
    dt[::2] += 1e-6
    with pytest.warns(kickdrift.KickdriftWarning, match=r"of a bunch in dt is only 1(\.1)? cells"):
        kicks([x, y, dt], **{"cells": [32, 32, 48], "from": -1.5e-7, "to": 1.15e-6})
    dt = np.linspace(0, RING / SPEED, len(dt), endpoint=False)
    with pytest.warns(kickdrift.KickdriftWarning, match="even round the ring"):
        kicks([x, y, dt])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"cells": [4096, 4096, 4096]}, r"cells.*needs 6.6e\+03 GB"),
        ({"cells": [64, 64]}, "three whole numbers"),
        ({"from": 0}, "give both ends"),
        ({"from": 0, "to": -1}, "not after"),
    ],
)
def test_a_bad_grid_is_refused_at_load(keys, words):
    with pytest.raises(kickdrift.InputError, match=words):
        kickdrift.Tracker(one_kick(**keys))


@pytest.mark.parametrize(("solver", "sizes"), [("2.5d", LONG), ("3d", SPHERE)])
def test_the_kick_is_that_of_xfields_on_the_same_nodes(solver, sizes):
    xt, xf = need_peer("xtrack"), need_peer("xfields")
    places, (a, b, c) = gaussian(sizes, 2**15), 5 * np.array(sizes)
    particles = xt.Particles(
        mass0=MASS, kinetic_energy0=160e6, x=places[0], y=places[1], zeta=-SPEED * places[2],
        weight=1e11 / 2**15,
    )  # fmt: skip
    xf.SpaceCharge3D(
        length=1, x_range=(-a, a), y_range=(-b, b), z_range=(-SPEED * c, SPEED * c), nx=30, ny=30,
        nz=30, solver="FFTSolver3D" if solver == "3d" else "FFTSolver2p5D", gamma0=GAMMA,
    ).track(particles)  # fmt: skip
    keys = {"half_width_x": a, "half_width_y": b, "from": -c, "to": c}
    found = kicks(places, cells=[32, 32, 32], solver=solver, **keys)
    assert (rms_errors(found[:2], np.array([particles.px, particles.py])) < 1e-4).all()
