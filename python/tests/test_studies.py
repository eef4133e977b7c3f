"""Thresholds, derivatives and fits, against answers that are known."""

import re
import runpy

import numpy as np
import pytest

from kickdrift import InputError, KickdriftWarning, fit, growth_rate, jacobian, scan, threshold
from rings import DRIFT, EXAMPLES, KICK, RESONATOR, WAKE, booster, booster_matrix, sps

CPU = {"device": "cpu", "threads": 1}
SHUNT = "impedance.sources[0].shunt_impedance"


def pendulum(turns=40, **moments):
    """One particle whose swing is so small that it is linear."""
    lattice = booster() | {"turns": turns}
    lattice["beam"]["offset_dt"] = 1e-12
    lattice["elements"][0] |= moments
    return lattice


def swings_wide(results):
    return abs(results["moments/mean_dt"].diff("turn")).max("turn") > 1e-9


@pytest.mark.filterwarnings("ignore::kickdrift.KickdriftWarning")
def test_the_map_turns_unstable_where_its_trace_reaches_minus_two():
    gammas = np.array([4.1, 5, 8])
    over = {"ring.gamma_transition": gammas}
    lattice = pendulum(600, every=1)
    found = threshold(lattice, "cavity.voltage", (1e8, 2e10), swings_wide, over=over, **CPU)
    traces = np.array([np.trace(booster_matrix(5e6, gamma)) for gamma in gammas])
    expected = 5e6 * 4 / (2 - traces)
    assert (found["status"] == "found").all()
    assert ((found["stable"] < expected) & (expected < found["unstable"])).all()
    np.testing.assert_allclose(found["threshold"].sel(over), expected, rtol=0.005)


def test_a_search_says_when_it_finds_no_crossing_or_several():
    def search(test, values=(0, 8)):
        judge = lambda results: test(results["beam.offset_dE"])  # noqa: E731
        return threshold(pendulum(1), "beam.offset_dE", values, judge, tolerance=1e-3, **CPU)

    falling = search(lambda x: x < 2.5)
    assert falling["unstable"] < 2.5 <= falling["stable"] < falling["unstable"] + 2.5e-3
    assert abs(search(lambda x: x > 0, (-1, 2))["threshold"]) < 1e-6
    for test, status in ((lambda x: x > 9, "all stable"), (lambda x: x < 9, "all unstable")):
        with pytest.warns(KickdriftWarning, match=status):
            found = search(test)
        assert np.isnan(found["threshold"]) and found["status"] == status
    with pytest.warns(KickdriftWarning, match="several crossings"):
        band = search(lambda x: abs(x - 4) < 1.7)
    assert band["crossings"] == 2 and band["stable"] <= 2.3 < band["unstable"] < 2.31
    with pytest.warns(KickdriftWarning, match="several crossings"):
        ragged = search(lambda x: (x > 2.9) | (abs(x - 2.25) < 0.1))
    assert (ragged["stable"], ragged["unstable"]) == (2, 3)
    with pytest.raises(InputError, match="True or False"):
        search(lambda x: x)
    with pytest.raises(InputError, match="rising or falling"):
        search(lambda x: x > 1, [0, 2, 1])


def test_a_member_that_is_lost_counts_as_unstable():
    lattice = pendulum(2)
    lattice["elements"].insert(0, {"type": "cut", "max_dE": 3e6})
    grows = lambda results: results["summary/sigma_dt"] > 1  # noqa: E731
    found = threshold(lattice, "beam.offset_dE", (0, 1e7), grows, **CPU)
    assert found["threshold"] == pytest.approx(3e6, rel=0.005)


def test_the_jacobian_is_that_of_the_matrix():
    settings = {"cavity.voltage": 5e6, "beam.offset_dt": 1e-12}
    found = jacobian(pendulum(400), settings, "moments/mean_dE", seeds=1, **CPU)

    def energies(voltage):  # a complex step gives the derivative to rounding
        powers = [np.linalg.matrix_power(booster_matrix(voltage), n) for n in found["turn"].values]
        return np.array(powers)[:, 1, 0] * 1e-12

    expected = np.array([energies(5e6 + 1e-3j).imag / 1e-3, energies(5e6) / 1e-12])
    sizes = np.abs(expected).max(axis=1, keepdims=True)
    assert (np.abs(found["derivative"] - expected) < 1e-5 * sizes).all()
    assert (found["error"] < 1e-4 * sizes).all()
    assert found["derivative"].dims == ("key", "turn")


def test_a_growth_rate_has_a_derivative():
    def rate(results):
        return growth_rate(results["moments/mean_dE"].sel(turn=slice(500, None))).value

    found = jacobian(booster(1), {"beam.intensity": 1e12}, rate, turns=1500, seeds=1, **CPU)
    assert found["derivative"].item() * 1e12 == pytest.approx(found["value"].item(), rel=0.03)


def wake_ring(particles=400, weights="linear"):
    wall = WAKE[0] | {"weights": weights}
    source = RESONATOR | {"quality_factor": 1, "frequency": 3e8}
    elements = {"type": "moments", "every": 4}, wall, WAKE[1] | {"sources": [source]}, KICK, DRIFT
    lattice = sps(*elements, particles=particles) | {"turns": 40}
    lattice["beam"]["distribution"] |= {"matching": "linear"}
    return lattice


def test_counts_are_not_taken_for_constant_because_a_small_step_moves_none():
    lattice = sps({"type": "cut", "max_dE": 1e7}, KICK, DRIFT, particles=20000) | {"turns": 1}
    lattice["beam"]["distribution"] |= {"sigma_dE": 1e7, "center_dE": 0}
    found = jacobian(lattice, {"cut.max_dE": 1e7}, "alive", **CPU).squeeze()
    expected = 20000 * np.exp(-0.5) / np.sqrt(2 * np.pi) / 1e7
    assert abs(found["derivative"] - expected) < 3 * found["error"] < 0.5 * expected


def test_steps_keep_to_what_the_lattice_takes():
    key, lattice = "beam.distribution.sigma_dE", pendulum(0)
    with pytest.raises(InputError, match="gives no scale"):
        jacobian(lattice, {key: 0}, "sigma_dE")
    found = jacobian(lattice, {key: 0}, "sigma_dE", steps={key: 1e3}, turns=1, seeds=1, **CPU)
    wide = scan(lattice, {key: [1e3]}, turns=1, **CPU)["summary/sigma_dE"].item()
    assert found["derivative"].item() == pytest.approx(wide / 1e3, rel=0.01)


def measure(lattice, figure, **settings):
    return scan(lattice, [settings], **CPU)[figure].sel(member=0)


def test_a_fit_has_the_covariance_of_linear_theory():
    truth = {"cavity.voltage": 5e6, "beam.offset_dt": 1e-12}
    exact = measure(pendulum(), "moments/mean_dE", **truth)
    slopes = jacobian(pendulum(), truth, "moments/mean_dE", seeds=1, **CPU)["derivative"].values / 2
    noise = np.random.default_rng(1).normal(size=exact.shape)
    start = {"cavity.voltage": 4.5e6, "beam.offset_dt": 2e-12}
    found = fit(pendulum(), start, "moments/mean_dE", exact + 2 * noise, 2, seeds=0, **CPU)
    covariance = np.linalg.inv(slopes @ slopes.T)
    np.testing.assert_allclose(found.covariance, covariance, rtol=0.05)
    shifts = np.subtract([*found.values.values()], [*truth.values()]) - covariance @ slopes @ noise
    assert (np.abs(shifts) < 0.1 * np.sqrt(np.diag(covariance))).all()
    left = noise - slopes.T @ covariance @ slopes @ noise
    assert found.chi_square == pytest.approx(np.sum(left**2) / (len(left) - 2), rel=0.01)
    clean = fit(pendulum(), start, "moments/mean_dE", exact[3:9], seeds=0, **CPU)
    assert clean.values == pytest.approx(truth, rel=1e-7, abs=0)


def test_the_error_bars_hold_the_noise_of_the_macroparticles():
    exact = measure(wake_ring(40000), "moments/mean_dt", **{SHUNT: 1e5})
    found = fit(wake_ring(), {SHUNT: 5e4}, "moments/mean_dt", exact, 1e-14, **CPU)
    assert found.noise_errors[SHUNT] > 0.9 * found.errors[SHUNT]
    assert abs(found.values[SHUNT] - 1e5) < 3 * found.errors[SHUNT] < 1e5


def test_what_the_data_leave_open_is_reported():
    truth = {SHUNT: 1e5, "beam.intensity": 1e11, "cavity.voltage": 2e6, "cut.max_dE": 1e9}
    lattice = wake_ring(100)
    lattice["elements"].append({"type": "cut", "max_dE": 1e9})
    exact = measure(lattice, "moments/mean_dt", **truth)
    start = truth | {SHUNT: 9e4, "cavity.voltage": 2.1e6}
    with pytest.warns(KickdriftWarning, match="do not determine"):
        found = fit(lattice, start, "moments/mean_dt", exact, 1e-13, seeds=0, **CPU)
    assert found.undetermined == (SHUNT, "beam.intensity", "cut.max_dE")
    assert found.errors[SHUNT] == np.inf
    assert abs(found.values["cavity.voltage"] - 2e6) < found.errors["cavity.voltage"] < 1e4
    assert found.values[SHUNT] * found.values["beam.intensity"] == pytest.approx(1e16, rel=1e-3)


@pytest.mark.parametrize("errors", [None, 1.0])
def test_a_model_that_is_nowhere_near_determines_nothing(errors):
    exact, key = measure(pendulum(), "moments/mean_dE", turns=40), "cavity.voltage"
    with pytest.warns(KickdriftWarning, match="nowhere near.*units"):
        found = fit(pendulum(), {key: 4e6}, "moments/mean_dE", 1e9 * exact, errors, seeds=0, **CPU)
    assert (found.undetermined, found.errors[key]) == ((key,), np.inf)


def test_bounds_hold_and_a_misfit_is_reported():
    exact, key = measure(pendulum(), "moments/mean_dE", turns=40), "cavity.voltage"
    with pytest.warns(KickdriftWarning) as said:
        found = fit(
            pendulum(),
            {key: 4e6},
            "moments/mean_dE",
            exact,
            1e-3,
            bounds={key: (0, 4.8e6)},
            seeds=0,
        )
    assert found.at_bounds == (key,) and 4.79e6 < found.values[key] <= 4.8e6
    assert "chi-square" in str(said[1].message)
    for arguments, options, words in [
        (("moments/mean_dE", exact.values[1:]), {}, "shape"),
        (("moments/mean_dE", exact, 0), {}, "error above 0"),
        (("moments/mean_dE", exact * np.nan), {}, "0 measured values"),
        (("moments/mean_de", exact), {}, "no figure"),
        ((lambda _: 1.0, exact), {}, "members as its first axis"),
        (("moments/mean_dE", exact), {"bounds": {key: (0, 1)}}, "start between"),
    ]:
        with pytest.raises(InputError, match=words):
            fit(pendulum(), {key: 4e6}, *arguments, **options)


@pytest.mark.filterwarnings("ignore::kickdrift.KickdriftWarning")
@pytest.mark.parametrize(
    "study",
    [
        "sps_threshold",
        "ps_equal_bunches",
        "fit_a_resonator",
        "light_source_fill",
        "sps_one_turn_feedback",
        "ps_to_sps",
    ],
)
def test_the_studies_draw_their_pictures(study, tmp_path, capsys):
    runpy.run_path(EXAMPLES / f"{study}.py")["main"](tmp_path / "a.png", tiny=True)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    # So few macroparticles make derivatives that are mostly noise, which must not pass for data.
    found = re.findall(r"= (\S+) ± (\S+), and truly (\S+)", capsys.readouterr().out)
    assert len(found) == 2 * (study == "fit_a_resonator")
    for value, error, truth in np.array(found, float):
        assert abs(value - truth) < 3 * error < 2 * truth
