import copy
import runpy

import numpy as np
import pytest

import kickdrift
from blond_scripts import TURNS, assert_close, blond_names, every_wake, run, sps  # noqa: F401
from kickdrift import BlondElement, InputError, from_blond
from rings import EXAMPLES, need_gpu

SLIPS = ("eta_0", "alpha_1", "alpha_2", "t_rev", "energy", "delta_E")


def test_example(b):
    runpy.run_path(str(EXAMPLES / "with_blond.py"), run_name="__main__")


@pytest.mark.parametrize("stretch", ["all", "wake", "tracker", "at once", "no profile"])
@pytest.mark.parametrize("charge", [1, -2])
def test_every_kind_of_wake(b, stretch, charge):
    def make():
        ring, (rf,), beam = sps(b, b.Particle(938272089.4282573, charge))
        induced = every_wake(b, beam, rf)
        return ring, rf, beam, induced, [induced.profile, induced, b.RingAndRFTracker(rf, beam)]

    _, _, expected, own, steps = make()
    run(*steps)
    ring, rf, beam, induced, steps = make()
    lattice = from_blond(ring, rf, induced)
    if stretch == "wake":
        run(BlondElement(lattice, beam, rf, stop="rf_kick"), steps[2])
    elif stretch == "tracker":
        run(*steps[:2], BlondElement(lattice, beam, rf, start="rf_kick"))
    elif stretch == "no profile":
        run(steps[0], BlondElement(lattice, beam, rf, start="impedance"))
    elif stretch == "all":
        run(BlondElement(lattice, beam, rf))
    else:
        BlondElement(lattice, beam, rf).track(TURNS)
    assert rf.counter == [TURNS]
    assert_close(beam, expected)
    np.testing.assert_array_equal(induced.profile.n_macroparticles, own.profile.n_macroparticles)
    np.testing.assert_allclose(induced.induced_voltage, own.induced_voltage, rtol=0, atol=1e-5)


def test_edits_of_blonds_objects_are_followed(b):
    def run_edited(hand_over):
        ring, (rf,), beam = sps(b)
        induced = every_wake(b, beam, rf)
        lattice = from_blond(ring, rf, induced)
        rf.voltage[:, 50:] *= 1.5
        steps = [induced.profile, induced, b.RingAndRFTracker(rf, beam)]
        steps = [BlondElement(lattice, beam, rf)] if hand_over else steps
        for turn in range(TURNS):
            if turn == 10:
                rf.dphi_rf += 0.1
            if turn == 20:
                rf.phi_noise = np.sin(np.arange(TURNS + 1.0))[None, :] / 50
            if turn == 30:
                induced.induced_voltage_list[0].wake_source_list[0].R_S *= 3
                induced.induced_voltage_list[0].process()
            if turn > 40:
                rf.phi_rf[0, turn] += 1e-9 * beam.dE.mean()
            for step in steps:
                step.track()
        return beam

    assert_close(run_edited(True), run_edited(False))


def test_one_station_of_two(b):
    options = {"sections": 2, "momentum": [[26e9], [26e9]]}
    _, stations, expected = sps(b, **options)
    run(*(b.RingAndRFTracker(rf, expected) for rf in stations))
    ring, stations, beam = sps(b, **options)
    lattice = from_blond(ring, stations)
    with pytest.raises(InputError, match="give the station of each"):
        BlondElement(lattice, beam, stations[0])
    run(
        BlondElement(lattice, beam, stations, stop="rf_kick_2"),
        b.RingAndRFTracker(stations[1], beam),
    )
    assert [rf.counter for rf in stations] == [[TURNS], [TURNS]]
    assert_close(beam, expected)


@pytest.mark.parametrize(
    ("options", "solver", "tolerance"),
    [
        ({"sections": 2, "momentum": [[26e9], [26e9]]}, "simple", 1e-10),
        ({"omega_rf": [2 * np.pi * 200.27e6]}, "simple", 1e-10),
        ({"phi_noise": np.random.default_rng(3).normal(0, 0.01, TURNS + 1)}, "simple", 1e-10),
        ({}, "exact", 1e-7),  # BLonD's form cancels
    ],
)
def test_rf_and_ring_options(b, options, solver, tolerance):
    _, stations, expected = sps(b, **options)
    run(*(b.RingAndRFTracker(rf, expected, solver) for rf in stations))
    ring, stations, beam = sps(b, **options)
    run(BlondElement(from_blond(ring, stations, solver=solver), beam, stations))
    assert_close(beam, expected, tolerance)


@pytest.mark.parametrize("freeze", [False, True])
def test_lost_particles(b, freeze):
    ring, (rf,), beam = sps(b)
    beam.id[0], beam.dE[1] = 0, -26e9
    flagged = beam.dt[0]
    run(BlondElement(from_blond(ring, rf, solver="exact"), beam, rf, freeze_lost=freeze))
    assert beam.id[:3].tolist() == [0, 0, 3]
    assert (beam.dt[0] == flagged) == freeze


def test_what_would_be_wrong_is_refused(b):
    ring, (rf,), beam = sps(b)
    lattice = dict(from_blond(ring, rf))
    element = BlondElement(lattice, beam, rf)
    element.track()
    rf.voltage[0, 1] = 1e6
    with pytest.raises(InputError, match="the lattice cannot follow"):
        element.track()
    lattice["ring"]["momentum"] = 27e9
    with pytest.raises(InputError, match="but the lattice has 27000000000"):
        BlondElement(lattice, beam, rf).track()
    induced = every_wake(b, beam, rf)
    with pytest.warns(kickdrift.KickdriftWarning, match="host's beam has 1e.11"):
        BlondElement(from_blond(ring, rf, induced) | {"beam": {"intensity": 5}}, beam, rf).track()
    induced.induced_voltage_list[0].multi_turn_wake = True
    with pytest.raises(InputError, match="reprocess it"):
        from_blond(ring, rf, induced)


def test_inductance_edited_in_place_and_a_loop_of_blonds_own(b):
    def track(handed_over):
        ring, (rf,), beam = sps(b)
        induced = every_wake(b, beam, rf)
        steps = [induced.profile, induced]
        if handed_over:
            steps = [BlondElement(from_blond(ring, rf, induced), beam, rf, stop="rf_kick")]
        loop = b.BeamFeedback(ring, rf, induced.profile, {"machine": "LHC", "PL_gain": 100.0})
        induced.induced_voltage_list[-1].Z_over_n[20:] = 9
        run(*steps, b.RingAndRFTracker(rf, beam, beam_feedback=loop))
        return beam

    assert_close(track(True), track(False))


@pytest.mark.parametrize("edit", [*SLIPS, "added source", "added key"])
def test_edits_that_would_be_lost(b, edit):
    ring, (rf,), beam = sps(b)
    profile = b.Profile(beam, b.CutOptions(cut_left=0, cut_right=5e-9, n_slices=128))
    part = b.InducedVoltageTime(beam, profile, [b.Resonators(1e5, 6e8, 3)])
    induced = b.TotalInducedVoltage(beam, profile, [part])
    lattice = from_blond(ring, rf, induced)
    lattice["elements"][1]["record_every"] = 1
    if edit == "added source":
        lattice["elements"][1]["sources"].append({"type": "inductive", "z_over_n": 5})
    element = BlondElement(lattice, beam, rf)
    element.track()
    if edit in SLIPS:
        later = slice(1 if edit == "delta_E" else 2, None)  # what turn 1 steps by, or ends at
        getattr(rf, edit)[later] = 2 * getattr(rf, edit)[later] + 1e-3
    else:
        part.wake_source_list[0].R_S *= 2
        induced.reprocess()
    if edit == "added key":
        element.track()
        first, second = abs(element.tracker.records("impedance")["voltage"]).max(axis=1)
        assert second == pytest.approx(2 * first, rel=0.05)
    else:
        with pytest.raises(InputError, match=r"cannot follow|has its own of"):
            element.track()


def edit_wake(edit, total, rf):
    by_time, table, resonator, inductive = total.induced_voltage_list
    if edit == "in place":
        by_time.total_impedance *= 2
        table.total_impedance[3:9] *= 1 + 1e-4
    elif edit == "a wake ahead":
        by_time.total_impedance = by_time.total_impedance.conj()
        resonator.total_impedance = resonator.total_impedance.real + 0j
    elif edit == "not processed":
        by_time.wake_source_list[0].R_S *= 3
        by_time.total_wake *= 2
        resonator.impedance_source_list[0].R_S *= 3
        rf.voltage *= 1.1
    elif edit == "summed again":
        resonator.impedance_source_list[0].R_S *= 3
        resonator.sum_impedances(resonator.freq)
    elif edit == "switched off":
        by_time.total_impedance[:] = 0
        inductive.Z_over_n = 0 * inductive.Z_over_n
    else:
        total.induced_voltage_list.remove(by_time)


@pytest.mark.parametrize("when", [0, 10])
@pytest.mark.parametrize(
    "edit", ["in place", "a wake ahead", "not processed", "summed again", "switched off", "removed"]
)
@pytest.mark.filterwarnings("ignore:.*undersampled")
def test_the_wake_is_the_one_that_blond_kicks_by(b, edit, when):
    def track(handed_over):
        ring, (rf,), beam = sps(b, count=500)
        total = every_wake(b, beam, rf)
        steps = [total.profile, total, b.RingAndRFTracker(rf, beam)]
        for turn in range(15):
            if turn == when:
                edit_wake(edit, total, rf)
            if turn == 0 and handed_over:
                steps = [BlondElement(from_blond(ring, steps[2], total), beam, steps[2])]
            for step in steps:
                step.track()
        return beam

    assert_close(track(True), track(False))


@pytest.mark.parametrize(
    "derive", [dict, copy.deepcopy, kickdrift.Tracker, lambda x: x | {"elements": [*x["elements"]]}]
)
def test_a_derived_lattice_still_watches_the_wake(b, derive):
    ring, (rf,), beam = sps(b)
    total = every_wake(b, beam, rf)
    total.profile.operations.append(total.profile.rms)
    element, length = BlondElement(derive(from_blond(ring, rf, total)), beam, rf), beam.dt.std()
    element.track()
    assert total.profile.bunchLength == pytest.approx(4 * length, rel=0.01, abs=0)
    total.induced_voltage_list[1].total_impedance *= 2
    with pytest.raises(InputError, match="total_impedance"):
        element.track()


@pytest.mark.parametrize("solver", ["simple", "exact"])
@pytest.mark.parametrize("sections", [1, 2])
def test_trackers_bring_their_solver_and_periodicity(b, solver, sections):
    def track(handed_over):
        ring, stations, beam = sps(b, momentum=[[26e9]] * sections, sections=sections, count=500)
        beam.dt[:100] -= 2.5e-9
        beam.dt[:50] += ring.t_rev[0]
        options = {"solver": solver, "periodicity": sections == 1}
        whole = b.FullRingAndRF([b.RingAndRFTracker(rf, beam, **options) for rf in stations])
        assert from_blond(whole) == from_blond(ring, whole)
        run(BlondElement(from_blond(whole), beam, whole) if handed_over else whole)
        return beam

    assert_close(track(True), track(False), 1e-7)


@pytest.mark.parametrize("later", [False, True])
@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("beamFB", object(), "beam_feedback"),
        ("cavityFB", [object()], "cavity_feedback"),
        ("noiseFB", object(), "noise_feedback"),
        ("interpolation", True, "interpolation"),
        ("with_xsuite", True, "with_xsuite"),
        ("solver", "legacy", "solver 'legacy'"),
        ("acceleration_kick", np.zeros(TURNS), "acceleration_kick"),
    ],
)
def test_what_a_tracker_cannot_hand_over(b, key, value, message, later):
    ring, (rf,), beam = sps(b)
    tracker = b.RingAndRFTracker(rf, beam)
    element = BlondElement(from_blond(ring, tracker), beam, rf)
    setattr(tracker, key, value)
    with pytest.raises(InputError, match=message):
        element.track() if later else from_blond(ring, tracker)


def test_trackers_and_stations_that_disagree_with_the_lattice(b):
    ring, (rf,), beam = sps(b)
    tracker = b.RingAndRFTracker(rf, beam)
    element = BlondElement(from_blond(ring, tracker), beam, tracker)
    tracker.periodicity = True
    with pytest.raises(InputError, match="cannot follow"):
        element.track()
    with pytest.raises(InputError, match="may lack its options"):
        BlondElement(from_blond(ring, rf), beam, tracker)
    with pytest.raises(InputError, match="another solver"):
        from_blond(ring, tracker, solver="exact")
    tracker.totalInducedVoltage = every_wake(b, beam, rf)
    with pytest.raises(InputError, match="give it as induced_voltage"):
        from_blond(ring, tracker)
    total = tracker.totalInducedVoltage
    assert from_blond(tracker, total) == from_blond(ring, tracker, total)
    halves, (first, _), _ = sps(b, momentum=[[26e9]] * 2, sections=2)
    with pytest.raises(InputError, match="give the tracker of each"):
        from_blond(b.RingAndRFTracker(first, b.Beam(halves, 1, 1)))
    rf.eta_0[5:] *= 1.001
    with pytest.raises(InputError, match="eta_0 is not that of the ring"):
        from_blond(ring, rf)
    rf.empty = True
    with pytest.raises(InputError, match="never applies them"):
        from_blond(ring, rf)


def test_a_window_that_follows_the_bunch(b):
    results = []
    for ours in (False, True):
        ring, (rf,), beam = sps(b)
        beam.dt += 5e-10
        profile = b.Profile(beam, b.CutOptions(cut_left=1e-9, cut_right=5e-9, n_slices=128))
        part = b.InducedVoltageTime(beam, profile, [b.Resonators(1e6, 6e8, 10)])
        induced = b.TotalInducedVoltage(beam, profile, [part])
        theirs = [profile, induced, b.RingAndRFTracker(rf, beam)]
        turn_map = [BlondElement(from_blond(ring, rf, induced), beam, rf)] if ours else theirs
        for _ in range(40):
            beam.statistics()
            profile.cut_options.track_cuts(beam)
            profile.set_slices_parameters()
            for element in turn_map:
                element.track()
        results.append((beam.dE, profile.n_macroparticles))
    (expected, counts), (found, own_counts) = results
    assert abs(found - expected).max() < 1e-9 * expected.std()
    np.testing.assert_array_equal(own_counts, counts)


def test_a_source_that_holds_functions_of_mpmath(b):
    ring, (rf,), beam = sps(b)
    profile = b.Profile(beam, b.CutOptions(cut_left=0, cut_right=5e-9, n_slices=16))
    source = b.CoherentSynchrotronRadiation(700.0, gamma=1e4)
    part = b.InducedVoltageFreq(beam, profile, [source])
    induced, before = b.TotalInducedVoltage(beam, profile, [part]), source.impedance.copy()
    (table,) = from_blond(ring, rf, induced)["elements"][1]["sources"]
    np.testing.assert_array_equal(source.impedance, before)
    np.testing.assert_allclose(table["real"][:-1], before.real, rtol=1e-12)


def test_gpu_beam_in_place(b):
    need_gpu("cupy")
    _, (rf,), expected = sps(b)
    induced = every_wake(b, expected, rf)
    run(induced.profile, induced, b.RingAndRFTracker(rf, expected))
    ring, (rf,), beam = sps(b)
    element = BlondElement(from_blond(ring, rf, every_wake(b, beam, rf)), beam, rf)
    element.track(10)
    beam.to_gpu()
    rf.to_gpu()
    addresses = beam.dt.data.ptr, beam.dE.data.ptr
    for _ in range(TURNS - 10):
        element.track()
    assert (element.tracker.device, addresses) == ("cuda:0", (beam.dt.data.ptr, beam.dE.data.ptr))
    beam.to_cpu()
    assert_close(beam, expected)
