"""Plugins built with the package's own tools, the schema, and the guide's listings."""

import json
import os
import re
import subprocess

import numpy as np
import pytest

import kickdrift
from installed import ROOT, command
from rings import DRIFT, have_gpu, sps


def test_a_rebuilt_plugin_is_never_stale(tmp_path, monkeypatch):
    """Neither the library that this process still holds, nor the cached kernel."""
    monkeypatch.setenv("KICKDRIFT_CACHE_DIR", os.fspath(tmp_path / "cache"))
    project = tmp_path / "mine"
    command("new-plugin", project)
    lattice, trackers = sps({"type": "mine", "slope": 1e9, "center": -1}, DRIFT), []
    del lattice["beam"]
    lattice["ring"]["momentum"] = 26e9
    for sign in (1, -1):
        subprocess.run(["make", "-s", "-B", "-C", project, "NVCC=no"], check=True)
        device = "cuda" if have_gpu() else "cpu"
        trackers.append(kickdrift.Tracker(lattice, plugin_path=project, device=device))
        beam = kickdrift.Beam(dt=np.zeros(1), dE=np.zeros(1))
        trackers[-1].track(beam, stop=1)
        assert beam.dE[0] == sign * 1e9
        compiled = "passes compile" in trackers[-1].describe()
        kernel = project / "kernel.h"
        kernel.write_text(kernel.read_text().replace("dE += c->", "dE -= c->"))
    assert kickdrift.elements.in_path(project).mine(slope=1e9, center=-1) == lattice["elements"][0]
    monkeypatch.setenv("KICKDRIFT_PLUGIN_PATH", os.fspath(project))
    monkeypatch.setattr(kickdrift.elements, "_known", {})
    assert "slope (" in kickdrift.elements.mine.__doc__
    assert not compiled or len(list((tmp_path / "cache").iterdir())) == 2


@pytest.fixture(name="validator", scope="module")
def schema_validator():
    jsonschema = pytest.importorskip("jsonschema")
    schema = json.loads(command("schema"))
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_the_schema_takes_every_lattice_here(validator):
    patterns = ("lattices/*.json", "bench/workloads/*.json", "tests/reference/*/lattice.json")
    files = [file for pattern in patterns for file in ROOT.glob(pattern)]
    assert len(files) > 15
    for file in files:
        validator.validate(json.loads(file.read_text()))


@pytest.mark.parametrize(
    ("path", "value", "valid"),
    [
        (["$schema"], "./schema.json", True),
        (["elements", 0], {"type": "expression", "dE": "v * dt", "parameters": {"v": 1}}, True),
        (["elements", 0], {"type": "expression", "dE": "v * dt", "parameters": {"v": [1]}}, False),
        (["elements", 3, "voltage"], "2 * 1e6", True),
        (["elements", 1, "bins"], "2^6", True),
        (["variables"], {"a.b": 1, "c": "a.b", "d": {"turn": [0, "c"], "value": [0, 1]}}, True),
        (["variables"], {"a-b": 1}, False),
        (["elements", 0], {"type": "resonator"}, False),
        (["beam"], {"file": "b.txt", "columns": ["dt", None, "dE"], "scale": {"dt": 1e-9}}, True),
        (["beam", "scale"], {"dt": 1e-9}, False),
        (["ring", "momentum", "scale"], {"value": 1e9}, False),
        (["elements", 2, "sources", 0], {"type": "wake_table", "file": "w", "scale": 2}, False),
        (["elements", 2, "sources", 0], {"type": "wake_table"}, False),
        (
            ["elements", 2, "sources", 0],
            {"type": "wake_table", "time": [0, 1], "wake": [1, 1]},
            True,
        ),
        (["elements", 1, "bins"], 1, False),
        (["elements", 1, "bins"], 10.5, False),
        (["elements", 3, "voltag"], 1, False),
        (["elements", 3, "harmonic"], 0, False),
        (["elements", 3, "voltage"], {"turn": [0, 1]}, False),
        (["elements", 3, "voltage"], {"time": [0, 1], "value": [2e6, 3e6], "comment": ""}, True),
        (["elements", 4, "solver"], "simple", False),
        (["ring", "particle"], "muon", False),
        (["ring", "total_energy"], 27e9, False),
        (["beam", "file"], "beam.csv", False),
        (["beam", "distribution", "sigma_dt"], -1, False),
    ],
)
def test_the_schema_agrees_with_the_reader(validator, path, value, valid):
    lattice = json.loads((ROOT / "examples" / "ring.json").read_text())
    lattice["elements"].insert(0, {"type": "moments"})
    lattice["beam"] |= {"particles": 10, "distribution": {"type": "gaussian", "sigma_dt": 3e-10}}
    owner = lattice
    for step in path[:-1]:
        owner = owner[step]
    owner[path[-1]] = value
    assert validator.is_valid(lattice) == valid
    if valid:
        kickdrift.Tracker(lattice)
    else:
        with pytest.raises(kickdrift.InputError):
            kickdrift.Tracker(lattice)


def test_the_guide_quotes_the_templates():
    listings = re.findall(r"```c\n(.*?)```", (ROOT / "docs" / "plugins.md").read_text(), re.S)
    sources = [file.read_text() for file in ROOT.glob("plugins/templates/*/*.[ch]")]
    assert len(listings) >= 5
    for listing in listings:
        assert any(listing.replace("linear_rf", "my_plugin") in source for source in sources), (
            listing
        )
