"""Beams in openPMD, against the package openpmd-beamphysics."""

import json
import subprocess
import sys

import numpy as np
import pytest

import kickdrift
from rings import EXACT_DRIFT, KICK, need_peer, sps

E, MASS, P0 = 1.602176634e-19, 938272089.43, 26e9
E0 = np.hypot(P0, MASS)
SIX_D_KERNEL = """
#define KD_COLUMNS(column) column(write, x) column(write, px) column(write, y) column(write, py) \\
    column(write, age)
#define KD_STAGES(stage) stage(map, grow)
#include <kickdrift/kernel.h>
typedef struct { kd_real unused; } kd_constants;
KD_FUNCTION void grow(kd_particle *p, const kd_constants *c) { p->age += 1 + c->unused; }
"""
SIX_D_HOST = """
#include "kernel.h"
#include <kickdrift/plugin.h>
static bool create(void *self, kd_setup *setup) { return setup->add_map(setup, "grow"); }
const kd_plugin KD_PLUGIN = {KD_PLUGIN_HEADER, .type = "wide", .version = "1", .help = "columns",
                             .create = create};
"""


@pytest.fixture(name="peer", scope="module")
def beamphysics():
    return need_peer("beamphysics")


@pytest.fixture(name="plugins", scope="module")
def plugin_with_transverse_columns(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    (folder / "kernel.h").write_text(SIX_D_KERNEL)
    (folder / "wide.c").write_text(SIX_D_HOST)
    build = "from kickdrift.__main__ import build_plugin; build_plugin()"
    call = ["env", "NVCC=no", "CFLAGS=-O0", sys.executable, "-c", build, "wide.c"]
    subprocess.run(call, cwd=folder, check=True)
    return folder


def ring_with(file, *elements):
    lattice = sps(*elements, KICK, EXACT_DRIFT)
    lattice["ring"]["momentum"] = P0
    lattice["beam"] = {"intensity": 1e11, "file": str(file)}
    return lattice


def load(file, plugins=()):
    lattice = ring_with(file, *([{"type": "wide"}] if plugins else []))
    return kickdrift.Tracker(lattice, device="cpu", plugin_path=plugins).make_beam()


def write_foreign(peer, file, t_offset=0.0, **changes):
    zeros = np.zeros(3)
    data = {key: zeros for key in ("x", "px", "y", "py", "z", "t")}
    data |= {"pz": zeros + P0, "status": [1, 1, 1], "weight": zeros + 1e-12, "species": "proton"}
    data |= {key: value if key == "species" else np.array(value) for key, value in changes.items()}
    group = peer.ParticleGroup(data=data)
    group.write(str(file), t_offset=t_offset)
    return group


def test_a_saved_beam_opens_there_and_reads_back_to_the_bit(peer, plugins, tmp_path):
    sizes = {"dt": 1e-9, "dE": 1e7, "x": 1e-3, "px": 1e-3, "y": 2e-3, "py": 1e-4, "age": 5}
    random = np.random.default_rng(1)
    given = {name: random.normal(0, size, 50) for name, size in sizes.items()}
    given["dE"][3] = -2 * E0
    turns, elements = np.full((2, 50), -1)
    turns[[3, 9]], elements[[3, 9]] = (12, 0), (2, 1)
    table = np.column_stack([*given.values(), turns, elements])
    np.savetxt(tmp_path / "in.txt", table, header=" ".join([*given, "lost_turn", "lost_element"]))
    (tmp_path / "ring.json").write_text(json.dumps(ring_with("in.txt", {"type": "wide"})))
    options = ["--turns", "0", "--save-beam", "out.h5", "--plugin-path", plugins, "--device", "cpu"]
    call = [sys.executable, "-m", "kickdrift", "run", "ring.json", *options]
    subprocess.run(call, cwd=tmp_path, check=True)

    back = load(tmp_path / "out.h5", plugins)
    for name, values in given.items():
        np.testing.assert_array_equal(getattr(back, name), values)
    np.testing.assert_array_equal(back.losses(), (turns, elements))

    group, alive = peer.ParticleGroup(str(tmp_path / "out.h5")), turns < 0
    assert group.species == "proton"
    assert group.charge == pytest.approx(1e11 * E, rel=1e-12, abs=0)
    np.testing.assert_array_equal(group.status == 1, alive)
    np.testing.assert_array_equal([group.t, group.x, group.y], [given[k] for k in ("dt", "x", "y")])
    np.testing.assert_allclose([group.px, group.py], [P0 * given["px"], P0 * given["py"]], 1e-14)
    np.testing.assert_allclose(group.energy[alive], E0 + given["dE"][alive], 1e-13)


def test_a_beam_taken_at_one_place(peer, plugins, tmp_path):
    coordinates = {"t": [1e-9, 2e-9, 3e-9], "x": [1e-3, 0, -2e-3], "px": [2e7, 0, -1e8]}
    pz = [P0, 1.001 * P0, 0.99 * P0]
    file = tmp_path / "beam.h5"
    group = write_foreign(peer, file, 0.25, pz=pz, z=[7.0] * 3, status=[1, 3, 1], **coordinates)
    beam = load(file, plugins)
    np.testing.assert_array_equal([beam.dt, beam.x], [coordinates["t"], coordinates["x"]])
    np.testing.assert_allclose(beam.px, group.px / P0, 1e-14)
    np.testing.assert_allclose(beam.dE, group.energy - E0, rtol=0, atol=1e-3)
    np.testing.assert_array_equal(beam.losses(), ([-1, 0, -1], [-1, -1, -1]))


def test_time_offsets_that_differ(peer, tmp_path):
    write_foreign(peer, tmp_path / "beam.h5", np.array([3e-9, 1e-9, 2e-9]))
    np.testing.assert_allclose(load(tmp_path / "beam.h5").dt, [2e-9, 0, 1e-9], atol=1e-20)


def test_a_beam_of_another_ion_gets_a_warning(tmp_path):
    lattice = sps(KICK, EXACT_DRIFT, particles=10)
    lattice["ring"] |= {"particle": {"mass": 1e9, "charge": 2}, "momentum": P0}
    (tmp_path / "ring.json").write_text(json.dumps(lattice))
    call = [sys.executable, "-m", "kickdrift", "run", "ring.json", "--turns", "0"]
    subprocess.run([*call, "--save-beam", "out.h5"], cwd=tmp_path, check=True)
    lattice["ring"]["particle"]["mass"], lattice["beam"] = 1.1e9, {"file": str(tmp_path / "out.h5")}
    with pytest.warns(kickdrift.KickdriftWarning, match="of another ion"):
        kickdrift.Tracker(lattice, device="cpu").make_beam()


def test_a_beam_taken_at_one_time(peer, plugins, tmp_path):
    file = tmp_path / "beam.h5"
    group = write_foreign(peer, file, z=[0.3, -0.1, -0.6], py=[1e8, 0, -3e8])
    group.drift_to_z(0)
    beam = load(file, plugins)
    assert beam.dt[0] < 0  # the head comes first
    np.testing.assert_allclose([beam.dt, beam.y], [group.t, group.y], 1e-12)


def test_edited_momenta_overrule_the_saved_energy(peer, tmp_path):
    import h5py

    (tmp_path / "in.csv").write_text("dt,dE\n0,1e6\n0,0.1\n")
    (tmp_path / "ring.json").write_text(json.dumps(ring_with("in.csv")))
    options = ["--turns", "0", "--save-beam", "out.h5", "--device", "cpu"]
    call = [sys.executable, "-m", "kickdrift", "run", "ring.json", *options]
    subprocess.run(call, cwd=tmp_path, check=True)
    with h5py.File(tmp_path / "out.h5", "r+") as file:
        file["data/0/particles/proton/momentum/z"][0] = 1.01
    energy = peer.ParticleGroup(str(tmp_path / "out.h5")).energy[0]
    assert list(load(tmp_path / "out.h5").dE) == [pytest.approx(energy - E0, abs=1e-3), 0.1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"species": "electron"}, 'speciesType is "electron"'),
        ({"weight": [1e-12, 1e-12, 2e-12]}, "resample it to equal weights"),
        ({"t": [0, np.nan, 0]}, "particle 1 has dt = nan"),
        ({"pz": [P0, P0, -P0]}, r"momentum/z\[2\]"),
    ],
)
def test_what_is_no_beam_of_this_ring_is_refused(peer, tmp_path, changes, message):
    write_foreign(peer, tmp_path / "beam.h5", **changes)
    with pytest.raises(kickdrift.InputError, match=message):
        load(tmp_path / "beam.h5")


def test_another_momentum_gets_a_warning(peer, tmp_path):
    write_foreign(peer, tmp_path / "beam.h5", pz=[2 * P0] * 3)
    with pytest.warns(kickdrift.KickdriftWarning, match="far from the ring's"):
        load(tmp_path / "beam.h5")


@pytest.mark.parametrize("particle", ["electron", "positron", "muon+", "muon-"])
def test_a_train_that_is_half_injected(peer, tmp_path, particle):
    lattice = sps(KICK, EXACT_DRIFT, particles=10)
    lattice["ring"] |= {"particle": particle, "momentum": P0}
    lattice["beam"]["bunches"] = {"count": 2, "turns": [0, 5]}
    (tmp_path / "ring.json").write_text(json.dumps(lattice))
    options = ["--turns", "2", "--save-beam", "out.h5", "--device", "cpu"]
    call = [sys.executable, "-m", "kickdrift", "run", "ring.json", *options]
    subprocess.run(call, cwd=tmp_path, check=True)
    group = peer.ParticleGroup(str(tmp_path / "out.h5"))
    assert list(group.status) == [1] * 5 + [0] * 5

    lattice["beam"] = {"file": str(tmp_path / "out.h5")}
    with pytest.warns(kickdrift.KickdriftWarning, match="5 particles were saved before"):
        beam = kickdrift.Tracker(lattice, device="cpu").make_beam()
    assert list(beam.losses()[0]) == [-1] * 5 + [0] * 5
    np.testing.assert_allclose(group.energy - np.hypot(P0, group.mass), beam.dE, rtol=0, atol=0.01)


C, NOW, DT = 299792458.0, 1e-3, np.array([-1e-9, 0, 1e-9])
SPEED, KG = C * P0 / E0, MASS * E / C**2


def write_plain(file, changes, attributes=None, species="bunch"):
    """A snapshot as a particle-in-cell code writes it, whose particles pass z = 0 at DT."""
    h5py = need_peer("h5py")
    records = {"position/z": SPEED * (NOW - DT), "time": NOW, "momentum/z": P0 * E / C}
    records |= {"weighting": 1e9, "mass": KG, "charge": E} | changes
    with h5py.File(file, "w") as root:
        root.attrs.update(basePath="/data/%T/", particlesPath="particles/")
        group = root.create_group(f"data/0/particles/{species}")
        for name, values in records.items():
            if values is not None:
                group[name] = np.ones(3) * values
        for name, values in (attributes or {}).items():
            group[name].attrs.update(values)
    return file


WHOLE = {"macroWeighted": 1, "weightingPower": 1.0}
NAMELESS = {"mass": None, "charge": None}


@pytest.mark.parametrize(
    ("changes", "attributes"),
    [
        ({}, {}),
        ({"position/z": -SPEED * DT, "positionOffset/z": SPEED * NOW}, {}),
        ({"position/z": 0, "positionOffset/z": SPEED * (NOW - DT)}, {}),
        ({"time": 0, "timeOffset": NOW}, {}),
        ({"time": None}, {"/data/0": {"time": 1e3 * NOW, "timeUnitSI": 1e-3}}),
        ({"time": None, "position/z": -SPEED * DT}, {"/data/0": {"time": NOW}}),
        ({"momentum/z": 1e9 * P0 * E / C, "mass": 1e9 * KG}, {"momentum": WHOLE, "mass": WHOLE}),
        (NAMELESS, {".": {"speciesType": "Proton"}}),
    ],
)
def test_one_snapshot_however_it_is_written(tmp_path, changes, attributes):
    beam = load(write_plain(tmp_path / "beam.h5", changes, attributes))
    np.testing.assert_allclose(beam.dt, DT, rtol=0, atol=1e-15)
    np.testing.assert_allclose(beam.dE, 0, atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "attributes", "message"),
    [
        ({"weighting": [1, 1, 8]}, {}, r"weighting\[2\] is 8"),
        ({"mass": [KG, 2 * KG, KG]}, {}, r"mass\[1\]"),
        ({"charge": -E}, {}, r"charge\[0\] is -1 e"),
        ({"ionizationLevel": 2}, {}, r"charge\[0\] is 2 e"),
        ({}, {".": {"chargeState": 2}}, "chargeState is 2"),
        (NAMELESS, {}, 'species is "electrons"'),
        ({"weighting": None}, {"momentum": WHOLE}, "macroWeighted"),
        ({}, {"momentum": {"unitDimension": [1, 0, -1, 0, 0, 0, 0]}}, "unitDimension of momentum"),
        ({"position/r": 1e-3}, {}, "position/r"),
        ({"position/z": 0, "sPosition": [0, 1, 2]}, {}, r"sPosition\[1\]"),
        ({"timeOffset": NOW}, {}, "timeOffset of 0.001 s"),
    ],
)
def test_no_record_that_changes_the_beam_is_passed_over(tmp_path, changes, attributes, message):
    with pytest.raises(kickdrift.InputError, match=message):
        load(write_plain(tmp_path / "beam.h5", changes, attributes, "electrons"))


def test_an_ion_is_known_by_its_name(tmp_path):
    def carbon_ring_takes(name):
        changes = NAMELESS | {"position/z": 0, "time": DT}
        lattice = ring_with(write_plain(tmp_path / "b.h5", changes, {".": {"speciesType": name}}))
        lattice["ring"]["particle"] = {"mass": 11.175e9, "charge": 6}
        return kickdrift.Tracker(lattice, device="cpu").make_beam()

    np.testing.assert_array_equal(carbon_ring_takes("#12C+6").dt, DT)
    for name in ("#12C+4", "#13C+6", "Proton", "deuteron"):
        with pytest.raises(kickdrift.InputError, match="speciesType"):
            carbon_ring_takes(name)
