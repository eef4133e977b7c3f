"""Buckets and their orbits, against the pendulum's closed forms and against tracking."""

import re

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import ellipe, ellipk

import kickdrift
from kickdrift import Beam, InputError, Tracker
from rings import DRIFT, need_peer

HARMONIC, VOLTAGE = 35640, 6e6
KICK = {"type": "rf_kick", "name": "cavity", "harmonic": HARMONIC, "voltage": VOLTAGE}
RING = {"particle": "proton", "circumference": 26658.883, "gamma_transition": 55.76}


def lhc(*elements, momentum=450e9, **more):
    ring = RING | {"momentum": momentum}
    return Tracker({"format": 1, "ring": ring, "elements": [*elements, DRIFT], **more})


def pendulum(at):
    """The bucket's length, half height, area and central frequency."""
    length, inertia = at.period / HARMONIC, at.beta**2 * at.energy / abs(at.slip_factor)
    height = np.sqrt(2 * inertia * VOLTAGE / (np.pi * HARMONIC))
    tune = np.sqrt(HARMONIC * VOLTAGE / (2 * np.pi * inertia))
    return length, height, 4 * length * height / np.pi, tune / at.period


@pytest.mark.parametrize(("momentum", "phase"), [(450e9, 0), (20e9, np.pi), (450e9, 1)])
def test_a_stationary_bucket_is_the_pendulum(momentum, phase):
    tracker = lhc(KICK | {"phase": phase}, momentum=momentum)
    bucket, (length, height, area, frequency) = tracker.bucket(), pendulum(tracker.reference)
    assert (bucket.area, bucket.half_height) == pytest.approx((area, height), rel=1e-6)
    lengths = np.array([0.02e-9, 0.5e-9, 1e-9, 2e-9, 2.45e-9])
    m = np.sin(np.pi * lengths / (2 * length)) ** 2
    emittances = area * (ellipe(m) - (1 - m) * ellipk(m))
    np.testing.assert_allclose(bucket.emittance(lengths), emittances, rtol=1e-6)
    np.testing.assert_allclose(bucket.full_length(emittances), lengths, rtol=1e-6)
    expected = frequency * np.pi / (2 * ellipk(m))
    np.testing.assert_allclose(bucket.synchrotron_frequency(emittances), expected, rtol=1e-5)
    with pytest.raises(InputError, match="no orbit has"):
        bucket.emittance(1.01 * length)


@pytest.mark.parametrize(("degrees", "share"), [(10, 0.6964), (30, 0.3334), (60, 0.0593)])
def test_a_ramp_shrinks_the_bucket(degrees, share):
    gain = VOLTAGE * np.sin(np.radians(degrees))
    tracker = lhc(
        KICK, momentum={"turn": [50, 150], "value": [450e9, 450e9 + 100 * gain]}, turns=101
    )
    found = tracker.buckets([50, 0])
    area = pendulum(tracker.reference)[2]
    np.testing.assert_allclose(found["area"] / area, [share, 1], atol=3e-4)
    assert tracker.bucket(50).area / area == pytest.approx(share, abs=1e-4)
    rows = tracker.describe().split("along the run\n")[1].splitlines()[1:12]
    table = np.array([row.split() for row in rows], float)
    np.testing.assert_allclose(table[:, 4], tracker.buckets(table[:, 0])["area"], rtol=1e-3)
    assert len(kickdrift.plot(tracker.buckets()).axes) == 3


def test_too_little_voltage_leaves_no_bucket():
    tracker = lhc(KICK, momentum={"turn": [5, 15], "value": [450e9, 451e9]})
    assert list(tracker.buckets([0, 8])["area"] > 0) == [True, False]
    with pytest.raises(InputError, match="no bucket in turn 8"):
        tracker.bucket(8)


def test_the_frequency_in_a_flat_well_rises_with_the_amplitude():
    bucket = lhc(KICK, KICK | {"name": "h2", "harmonic": 2 * HARMONIC, "voltage": 3e6}).bucket()
    small, large = bucket.synchrotron_frequency(bucket.emittance([0.1e-9, 0.2e-9]))
    assert large / small == pytest.approx(2, rel=0.01)
    assert len(kickdrift.plot(bucket).axes) == 3


def test_an_inductance_shifts_the_frequency_as_theory_says():
    """In a parabolic line density its voltage is linear."""
    count, half, intensity, z_over_n = 100_000, 0.2e-9, 1e10, 0.1
    profile = {"type": "profile", "bins": 200, "from": 0.75e-9, "to": 1.75e-9, "weights": "linear"}
    source = {"type": "inductive", "z_over_n": z_over_n}
    wake = {"type": "impedance", "profile": "profile", "sources": [source]}
    tracker = lhc(profile, wake, KICK, beam={"intensity": intensity})
    bare, at = tracker.bucket(), tracker.reference
    with pytest.raises(InputError, match="last passage"):
        tracker.bucket(induced="impedance")
    quantiles = 2 * np.sin(np.arcsin((2 * np.arange(count) + 1) / count - 1) / 3)
    tracker.track(Beam(dt=bare.center + half * quantiles, dE=np.zeros(count)), 1)
    slope = z_over_n * at.period / (2 * np.pi) * intensity * 1.602176634e-19 * 1.5 / half**3
    # Above transition it defocuses.
    expected = np.sqrt(1 - slope * at.period / (2 * np.pi * HARMONIC * VOLTAGE))
    loaded = tracker.bucket(induced="impedance")
    ratio = loaded.synchrotron_frequency(1e-3) / bare.synchrotron_frequency(1e-3)
    assert 1 - ratio == pytest.approx(1 - expected, rel=0.02)


def loaded_figures(tracker):
    """The stable point, the tune, the half height and the area, as `check` prints them."""
    rows = tracker.describe().split("that the matched beam induces\n")[1].splitlines()[:4]
    return [float(re.search(r"\d\S*", row)[0]) for row in rows]


@pytest.mark.parametrize("precision", ["double", "single"])
def test_check_gives_the_bucket_in_the_matched_beams_voltage(precision):
    half, intensity, z_over_n = 0.2e-9, 5e10, 0.1
    profile = {"type": "profile", "bins": 100, "from": 0.75e-9, "to": 1.75e-9, "weights": "linear"}
    source = {"type": "inductive", "z_over_n": z_over_n}
    wake = {"type": "impedance", "profile": "profile", "sources": [source]}
    shape = {"type": "binomial", "exponent": 0.5, "full_length": 2 * half}  # a parabolic line
    beam = {"intensity": intensity, "particles": 200_000, "distribution": shape}
    lattice = {"format": 1, "ring": RING | {"momentum": 450e9}, "beam": beam}
    tracker = Tracker(lattice | {"elements": [profile, wake, KICK, DRIFT]}, precision=precision)
    assert "First bucket, in turn 0, without the induced voltage" in tracker.describe()
    (center, tune, height, area), at = loaded_figures(tracker), tracker.reference
    slope = z_over_n * at.period / (2 * np.pi) * intensity * 1.602176634e-19 * 1.5 / half**3
    expected = np.sqrt(1 - slope * at.period / (2 * np.pi * HARMONIC * VOLTAGE))
    assert 1 - tune / at.period / pendulum(at)[3] == pytest.approx(1 - expected, rel=0.03)
    tracker.track(tracker.make_beam(), 1)
    bare, loaded = tracker.bucket(), tracker.bucket(induced="impedance")
    assert center == pytest.approx(bare.center, rel=1e-4)
    assert height - bare.half_height == pytest.approx(
        loaded.half_height - bare.half_height, rel=0.05
    )
    assert area == pytest.approx(loaded.area, abs=6e-4)  # it has four digits
    tracker.set("cavity.voltage", 5e6)
    assert "matched beam" not in tracker.describe()
    beam["distribution"] = {"type": "gaussian", "sigma_dt": 1e-10, "sigma_dE": 1e7}
    assert "matched beam" not in lhc(profile, wake, KICK, beam=beam).describe()
    assert "induced" not in lhc(KICK, beam=beam).describe()


@pytest.mark.parametrize(
    ("emittance", "share", "length"),
    [(0.1, 1, 190.7), (0.2, 1, 287.2), (0.1, 0.5, 130.1), (0.2, 0.5, 189.2)],
)
def test_the_emittance_of_a_thermal_bunch(emittance, share, length):
    """Its H0 is a share of the level with that area: all of it here, and half in BLonD's sense."""
    area = pendulum(lhc(KICK).reference)[2]
    assert area == pytest.approx(1.2386, abs=5e-5)

    def area_within(level):
        return area * (ellipe(level) - (1 - level) * ellipk(level))

    level = brentq(lambda level: area_within(level) - emittance, 0, 0.9)
    shape = {"type": "thermal", "emittance": area_within(share * level)}
    beam = lhc(KICK, beam={"particles": 400_000, "distribution": shape}).make_beam()
    assert 1e12 * beam.dt.std() == pytest.approx(length, rel=3 / np.sqrt(2 * 400_000))


def test_a_look_at_other_turns_leaves_the_run_as_it_is():
    ends = []
    for looks in (False, True):
        tracker = lhc(KICK | {"frequency_offset": 3.0})
        beam = Beam(dt=np.array([1e-9]), dE=np.zeros(1))
        tracker.track(beam, 10)
        tracker.set("cavity.frequency_offset", 9.0)
        tracker.track(beam, 10)
        if looks:
            tracker.buckets([3, 15, 500])
        tracker.track(beam, 10)
        ends.append(beam.dE[0])
    assert ends[0] == ends[1]


def test_the_separatrix_is_that_of_blond():
    need_peer("blond")
    from blond.beam.beam import Proton
    from blond.input_parameters.rf_parameters import RFStation
    from blond.input_parameters.ring import Ring
    from blond.trackers.utilities import separatrix

    ring = Ring(RING["circumference"], 55.76**-2, 450e9 + 1e6 * np.arange(3), Proton(), 2)
    bucket = lhc(KICK, momentum={"turn": [0, 2], "value": [450e9, 450e9 + 2e6]}).bucket()
    high = bucket.separatrix > 0.2 * bucket.half_height
    theirs = separatrix(ring, RFStation(ring, [HARMONIC], [VOLTAGE], [0]), bucket.dt[high])
    np.testing.assert_allclose(bucket.separatrix[high], theirs, rtol=1e-3)
