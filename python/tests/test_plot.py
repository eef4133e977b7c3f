"""Run files with lists and losses, and the pictures of them."""

import json
import os
import re
import subprocess
import sys

import h5py
import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import kickdrift
from installed import ROOT
from kickdrift import InputError, Tracker
from rings import EXACT_DRIFT, KICK, RESONATOR, sps

matplotlib.use("agg")
TURNS = 300


def lattice(bunches=1):
    windows = {"harmonic": 4620} if bunches > 1 else {}
    wall = {"type": "profile", "name": "wall", "bins": 256, "from": 0, "to": 4.9e-9} | windows
    ring = sps(
        {"type": "snapshot", "every": 50, "particles": 1200},
        wall | {"record_every": 1},
        {"type": "moments"} | ({"profile": "wall"} if windows else {}),
        {"type": "impedance", "profile": "wall", "sources": [RESONATOR], "record_every": 20},
        KICK,
        EXACT_DRIFT,
        {"type": "cut", "name": "scraper", "max_dE": 3.5e7},
        particles=2400,
    )
    ring["beam"]["bunches"] = {"count": bunches, "spacing": 5}
    return ring | {"turns": TURNS}


def program(*arguments, status=0, **variables):
    call = [sys.executable, "-m", "kickdrift", *arguments]
    done = subprocess.run(call, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == status, done.stderr
    return done


def run_file(folder, ring, *options):
    (folder / "ring.json").write_text(json.dumps(ring, default=np.ndarray.tolist))
    program("run", folder / "ring.json", "--device", "cpu", "-o", folder / "run.h5", *options)
    return folder / "run.h5"


def tracked(ring):
    tracker = Tracker(ring, device="cpu")
    beam = tracker.make_beam()
    tracker.record_last_turn(int(ring["turns"]))
    tracker.track(beam)
    return tracker, beam


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return run_file(tmp_path_factory.mktemp("run"), lattice())


@pytest.fixture(scope="module")
def same_run():
    return tracked(lattice())


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def panel(source, name, **options):
    return kickdrift.plot(source, name, **options).axes[0]


def labels(axes):
    return axes.get_xlabel(), axes.get_ylabel()


def test_the_file_has_the_trackers_records_and_losses(file, same_run):
    tracker, beam = same_run
    with h5py.File(file) as run:
        types = {name: group.attrs["type"] for name, group in run["monitors"].items()}
        assert types["wall"] == "profile" and types.keys() == tracker.monitors.keys()
        assert run["monitors/wall/counts"].shape == (TURNS, 256)  # more than two chunks
        for name, units in tracker.monitors.items():
            for field, values in tracker.records(name).items():
                np.testing.assert_array_equal(run["monitors"][name][field], values)
            assert units == {field: run["monitors"][name][field].attrs["unit"] for field in units}
        turns, counts = np.unique(beam.losses()[0], return_counts=True)
        assert list(run["losses"]) == ["scraper"] and len(turns) > 10
        np.testing.assert_array_equal(run["losses/scraper/turn"], turns[1:])
        np.testing.assert_array_equal(run["losses/scraper/count"], counts[1:])
    np.testing.assert_array_equal(tracker.records("wall")["counts"][-1], tracker.profile("wall")[1])


def test_what_came_lost_is_no_loss_of_the_run(tmp_path):
    beam = tmp_path / "beam.csv"
    beam.write_text("dt,dE,lost_turn,lost_element\n0,9e7,0,1\n0,9e7,7,40\n0,9e7,-1,-1\n")
    ring = sps(KICK, {"type": "cut", "max_dE": 1e7}, EXACT_DRIFT)
    with h5py.File(run_file(tmp_path, ring, "--beam", beam)) as run:
        assert {name: list(group["count"]) for name, group in run["losses"].items()} == {"cut": [1]}


def test_phase_space(file, same_run):
    axes = panel(file, "phase_space", turn=110)
    assert labels(axes) == ("dt (ns)", "dE (MeV)") and "turn 100" in axes.get_title("left")
    records = same_run[0].records("snapshot")
    alive = np.isfinite(records["dt"][2])
    points = np.c_[1e9 * records["dt"][2], 1e-6 * records["dE"][2]][alive]
    np.testing.assert_allclose(np.sort(axes.collections[0].get_offsets(), 0), np.sort(points, 0))
    at, stable = same_run[0].reference_at((100, 0)), np.arcsin(1e5 / 2e6)
    shape = np.cos(stable) - (np.pi / 2 - stable) * np.sin(stable)
    height = np.sqrt(4e6 * at.beta**2 * at.energy * shape / (np.pi * 4620 * at.slip_factor))
    dt, dE = axes.lines[0].get_data()
    assert np.nanmax(dE) == -np.nanmin(dE) == pytest.approx(1e-6 * height, rel=1e-3)
    center = 1e9 * at.period / 4620 * (0.5 - stable / (2 * np.pi))
    assert dt[np.nanargmax(dE)] == pytest.approx(center, abs=0.02)


def test_the_other_panels(file, same_run):
    tracker, beam = same_run
    for source, options in (file, {}), (tracker, {"beam": beam}):
        places = kickdrift.plot(source, **options).axes
        axes = {place.get_title("left"): place for place in places}
        assert len(axes) == 9
        waterfall = axes["Profile"].collections[0]
        assert labels(axes["Profile"]) == ("dt (ns)", "turn")
        np.testing.assert_array_equal(waterfall.get_array()[::2], tracker.records("wall")["counts"])
        np.testing.assert_allclose(waterfall.get_coordinates()[-1, -1], [4.9, TURNS - 1])
        dt, voltage = axes["Induced voltage"].lines[-1].get_data()
        assert labels(axes["Induced voltage"]) == ("dt (ns)", "voltage (kV)")
        np.testing.assert_allclose(dt, 1e9 * tracker.induced_voltage()[0])
        np.testing.assert_allclose(1e3 * voltage, tracker.records("impedance")["voltage"][-1])
        assert labels(axes["Bunch length"]) == ("turn", "rms dt (ns)")
        lengths = axes["Bunch length"].lines[0].get_ydata()
        np.testing.assert_allclose(lengths, 1e9 * tracker.records()["sigma_dt"])
        lost = axes["Losses"].lines[0].get_ydata()[-1]
        assert lost == pytest.approx(100 * np.mean(beam.state <= 0))


def test_trains():
    tracker, _ = tracked(lattice(bunches=6))
    moments, counts = tracker.records(), tracker.records("wall")["counts"].reshape(TURNS, 6, -1)
    image = panel(tracker, "sigma_dE").collections[0].get_array()
    np.testing.assert_allclose(image, 1e-6 * moments["sigma_dE"].T)
    line = panel(tracker, "mean_dt", bunch=3).lines[0].get_ydata()
    np.testing.assert_allclose(line, 1e9 * moments["mean_dt"][:, 3])
    for bunch, expected in (None, counts.mean(axis=1)), (5, counts[:, 5]):
        image = panel(tracker, "profile", bunch=bunch).collections[0].get_array()
        np.testing.assert_allclose(image[::2], expected)
    overlaid = panel(tracker, "phase_space").collections[0].get_offsets()[:, 0]
    assert len(overlaid) == np.isfinite(tracker.records("snapshot")["dt"][-1]).sum() > 0
    assert overlaid.min() > 1 and overlaid.max() < 4
    fourth = panel(tracker, "phase_space", bunch=3).collections[0].get_offsets()[:, 0]
    assert 150 < len(fourth) <= 200 and fourth.mean() == pytest.approx(line[250], abs=0.1)
    with pytest.raises(InputError, match="no bunch 6; give 0 to 5"):
        kickdrift.plot(tracker, bunch=6)


def test_a_long_series_keeps_its_envelope():
    tracker, _ = tracked(sps({"type": "moments"}, KICK, EXACT_DRIFT, particles=1) | {"turns": 3e4})
    drawn, true = panel(tracker, "mean_dE").lines[0].get_ydata(), tracker.records()["mean_dE"]
    assert len(drawn) <= 8000
    np.testing.assert_allclose([drawn.min(), drawn.max()], [1e-6 * true.min(), 1e-6 * true.max()])


def test_a_beam_that_is_all_lost():
    ring = lattice()
    ring["elements"][-1]["max_dE"] = -1e9
    tracker, beam = tracked(ring | {"turns": 60})
    figure = kickdrift.plot(tracker, beam=beam)
    figure.canvas.draw()
    assert figure.axes[0].get_title("left") == "Phase space in turn 0"
    assert panel(tracker, "phase_space", turn=50).texts[0].get_text() == "no particle is alive"


@pytest.mark.parametrize("example", sorted(ROOT.glob("lattices/*.json")), ids=lambda at: at.stem)
def test_an_example_has_its_bucket_and_no_empty_place(example):
    ring = json.loads(example.read_text())
    ring["beam"]["particles"] = 720
    tracker, beam = tracked(ring | {"turns": 2})
    figure = kickdrift.plot(tracker, beam=beam)
    assert all(axes.has_data() and not axes.texts for axes in figure.axes)
    places = [axes.get_subplotspec() for axes in figure.axes]
    cells = [(row, column) for at in places for row in at.rowspan for column in at.colspan]
    assert cells == list(np.ndindex(places[0].get_gridspec().get_geometry()))
    if "x" not in ring["beam"]["distribution"]:
        dt, dE = figure.axes[0].collections[0].get_offsets().T
        at, edge = figure.axes[0].lines[0].get_data()
        half = len(at) // 2
        assert np.all(np.interp(dt, at[half + 1 :], edge[half + 1 :]) < dE)
        assert np.all(dE < np.interp(dt, at[:half], edge[:half]))
    gallery = (ROOT / "docs" / "gallery.md").read_text()
    options = re.search(rf"/{example.name} -o run.h5\nkickdrift plot run.h5 (.*)", gallery)[1]
    kickdrift.plot(tracker, re.findall(r"--panel (\S+)", options))
    assert (ROOT / "docs" / "gallery" / f"{example.stem}.png").stat().st_size < 60_000


def test_magnets_need_no_compaction_for_a_snapshot_but_for_its_bucket():
    ring = json.loads((ROOT / "lattices" / "fodo_ring.json").read_text()) | {"turns": 1}
    ring["beam"]["particles"] = 100
    tracker, beam = tracked(ring)
    np.testing.assert_array_equal(tracker.records("snapshot")["dt"][0, :100], beam.dt)
    assert panel(tracker, "phase_space").collections and not panel(tracker, "phase_space").lines
    ring["ring"]["momentum_compaction"] = [kickdrift.optics(ring)["momentum_compaction"]]
    tracker, _ = tracked(ring)
    at = tracker.reference
    wanted = at.beta * np.sqrt(2 * 40e3 * at.energy / (np.pi * 4 * abs(at.slip_factor)))
    assert tracker.records("snapshot")["separatrix_height"].max() == pytest.approx(wanted, 0.01)


def test_head_tail_traces_add_up_to_the_centroid():
    ring = json.loads((ROOT / "lattices" / "sps_head_tail.json").read_text())
    ring["beam"]["particles"] = 720
    ring["beam"]["distribution"]["x"]["emittance"] = 0
    tracker, _ = tracked(ring | {"turns": 21})
    axes = {each.get_title("left"): each for each in kickdrift.plot(tracker).axes}
    assert not any("Horizontal" in title or "in x" in title for title in axes)
    traces = axes["Head-tail signal in y, turns 0 to 20"]
    assert labels(traces) == ("dt (ns)", "mean y, weighted by charge (µm)")
    counts = tracker.records("slices")["counts"]
    means = np.sum([line.get_ydata() for line in traces.lines], 1) * counts.max(1) / counts.sum(1)
    np.testing.assert_allclose(1e-6 * means, tracker.records("position_monitor")["mean_y"][::10])


def test_own_axes(file):
    figure, (left, right) = pyplot.subplots(1, 2)
    assert kickdrift.plot(file, "moments.emittance", axes=right) is figure
    assert labels(right) == ("turn", "rms emittance (eV s)") and not left.lines
    with pytest.raises(InputError, match="one set of axes takes one panel"):
        kickdrift.plot(file, "moments", axes=left)
    with pytest.raises(InputError, match='no data for a panel "tune"; there are: phase_space'):
        kickdrift.plot(file, "tune")
    assert len(pyplot.get_fignums()) == 1


def test_the_command(tmp_path):
    file = run_file(tmp_path, sps({"type": "moments"}, KICK, EXACT_DRIFT))
    done = program("plot", file)
    assert done.stdout == f"{tmp_path / 'run.png'}\n"
    assert '"snapshot"' in done.stderr and '"moments"' not in done.stderr
    assert pyplot.imread(tmp_path / "run.png").std() > 0.05
    program("plot", file, "--panel", "sigma_dt", "-o", tmp_path / "one.pdf")
    assert (tmp_path / "one.pdf").read_bytes().startswith(b"%PDF")


def test_the_command_refuses(file, tmp_path):
    picture = tmp_path / "old.png"
    picture.write_text("old")
    h5py.File(tmp_path / "empty.h5", "w").close()
    for arguments, message in [
        ([], "give one run file"),
        (["gone.h5"], "gone.h5: no such file"),
        ([file, "--turn", "1.5"], "give a whole number"),
        ([file, "-o", tmp_path / "a.csv"], "name a .png"),
        ([file, "-o", tmp_path / "gone" / "a.png"], "cannot write it"),
        ([file.with_name("ring.json"), "-o", picture], "cannot read it as a run file"),
        ([tmp_path / "empty.h5", "-o", picture], "not a run file"),
    ]:
        assert message in program("plot", *arguments, status=2).stderr
    call = "plot", file, "-o", picture
    assert "does not start" in program(*call, status=1, KICKDRIFT_PYTHON="/gone/python").stderr
    (tmp_path / "bare").write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    (tmp_path / "bare").chmod(0o755)
    done = program(*call, status=1, KICKDRIFT_PYTHON=str(tmp_path / "bare"))
    assert "pip install matplotlib h5py" in done.stderr
    assert picture.read_text() == "old" and len(list(tmp_path.iterdir())) == 3
