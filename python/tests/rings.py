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
