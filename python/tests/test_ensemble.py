"""Ensembles and scans: each member is a run of its own, and the results are labelled."""

import itertools
import json
import pickle
import signal
import threading
from contextlib import nullcontext

import numpy as np
import pandas
import pytest
import xarray
from matplotlib.figure import Figure

import kickdrift
from installed import command
from kickdrift import Ensemble, InputError, RunError, Tracker, read_scan, scan
from rings import DRIFT, KICK, WAKE, assert_same, sps

CPU = {"device": "cpu", "threads": 1}
VOLTAGES = {"cavity.voltage": [2e6, 3e6, 4e6]}
CUT = {"type": "cut", "name": "scraper", "max_dE": 3e7}


def ring(particles=300):
    wall = WAKE[0] | {"record_every": 20}
    lattice = sps({"type": "moments", "every": 7}, wall, WAKE[1], KICK, DRIFT, CUT)
    return lattice | {"beam": lattice["beam"] | {"particles": particles}, "turns": 30}


def own_run(settings, **options):
    tracker = Tracker(ring(), **CPU, **options)
    for key, value in settings.items():
        tracker.set(key, value)
    beam = tracker.make_beam()
    tracker.record_last_turn(settings.get("turns", 30))
    tracker.track(beam)
    return tracker, beam


def assert_is_own_run(member, settings):
    tracker, beam = own_run(settings)
    for monitor in tracker.monitors:
        records = tracker.records(monitor)
        found = member[monitor].to_dataset()
        assert found.drop_sel(turn=records["turn"]).count().to_array().sum() == 0
        for field, values in records.items():
            padded = found.sel(turn=records["turn"])[field].values
            np.testing.assert_array_equal(padded[*map(slice, values.shape)], values)
    turns, counts = np.unique(beam.losses()[0], return_counts=True)
    assert member["summary/alive"] == counts[turns < 0].sum()
    lost = member["losses/scraper/lost"]
    np.testing.assert_array_equal(lost.sel(turn=turns[turns >= 0]), counts[turns >= 0])
    assert lost.sum() == member["summary/lost"]


def test_each_member_of_a_grid_is_its_own_run(tmp_path):
    program = {"turn": np.arange(2) * 20, "value": [2e6, np.float32(3e6)]}
    grid = {
        "beam.intensity": np.array([1e10, 2e11 / 3]),
        "cavity.voltage": [np.float64(2e6), program],
        "drift.solver": ("linear", "exact"),
    }
    results = scan(ring(), grid | {"beam.offset_dE": np.int64(10**6)}, output=tmp_path / "a.h5")
    assert results["moments/sigma_dt"].dims == (*grid, "turn")
    assert results["moments/sigma_dt"].attrs["units"] == results["summary/mean_dt"].units == "s"
    assert [*results["drift.solver"].values] == ["linear", "exact"]
    for place in itertools.product(range(2), repeat=3):
        settings = {key: grid[key][index] for key, index in zip(grid, place, strict=True)}
        member = results.isel(dict(zip(grid, place, strict=True)))
        assert_is_own_run(member, settings | {"beam.offset_dE": 1e6})
    xarray.testing.assert_identical(read_scan(tmp_path / "a.h5"), results)


def test_members_of_other_shapes_and_lengths_share_one_table(tmp_path):
    rows = [
        {"turns": 30, "moments.every": 7, "profile.bins": 128, "beam.offset_dE": 0},
        {"turns": 12, "moments.every": 5, "profile.bins": 160, "beam.offset_dE": 1e6},
        {"turns": 30, "moments.every": 3, "profile.bins": 128, "beam.offset_dE": 1.2e8},
    ]
    results = scan(ring(), iter(rows), wave=2, **CPU)
    assert results["summary/alive"].dims == ("member",)
    assert results["summary/alive"][2] == 0
    for member, row in enumerate(rows):
        assert_is_own_run(results.sel(member=member), row)
    table = results["summary"].to_dataset().to_dataframe()
    pandas.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "ring.json").write_text(json.dumps(ring(), default=np.ndarray.tolist))
    command(
        "scan", "ring.json", "--members", "rows.csv", "--device=cpu", "-o", "a.h5", cwd=tmp_path
    )
    xarray.testing.assert_identical(read_scan(tmp_path / "a.h5"), results)
    for same in (table, tmp_path / "rows.csv"):
        xarray.testing.assert_identical(scan(ring(), same, **CPU), results)


def test_keys_may_vary_together_in_a_grid():
    together = {("beam.intensity", "beam.offset_dE"): [(1e10, 0), (2e10, 1e6)]}
    results = scan(ring(), VOLTAGES | together, turns=3, **CPU)
    assert results["summary/alive"].sizes == {"cavity.voltage": 3, "row": 2}
    assert [*results["beam.offset_dE"]] == [0, 1e6]
    assert results["moments/turn"].values.tolist() == [0, 2]


@pytest.mark.filterwarnings("ignore:.*too coarse")
@pytest.mark.parametrize("precision", ["double", "single"])
def test_an_ensemble_is_steered_like_a_tracker(precision, tmp_path):
    ensemble = Ensemble(ring(), VOLTAGES, precision=precision, wave=2, **CPU)
    ensemble.track(10)
    ensemble.set("cavity.phase", 0.1)
    ensemble.set("cavity.voltage", np.float64(5e6), member=1)
    ensemble.save(tmp_path / "saved")
    early = ensemble.records(forget=True)
    ensemble.track()
    resumed = Ensemble(ring(), VOLTAGES, precision=precision, **CPU)
    resumed.set("cavity.phase", 0.1)
    resumed.set("cavity.voltage", 5e6, member=1)
    resumed.restore(tmp_path / "saved")
    resumed.track(to_turn=30)
    xarray.testing.assert_identical(resumed.records(), ensemble.records())
    xarray.testing.assert_identical(resumed.summary(), ensemble.summary())

    tracker = Tracker(ring(), precision=precision, **CPU)
    tracker.set("cavity.voltage", 3e6)
    tracker.track(beam := tracker.make_beam(), 10)
    tracker.set("cavity.phase", 0.1)
    tracker.set("cavity.voltage", 5e6)
    tracker.record_last_turn(30)
    tracker.track(beam)
    assert_same(resumed.beam(1), beam)
    np.testing.assert_array_equal(ensemble.beam(1).state, beam.state)
    assert ensemble.beam(1).dt.dtype == beam.dt.dtype
    joined = np.r_[early["sigma_dt"][1], ensemble.records()["sigma_dt"][1]]
    np.testing.assert_array_equal(joined, tracker.records()["sigma_dt"])
    assert (len(ensemble), ensemble.monitors) == (3, tracker.monitors)


def test_labels_follow_a_varied_key_that_is_set():
    volts, phase = "cavity.voltage", "cavity.phase"
    ensemble = Ensemble(ring(), {volts: [2e6, 3e6], phase: [0, 0.1]}, **CPU)
    ensemble.track(2)
    ensemble.set(f"{volts}*", 2)
    assert ensemble.summary()[volts].values.tolist() == [4e6, 6e6]
    ensemble.set(phase, 0.2, member=1)
    ensemble.track(2)
    records = ensemble.records()
    assert records["sigma_dt"].dims == ("member", "turn")
    assert records[volts].values.tolist() == [4e6, 4e6, 6e6, 6e6]
    assert records[phase].values.tolist() == [0, 0.2, 0, 0.1]
    for steered in (ensemble, Tracker(ring(), **CPU)):
        with pytest.raises(InputError, match=r"^cavity\.voltage: nan is not"):
            steered.set(volts, np.nan)


@pytest.mark.parametrize(
    ("varied", "key", "labels"),
    [
        ("cavity.voltage", "rf_kick.voltage", [5e6, 5e6]),
        ("cavity.voltage", "elements[0].voltage+", [7e6, 8e6]),
        ("cavity.voltage", "cav*.voltage", [5e6, 5e6]),
        ("c?vity.voltage", "cavity.voltage", [5e6, 5e6]),
        ("cavity.voltage", "cavity.phase", [2e6, 3e6]),
    ],
)
def test_labels_follow_a_key_under_any_of_its_names(varied, key, labels):
    ensemble = Ensemble(sps(KICK, DRIFT, particles=10), {varied: [2e6, 3e6]}, **CPU)
    ensemble.set(key, 5e6)
    assert ensemble.summary()[varied].values.tolist() == labels


def test_labels_say_no_more_than_holds():
    pair = sps({"repeat": 2, "elements": [KICK]}, DRIFT, particles=10)
    ensemble = Ensemble(pair, {"cavity.voltage": [2e6, 3e6]}, **CPU)
    ensemble.set("cavity_2.voltage", 1e6, member=1)
    np.testing.assert_array_equal(ensemble.summary()["cavity.voltage"], [2e6, np.nan])
    ensemble = Ensemble(ring(), {"beam.intensity": [3e10, 1e10]}, **CPU)
    with pytest.raises(InputError, match="member 1"):
        ensemble.set("beam.intensity+", -2e10)
    assert ensemble.summary()["beam.intensity"].values.tolist() == [1e10, 1e10]


def test_a_file_never_has_wrong_labels(tmp_path):
    ensemble = Ensemble(ring(), VOLTAGES, **CPU)
    with ensemble.record_to(tmp_path / "scan.h5"):
        ensemble.set("cavity.phase", 0.1)
        with pytest.raises(InputError, match="leave the block"):
            ensemble.set("rf_kick.voltage", 5e6)
        ensemble.track()
    xarray.testing.assert_identical(read_scan(tmp_path / "scan.h5"), ensemble.results())
    assert_same(ensemble.beam(0), own_run({"cavity.voltage": 2e6, "cavity.phase": 0.1})[1])
    ensemble.set("cavity.voltage*", 2)
    with pytest.raises(RunError, match="old values"), ensemble.record_to(tmp_path / "late.h5"):
        pass
    assert [file.name for file in tmp_path.iterdir()] == ["scan.h5"]


@pytest.mark.parametrize("while_open", [False, True])
@pytest.mark.parametrize(
    ("varied", "key", "is_refused"),
    [
        ("cavity.voltage", "cavity.voltage", True),
        ("cavity.voltage+", "cav*.voltage*", True),
        ("cavity.voltage", "cavity_2.voltage", True),
        ("cavity_2.voltage", "cavity.voltage+", True),
        ("cavity_2.voltage", "cavity_1.voltage", False),
        ("cavity.voltage", "cavity.phase", False),
    ],
)
def test_the_library_guards_the_labels_by_itself(tmp_path, varied, key, is_refused, while_open):
    """The native calls are those of a host in C."""
    pair = sps({"repeat": 2, "elements": [KICK]}, DRIFT, particles=10) | {"turns": 2}
    ensemble = Ensemble(pair, {varied: [2e6, 3e6]}, **CPU)
    with pytest.raises(RunError, match="old values") if is_refused else nullcontext():
        if not while_open:
            ensemble._native.set(1, key.encode(), b"1.5")
        with ensemble.record_to(tmp_path / "scan.h5"):
            assert while_open or not is_refused
            ensemble._native.set(1, key.encode(), b"1.5")
    assert [file.name for file in tmp_path.iterdir()] == ["scan.h5"] * (not is_refused)


def interrupt(_):
    signal.raise_signal(signal.SIGINT)


def test_a_call_that_was_stopped_goes_on_to_the_same_bits(tmp_path):
    whole, stopped = (Ensemble(ring(), VOLTAGES, **CPU) for _ in range(2))
    shares = []
    assert whole.track(progress=shares.append)
    assert shares == sorted(shares) and 0 <= shares[0] <= shares[-1] <= 1
    stopped.track(3)
    assert stopped.results().ending == "stopped"
    with pytest.raises(KeyboardInterrupt), stopped.record_to(tmp_path / "a.h5"):
        stopped.track(progress=interrupt)
    assert read_scan(tmp_path / "a.h5").ending == "stopped"
    stopped.track()
    xarray.testing.assert_identical(stopped.results(), whole.results())


def test_other_threads_run_meanwhile_but_cannot_use_it():
    ensemble = Ensemble(sps(KICK, DRIFT), VOLTAGES, **CPU)
    begun, seen = threading.Event(), threading.Event()
    progress = lambda _: (begun.set(), not seen.is_set())[1]  # noqa: E731
    thread = threading.Thread(target=lambda: ensemble.track(10**8, progress=progress))
    thread.start()
    begun.wait()
    try:
        with pytest.raises(RunError, match="middle of a call"):
            ensemble.summary()
    finally:
        seen.set()
        thread.join()
    assert ensemble.turns_done.min() < 10**8


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({}, "no key is varied"),
        ({"cavity.voltage": 2e6}, "no key is varied"),
        ([], "no members"),
        ({"cavity.voltage": []}, "no members"),
        ({"cavity.voltage": range(10**9)}, "limit"),
        ({"cavity.voltage": range(10**30)}, "limit"),
        ({"cavity.voltage": itertools.count()}, "limit"),
        ({key: np.ones(1000) for key in ("a.a", "a.b", "a.c")}, "1,000,000,000 members"),
        ({"cavity.voltag": [1, 2]}, "voltage"),
        ({"cavity.voltage": [1e6, np.nan]}, "cavity.voltage: nan"),
        ({"cavity.voltage": "1e6:2e6:3"}, "linspace"),
        ({"cavity.voltage": {1e6, 2e6}}, "no order"),
        ({"beam.particles": [100, -1]}, r"member 1 \(beam.particles=-1"),
        ({3: [1, 2]}, "no key"),
        ([{"turns": 1}, {"turns": 1, "cavity.phase": 1}], "members 0 and 1 differ in.*phase"),
        ([1, 2], "no dict"),
        ({"turns": [10**15]}, "memory|turns"),
        ("nowhere.csv", "nowhere.csv"),
    ],
)
def test_absurd_members_are_refused(members, words):
    with pytest.raises(InputError, match=words):
        scan(ring(), members)


def test_other_misuse_is_refused(tmp_path):
    ensemble = Ensemble(ring(), VOLTAGES, **CPU)
    tracker, beam = own_run({})
    with tracker.record_to(tmp_path / "run.h5", beam):
        pass
    for call, words in [
        (lambda: ensemble.beam(3), "no member 3"),
        (lambda: ensemble.set("cavity.phase", 0, member=-1), "no member -1"),
        (lambda: ensemble.records("wall"), "no monitor"),
        (lambda: ensemble.track(1.5), "whole number"),
        (lambda: scan(ring(), {"turns": [1, 2]}, turns=3), "both varied and fixed"),
        (lambda: scan(sps(lambda *_: None, DRIFT), VOLTAGES), "Python function"),
        (lambda: read_scan(tmp_path / "run.h5"), "not a scan file"),
        (lambda: read_scan(__file__), "cannot read it"),
    ]:
        with pytest.raises(InputError, match=words):
            call()
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(ensemble)
    with pytest.warns(kickdrift.KickdriftWarning, match="bins"):
        scan(ring(), {"profile.bins": [128, 12]}, **CPU)


def drawn(source, panel):
    axes = Figure().add_subplot()
    kickdrift.plot(source, panel, axes=axes)
    return axes


def test_pictures_show_the_members_over_their_keys(tmp_path):
    grid = {"cavity.voltage": [3e6, 2e6, 2.5e6], "beam.offset_dE": [0, 1e6], "turns": [8, 9]}
    results = scan(ring(), grid, output=tmp_path / "a.h5", **CPU)
    alive, plane = results["summary/alive"].sortby("cavity.voltage"), results.sel(turns=9)
    curve = drawn(plane.sel({"beam.offset_dE": 0}), "alive").lines[0]
    np.testing.assert_array_equal(curve.get_xydata().T, [alive["cavity.voltage"], alive[:, 0, 1]])
    np.testing.assert_array_equal(drawn(plane, "alive").collections[0].get_array().T, alive[..., 1])
    for source in (results, tmp_path / "a.h5"):
        curves = [line.get_ydata() for line in drawn(source, "summary.alive").lines]
        np.testing.assert_allclose(curves, alive.mean("turns").T)
        last = drawn(source, "moments.alive").lines[-1].get_xydata().T
        np.testing.assert_array_equal(last, [[0, 7, 8], results["moments/alive"][-1, -1, -1]])
        assert drawn(source, "losses").lines[0].get_ydata()[-1] == results["summary/lost"][0, 0, 0]
        counts = drawn(source, "profile").lines[0].get_ydata()
        np.testing.assert_array_equal(counts, results["profile/counts"][0, 0, 0].sel(turn=7))

    words = Ensemble(ring(), {"drift.solver": ["linear", "exact"]}, **CPU)
    with pytest.raises(InputError, match="no member has a result"):
        kickdrift.plot(words)
    words.track(1)
    assert [tick.get_text() for tick in drawn(words, "alive").get_xticklabels()] == [
        "linear",
        "exact",
    ]
    table = [{"cavity.voltage": 2e6 + k, "cavity.phase": k % 2 / 10} for k in range(3)]
    dots = drawn(scan(ring(), table, turns=1, **CPU), "alive").collections[0]
    assert dots.get_offsets().tolist() == [[*row.values()] for row in table]
