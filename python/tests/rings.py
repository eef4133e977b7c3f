"""Lattices and checks that the tests share."""

import functools
import os

import numpy as np
import pytest

import kickdrift
from installed import ROOT

EXAMPLES = ROOT / "examples"
KICK = {"type": "rf_kick", "name": "cavity", "harmonic": 4620, "voltage": 2e6}
DRIFT = {"type": "drift", "solver": "linear"}
EXACT_DRIFT = {"type": "drift"}
RESONATOR = {"type": "resonator", "shunt_impedance": 1e5, "frequency": 6e8, "quality_factor": 10}
WAKE = [
    {"type": "profile", "bins": 128, "from": 0, "to": 5e-9},
    {"type": "impedance", "profile": "profile", "sources": [RESONATOR]},
]


def sps(*elements, particles=2000):
    return {
        "format": 1,
        "ring": {
            "particle": "proton",
            "circumference": 6911.56,
            "gamma_transition": 22.8,
            "momentum": {"turn": [0, 1000], "value": np.array([26e9, 26.1e9])},
        },
        "beam": {
            "intensity": 1e11,
            "particles": particles,
            "distribution": {"type": "gaussian", "sigma_dt": 0.3e-9},
        },
        "turns": 100,
        "elements": list(elements),
    }


def _booster_reference():
    """The energy, beta squared, the period, the slip factor, and the tune of a slow oscillation."""
    mass, momentum = 938272089.43, 2e9
    energy = np.hypot(mass, momentum)
    beta2, slip = (momentum / energy) ** 2, 4.1**-2 - (mass / energy) ** 2
    tune = np.sqrt(4 * 5e6 * -slip / (2 * np.pi * beta2 * energy))
    return energy, beta2, 157.08 / (299792458 * np.sqrt(beta2)), slip, tune


def booster(sideband=None):
    """A rigid bunch that swings, with a narrow mode on that sideband of its RF if one is named."""
    _, _, period, _, tune = _booster_reference()
    ring = {"particle": "proton", "circumference": 157.08, "gamma_transition": 4.1, "momentum": 2e9}
    point = {"type": "gaussian", "sigma_dt": 1e-20, "sigma_dE": 0, "center_dt": period / 8}
    mode = RESONATOR | {"shunt_impedance": 1e4, "quality_factor": 1500}
    wake = [
        {"type": "profile", "bins": 32, "from": 5e-8, "to": 1e-7, "weights": "linear"},
        {
            "type": "impedance",
            "profile": "profile",
            "sampling": "points",
            "sources": [mode | {"frequency": (4 + (sideband or 0) * tune) / period}],
        },
    ]
    kick = {"type": "rf_kick", "name": "cavity", "harmonic": 4, "voltage": 5e6, "phase": np.pi}
    return {
        "format": 1,
        "ring": ring,
        "beam": {"intensity": 1e12, "particles": 2, "distribution": point, "offset_dt": 5e-10},
        "turns": 2500,
        "elements": [{"type": "moments", "every": 2}, *(wake if sideband else []), kick, DRIFT],
    }


def booster_matrix(voltage, gamma_transition=4.1):
    """Of one turn, for a small swing in dt and dE."""
    energy, beta2, period, slip, _ = _booster_reference()
    drift = period * (slip - 4.1**-2 + gamma_transition**-2) / (beta2 * energy)
    return np.array([[1, drift], [0, 1]]) @ np.array([[1, 0], [8 * np.pi * voltage / period, 1]])


def robinson_rate(sideband):
    """The growth rate and the tune in booster(sideband), as in tests/wakes/wakes.c."""
    energy, beta2, period, slip, slow_tune = _booster_reference()
    tune, mode = np.arcsin(np.pi * slow_tune) / np.pi, 4 + sideband * slow_tune
    lines = np.arange(-40, 41) + tune
    drive = np.sum(lines / period * 1e4 / (1 + (1500 * (lines / mode - mode / lines)) ** 2))
    return drive * slip * 1.602176634e-19 * 1e12 / (2 * beta2 * energy * slow_tune), tune


def start(lattice, **options):
    tracker = kickdrift.Tracker(lattice, **options)
    return tracker, tracker.make_beam()


def tracked(lattice, turns=None, **options):
    tracker, beam = start(lattice, **options)
    tracker.track(beam, turns)
    return beam


def assert_same(beam, expected):
    np.testing.assert_array_equal(beam.dt, expected.dt)
    np.testing.assert_array_equal(beam.dE, expected.dE)


@functools.cache
def have_gpu():
    try:
        kickdrift.pinned_zeros(1, device="cuda")
    except kickdrift.Error:
        if os.environ.get("KICKDRIFT_REQUIRE_GPU"):
            raise
        return False
    return True


def need_gpu(*modules):
    if not have_gpu():
        pytest.skip("no GPU")
    return [pytest.importorskip(module) for module in modules]


def need_peer(module):
    if os.environ.get("KICKDRIFT_REQUIRE_PEERS"):
        return __import__(module)
    return pytest.importorskip(module)
