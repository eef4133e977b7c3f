"""What a notebook leans on: constructors, reprs, copies, files and the bar."""

import copy
import inspect
import json
import pickle
import pydoc

import numpy as np
import pytest

import kickdrift
from installed import command
from kickdrift import Beam, InputError, KickdriftWarning, Tracker, elements
from rings import DRIFT, EXACT_DRIFT, KICK, RESONATOR, WAKE, assert_same, sps, start, tracked
from test_match import ring, tunes

MOMENTS = {"type": "moments"}
CUT = {"type": "cut", "max_dE": 3e7}
LONG_WAKE = [WAKE[0], WAKE[1] | {"sources": [RESONATOR | {"quality_factor": 1e5}]}]


def damp(beam, reference):
    beam.dE *= 0.999


def test_constructors_make_plain_json():
    source = elements.resonator(shunt_impedance=np.float32(1e5), frequency=6e8, quality_factor=10)
    made = [
        elements.profile(bins=np.int64(128), from_=0, to=5e-9, weights=None),
        elements.impedance(profile="profile", sources=(source,)),
    ]
    assert json.loads(json.dumps(made)) == made == WAKE
    assert elements.profile(bins=128, **{"from": 0}, to=5e-9) == made[0]
    with pytest.raises(TypeError, match='did you mean "voltage"'):
        elements.rf_kick(harmonic=1, voltag=1)
    with pytest.raises(TypeError, match="needs harmonic"):
        elements.rf_kick(voltage=1)
    with pytest.raises(InputError, match="rf_kick: voltage: nan"):
        elements.rf_kick(harmonic=1, voltage=np.nan)
    with pytest.raises(AttributeError, match='did you mean "rf_kick"'):
        elements.rfkick  # noqa: B018


def test_each_plugin_has_a_constructor_with_help():
    types = [line.split()[0] for line in command("elements").splitlines() if line[0] == " "]
    assert {*dir(elements)} == {*types, "in_path"}
    keys = inspect.signature(elements.rf_kick).parameters
    assert (keys["harmonic"].default, keys["phase"].default) == (inspect.Parameter.empty, 0)
    assert "shift_x" in keys
    assert "voltage (number or program, required)" in pydoc.render_doc(elements)


def test_get():
    voltage = {"turn": [0, 10], "value": [2e6, 3e6]}
    lattice = sps(*WAKE, KICK | {"voltage": "2 * half"}, DRIFT) | {"variables": {"half": voltage}}
    tracker, beam = start(lattice)
    tracker.track(beam, 5)
    expected = {
        "cavity.voltage": "2 * half",
        "rf_kick.phase": 0,
        "elements[3].solver": "linear",
        "variables.half": voltage,
        "variables.half.value[1]": 3e6,
        "impedance.sources[0].frequency": 6e8,
        "beam.distribution.seed": 1,
        "beam.distribution.sigma_dE": None,
        "turns": 100,
        "profile": WAKE[0],
    }
    assert {key: tracker.get(key) for key in expected} == expected
    assert tracker.get("cavity.voltage", evaluate=True) == 5e6
    for key, value in {"cavity.voltage": 1e6 / 3, "cavity.phase": 0.1, "beam.intensity": 3}.items():
        tracker.set(key, value)
        assert tracker.get(key) == tracker.get(key, evaluate=True) == value
    with pytest.raises(InputError, match=r'get cavity\.voltag: .*did you mean "voltage"'):
        tracker.get("cavity.voltag")
    with pytest.raises(InputError, match=r'get cavty\.voltage: .*did you mean "cavity"'):
        tracker.get("cavty.voltage")


def test_get_of_copies_and_random_errors():
    tracker = Tracker(ring())
    tracker.set("qf_2.normal[1]", 0.31)
    assert [tracker.get(f"qf_{n}.normal[1]") for n in (1, 2, 3)] == ["kf", 0.31, "kf"]
    assert tracker.get("q?.normal[7]") == tracker.get("qd.shift_x") == 0
    with pytest.raises(InputError, match="differs between qf and qf_2"):
        tracker.get("qf.normal[1]")
    tracker.set("variables.seed:", 3)
    tracker.set("qd.normal[0]", "1e-4 * gauss(seed)")
    keys = [f"qd_{n}.normal[0]" for n in range(1, 7)]
    drawn = {key: tracker.get(key, evaluate=True) for key in keys}
    np.testing.assert_array_equal(
        kickdrift.optics(tracker, fixed=drawn)["x"], tracker.optics()["x"]
    )


def test_the_optics_of_a_tracker_are_those_of_its_turn():
    tracker = Tracker(ring(kf={"turn": [0, 10], "value": [0.3, 0.32]}))
    tracker.set("variables.kd", -0.28)
    tracker.track(Beam(**{name: np.zeros(1) for name in tracker.columns}), 5)
    found = tracker.optics()
    np.testing.assert_allclose([found["tune_x"], found["tune_y"]], tunes(0.31, -0.28), rtol=1e-9)
    assert found.to_pandas().loc["qd", "s"] == 4
    assert "tune_x" in repr(found)


@pytest.mark.parametrize("clone", [copy.copy, lambda thing: pickle.loads(pickle.dumps(thing))])
@pytest.mark.parametrize("stop", [None, (0, 0), (7, "cavity")])
def test_a_copy_of_a_tracker_goes_on_to_the_same_bits(clone, stop):
    lattice = sps(MOMENTS, *LONG_WAKE, KICK, damp, DRIFT, particles=200)
    tracker, beam = start(lattice)
    tracker = tracker if stop else Tracker(lattice)
    tracker.set_weight(1e8)
    if stop and stop[0]:
        tracker.track(beam, stop=stop)
    tracker.set("cavity.voltage", 2.2e6)
    other, other_beam = clone(tracker), beam.copy()
    tracker.track(beam, 5)
    other.track(other_beam, 5)
    assert_same(other_beam, beam)
    np.testing.assert_equal(other.records(), tracker.records())


def test_a_copy_needs_no_bucket_and_finds_its_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "phase.csv").write_text("turn,value\n0,0\n10,0.1\n")
    tracker, beam = start(sps(*LONG_WAKE, KICK | {"phase": {"file": "phase.csv"}}, DRIFT))
    tracker.set("cavity.voltage", 0)
    assert copy.copy(tracker).get("cavity.voltage") == 0
    tracker.track(beam, 3)
    monkeypatch.chdir("/")
    other, other_beam = copy.deepcopy((tracker, beam))
    tracker.track(beam, 5)
    other.track(other_beam, 5)
    assert_same(other_beam, beam)


def test_a_checkpoint_with_its_beam(tmp_path):
    lattice = sps(*LONG_WAKE, KICK, DRIFT, CUT, particles=200)
    tracker, beam = start(lattice)
    Tracker(lattice).save(tmp_path / "state", beam)
    beam = tracker.restore(tmp_path / "state")
    tracker.track(beam, 30)
    tracker.save(tmp_path / "state", beam)
    assert [file.name for file in tmp_path.iterdir()] == ["state"]
    for going_on in (Tracker(lattice), tracker):
        beam = going_on.restore(tmp_path / "state")
        going_on.track(beam)
        assert beam.to_pandas().equals(tracked(lattice).to_pandas())


def test_a_part_of_a_beam_keeps_its_random_numbers():
    radiation = elements.synchrotron_radiation(bending_radius=0.01)
    lattice = sps(KICK, radiation, DRIFT, particles=40)
    tracker, beam = start(lattice)
    upper = beam.dE > 0
    part = beam[upper][::2]
    tracker.track(part, 9)
    tracker.track(beam, 9, start=(0, 0))
    assert_same(part, beam[np.flatnonzero(upper)[::2]])
    assert part.to_pandas().index.tolist() == np.flatnonzero(upper)[::2].tolist()
    with pytest.raises(TypeError, match="choose particles by a mask"):
        beam[3]


def test_a_beam_saves_itself_as_the_library_does(tmp_path):
    tracker, beam = start(sps(KICK, DRIFT, CUT, particles=200))
    tracker.track(beam, 60)
    assert 0 < len(beam[beam.alive()]) == (beam.to_pandas()["lost_turn"] == -1).sum() < 200
    (tmp_path / "own.csv").write_text("my notes")
    beam.save(tmp_path / "own.csv")
    beam.save(tmp_path / "own.csv")
    assert [file.read_text() for file in tmp_path.glob("own.csv?*")] == ["my notes"]
    beam.save(tmp_path / "library.csv", tracker)
    assert (tmp_path / "own.csv").read_text() == (tmp_path / "library.csv").read_text()
    with pytest.raises(InputError, match=r"beam\.save\(file, tracker\)"):
        beam.save(tmp_path / "beam.h5")


def test_a_run_file_reads_back(tmp_path):
    profile = WAKE[0] | {"record_every": 20}
    tracker, beam = start(sps(MOMENTS, profile, KICK, DRIFT, CUT, particles=200))
    with tracker.record_to(tmp_path / "run.h5", beam):
        tracker.track(beam)
    run = kickdrift.read_run(tmp_path / "run.h5")
    for monitor in tracker.monitors:
        for field, values in tracker.records(monitor).items():
            np.testing.assert_array_equal(run[monitor][field], values)
    assert run["profile/counts"].dims == ("turn", "index")
    assert (run["moments/sigma_dt"].attrs["units"], run.attrs["ending"]) == ("s", "finished")
    assert run["losses/cut/lost"].sum() == tracker.count_losses() > 0
    kickdrift.scan(sps(KICK, DRIFT), {"turns": [1, 2]}, output=tmp_path / "scan.h5")
    with pytest.raises(InputError, match="read it with read_scan"):
        kickdrift.read_run(tmp_path / "scan.h5")


def test_records_in_a_loop_copy_no_old_rows():
    tracker, beam = start(sps(MOMENTS, KICK, DRIFT, particles=10))
    seen = []
    for _ in range(100):
        tracker.track(beam, 1)
        seen.append(tracker.records()["mean_dE"])
    assert len({each.ctypes.data for each in seen}) <= 8
    assert all((each == seen[-1][: turn + 1]).all() for turn, each in enumerate(seen))
    with pytest.raises(ValueError, match="read-only"):
        seen[-1][0] = 0
    tracker.make_beam()
    assert len(tracker.records()["turn"]) == 0


def test_a_call_that_tracks_nothing_says_so():
    tracker, beam = start(sps(KICK, EXACT_DRIFT, particles=4))
    tracker.track(beam)
    tracker.track(beam, 0)
    with pytest.warns(KickdriftWarning, match="already at turn 100"):
        tracker.track(beam)
    beam.state[:] = 0
    for nobody in (beam, beam[[]]):
        with pytest.warns(KickdriftWarning, match="no living particle"):
            tracker.track(nobody, 1)
    ensemble = kickdrift.Ensemble(sps(KICK, DRIFT, particles=4), {"cavity.voltage": [2e6, 3e6]})
    ensemble.track()
    with pytest.warns(KickdriftWarning, match="have done 100 turns"):
        ensemble.track()


def test_the_bar(capsys):
    tracker, beam = start(sps(KICK, DRIFT, particles=4))
    tracker.track(beam, 30, progress=False)
    assert not capsys.readouterr().err
    assert tracker.track(beam, progress=True)
    assert "70/70" in capsys.readouterr().err
    kickdrift.scan(sps(KICK, DRIFT, particles=4), {"turns": [1, 2]}, progress=True)
    assert "100%" in capsys.readouterr().err


def test_reprs_say_what_is_there_and_keep_text_as_text():
    tracker, beam = start(sps(KICK | {"name": "<b>&"}, EXACT_DRIFT, particles=4))
    tracker.track(beam, 3, progress=lambda _: "middle of a call" in repr(tracker))
    assert "turn 3 of 100, before <b>&" in repr(tracker)
    assert "&lt;b&gt;&amp;, drift" in tracker._repr_html_()
    beam.state[0] = 0
    assert "4 particles, 3 of them alive" in repr(beam)
    assert f"{beam.dE[1:].std():.7g}" in beam._repr_html_()
    assert "shape (3,)" in repr(Beam(dt=np.zeros(2), dE=np.zeros(3)))
    ensemble = kickdrift.Ensemble(sps(KICK, DRIFT), {"cavity.voltage": np.arange(20, 40) * 1e5})
    assert "20 members" in repr(ensemble) and "and 13 more" in repr(ensemble)
