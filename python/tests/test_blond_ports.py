"""BLonD's modulation, offsets and lasting wakes, and its lattices on their own."""

import copy
import json
import subprocess
import sys

import numpy as np
import pytest

import kickdrift
from blond_scripts import TURNS, assert_close, blond_names, every_wake, run, sps  # noqa: F401
from kickdrift import BlondElement, InputError, KickdriftWarning, from_blond

WAYS = ("turn by turn", "in stretches", "by itself")


def hand_over(way, tracker, total=None):
    beam, lattice = tracker.beam, from_blond(tracker, total)
    if way == "by itself":
        alone = kickdrift.Tracker(json.loads(json.dumps(lattice)))
        alone.track(kickdrift.Beam(dt=beam.dt, dE=beam.dE))
        beam.momentum, beam.beta = alone.reference.momentum, alone.reference.beta
        return
    element = BlondElement(lattice, beam, tracker)
    for turns in [1] * TURNS if way == "turn by turn" else [7, 1, TURNS - 8]:
        element.track(turns)


def two_systems(b, change):
    ring, _, beam = sps(b, count=300)
    options = {}
    if change in ("modulation", "all"):
        options["phi_modulation"] = [
            b.PhaseModulation(ring.cycle_time, 900.0, 0.1, 0.02, harmonic)
            for harmonic in (4620, 18480)
        ]
    if change == "all":
        options["phi_noise"] = np.random.default_rng(3).normal(0, 0.01, (2, TURNS + 1))
        options["omega_rf"] = [2 * np.pi * 200.27e6, 2 * np.pi * 801.1e6]
    rf = b.RFStation(ring, [4620, 18480], [2e6, 2e5], [0.0, np.pi], 2, **options)
    if change != "modulation":
        rf.omega_rf[:, 5:40] += [[300], [1200]]
        rf.dphi_rf += 0.01
    return ring, b.RingAndRFTracker(rf, beam)


def assert_same_station(station, expected):
    for name in ("omega_rf", "phi_rf", "dphi_rf", "counter"):
        np.testing.assert_array_equal(getattr(station, name), getattr(expected, name))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("change", ["modulation", "offset", "all"])
def test_modulation_and_frequency_offsets(b, change, way):
    (_, theirs), (_, ours) = two_systems(b, change), two_systems(b, change)
    run(theirs)
    hand_over(way, ours)
    assert_close(ours.beam, theirs.beam)
    if way != "by itself":
        assert_same_station(ours.rf_params, theirs.rf_params)


def test_an_offset_keeps_its_name_and_is_taken_over_in_mid_run(b):
    _, (rf,), beam = sps(b)
    rf.omega_rf += 2 * np.pi * 50
    kick = from_blond(b.RingAndRFTracker(rf, beam))["elements"][0]
    assert (kick["harmonic"], kick["phase"]) == (4620, 0)
    assert kick["frequency_offset"]["value"] == pytest.approx(
        [50] * len(kick["frequency_offset"]["turn"])
    )
    (_, theirs), (_, ours) = two_systems(b, "all"), two_systems(b, "all")
    run(theirs)
    for _ in range(20):
        ours.track()
    element = BlondElement(dict(from_blond(ours)), ours.beam, ours.rf_params)
    for turns in (1, 1, TURNS - 22):
        element.track(turns)
    assert_close(ours.beam, theirs.beam)


def test_a_fixed_frequency_whose_slip_blond_adds_twice(b):
    def make():
        ring, (rf,), beam = sps(b, count=300)
        b.FixedFrequency(ring, rf, rf.omega_rf[0, 0] + 200, 3e-4, 5e-4)
        return b.RingAndRFTracker(rf, beam)

    run(theirs := make())
    with pytest.warns(KickdriftWarning, match="adds that again"):
        hand_over("by itself", ours := make())
    assert_close(ours.beam, theirs.beam)
    ours.rf_params.phi_rf[:] = ours.rf_params.phi_rf_d
    assert from_blond(ours)["elements"][0]["phase"] == 0


@pytest.mark.parametrize("calls", [[1] * TURNS, [1, 1, 9, 1, 4, 4, 20, 1, 19]])
@pytest.mark.parametrize("change", ["offset", "all"])
def test_a_station_that_is_edited_before_every_call(b, change, calls):
    def track(handed_over):
        _, tracker = two_systems(b, change)
        rf, beam = tracker.rf_params, tracker.beam
        element = BlondElement(from_blond(tracker), beam, tracker)
        for call, turns in enumerate(calls):
            now, error = rf.counter[0], 1e-8 * beam.dE.mean()
            if call % 5 < 3:  # and in the other calls the program is back
                rf.voltage[0, now : now + 4] *= 1 + error
                rf.phi_rf[1, now] += error
                rf.omega_rf[:, now : now + 2] -= 1e4 * error
            if call == 3:
                rf.voltage = 1.1 * rf.voltage
            element.track(turns) if handed_over else [tracker.track() for _ in range(turns)]
        return beam

    assert_close(track(True), track(False), 1e-9)


def booster(b, parts, ramp=2e6):
    """The bunch fills most of the turn, and the window's ends are empty."""
    ring = b.Ring(157.08, 1 / 4.1**2, np.linspace(6e8, 6e8 + ramp, TURNS + 1), b.Proton(), TURNS)
    rf = b.RFStation(ring, [1], [8e4], [np.pi])
    random = np.random.default_rng(4)
    beam = b.Beam(ring, 2000, 1e13, random.normal(5e-7, 5e-8, 2000), random.normal(0, 1e6, 2000))
    profile = b.Profile(beam, b.CutOptions(cut_left=5e-8, cut_right=9e-7, n_slices=64))
    total = b.TotalInducedVoltage(beam, profile, parts(beam, profile, rf))
    return b.RingAndRFTracker(rf, beam), total


def assert_same_wake(b, parts, way, tolerance=1e-9, **options):
    """The tolerance is a share of what the wake does to the beam."""
    (theirs, their_total), (bare, _) = booster(b, parts, **options), booster(b, parts, **options)
    run(their_total.profile, their_total, theirs)
    run(bare)
    ours, total = booster(b, parts, **options)
    hand_over(way, ours, total)
    effect = (theirs.beam.dE - bare.beam.dE).std()
    assert effect > 1e-4 * bare.beam.dE.std()
    assert (ours.beam.dE - theirs.beam.dE).std() < tolerance * effect
    return total, their_total


def lasting(b, kind):
    def parts(beam, profile, rf):
        modes, options = b.Resonators([3e3, 1e3], [1.3e6, 4e6], [8, 2]), {"rf_station": rf}
        options["multi_turn_wake"] = True
        if kind == "time":
            table = b.InputTable(np.array([0, 1e-6, 3e-6]), np.array([1e9, -3e8, 0]))
            part = b.InducedVoltageTime(beam, profile, [modes, table], 5.24e-6, **options)
        else:
            front = 9.3e-7 if kind == "front" else 0  # cuts the wake between two passages
            part = b.InducedVoltageFreq(
                beam, profile, [modes], 2.1e5, front_wake_length=front, **options
            )
        return [b.InducedVoltageTime(beam, profile, [b.Resonators(1e3, 5e6, 1)]), part]

    return parts


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ["time", "spectrum", "front"])
def test_wakes_that_last(b, kind, way):
    total, theirs = assert_same_wake(b, lasting(b, kind), way)
    if way != "by itself" and kind != "front":
        memory, expected = (one.induced_voltage_list[1].mtw_memory for one in (total, theirs))
        assert abs(memory - expected).max() < 1e-9 * abs(expected).max()


@pytest.mark.filterwarnings("ignore:.*too coarse")
def test_a_lasting_wake_beside_blonds_tracker_or_made_converged(b):
    (theirs, total), (ours, own) = (booster(b, lasting(b, "time")) for _ in range(2))
    run(total.profile, total, theirs)
    run(BlondElement(from_blond(ours, own), ours.beam, ours, stop="rf_kick"), ours)
    assert_close(ours.beam, theirs.beam)
    ours, own = booster(b, lasting(b, "time"))
    lattice = from_blond(ours, own)
    for key in ("sampling", "multi_turn", "wake_length"):
        del lattice["elements"][2][key]
    run(BlondElement(lattice, ours.beam, ours))
    assert (ours.beam.dE - theirs.beam.dE).std() < 0.05 * theirs.beam.dE.std()
    assert np.isnan(own.induced_voltage_list[1].mtw_memory).all()


def test_a_memory_that_is_shifted_by_its_spectrum(b):
    def parts(beam, profile, rf, quality=8):
        modes = b.Resonators(3e3, 1.3e6, quality)
        part = b.InducedVoltageTime(beam, profile, [modes], 2.04e-5, True, rf)
        part.mtw_mode, part.buffer_extra = "freq", 1e-6  # which BLonD lacks
        part.process()
        return [part]

    assert_same_wake(b, parts, "by itself", 1e-3)
    with pytest.raises(InputError, match='use the mtw_mode "time"'):
        from_blond(*booster(b, lambda *given: parts(*given, 80)))


@pytest.mark.parametrize("way", WAYS)
def test_resonators_between_the_bins(b, way):
    def parts(beam, profile, rf, **options):
        modes = b.Resonators([3e3, 1e3], [1.3e6, 7e6], [8, 0.7])
        return [b.InducedVoltageResonator(beam, profile, modes, rf_station=rf, **options)]

    def remembered(factor):
        return lambda *given: parts(*given, multi_turn_wake=True, time_decay_factor=factor)

    assert_same_wake(b, parts, way)
    assert_same_wake(b, remembered(1e-150), way, 2e-3, ramp=0)
    with pytest.warns(KickdriftWarning, match="forgets after 1 turn"):
        from_blond(*booster(b, remembered(0.01)))


def test_a_memory_that_the_lattice_lacks_is_refused(b):
    tracker, total = booster(b, lasting(b, "time"))
    element = BlondElement(lattice := from_blond(tracker, total), tracker.beam, tracker)
    element.track(3)
    with pytest.raises(InputError, match="remembers a passage"):
        from_blond(tracker, total)
    with pytest.raises(InputError, match="remembers a passage"):
        BlondElement(lattice, tracker.beam, tracker).track()
    total.reprocess()
    with pytest.raises(InputError, match="as by reprocess"):
        element.track()
    element = BlondElement(copy.copy(lattice), tracker.beam, tracker, start="rf_kick")
    for step in (total.profile, total, element) * 2:
        step.track()


@pytest.mark.parametrize("mode", ["gradient", "diff", "filter1d"])
def test_derivative_modes(b, mode):
    def parts(beam, profile, rf):
        beam.dt[:50] = np.linspace(5.1e-8, 8.99e-7, 50)  # the ends are where the modes differ
        return [
            b.InductiveImpedance(beam, profile, np.linspace(-100, -40, TURNS + 1), rf, mode),
            b.InducedVoltageTime(beam, profile, [b.Resonators(1e3, 5e6, 1)]),
        ]

    assert_same_wake(b, parts, "by itself")
    assert_same_wake(b, parts, "in stretches")


def test_the_command_line_runs_the_lattice_with_the_beam(b, tmp_path):
    ring, (rf,), beam = sps(b, count=500)
    total = every_wake(b, beam, rf)
    loop = b.BeamFeedback(ring, rf, total.profile, {"PL_gain": 1e3})
    tracker = b.RingAndRFTracker(rf, beam, beam_feedback=loop)
    (tmp_path / "ring.json").write_text(json.dumps(from_blond(tracker, total)))
    kickdrift.Beam(dt=beam.dt, dE=beam.dE).save(tmp_path / "beam.csv")
    command = ["run", "ring.json", "--beam", "beam.csv", "--save-beam", "end.csv"]
    done = subprocess.run(
        [sys.executable, "-m", "kickdrift", *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    run(total.profile, total, tracker)
    end = np.genfromtxt(tmp_path / "end.csv", delimiter=",", names=True)
    assert abs(end["dE"] - beam.dE).max() < 1e-6 * beam.dE.std()
