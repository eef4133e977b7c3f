"""What was built or stored with version 1 keeps working; see tests/version1/README.md."""

import json
import os
import subprocess

import h5py
import numpy as np
import pytest

import kickdrift
from installed import ROOT, command
from rings import DRIFT, KICK, have_gpu, sps
from surface import surface

STORED = ROOT / "tests" / "version1"
NAMES = ("longitudinal", "loaded", "transverse")


@pytest.fixture(name="veteran", scope="module")
def plugin_of_version_1(tmp_path_factory):
    plugin = tmp_path_factory.mktemp("version1") / "veteran.so"
    build = [STORED / "bin/kickdrift-build-plugin", STORED / "veteran/veteran.c", "-o", plugin]
    subprocess.run(build, check=True, env={"NVCCFLAGS": "-arch=compute_75"} | os.environ)
    return plugin


def test_nothing_is_taken_away():
    today = surface()
    lines = (STORED / "surface.txt").read_text().splitlines()
    assert len(lines) > 100
    for owner, names in (line.split(":", 1) for line in lines):
        assert not {*names.split()} - {*today[owner]}, owner


def test_the_plugin_conforms(veteran):
    assert "same bits" in command("check-plugin", veteran)


def test_the_plugin_joins_a_scan(veteran, tmp_path):
    common = [STORED / "longitudinal.json", "--plugin-path", veteran, "--device", "cpu"]
    one, both = tmp_path / "one.csv", tmp_path / "both.csv"
    command("run", *common, "--set", "beam.intensity=2e10", "--save-beam", one)
    command(
        "scan", *common, "--vary", "beam.intensity=1e10,2e10", "--wave", "1", "--save-beam", both
    )
    rows = [row[2:] for row in both.read_text().splitlines() if row.startswith("1,")]
    assert rows == one.read_text().splitlines()[1:]


def test_the_plugin_follows_a_formula_of_programs(veteran):
    """Its `rms` is a plain number, and it has state, buffers and a record."""

    def tracker_with(u):
        own = {"type": "veteran", "rms": "1e3 * u^2"}
        lattice = sps(own, KICK, DRIFT) | {"variables": {"u": u}}
        del lattice["beam"]["particles"], lattice["beam"]["distribution"]
        return kickdrift.Tracker(lattice, plugin_path=veteran, device="cpu")

    columns = tracker_with(0).columns
    driven, by_hand = (kickdrift.Beam(**{c: np.zeros(50) for c in columns}) for _ in range(2))
    tracker_with({"turn": [0, 8], "value": [0, 1]}).track(driven, 12)
    tracker = tracker_with(0)
    for turn in range(12):
        tracker.set("variables.u", min(turn, 8) / 8)
        tracker.track(by_hand, 1)
    assert driven.dE.std() > 1e3
    np.testing.assert_array_equal(driven.dE, by_hand.dE)


def assert_agree(found, expected, name):
    """The host's C library samples the wakes, so the last bits may differ between hosts."""
    np.testing.assert_allclose(
        found, expected, rtol=0, atol=1e-10 * np.nanmax(np.abs(expected)), err_msg=name
    )


def old_defaults(name):
    """The options of CHANGELOG.md, by which a fresh run takes version 1's beam and wakes."""
    olds = {"impedance": {"multi_turn": "none"}, "wake": {"turns": 1}}
    elements = json.loads((STORED / f"{name}.json").read_text())["elements"]
    return ["--set", "beam.distribution.matching=linear"] + [
        word
        for place, element in enumerate(elements)
        if element.get("type") in olds
        for key, value in (olds[element["type"]] | {"sampling": "points"}).items()
        if key not in element
        for word in ("--set", f"elements[{place}].{key}={value}")
    ]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_a_run_ends_as_it_did(name, resumes, device, veteran, tmp_path):
    if device == "cuda" and not have_gpu():
        pytest.skip("no GPU")
    options = ["--plugin-path", veteran, "--device", device, "-o", "run.h5", "--save-beam", "b.csv"]
    options += ["--resume", STORED / f"{name}.checkpoint"] if resumes else old_defaults(name)
    said = command("run", STORED / f"{name}.json", *options, cwd=tmp_path)
    assert f"for {20 if resumes else 40} turns" in said
    found, expected = (
        np.genfromtxt(file, delimiter=",", names=True)
        for file in (tmp_path / "b.csv", STORED / f"{name}.csv")
    )
    for column in expected.dtype.names:
        assert_agree(found[column], expected[column], column)
    with h5py.File(tmp_path / "run.h5") as new, h5py.File(STORED / f"{name}.h5") as old:
        paths = ["/"]
        old.visit(paths.append)
        for path in paths:
            assert {*old[path].attrs} <= {*new[path].attrs}
            if isinstance(old[path], h5py.Dataset) and path != "lattice":
                # Today's monitors also record in the last turn.
                added = path.startswith("monitors/") and old[path].parent["turn"][-1] != 39
                assert len(new[path]) == len(old[path]) + added
                assert_agree(new[path][: len(old[path])], old[path][()], path)


@pytest.mark.parametrize("spelt_out", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_later_checkpoints_keep_the_old_defaults(name, spelt_out, veteran, tmp_path):
    run = ["run", STORED / f"{name}.json", "--plugin-path", veteran, "--device", "cpu"]
    run += old_defaults(name) * spelt_out
    first = ["--resume", STORED / f"{name}.checkpoint", "--checkpoint", "next", "--turns", "31"]
    command(*run, *first, cwd=tmp_path)
    command(*run, "--resume", "next", "--save-beam", "b.csv", cwd=tmp_path)
    found, expected = (
        np.genfromtxt(file, delimiter=",", names=True)
        for file in (tmp_path / "b.csv", STORED / f"{name}.csv")
    )
    for column in expected.dtype.names:
        assert_agree(found[column], expected[column], column)


@pytest.mark.parametrize("suffix", [".h5", ".checkpoint"])
@pytest.mark.parametrize("name", NAMES)
def test_the_records_open(name, suffix):
    figure = kickdrift.plot(STORED / (name + suffix))
    turns = [line.get_xdata() for axes in figure.axes for line in axes.lines]
    assert any(each[-1] == (35 if suffix == ".h5" else 15) for each in turns if len(each))
