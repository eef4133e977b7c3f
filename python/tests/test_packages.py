"""What other installed packages bring: plugins through entry points, and NVIDIA's libraries."""

import os
import pickle
import shutil
import subprocess
import sys

import pytest

import kickdrift
from installed import INSTALL
from kickdrift import _packages
from rings import sps

RING = INSTALL / "share/kickdrift/examples/ring.json"


@pytest.fixture(name="site")
def site_with_a_plugin(tmp_path, monkeypatch):
    """As pip leaves it. The plugin is a copy of `drift`, so a warning says which one is taken."""
    package, record = tmp_path / "lab/elements", tmp_path / "lab-1.dist-info"
    package.mkdir(parents=True)
    record.mkdir()
    (tmp_path / "lab/__init__.py").write_text("raise SystemExit('imported')")
    (package / "_extension.so").write_text("no plugin")
    shutil.copy(INSTALL / "lib/kickdrift/drift.so", package / "mine.so")
    (record / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (record / "entry_points.txt").write_text("[kickdrift.plugins]\nmine = lab.elements\n")
    monkeypatch.syspath_prepend(tmp_path)
    _packages.packaged_plugins.cache_clear()
    yield tmp_path
    _packages.packaged_plugins.cache_clear()


def test_a_packaged_plugin_comes_after_the_users_and_before_the_bundled(site, monkeypatch):
    with pytest.warns(kickdrift.KickdriftWarning, match=r"taken from \S*/lab/elements/mine.so"):
        kickdrift.Tracker(RING)
    shutil.copy(site / "lab/elements/mine.so", site / "users.so")
    monkeypatch.setenv("KICKDRIFT_PLUGIN_PATH", f"{site}/absent:{site}/users.so")
    with pytest.warns(kickdrift.KickdriftWarning, match=r"taken from \S*/users.so, not"):
        kickdrift.Tracker(RING)


def test_its_type_has_a_constructor_and_is_pickled_without_its_place(site, monkeypatch):
    monkeypatch.setattr(kickdrift.elements, "_known", {})
    plugin = site / "lab/elements/mine.so"
    plugin.write_bytes(plugin.read_bytes().replace(b"drift\0", b"glide\0"))
    lattice = sps(kickdrift.elements.glide())
    del lattice["beam"]
    lattice["ring"]["momentum"] = 26e9
    pickled = pickle.dumps(kickdrift.Tracker(lattice))
    assert b"mine.so" not in pickled
    assert "glide" in pickle.loads(pickled).describe()


def test_the_command_finds_it_and_names_a_package_without_its_plugin(site):
    with (site / "lab-1.dist-info/entry_points.txt").open("a") as points:
        points.write("forgotten = lab.elements\n")
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "kickdrift",
            "check",
            RING,
        ],
        env=os.environ | {"PYTHONPATH": ":".join(sys.path), "KICKDRIFT_NVRTC": "none"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"{site}/lab/elements/mine.so" in done.stdout
    assert "no package lab.elements holds forgotten.so" in done.stderr


def test_nvidias_wheels_are_found_in_any_site_packages(site, monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    (site / "nvidia").mkdir()
    _packages.point_to_nvidia()
    assert os.environ["KICKDRIFT_NVIDIA_PATH"].split(":")[0] == f"{site}/nvidia"
