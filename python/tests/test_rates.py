"""Growth rates and frequencies: on signals whose truth is known, and against theory."""

import subprocess
import sys
import warnings

import numpy as np
import pytest
import xarray
from scipy.signal import lfilter

from kickdrift import InputError, KickdriftWarning, Tracker, frequency, growth_rate
from rings import DRIFT, EXACT_DRIFT, KICK, booster, robinson_rate, sps

TURNS = np.r_[0:6000:10, 5999]  # the last record is off the grid, as in a run file
TUNE = 0.0031


def noise(random, memory):
    """Of rms 1, correlated over so many records."""
    kept = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], random.normal(size=2 * len(TURNS)))[
        -len(TURNS) :
    ]


def wave(random):
    return np.cos(2 * np.pi * TUNE * TURNS + random.uniform(0, 7))


def ringing(random):
    """What shot noise does to a centroid."""
    phases = np.exp(2j * np.pi * TUNE * TURNS)
    return ((noise(random, 30) + 1j * noise(random, 30)) * phases).real


def grown(rate, turn=0):
    return np.exp(rate * (TURNS - turn))


def saturated(rate, turn):
    return 1 / np.hypot(1, grown(-rate, turn))


def lost(values):
    return np.where(TURNS < 4500, values, np.nan)


SIGNALS = {
    "growing": (3e-4, lambda r: 5 + grown(3e-4) * wave(r) + 0.3 * noise(r, 5)),
    "damped": (-1e-3, lambda r: grown(-1e-3) * wave(r) + 0.01 * ringing(r)),
    "saturating": (2e-3, lambda r: saturated(2e-3, 4000) * wave(r) + 1e-3 * noise(r, 1)),
    "lost": (2e-3, lambda r: lost(grown(2e-3, 4500) * wave(r) + 1e-3 * noise(r, 1))),
    "ringing": (0, ringing),
    "level": (0, lambda r: 1 + 0.01 * noise(r, 15)),
    "blown up": (3e-3, lambda r: 1 + saturated(1.5e-3, 3500) ** 2 + 1e-3 * noise(r, 5)),
    "settling": (-7e-4, lambda r: 1 + 2 * grown(-7e-4) + 0.02 * noise(r, 15)),
}


def test_the_errors_cover_the_truth_as_often_as_they_should():
    random, pulls, tune_pulls = np.random.default_rng(1), [], []
    for name, (rate, make) in SIGNALS.items():
        records = np.array([make(random) for _ in range(8)])
        found = growth_rate(records, TURNS)
        pulls += [*np.abs(found.value - rate) / found.error]
        assert np.median(found.error) < (0.1 * abs(rate) or 3e-4), name
        if name in ("growing", "damped", "saturating"):
            found = frequency(records, TURNS)
            tune_pulls += [*np.abs(found.value - TUNE) / found.error]
    for each in (np.array(pulls), np.array(tune_pulls)):
        assert 0.55 < np.mean(each < 1) < 0.93
        assert np.mean(each < 2) > 0.88
        assert each.max() < 4


@pytest.mark.parametrize("tune", [5e-4, TUNE, 0.0499])
def test_a_clean_wave_is_found_to_rounding(tune):
    record = 1e-9 + 1e-12 * grown(-4e-4) * np.cos(2 * np.pi * tune * TURNS + 1)
    assert growth_rate(record, TURNS).value == pytest.approx(-4e-4, rel=1e-6)
    assert frequency(record, TURNS).value == pytest.approx(tune, rel=1e-6)
    assert frequency(record, TURNS * 2e-5).value == pytest.approx(tune / 2e-5, rel=1e-6)


def test_a_plain_record_has_a_baseline_and_no_frequency():
    found = growth_rate(3 + grown(1e-3, 6000), TURNS)
    assert (found.value, found.baseline) == pytest.approx((1e-3, 3))
    assert growth_rate(grown(1e-5), TURNS).value == pytest.approx(1e-5)
    assert growth_rate(3 + grown(1e-5), TURNS, baseline=3).value == pytest.approx(1e-5)
    assert growth_rate(np.ones(len(TURNS)), TURNS).value == 0
    assert np.isnan(frequency([grown(1e-3), np.ones(len(TURNS))], TURNS).value).all()


def test_a_drift_or_a_kick_does_not_hide_an_oscillation():
    swing = wave(np.random.default_rng(1))
    drifting = TURNS / 100 + grown(-2e-4) * swing
    assert frequency(drifting, TURNS).value == pytest.approx(TUNE, rel=1e-3)
    assert growth_rate(drifting, TURNS, oscillating=True).value == pytest.approx(-2e-4, rel=0.02)
    kicked = growth_rate((TURNS > 1500) * grown(-4e-4) * swing, TURNS)
    assert kicked.value == pytest.approx(-4e-4, rel=1e-3)
    assert kicked.start > 1500


def test_a_growth_that_is_over_at_once_is_found():
    turns = np.arange(3000)
    record = np.cos(1.1 * turns) / np.hypot(1, np.exp(-0.12 * (turns - 70)))
    assert growth_rate(record, turns).value == pytest.approx(0.12, rel=0.03)


AFTERMATHS = {
    "filamentation": lambda since, swing: np.exp(-since / 800) * swing,
    "higher bursts": lambda since, swing: np.cos(since / 300) * (1 + since / 1500) * swing,
    "strays": lambda since, swing: swing - (since / 100) ** 2,
    "loss": lambda since, swing: np.where(since < 2500, swing / (1 + since / 100), np.nan),
}


@pytest.mark.parametrize("rate", [1.5e-3, 4e-3])
@pytest.mark.parametrize("aftermath", AFTERMATHS.values(), ids=AFTERMATHS)
def test_the_rate_is_that_of_the_first_rise_whatever_follows(rate, aftermath):
    random = np.random.default_rng(1)
    swings = aftermath(np.maximum(TURNS - 1500, 0), np.cos(0.06 * TURNS))
    record = np.minimum(grown(rate, 1500), 1) * swings + 1e-4 * noise(random, 1)
    short, long = (growth_rate(record[:count], TURNS[:count]) for count in (300, None))
    assert short.value == long.value == pytest.approx(rate, rel=0.02)
    assert long.stop < 1500
    assert frequency(record, TURNS).value == pytest.approx(0.03 / np.pi, rel=1e-3)


def test_the_first_burst_of_an_emittance_gives_the_rate():
    bursts = np.exp(-6e-3 * np.abs(TURNS % 2000 - 1000)) * (1 + 3 * (TURNS > 2000))
    assert growth_rate(1 + bursts, TURNS).value == pytest.approx(6e-3, rel=0.01)


def test_a_beat_or_a_first_swing_is_no_rise():
    beats = [np.cos(0.06 * TURNS) - part * np.cos(0.064 * TURNS) for part in (0.4, 0.8, 1)]
    found = growth_rate(beats, TURNS)
    assert (np.abs(found.value) < found.error).all() and (found.stop == TURNS[-1]).all()
    turns = np.arange(2000)
    pushed = lfilter([1], [1, -2 * 0.997 * np.cos(0.08), 0.997**2], 1 - np.exp(-turns / 10))
    assert growth_rate(pushed, turns).value == pytest.approx(np.log(0.997), rel=0.03)


def test_a_weak_rise_that_dies_away_is_not_taken_for_damping():
    random = np.random.default_rng(1)
    size = grown(1e-3, 1400) / (1 + grown(2e-3, 1400)) ** 1.4
    with warnings.catch_warnings(action="ignore"):  # of those that are only rough
        found = growth_rate(
            [size * wave(random) + 5e-3 * noise(random, 1) for _ in range(4)], TURNS
        )
    assert (np.abs(found.value - 1e-3) < 3 * found.error).all()


def test_a_level_that_has_not_quite_saturated_has_its_early_rate():
    record = 1 + 1 / (1 + grown(-1e-3, 4000)) + 1e-3 * noise(np.random.default_rng(1), 3)
    found = growth_rate(record, TURNS)
    assert abs(found.value - 1e-3) < 3 * found.error < 3e-4


def test_the_swelling_noise_of_a_stable_beam_is_no_growth():
    lattice = sps({"type": "moments", "every": 8}, KICK, EXACT_DRIFT, particles=200)
    lattice["ring"]["momentum"], lattice["turns"] = 26e9, 4000
    runs = [recorded(lattice, **{"beam.distribution.seed": seed}) for seed in range(1, 17)]
    found = growth_rate([run["mean_dE"] for run in runs], runs[0]["turn"])
    assert np.abs(found.value).max() > 2e-4  # some double in the run
    assert (np.abs(found.value) < 2 * found.error).all()


def test_a_slow_growth_that_is_exponential_is_believed():
    random = np.random.default_rng(1)
    found = growth_rate(grown(5e-5) * wave(random) + 0.01 * noise(random, 1), TURNS)
    assert abs(found.value - 5e-5) < 3 * found.error < 1e-5


def test_a_rise_without_a_rate_is_reported():
    turns = np.arange(2000)
    record = np.where(turns < 80, -np.sin(turns / 16) * np.exp(turns / 80), 2.6 - (turns - 80) / 8)
    with pytest.warns(KickdriftWarning, match="no exponential fits"):
        assert np.isnan(growth_rate(record, turns).value)


def test_a_beam_that_robinsons_instability_spills_has_its_early_rate():
    resonator = {"shunt_impedance": 1e6, "frequency": 499.704e6, "quality_factor": 4000}
    ring = {"particle": "electron", "circumference": 120, "momentum_compaction": [0.01]}
    distribution = {"type": "gaussian", "sigma_dt": 3e-11}
    lattice = {
        "format": 1,
        "ring": ring | {"total_energy": 1.5e9},
        "beam": {"intensity": 2.5e11, "particles": 200, "distribution": distribution},
        "turns": 3000,
        "elements": [
            {"type": "moments", "every": 4},
            {"type": "profile", "name": "wall", "bins": 256, "from": 0.5e-9, "to": 1.3e-9},
            {
                "type": "impedance",
                "profile": "wall",
                "sources": [{"type": "resonator"} | resonator],
            },
            {"type": "rf_kick", "harmonic": 200, "voltage": 1e6, "phase": np.pi},
            DRIFT,
            {"type": "synchrotron_radiation", "bending_radius": 2},
        ],
    }
    with warnings.catch_warnings(action="ignore"):  # of the particles that leave the profile
        records = recorded(lattice)
    for field in ("mean_dt", "mean_dE"):
        found = growth_rate(records[field], records["turn"])
        assert found.value == pytest.approx(2.57e-3, rel=0.15)  # Robinson's, for a rigid bunch


def test_records_keep_their_axes_and_labels():
    rates = np.array([[1e-4, 2e-4, np.nan], [-1e-4, -2e-4, -3e-4]])
    records = np.exp(rates[:, None] * TURNS[:, None])  # [member, record, bunch]
    np.testing.assert_allclose(growth_rate(records, [TURNS, TURNS]).value, rates)
    labels = {"key": [5, 6], "turn": TURNS, "time": ("turn", TURNS * 0.5, {"units": "s"})}
    labelled = xarray.DataArray(records, labels, ["key", "turn", "index"])
    found = growth_rate(labelled, labelled["time"]).value
    np.testing.assert_allclose(found.sel(key=6), 2 * rates[1])
    assert (found.dims, found.attrs["units"]) == (("key", "index"), "1/s")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((TURNS,), "give the turns too"),
        (({"turn": TURNS},), "one field"),
        ((TURNS[1:], TURNS), "which axis"),
        ((np.ones((9, 9)), range(9)), "which axis"),
        (([1, 2, 3], [0, 1, 2]), "too few"),
        ((TURNS, np.cos(TURNS)), "must increase"),
        ((1j * TURNS, TURNS), "real numbers"),
    ],
)
def test_what_is_no_record_is_refused(arguments, words):
    with pytest.raises(InputError, match=words):
        growth_rate(*arguments)


def recorded(lattice, **settings):
    tracker = Tracker(lattice, device="cpu", threads=1)
    for key, value in settings.items():
        tracker.set(key, value)
    tracker.track(tracker.make_beam())
    return tracker.records()


def test_the_synchrotron_tune_is_that_of_the_one_turn_matrix():
    records = recorded(booster())
    assert frequency(records["mean_dt"], records["turn"]).value == pytest.approx(
        robinson_rate(1)[1], rel=1e-3
    )


@pytest.mark.parametrize("sideband", [1, -1])
def test_robinsons_instability_grows_at_its_rate(sideband):
    records = recorded(booster(sideband))
    found = growth_rate(records["mean_dE"][250:], records["turn"][250:])
    assert found.value == pytest.approx(robinson_rate(sideband)[0], rel=0.03)


def test_radiation_damps_the_emittance_twice_as_fast_as_the_centroid():
    energy, radius = 2.5e9, 0.5559
    loss = 8.846e-5 * (energy / 1e9) ** 4 / radius * 1e9  # eV in a turn
    ring = {"particle": "electron", "circumference": 110.4, "momentum_compaction": [1e-3]}
    distribution = {"type": "gaussian", "sigma_dt": 1.5e-11}
    lattice = {
        "format": 1,
        "ring": ring | {"total_energy": energy},
        "beam": {"particles": 2000, "distribution": distribution, "offset_dE": 2e7},
        "turns": 1500,
        "elements": [
            {"type": "moments", "every": 3},
            {"type": "rf_kick", "harmonic": 184, "voltage": 6e7, "phase": np.pi},
            DRIFT,
            {"type": "synchrotron_radiation", "bending_radius": radius},
        ],
    }
    records = recorded(lattice)
    for field, rate in (("mean_dE", -loss / energy), ("emittance", -2 * loss / energy)):
        found = growth_rate(records[field], records["turn"])
        assert abs(found.value - rate) < 3 * found.error + 0.01 * abs(rate) < 0.15 * abs(rate)


def test_importing_the_package_loads_no_slow_library():
    slow = "{'scipy', 'xarray', 'matplotlib', 'h5py'}"
    script = f"import sys, kickdrift; assert not {slow} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)
