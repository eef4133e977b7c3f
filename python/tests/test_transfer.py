"""A beam goes from one ring to the next; programs are smooth; runs end at a time."""

import json
import re

import numpy as np
import pytest
from scipy.interpolate import CubicHermiteSpline, PchipInterpolator

from installed import command
from kickdrift import InputError, KickdriftWarning, Tracker
from rings import DRIFT, KICK, sps

pytestmark = pytest.mark.filterwarnings("error::kickdrift.KickdriftWarning")
LENS = {"type": "multipole", "normal": [0, 1e-3]}  # for the transverse columns
MASS = 938272089.4282573


def ring(momentum, file=None, /, **transfer):
    lattice = sps(KICK, LENS, DRIFT, particles=300)
    lattice["ring"]["momentum"] = momentum
    lattice |= {"beam": {"file": str(file)}} if file else {}
    return lattice | ({"transfer": transfer} if transfer else {})


def received(*arguments, **transfer):
    return Tracker(ring(*arguments, **transfer)).make_beam()


def saved(file):
    """At 26 GeV/c, which it reaches on a ramp."""
    tracker = Tracker(ring({"turn": [0, 10], "value": [25.999e9, 26e9]}))
    beam = tracker.make_beam()
    tracker.track(beam, 10)
    beam.px[:] = np.linspace(-1e-4, 2e-4, len(beam))
    beam.save(file, tracker)
    return beam


@pytest.mark.parametrize("name", ["b.csv", "b.h5"])
def test_another_momentum_is_noticed_and_converted(name, tmp_path):
    file = tmp_path / name
    old = saved(file)
    assert np.array_equal(received(26e9, file).dE, old.dE)
    with pytest.warns(
        KickdriftWarning, match=r"saved at 2\.6e\+10 eV/c, and the ring starts at 2\.59"
    ):
        assert np.array_equal(received(25.9e9, file).dE, old.dE)
    assert np.array_equal(received(25.9e9, file, reference="keep").dE, old.dE)
    new = received(25.9e9, file, reference="convert")
    energies = new.dE + np.hypot(25.9e9, MASS), old.dE + np.hypot(26e9, MASS)
    np.testing.assert_allclose(*energies, rtol=1e-15)
    np.testing.assert_allclose(new.px * 25.9e9, old.px * 26e9, rtol=1e-15)
    assert np.array_equal(new.dt, old.dt)
    with pytest.raises(InputError, match=r"transfer\.momentum.*knows its own"):
        received(25.9e9, file, reference="convert", momentum=27e9)


def test_a_stripped_ion_keeps_its_velocity(tmp_path):
    old = saved(tmp_path / "b.csv")
    lattice = ring(25.9e9, tmp_path / "b.csv", reference="convert")
    lattice["ring"]["particle"] = {"mass": 0.999 * MASS, "charge": 2}
    gamma = (Tracker(lattice).make_beam().dE + np.hypot(25.9e9, 0.999 * MASS)) / (0.999 * MASS)
    np.testing.assert_allclose(gamma, (old.dE + np.hypot(26e9, MASS)) / MASS, rtol=1e-15)


def test_a_table_without_a_reference_needs_its_momentum(tmp_path):
    file = tmp_path / "b.csv"
    saved(file)
    file.write_text("dt,dE\n1e-9,0\n")
    with pytest.raises(InputError, match=r"transfer\.momentum: missing.*has changed"):
        received(25.9e9, file, reference="convert")
    (tmp_path / "b.csv.reference").unlink()
    assert received(25.9e9, file).dE[0] == 0
    with pytest.raises(InputError, match=r"transfer\.momentum: missing"):
        received(25.9e9, file, reference="convert")
    step = np.hypot(26e9, MASS) - np.hypot(25.9e9, MASS)
    assert received(25.9e9, file, reference="convert", momentum=26e9).dE[0] == pytest.approx(step)


def test_a_bunch_is_centred_shifted_and_copied(tmp_path):
    old = saved(tmp_path / "b.csv")
    keys = {"center": True, "offset_dt": 1e-10, "offset_dE": "2 * error", "copies": 3, "spacing": 5}
    tracker = Tracker(ring(26e9, tmp_path / "b.csv", **keys) | {"variables": {"error": 1e6}})
    train, period = tracker.make_beam(), tracker.reference.period / 4620
    report = tracker.describe()
    assert "900 from" in report and "not used" not in report
    for copy, (dt, dE) in enumerate(
        zip(train.dt.reshape(3, -1), train.dE.reshape(3, -1), strict=True)
    ):
        place = (0.5 + 5 * copy) * period + 1e-10
        np.testing.assert_allclose(dt - place, old.dt - old.dt.mean(), atol=1e-20)
        np.testing.assert_allclose(dE - 2e6, old.dE - old.dE.mean(), atol=1e-6)
    train.save(tmp_path / "train.csv", tracker)
    for lattice, cause in [
        (ring(26e9, tmp_path / "train.csv", center=True), "no single bunch"),
        (
            ring(26e9, tmp_path / "b.csv", copies=925, spacing=5),
            "lasts 4621 buckets, but a turn only 4620;",
        ),
        (ring(26e9, tmp_path / "b.csv", centre=True), "centre"),
        (ring(26e9, center=True), "for a beam from a file"),
    ]:
        with pytest.raises(InputError, match=cause):
            Tracker(lattice).make_beam()


def test_windows_find_the_copies(tmp_path):
    saved(tmp_path / "b.csv")
    lattice = ring(26e9, tmp_path / "b.csv", center=True, copies=3, spacing=5)
    wall = {"type": "profile", "name": "wall", "harmonic": 4620, "bins": 8, "from": 0, "to": 4.9e-9}
    lattice["elements"] = [wall, {"type": "moments", "profile": "wall"}, *lattice["elements"]]
    tracker = Tracker(lattice)
    tracker.track(tracker.make_beam(), 1)
    centers = tracker.records("moments")["mean_dt"][0] * 4620 / tracker.reference.period
    np.testing.assert_allclose(centers, [0.5, 5.5, 10.5], atol=1e-3)


def test_centring_warns_of_an_energy_that_misses_the_bucket(tmp_path):
    saved(tmp_path / "b.csv")
    received(25.99e9, tmp_path / "b.csv", reference="convert", center=True)
    received(25e9, tmp_path / "b.csv", reference="keep", center=True)
    with pytest.warns(KickdriftWarning, match=r"center: it removes an energy error of 1\.00.e\+09"):
        received(25e9, tmp_path / "b.csv", reference="convert", center=True)


def test_the_command_saves_the_reference_and_runs_until_a_time(tmp_path):
    lattice = sps(KICK, DRIFT, particles=50)
    (tmp_path / "ring.json").write_text(json.dumps(lattice, default=list))
    tracker = Tracker(lattice)
    tracker.track(tracker.make_beam(), until=1e-3)
    turns = tracker.position.turn
    assert tracker.reference_at((turns - 1, 0)).time < 1e-3 <= tracker.reference.time
    assert tracker.turn_at(tracker.reference_at((7, 0)).time) == 7
    said = command("run", "ring.json", "--until", "1e-3", "--save-beam", "b.csv", cwd=tmp_path)
    assert f"for {turns} turns" in said
    assert (tmp_path / "b.csv").read_text().count("\n") == 51  # nothing but the table
    with pytest.warns(
        KickdriftWarning, match=re.escape(f"at {tracker.reference.momentum:.10g} eV")
    ):
        received(26e9, tmp_path / "b.csv")
    options = ["--beam", "b.csv", "--set", "transfer.copies=2", "--set", "transfer.reference=keep"]
    assert "100 from" in command("check", "ring.json", *options, cwd=tmp_path)


def test_a_smooth_program_is_the_monotone_cubic():
    at, value = [10, 20, 50, 60, 80, 95], [2e6, 2.5e6, 3e6, 5e6, 5e6, 3e6]
    tracker = Tracker(sps(KICK | {"voltage": {"turn": at, "value": value, "smooth": True}}, DRIFT))
    turns = np.arange(100)
    found = [tracker._native.get_number("cavity.voltage", turn) for turn in turns]
    slopes = np.r_[0, PchipInterpolator(at, value)(at[1:-1], 1), 0]
    expected = CubicHermiteSpline(at, value, slopes)(turns.clip(10, 95))
    np.testing.assert_allclose(found, expected, rtol=1e-13)
