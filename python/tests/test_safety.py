"""Checkpoints from Python, and files that others have opened or that have odd names in them."""

import json

import h5py
import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import kickdrift
from installed import command
from kickdrift import Beam, InputError, Tracker
from rings import DRIFT, EXACT_DRIFT, KICK, RESONATOR, WAKE, assert_same, sps, start, tracked

matplotlib.use("agg")
RINGING = [WAKE[0], WAKE[1] | {"sources": [RESONATOR | {"quality_factor": 1e5}]}]


def write(lattice, folder):
    (folder / "ring.json").write_text(json.dumps(lattice, default=list))


@pytest.mark.parametrize("used", [False, True])
def test_the_elements_memory_is_saved(tmp_path, used):
    lattice = sps(*RINGING, KICK, DRIFT)
    first, beam = start(lattice)
    first.track(beam, stop=(40, "cavity"))
    first.save(tmp_path / "saved")
    second = Tracker(lattice)
    if used:
        second.track(Beam(dt=beam.dt[:7].copy(), dE=beam.dE[:7].copy()), 3)
    assert second.restore(tmp_path / "saved") is None
    assert second.position == first.position
    second.track(beam)
    assert_same(beam, tracked(lattice))


def test_a_refused_checkpoint_leaves_the_tracker_as_it_was(tmp_path):
    lattice = sps(*RINGING, KICK, DRIFT)
    tracker, beam = start(lattice)
    tracker.track(beam, 40)
    with pytest.raises(InputError, match="cannot read it"):
        tracker.restore(tmp_path / "gone")
    tracker.track(beam)
    assert_same(beam, tracked(lattice))


@pytest.mark.parametrize("mode", ["r", "r+", "a"])
def test_a_checkpoint_that_h5py_opened_goes_on(tmp_path, mode):
    lattice = sps({"type": "moments"}, *RINGING, KICK, EXACT_DRIFT)
    write(lattice, tmp_path)
    command("run", "ring.json", "--turns", "40", "--checkpoint", "saved", cwd=tmp_path)
    with h5py.File(tmp_path / "saved", mode) as file:
        assert len(file["monitors/moments/turn"]) == 40
    tracker = Tracker(lattice)
    beam = tracker.restore(tmp_path / "saved")
    tracker.track(beam)
    assert_same(beam, tracked(lattice))


def test_the_last_turn_is_recorded_as_in_a_run_file(tmp_path):
    lattice = sps({"type": "moments", "every": 30}, KICK, DRIFT)
    write(lattice, tmp_path)
    command("run", "ring.json", "-o", "run.h5", cwd=tmp_path)
    tracker, beam = start(lattice)
    tracker.record_last_turn(100)
    tracker.track(beam)
    assert list(tracker.records()["turn"]) == [0, 30, 60, 90, 99]
    with h5py.File(tmp_path / "run.h5") as file:
        np.testing.assert_array_equal(
            tracker.records()["sigma_dE"], file["monitors/moments/sigma_dE"]
        )


@pytest.mark.parametrize("name", ["arc$start_$end", "_a$^$"])
def test_names_are_drawn_as_text(tmp_path, name):
    monitors = [{"type": "moments"}, {"type": "moments", "name": f"m{name}"}]
    write(sps(*monitors, {"type": "cut", "name": name, "max_dE": 2e7}, KICK, DRIFT), tmp_path)
    command("run", "ring.json", "-o", "run.h5", cwd=tmp_path)
    figure = kickdrift.plot(tmp_path / "run.h5", ["losses", f"m{name}.sigma_dt"])
    figure.canvas.draw()
    assert figure.axes[0].get_legend().get_texts()[0].get_text().startswith(name)
    assert name in figure.axes[1].get_title("left")
    pyplot.close(figure)
