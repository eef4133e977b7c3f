"""What the tests of BLonD's scripts share."""

import types

import numpy as np
import pytest

from rings import need_peer

TURNS = 60


@pytest.fixture(name="b")
def blond_names():
    need_peer("blond")
    from blond.beam import beam, profile
    from blond.impedances import impedance, impedance_sources
    from blond.input_parameters import rf_parameters, ring
    from blond.llrf import beam_feedback, offset_frequency, rf_modulation
    from blond.trackers import tracker
    from blond.utils import bmath

    modules = (beam, profile, impedance, impedance_sources, rf_parameters, ring, tracker)
    modules += (beam_feedback, offset_frequency, rf_modulation)
    bmath.use_py()
    yield types.SimpleNamespace(bmath=bmath, **{k: v for m in modules for k, v in vars(m).items()})
    bmath.use_py()


def sps(b, particle=None, momentum=None, sections=1, count=5000, **rf_options):
    momentum = np.linspace(26e9, 26.006e9, TURNS + 1) if momentum is None else momentum
    lengths = [6911.56] if sections == 1 else [2000, 4911.56]
    ring = b.Ring(
        lengths,
        [[1 / 22.8**2]] * sections if sections > 1 else 1 / 22.8**2,
        momentum,
        particle or b.Proton(),
        TURNS,
        n_sections=sections,
    )
    voltage = np.interp(np.arange(TURNS + 1), [10, 30], [2e6, 3e6])
    phase = 0.0 if ring.particle.charge > 0 else np.pi
    stations = [
        b.RFStation(ring, [4620], voltage, [phase], section_index=index + 1, **rf_options)
        for index in range(sections)
    ]
    random = np.random.default_rng(2)
    beam = b.Beam(
        ring, count, 1e11, random.normal(2.5e-9, 3e-10, count), random.normal(0, 2e7, count)
    )
    return ring, stations, beam


def every_wake(b, beam, rf):
    profile = b.Profile(beam, b.CutOptions(cut_left=0, cut_right=5e-9, n_slices=128))
    time, frequency = np.linspace(1e-10, 4e-9, 40), np.linspace(1e7, 3e9, 50)
    wakes = [
        b.Resonators([1e5, 3e4], [6e8, 1e9], [10, 1]),
        b.TravelingWaveCavity(1e6, 2e8, 3e-6),
        b.InputTable(time, 1e13 * np.cos(1e9 * time)),
    ]
    table = b.InputTable(frequency, 1e-6 * frequency, 1e3 * np.sin(1e-9 * frequency))
    parts = [
        b.InducedVoltageTime(beam, profile, wakes),
        b.InducedVoltageFreq(beam, profile, [table]),
        b.InducedVoltageFreq(
            beam, profile, [b.Resonators(2e4, 8e8, 2)], frequency_resolution=5.01e7
        ),
        b.InductiveImpedance(beam, profile, np.linspace(1, 3, TURNS + 1), rf),
    ]
    return b.TotalInducedVoltage(beam, profile, parts)


def run(*steps):
    for _ in range(TURNS):
        for step in steps:
            step.track()


def assert_close(beam, expected, tolerance=1e-10):
    for name in ("dt", "dE"):
        own = getattr(expected, name)
        assert abs(getattr(beam, name) - own).max() < tolerance * own.std()
    assert beam.momentum == pytest.approx(expected.momentum, rel=1e-15)
    assert beam.beta == pytest.approx(expected.beta, rel=1e-15)
