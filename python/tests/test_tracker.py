import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import kickdrift
from kickdrift import Beam, InputError, Tracker
from rings import DRIFT, EXACT_DRIFT, EXAMPLES, KICK, WAKE, assert_same, sps, start, tracked

MASS = 938272089.4282573


def test_a_turn_follows_the_formulas_in_place():
    dt, dE = np.array([2.2e-9, 2.7e-9]), np.array([1e6, -3e7])
    before, after = 26e9, 26.0001e9
    energy, next_energy = np.hypot([before, after], MASS)
    omega = 2 * np.pi * 4620 * before / energy * 299792458 / 6911.56
    expected_dE = dE + 2e6 * np.sin(omega * dt) - (next_energy - energy)
    beta, slip = after / next_energy, 1 / 22.8**2 - (MASS / next_energy) ** 2
    expected_dt = dt + 6911.56 / (beta**3 * 299792458) * slip * expected_dE / next_energy
    tracker = Tracker(sps(KICK, DRIFT))
    tracker.track(Beam(dt=dt, dE=dE), 1)
    np.testing.assert_allclose([dt, dE], [expected_dt, expected_dE], rtol=1e-11)
    assert (tracker.device, tracker.position) == ("cpu", (1, 0))
    assert tracker.reference.momentum == after
    assert tracker.reference_at((0, "drift")).momentum == before


def test_chunks_give_the_same_bits():
    lattice = sps(*WAKE, KICK, EXACT_DRIFT)
    tracker, beam = start(lattice)
    tracker.track(beam, 1)
    tracker.track(beam, 332)
    tracker.track(beam, stop="cavity")
    assert tracker.position == (333, 2)
    tracker.track(beam, stop="cavity")
    tracker.track(beam, start="cavity", stop=1)
    assert tracker.position == (335, 1)
    beam.dt, beam.dE = beam.dt.copy(), beam.dE.copy()
    tracker.track(beam, stop=(1000, "profile"))
    assert_same(beam, tracked(lattice, 1000))


def test_it_agrees_with_the_program(tmp_path):
    file = tmp_path / "ring.json"
    file.write_text(json.dumps(sps(*WAKE, KICK, DRIFT), default=np.ndarray.tolist))
    command = [sys.executable, "-m", "kickdrift", "run", file, "--save-beam", tmp_path / "b.csv"]
    subprocess.run(command, check=True, capture_output=True)
    dt, dE = np.loadtxt(tmp_path / "b.csv", delimiter=",", skiprows=1, unpack=True)
    assert_same(tracked(file), Beam(dt=dt, dE=dE))


def test_a_function_stands_as_an_element():
    seen = []

    def damp(beam, reference):
        seen.append((reference.turn, reference.momentum))
        beam.dE = beam.dE * 0.999

    lattice = json.loads((EXAMPLES / "ring.json").read_text())
    lattice["elements"].insert(3, damp)
    tracker = Tracker(lattice)
    dE, dt = (grid.ravel() for grid in np.mgrid[-50:50, 0:100])
    beam = Beam(dt=2e-9 + 1e-11 * dt, dE=1e6 * dE)
    tracker.track(beam, stop=(200, "damp"))
    tracker.track(beam, stop=(500, 0))
    tracker.set("cavity.voltage", 3e6)
    tracker.track(beam, 500)
    assert seen == [(turn, pytest.approx(26e9 + 1e5 * turn, rel=1e-15)) for turn in range(1000)]

    # The steps of examples/track.c.
    plain = Tracker(EXAMPLES / "ring.json")
    expected = Beam(dt=2e-9 + 1e-11 * dt, dE=1e6 * dE)
    plain.set("cavity.voltage", {"turn": [500, 500], "value": [2e6, 3e6]})
    for _ in range(1000):
        plain.track(expected, stop="arc")
        expected.dE *= 0.999
        plain.track(expected, stop=0)
    assert_same(beam, expected)


def test_functions_at_both_ends_and_their_faults():
    calls = []
    lattice = sps(lambda *_: calls.append("a"), KICK, DRIFT, lambda *_: calls.append("b"))
    assert_same(tracked(lattice, 3), tracked(sps(KICK, DRIFT), 3))
    assert calls == list("ababab")
    tracker, beam = start(sps(KICK, lambda beam, _: beam.dE * 2, DRIFT))
    with pytest.raises(TypeError, match="returned a value"):
        tracker.track(beam, 1)
    assert tracker.position == (0, 1)
    with pytest.raises(InputError, match="cannot run in batches"):
        tracker.submit(beam)


def test_profile_voltage_and_moments():
    tracker, beam = start(sps({"type": "moments", "every": 10}, *WAKE, KICK, DRIFT))
    tracker.track(beam, 20)
    dt, dE = beam.dt.copy(), beam.dE.copy()
    tracker.track(beam, stop="cavity")
    centers, counts = tracker.profile()
    np.testing.assert_array_equal(counts, np.histogram(dt, 128, (0, 5e-9))[0])
    np.testing.assert_allclose(beam.dE - dE, np.interp(dt, *tracker.induced_voltage()), atol=1e-7)
    assert centers[0] == pytest.approx(2.5e-9 / 128, rel=1e-15, abs=0)
    records = tracker.records(forget=True)
    assert records["turn"].tolist() == [0, 10, 20]
    assert records["sigma_dE"][-1] == pytest.approx(dE.std(), rel=1e-13)
    assert len(tracker.records()["turn"]) == 0


def test_a_bunch_that_waits_is_not_lost():
    lattice = sps(KICK, EXACT_DRIFT, particles=2)
    lattice["beam"]["bunches"] = {"count": 2, "turns": [0, 5]}
    tracker, beam = start(lattice)
    assert beam.losses()[0].tolist() == [-1, -2]
    tracker.track(beam, 6)
    assert beam.losses()[0].tolist() == [-1, -1]


def test_losses():
    tracker, beam = start(sps(KICK, EXACT_DRIFT, particles=4))
    tracker.track(beam, 5)
    beam.dE[1], beam.state[2] = -26e9, 0
    frozen = beam.dt[2]
    tracker.track(beam, 5)
    assert [array.tolist() for array in beam.losses()] == [[-1, 5, 0, -1], [-1, 1, -1, -1]]
    assert (beam.dt[2], tracker.count_losses()) == (frozen, 1)
    with pytest.raises(kickdrift.RunError, match='no "state" array'):
        tracker.track(Beam(dt=beam.dt, dE=beam.dE), 1)


def test_single_precision():
    single, double = tracked(sps(KICK, DRIFT), precision="single"), tracked(sps(KICK, DRIFT))
    assert single.dE.dtype == np.float32
    assert 0 < abs(single.dE - double.dE).max() < 1e-4 * double.dE.std()


def test_progress_stops_and_goes_on():
    tracker, beam = start(sps(KICK, DRIFT))
    assert not tracker.track(beam, 5000, progress=lambda turns: turns < 1000)
    assert 1000 <= tracker.position.turn < 5000
    with pytest.raises(kickdrift.RunError, match="middle of a call"):
        tracker.track(beam, 1, progress=lambda _: tracker.position)
    assert tracker.track(beam, stop=(5000, 0), progress=lambda _: 0)
    assert_same(beam, tracked(sps(KICK, DRIFT), 5000))


def test_ctrl_c_from_another_thread():
    """The thread runs only if the call lets go of the interpreter, and the call would take days."""
    tracker, beam = start(sps(KICK, DRIFT, particles=100))
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        tracker.track(beam, 4e11)
    assert_same(beam, tracked(sps(KICK, DRIFT, particles=100), tracker.position.turn))


def test_ctrl_c_in_a_function_lets_it_finish():
    def add(beam, reference):
        if reference.turn == 7:
            signal.raise_signal(signal.SIGINT)
        beam.dE += 1

    tracker, beam = start(sps(KICK, add, DRIFT))
    with pytest.raises(KeyboardInterrupt):
        tracker.track(beam)
    assert tracker.position == (8, 1)
    tracker.track(beam)
    assert_same(beam, tracked(sps(KICK, {"type": "expression", "dE": "1"}, DRIFT)))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_can_use_threads():
    lattice = sps(KICK, DRIFT, particles=20000)
    expected = tracked(lattice, threads=2)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_same(tracked(lattice, threads=2), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_each_run_shares_the_intensity_anew():
    tracker, beam = start(sps(*WAKE, KICK, DRIFT))
    tracker.track(Beam(dt=beam.dt[:500], dE=beam.dE[:500]), 1)
    assert tracker.reference.weight == 2e8
    tracker.track(Beam(dt=beam.dt[:400], dE=beam.dE[:400]), 1)
    assert tracker.reference.weight == 2e8
    tracker.track(beam, 1, start=(0, 0))
    assert tracker.reference.weight == 5e7


def test_batches():
    lattice = sps(KICK, EXACT_DRIFT, particles=3000)
    tracker, beam = start(lattice)
    dt = kickdrift.pinned_zeros(3000)
    dt[:] = beam.dt
    parts = [slice(first, first + 1000) for first in (0, 1000, 2000)]
    batches = [Beam(dt=dt[part], dE=beam.dE[part], first_id=part.start) for part in parts]
    with kickdrift.pinned(beam.dE):
        tracker.submit(batches[0])
        tracker.submit(batches[1])
        with pytest.raises(kickdrift.RunError, match="collect one first"):
            tracker.submit(batches[2])
        assert tracker.collect() is batches[0]
        tracker.submit(batches[2])
        assert [tracker.collect(), tracker.collect()] == batches[1:]
    assert_same(Beam(dt=dt, dE=beam.dE), tracked(lattice))
    with pytest.raises(InputError, match="no batch is in flight"):
        tracker.collect()
    with pytest.raises(InputError, match='"impedance" is collective'):
        Tracker(sps(*WAKE, KICK, DRIFT)).submit(beam)


def test_mistakes_are_named():
    with pytest.raises(InputError, match=r'elements\[0\].voltag: unknown key; did you mean "volt'):
        Tracker(sps(KICK | {"voltag": 1}, DRIFT))
    with pytest.raises(InputError, match=r"elements\[0\].voltage: nan is not a finite"):
        Tracker(sps(KICK | {"voltage": np.nan}, DRIFT))
    with pytest.raises(InputError, match=r"gone\.json: no such file"):
        Tracker("gone.json")
    with pytest.warns(kickdrift.KickdriftWarning, match="no stable bucket"):
        Tracker(sps(KICK | {"voltage": 1}, DRIFT))
    tracker, beam = start(sps(KICK, DRIFT))
    with pytest.raises(InputError, match='did you mean "cavity"'):
        tracker.track(beam, stop="cavty")
    with pytest.raises(InputError, match="whole number"):
        tracker.track(beam, 1.5)
    with pytest.raises(InputError, match="no element -1"):
        tracker.track(beam, stop=-1)
    with pytest.raises(InputError, match="changes the stages"):
        tracker.set("drift.solver", "exact")
    with pytest.raises(TypeError, match='did you mean "state"'):
        Beam(dt=beam.dt, dE=beam.dE, states=None)
    with pytest.raises(TypeError, match="give dt and dE"):
        Beam(dt=beam.dt, delta=beam.dE)
    assert tracker.position == (0, 0)


def test_a_variable_may_set_the_turns():
    lattice = sps(KICK, DRIFT) | {"variables": {"n": 2}, "turns": "2 * n", "beam": {}}
    tracker = kickdrift.Tracker(lattice, device="cpu")
    tracker.set("variables.n", 3.0)
    tracker.track(kickdrift.Beam(dt=np.zeros(1), dE=np.zeros(1)))
    assert tracker.reference.turn == 6
