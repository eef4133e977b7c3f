"""kickdrift.match, against the theory of thin lenses."""

import numpy as np
import pytest

import kickdrift
from kickdrift import InputError, RunError, elements, match

CELLS, GAP = 6, 4.0
QUADRUPOLES = ["variables.kf", "variables.kd"]


def ring(*insertion, angle=0, **variables):
    def lens(name, strength, sextupole):
        normal = [angle, strength, sextupole]
        return elements.multipole(name=name, normal=normal, angle=angle)

    gap = elements.straight(length=GAP)
    cell = [lens("qf", "kf", "sf"), gap, lens("qd", "kd", "sd"), gap]
    return {
        "format": 1,
        "ring": {"particle": "proton", "momentum": 26e9},
        "variables": {"kf": 0.3, "kd": -0.29, "sf": 0, "sd": 0} | variables,
        "elements": [*insertion, {"repeat": CELLS, "elements": cell}],
    }


def tunes(kf, kd):
    """From the trace of a cell's matrix."""
    cosines = 1 - np.array([1, -1]) * GAP * (kf + kd) + GAP**2 * kf * kd / 2
    return CELLS * np.arccos(cosines) / (2 * np.pi)


def test_tunes_and_beta():
    phase = 2 * np.pi * 1.7 / CELLS
    found = match(ring(), ["qf.normal[1]", "variables.kd"], {"tune_x": 1.7, "tune_y": 1.7})
    strength = 2 * np.sin(phase / 2) / GAP
    np.testing.assert_allclose([*found.values.values()], [strength, -strength], rtol=1e-6)
    beta = 2 * GAP * (1 + np.sin(phase / 2)) / np.sin(phase)
    found = match(
        ring(kd="-kf", kf=0.4),
        "variables.kf",
        {"qf_3.beta_x": beta},
        bounds={"variables.kf": (0.35, None)},
    )
    assert found.values["variables.kf"] == pytest.approx(strength, rel=1e-5)
    assert not found.missed and not found.at_bounds


def test_chromaticity_by_knobs_of_any_unit_that_start_at_zero():
    lattice = ring(angle=0.02, sf="1e-9 * a", sd="1e12 * b", a=0, b=0, idle=0)
    bare = kickdrift.optics(lattice)
    keys = ["variables.a", "variables.b", "variables.idle"]
    found = match(lattice, keys, {"chromaticity_x": 2, "chromaticity_y": 1})
    rows = [bare["name"].index(name) for name in ("qf", "qd")]
    response = [bare["beta_x"][rows], -bare["beta_y"][rows]] * bare["dispersion_x"][rows]
    wanted = [2 - bare["chromaticity_x"], 1 - bare["chromaticity_y"]]
    sf, sd = np.linalg.solve(CELLS * response / (4 * np.pi), wanted)
    np.testing.assert_allclose([*found.values.values()], [1e9 * sf, 1e-12 * sd, 0], rtol=1e-4)


def test_a_closed_bump():
    keys = [f"qf_{copy}.normal[0]" for copy in (2, 3, 4)]
    found = match(ring(), keys, {"qf_3.x": 5e-3, "qf_5.x": 0, "qf_5.px": 0})
    phase, beta = 2 * np.pi * tunes(0.3, -0.29)[0] / CELLS, found.optics["beta_x"][0]
    first = -5e-3 / (beta * np.sin(phase))
    expected = [first, -2 * np.cos(phase) * first, first]
    np.testing.assert_allclose([*found.values.values()], expected, rtol=1e-5)


def test_spare_knobs_share_the_change_and_threads_change_nothing():
    keys = [*(f"qf_{copy}.normal[1]*" for copy in (1, 3, 5)), "variables.sf"]
    found, alone = (match(ring(), keys, {"tune_x": 1.3}, threads=n) for n in (3, 1))
    *factors, sextupole = found.values.values()
    assert np.ptp(factors) < 1e-3 * (factors[0] - 1) and sextupole == 0
    assert found.values == alone.values


@pytest.mark.parametrize("seed", range(3))
def test_it_crosses_stop_bands(seed):
    wanted = np.random.default_rng(seed).choice([0.7, 1.55, 2.1, 2.8], 2)
    lattice = ring(elements.multipole(normal=[0, 5e-3]))
    found = match(lattice, QUADRUPOLES, {"tune_x": wanted[0], "tune_y": wanted[1]})
    optics = kickdrift.optics(lattice, fixed=found.values)
    np.testing.assert_allclose([optics["tune_x"], optics["tune_y"]], wanted, atol=1e-6, rtol=0)
    np.testing.assert_allclose(tunes(*found.values.values()), wanted, atol=0.03)


def test_it_leaves_a_saddle():
    found = match(ring(kf="0.3 + u^2", u=0), "variables.u", {"tune_x": 1.4})
    assert tunes(0.3 + found.values["variables.u"] ** 2, -0.29)[0] == pytest.approx(1.4, abs=1e-6)


def test_ranges_functions_and_trackers():
    def highest(optics):
        return optics["beta_y"].max()

    tracker = kickdrift.Tracker(ring())
    tracker.set("variables.kd", -0.2)
    found = match(tracker, QUADRUPOLES, {"tune_x": (1.1, 1.2), highest: (None, 16)})
    assert 1.1 - 1e-6 < found.reached["tune_x"] < 1.2 + 1e-6
    assert found.reached[highest] < 16.0001 < highest(tracker.optics())
    assert tracker.get("variables.kd") == -0.2


def test_what_cannot_be_reached_is_never_met():
    targets, limits = {"tune_x": 1.45}, {"variables.kf": (None, 0.31)}
    with pytest.raises(RunError, match=r"(?s)tune_x .* missed.*kf .* at a bound"):
        match(ring(), "variables.kf", targets, bounds=limits)
    best = match(ring(), "variables.kf", targets, bounds=limits, best_effort=True)
    assert (best.missed, best.at_bounds) == (("tune_x",), ("variables.kf",))
    assert best.reached["tune_x"] == pytest.approx(tunes(0.31, -0.29)[0], abs=1e-4)
    with pytest.raises(RunError, match="had no optics: lattice: the motion is not stable"):
        match(ring(kd="-kf"), "variables.kf", {"tune_x": CELLS / 2 + 0.2})
    with pytest.raises(RunError, match="has no effect"):
        match(ring(idle=1), "variables.idle", targets)


@pytest.mark.parametrize(
    ("settings", "targets", "message"),
    [
        (["kf"], {"tune_x": 1.3}, "write variables.kf"),
        (["qf.normal"], {"tune_x": 1.3}, "not one number"),
        ({"variables.kf": 3}, {"tune_x": 1.3}, "not stable"),
        (QUADRUPOLES, {"tunex": 1.3}, 'did you mean "tune_x"'),
        (QUADRUPOLES, {"beta_x": 3}, "name an element"),
        (QUADRUPOLES, {"qff.beta_x": 3}, 'did you mean "qf"'),
        (QUADRUPOLES, {"tune_x": np.nan}, "cannot aim at nan"),
        (QUADRUPOLES, {"synchrotron_tune": 0.01}, "this ring lacks it"),
    ],
)
def test_mistakes_are_named(settings, targets, message):
    with pytest.raises(InputError, match=message):
        match(ring(), settings, targets)
