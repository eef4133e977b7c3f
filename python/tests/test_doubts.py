"""Lattices that would give a wrong number quietly, without a warning or special care."""

import json

import numpy as np
import pytest

import kickdrift
from kickdrift import Beam, InputError, KickdriftWarning, Tracker
from rings import EXAMPLES

BOOSTER = {"particle": "proton", "circumference": 157.08, "gamma_transition": 4.1}
LIGHT_SOURCE = {
    "particle": "electron",
    "circumference": 110.4,
    "momentum_compaction": 0.009,
    "total_energy": 2.5e9,
}
DRIFT = {"type": "drift"}
RESONATOR = {"type": "resonator", "shunt_impedance": 1e3, "frequency": 1e7, "quality_factor": 2}
SMOOTH = {
    "type": "transverse_map",
    "x": {"tune": 6.78, "beta": 10},
    "y": {"tune": 2.81, "beta": 10},
}
RF = {"type": "rf_kick", "harmonic": 184, "voltage": 1.4e6}


def lattice(ring, *elements, **beam):
    return {"format": 1, "ring": ring, "beam": {"intensity": 1e11, **beam}, "elements": [*elements]}


def period(momentum):
    return 157.08 / 299792458 * np.hypot(momentum, 938272089.4282573) / momentum


def wake(bins, to, source, profile=None, **keys):
    window = {"type": "profile", "bins": bins, "from": 0, "to": to, **(profile or {})}
    return window, {"type": "impedance", "profile": "profile", "sources": [source], **keys}


def test_a_ramp_shortens_the_turn_under_a_window():
    ring = BOOSTER | {"momentum": {"turn": [0, 30000], "value": [5.7e8, 7e8]}}
    rf = RF | {"harmonic": 1}
    with pytest.warns(KickdriftWarning, match=r"in turn \d+, its bins span"):
        Tracker(
            lattice(
                ring,
                *wake(1000, 1e-6, RESONATOR, sampling="points", multi_turn="phasor"),
                rf,
                DRIFT,
            )
        )


def test_a_coasting_beam_sampled_at_points_needs_an_unpadded_spectrum():
    ring, turn = BOOSTER | {"momentum": 5.7e8, "periodic": True}, period(5.7e8)
    source, peers = RESONATOR | {"method": "spectrum"}, {"sampling": "points", "multi_turn": "none"}
    with pytest.warns(KickdriftWarning, match="and 144 bins") as heard:
        Tracker(lattice(ring, *wake(140, turn, source, **peers), DRIFT))
    (advice,) = [str(w.message) for w in heard if "padded" in str(w.message)]
    resolution = float(advice.split("give ")[1].split()[0])
    tracker = Tracker(
        lattice(ring, *wake(144, turn, source, frequency_resolution=resolution, **peers), DRIFT)
    )
    beam = Beam(dt=(np.arange(2880) + 0.5) * turn / 2880, dE=np.zeros(2880))
    tracker.track(beam, 1)
    assert abs(beam.dE).max() < 1e-9


@pytest.mark.filterwarnings("ignore:.*no stable bucket")
@pytest.mark.parametrize(("sampling", "tolerance"), [("points", 1e-9), ("converged", 1e-4)])
def test_a_wake_reaches_the_next_bunch_only_later_on_the_ramp(sampling, tolerance):
    source, losses = {"type": "wake_table", "time": [0, 2.4e-7], "wake": [1e10, 0]}, []
    for start in (3e8, 2e9):
        ring = BOOSTER | {"momentum": {"turn": [0, 10], "value": [start, 2e9]}}
        buckets = {"harmonic": 4, "buckets": [0, 1]}
        tracker = Tracker(
            lattice(ring, *wake(125, period(start) / 10, source, buckets, sampling=sampling), DRIFT)
        )
        bunch = np.linspace(0.151, 0.251, 500)
        beam = Beam(dt=np.r_[bunch, bunch + 1] * period(2e9) / 4, dE=np.zeros(1000))
        tracker.track(beam, 1, start=(20, 0))
        losses.append(beam.dE[500:].mean())
    assert losses[0] == pytest.approx(losses[1], rel=tolerance)


def test_every_beam_of_a_tracker_is_injected():
    bunch = {"type": "gaussian", "sigma_dt": 1e-11}
    late = {"count": 2, "turns": [0, 5]}
    tracker = Tracker(
        lattice(LIGHT_SOURCE, RF, DRIFT, particles=2, distribution=bunch, bunches=late)
    )
    for beam in [tracker.make_beam() for _ in range(2)]:
        tracker.track(beam, 3, start=(5, 0))
        assert beam.state.tolist() == [1, 1]


def test_each_arc_radiates_for_the_whole_ring():
    station = [
        RF,
        DRIFT | {"length": 55.2},
        {"type": "synchrotron_radiation", "bending_radius": 5.559},
    ]
    with pytest.warns(KickdriftWarning, match="radiates for the whole ring, beside 1 more"):
        Tracker(lattice(LIGHT_SOURCE, *station * 2))


def test_quantum_excitation_moves_no_orbit():
    def optics(**keys):
        arc = {"type": "synchrotron_radiation", "bending_radius": 5.559, **keys}
        return kickdrift.optics(lattice(LIGHT_SOURCE, SMOOTH, RF, DRIFT, arc))

    assert optics()["synchrotron_tune"] == optics(quantum_excitation=False)["synchrotron_tune"]


def test_a_beam_with_its_own_beta_sits_in_the_bucket():
    plane = {"emittance": 1e-6, "beta": 10}
    bunch = {"type": "gaussian_6d", "x": plane, "y": plane, "sigma_dt": 1e-13, "sigma_dE": 1}
    tracker = Tracker(
        lattice(
            LIGHT_SOURCE, SMOOTH, RF | {"voltage": -1e6}, DRIFT, particles=9, distribution=bunch
        )
    )
    half_bucket = tracker.reference.period / 368
    assert tracker.make_beam().dt.mean() == pytest.approx(half_bucket, rel=1e-3, abs=0)


def test_a_misaligned_wake():
    def kick(of_slices, of_wake):
        wall = {"type": "transverse_wall", "radius": 0.03, "conductivity": 1e6}
        slices = {"type": "slices", "bins": 10, "from": 0, "to": 1e-9, **of_slices}
        pipe = {"type": "wake", "slices": "slices", "sources": [wall], **of_wake}
        tracker = Tracker(lattice(LIGHT_SOURCE, slices, pipe, DRIFT))
        beam = Beam(**{name: np.zeros(2) for name in tracker.columns})
        beam.dt[:], beam.x[:] = [1.5e-10, 8.5e-10], 1e-3
        tracker.track(beam, 1)
        return beam.px[1]

    with pytest.raises(InputError, match="misalign both alike"):
        kick({}, {"roll": 1})
    shift = {"shift_x": -1e-3}
    assert kick(shift, shift) / kick({}, {}) == pytest.approx(2, rel=1e-12)


def test_compaction_off_momentum_is_that_of_the_orbits():
    """It is geometry, so the beam's energy does not enter."""
    ring, found = json.loads((EXAMPLES.parent / "lattices" / "fodo_ring.json").read_text()), []
    for energy in (1.6e8, 1e12):
        ring["ring"]["kinetic_energy"] = energy
        found.append(kickdrift.optics(ring, delta=0.005)["momentum_compaction"])
    assert found[0] == pytest.approx(found[1], rel=1e-6)
