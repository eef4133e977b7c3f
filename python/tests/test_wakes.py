"""Default wakes are the continuous convolution: random sources against their exact integrals."""

from dataclasses import replace

import numpy as np
import pytest

import kickdrift
import wake_theory as theory
from wake_theory import Study


def spread(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def any_mode(random, study, kind="resonator"):
    """A narrow one that the bins resolve and the bunch does not drive would ring with the noise."""
    cycles = spread(random, 1e-3, 30)
    quality = spread(random, 0.02, 10 if 0.7 < cycles < 10 else 1e6)
    return theory.resonator(1e4, cycles / study.sigma, quality, kind)


def felt_modes(random, study, count, qualities, kind="resonator"):
    settings = [
        (
            spread(random, 3e3, 3e4),
            spread(random, 0.02, 0.5) / study.sigma,
            spread(random, *qualities),
        )
        for _ in range(count)
    ]
    return settings, [theory.resonator(*each, kind) for each in settings]


def tabled_impedance(random, study, count=None, qualities=(1, 1e5)):
    """As field solvers give it: a wide scan, and a fine one round each peak."""
    settings, modes = felt_modes(random, study, count or random.integers(1, 5), qualities)
    rows = [np.linspace(0, 3 / study.sigma, random.integers(600, 3000))[1:]]
    for _, frequency, quality in settings:
        widths = np.sinh(np.linspace(-1, 1, 801) * np.arcsinh(2 * quality))
        rows.append(frequency * (1 + widths / (2 * quality))[1:])
    return theory.impedance_table(modes, np.unique(np.concatenate(rows)))


def table_times(random, settings):
    step = 1 / max(frequency for _, frequency, _ in settings) / random.uniform(60, 200)
    end = max(14 * quality / (np.pi * frequency) for _, frequency, quality in settings)
    times = np.arange(0, end, step)
    times[1:] += random.uniform(-0.3, 0.3, len(times) - 1) * step * random.integers(2)
    return times


def tabled_wake(random, study):
    settings, modes = felt_modes(random, study, random.integers(1, 4), (0.6, 30))
    return theory.wake_table(modes, table_times(random, settings), random.choice([1, 0.5]))


def travelling_wave(random, study):
    frequency = spread(random, 0.01, 0.5) / study.sigma
    return theory.travelling_wave(1e4, frequency, spread(random, 2, 300) / frequency)


def wall(random, study):
    return theory.resistive_wall(spread(random, 0.005, 0.1), spread(random, 1e5, 1e9), 100)


def transverse_mode(random, study):
    return any_mode(random, study, "transverse_resonator")


def transverse_wall(random, study):
    return theory.transverse_wall(spread(random, 0.005, 0.1), 1e6, 100, study.beta)


def tabled_dipole(random, study):
    settings, modes = felt_modes(random, study, 2, (0.6, 30), "transverse_resonator")
    times = table_times(random, settings)
    return theory.dipole_table(modes, np.append(times, times[-1] + [1e-15, 20 * study.sigma]))


def tabled_wall(random, study):
    times = np.geomspace(1e-8 * study.sigma, 1e3 * study.period, 2000)
    return theory.dipole_table([transverse_wall(random, study)], np.append(0, times))


LONGITUDINAL = [any_mode, tabled_impedance, tabled_wake, travelling_wave, wall]
TRANSVERSE = [transverse_mode, transverse_wall, tabled_dipole, tabled_wall]


def lone_bunch(random):
    sigma = spread(random, 1e-11, 1e-8)
    return Study(
        sigma,
        sigma * spread(random, 14, 1e5),
        bins_to_sigma=random.choice([8, random.uniform(8, 13)]),
        turns=random.choice([1, 2, 30]),
        beta=random.uniform(0.2, 0.9999),
    )


def shared_weights(random):
    study = lone_bunch(random)
    study.counter = {"weights": "linear"}
    return study


def train(random):
    study = lone_bunch(random)
    study.harmonic = int(random.integers(6, 200))
    study.period = study.harmonic * study.sigma * spread(random, 10, 100)
    study.buckets = sorted(random.choice(study.harmonic, 4, replace=False).tolist())
    study.turns = min(study.turns, 8)
    return study


def sliced(random):
    study = lone_bunch(random)
    study.element = "wake"
    return study


def displaced(random):
    study = sliced(random)
    study.column = "px"
    return study


def ramp(random):
    study = [lone_bunch, train][random.integers(2)](random)
    study.turns, study.beta = 8, random.uniform(0.3, 0.9)
    study.last_beta = study.beta * (1 + spread(random, 1e-6, 1e-3))
    return study


def sliced_train(random):
    return replace(train(random), element="wake")


def displaced_train(random):
    return replace(sliced_train(random), column="px")


def displaced_ramp(random):
    study = replace(displaced_train(random), turns=8, beta=random.uniform(0.3, 0.9))
    return replace(study, last_beta=study.beta * (1 + spread(random, 1e-6, 1e-3)))


CASES = [
    (setting, source)
    for setting in (lone_bunch, shared_weights, train, sliced, ramp)
    for source in LONGITUDINAL
] + [(displaced, source) for source in TRANSVERSE]
CASES += [(displaced_train, source) for source in TRANSVERSE]
CASES += [(sliced_train, travelling_wave), (displaced_ramp, transverse_mode)]


def draw(setting, make_source, seed):
    random = np.random.default_rng([seed, CASES.index((setting, make_source))])
    study = setting(random)
    return study, make_source(random, study)


@pytest.mark.filterwarnings("error", "ignore:.*no stable bucket")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("setting", "make_source"), CASES)
def test_a_random_source_gives_its_integral(setting, make_source, seed):
    study, source = draw(setting, make_source, seed)
    assert max(study.errors(source)) <= 1


SIGMA, PERIOD = 1e-9, 2e-6
BROAD = theory.resonator(3e4, 2e8, 1)
INDUCTIVE = theory.Source(
    {"type": "inductive", "z_over_n": 5}, lambda s: s * 5 * PERIOD / (2 * np.pi), lambda t, _: 0 * t
)
SCAN = np.linspace(0, 3e9, 3001)[1:]


def test_an_inductance_gives_the_slope():
    assert max(Study(SIGMA, PERIOD).errors(INDUCTIVE)) <= 1


@pytest.mark.parametrize("element", ["impedance", "wake"])
def test_a_resonant_memory_builds_up_as_its_series(element):
    mode = theory.resonator(1e6, 100 / PERIOD, 1e5)
    study = Study(SIGMA, PERIOD, turns=300, element=element)
    assert max(study.errors(mode)) <= 0.2
    first = Study(SIGMA, PERIOD, element=element).measure(mode).mean()
    assert study.measure(mode).mean() > 300 * first


def test_a_wall_is_remembered_for_thousands_of_turns(monkeypatch):
    monkeypatch.setattr(theory, "COUNT", 2000)
    monkeypatch.setattr(theory, "QUANTILES", theory.QUANTILES[15::30])
    study = Study(SIGMA, 30 * SIGMA, turns=3000, element="wake", column="px")
    assert study.errors(theory.transverse_wall(0.03, 1e6, 100, study.beta))[0] <= 0.25


def test_a_table_with_many_narrow_peaks_is_remembered():
    random = np.random.default_rng(1)
    study = Study(SIGMA, PERIOD, turns=20)
    assert max(study.errors(tabled_impedance(random, study, count=24, qualities=(1e3, 1e5)))) <= 0.5


def coasting_kicks(source, element, uniform, turns, **keys):
    bins, count = 256, 256 * 40
    lattice = Study(SIGMA, PERIOD, element=element).lattice(source)
    lattice["ring"]["periodic"] = True
    lattice["elements"][0] |= {"bins": bins, "to": PERIOD} | keys
    dt = (np.arange(count) + 0.5) / count * PERIOD / (1 if uniform else 4)
    names = ["dE"] + ["x", "px", "y", "py"] * (element == "wake")
    beam = kickdrift.Beam(dt=dt, **{name: np.zeros(count) for name in names})
    tracker = kickdrift.Tracker(lattice, device="cpu")
    tracker.track(beam, turns - 1)
    beam.dE[:] = 0
    tracker.track(beam, 1)
    return beam.dE


@pytest.mark.parametrize("element", ["impedance", "wake"])
@pytest.mark.parametrize(
    ("source", "turns"),
    [
        (BROAD, 1),
        (theory.resonator(1e4, 3.3 / PERIOD, 1), 1),
        (theory.resonator(1e4, 3.3 / PERIOD, 100), 150),
        (theory.impedance_table([theory.resonator(1e4, 1e7, 2)], SCAN / 10), 2),
        (theory.wake_table([theory.resonator(1e4, 2e6, 2)], np.linspace(0, 5e-6, 5001)), 5),
        (theory.resistive_wall(0.03, 1e6, 600), 2000),
    ],
)
def test_a_settled_uniform_beam_feels_nothing(source, turns, element):
    bunched = coasting_kicks(source, element, False, turns)
    assert np.abs(coasting_kicks(source, element, True, turns)).max() < 2e-3 * np.abs(bunched).max()


def test_linear_weights_give_a_periodic_ring_no_edge():
    uniform, bunched = (
        coasting_kicks(INDUCTIVE, "impedance", each, 2, weights="linear") for each in (True, False)
    )
    assert np.abs(uniform).max() < 1e-6 * np.abs(bunched).max()


@pytest.mark.parametrize(("share", "rows"), [(0.5, 13), (0, 25), (0.5, 25), (0, 100), (0.47, 100)])
def test_the_row_at_zero_is_the_limit_in_any_convention(share, rows):
    mode, times = theory.resonator(3e4, 1e8, 2), np.arange(0, 1e-7, 1e-8 / rows)
    whole, given = (
        Study(SIGMA, PERIOD).measure(theory.wake_table([mode], times, each)) for each in (1, share)
    )
    assert given.mean() == pytest.approx(whole.mean(), rel=0.01)


def test_doubtful_tables_are_warned_of():
    lasting = theory.resonator(1e6, 1e8, 1e8 / 3e4)
    with pytest.warns(kickdrift.KickdriftWarning, match="only 3 rows to its width"):
        Study(SIGMA, PERIOD).measure(theory.impedance_table([lasting], np.arange(5e7, 1.5e8, 1e4)))
    gaining = theory.wake_table([theory.resonator(-3e4, 1e8, 2)], np.arange(1000) * 1e-10)
    with pytest.warns(kickdrift.KickdriftWarning, match="opposite sign"):
        Study(SIGMA, PERIOD).measure(gaining)


@pytest.mark.parametrize(
    "source",
    [
        theory.impedance_table([theory.resonator(3e4, 1.003e8, 110)], SCAN),
        theory.wake_table([theory.resonator(3e4, 1e8, 2)], np.arange(100) * 1e-9, 0),
        theory.wake_table([theory.resonator(3e4, 2e8, 20)], np.arange(200) * 2e-9),
        theory.impedance_table([theory.resonator(3e4, 1.003e8, 300)], SCAN),
    ],
)
def test_a_table_that_means_nothing_is_refused(source):
    with pytest.raises(kickdrift.InputError, match=r"sources\[0\]: its table is too coarse"):
        Study(SIGMA, PERIOD).measure(source)


@pytest.mark.parametrize("element", ["impedance", "wake"])
def test_coarse_bins_are_warned_of_with_a_number_that_does(element):
    with pytest.warns(kickdrift.KickdriftWarning, match="too coarse for the beam") as warned:
        Study(SIGMA, PERIOD, bins_to_sigma=2, element=element).measure(BROAD)
    bins = int(str(warned[0].message).split("at least ")[1].split()[0])
    assert 80 <= bins <= 100
