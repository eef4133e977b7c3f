import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
from matplotlib import pyplot

import kickdrift
from installed import ROOT

EXAMPLE = ROOT / "lattices" / "hollow_bunch.dat"
QUICK = {"iterations": 5, "particles_a_side": 1, "device": "cpu"}
LATTICE = {
    "format": 1,
    "turns": 120,
    "ring": {"particle": "proton", "circumference": 6911.56, "gamma_transition": 22.8}
    | {"momentum": 26e9},
    "beam": {"particles": 20000, "distribution": {"type": "gaussian", "sigma_dt": 0.3e-9}},
    "elements": [
        {"type": "rf_kick", "harmonic": 4620, "voltage": 2e6},
        {"type": "profile", "bins": 40, "from": 0.5e-9, "to": 4.5e-9, "record_every": 5},
        {"type": "drift"},
    ],
}


def program(*arguments):
    command = [sys.executable, "-m", "kickdrift", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_python_and_the_program_agree(tmp_path):
    lines = EXAMPLE.read_text().splitlines()
    lines[45], lines[47] = "9", "4"
    (tmp_path / "in.dat").write_text("\n".join(lines))
    options = ["--iterations", "5", "--particles-a-side", "1", "--device", "cpu", "--json", "-o"]
    figures = json.loads(program("tomo", tmp_path / "in.dat", *options, tmp_path / "out.h5"))
    tomograph = kickdrift.Tomograph(EXAMPLE, **QUICK)
    result = tomograph.reconstruct()
    with h5py.File(tmp_path / "out.h5") as file:
        for name, value in vars(result).items():
            np.testing.assert_allclose(file[name] if name in file else figures[name], value, 1e-15)
        assert list(file["later_images"]) == ["5", "9"]
        assert np.array_equal(file["later_images/9"], tomograph.image_at(9))
        assert json.loads(file["lattice"].asstr()[()]) == tomograph.lattice
    np.testing.assert_allclose(result.image.sum(axis=1), result.reconstructed[0], atol=1e-9)
    np.testing.assert_allclose(
        tomograph.image_at(9).sum(axis=1), result.reconstructed[8], atol=1e-4
    )
    dense = np.cumsum(np.sort(result.image, axis=None)[::-1])
    assert result.emittance_90 == (dense < 0.9).sum() * result.dt_bin * result.dE_bin

    for source in (result, tmp_path / "out.h5"):
        figure = kickdrift.plot(source)
        assert f"{result.emittance_rms:.3g} eV s" in figure.texts[0].get_text()
        assert np.array_equal(
            figure.axes[0].collections[0].get_array().ravel(), result.image.T.flat
        )
        pyplot.close(figure)


def test_the_next_shot_reuses_the_map():
    shot = kickdrift.Shot(EXAMPLE)
    tomograph = kickdrift.Tomograph(shot, **QUICK)
    first = tomograph.reconstruct()
    samples = np.loadtxt(EXAMPLE, skiprows=98).reshape(80, 300)
    shot.set_samples(2 * samples[:, ::-1])
    second = tomograph.reconstruct()
    assert second.intensity == pytest.approx(2 * first.intensity, rel=0.02)
    assert second.mean_dE == pytest.approx(-first.mean_dE, rel=0.05)
    assert np.array_equal(tomograph.reconstruct(EXAMPLE).image, first.image)
    samples[7] = np.nan
    with pytest.raises(kickdrift.InputError, match="frame 8 has samples that are huge or not"):
        shot.set_samples(samples)
    with pytest.raises(kickdrift.InputError, match="80 frames of 300 samples, not 80 of 299"):
        shot.set_samples(samples[:, 1:])

    beam = tomograph.sample(20000, seed=3)
    assert beam.dE.std() == pytest.approx(first.sigma_dE, rel=0.02)
    kickdrift.Tracker(tomograph.lattice).track(beam, 640)
    assert beam.dt.mean() == pytest.approx(first.reconstructed[40] @ first.dt, abs=2e-9)


def test_profiles_from_arrays_and_from_a_run_file(tmp_path):
    (tmp_path / "ring.json").write_text(json.dumps(LATTICE))
    program("run", tmp_path / "ring.json", "-o", tmp_path / "run.h5")
    tracker = kickdrift.Tracker(LATTICE)
    beam = tracker.make_beam()
    tracker.record_last_turn(LATTICE["turns"])
    tracker.track(beam)
    records = tracker.records("profile")
    shot = kickdrift.Shot.from_profiles(
        records["counts"], records["turn"], (0.5e-9, 4.5e-9), element="profile"
    )
    result = kickdrift.Tomograph(shot, LATTICE, frame=24, iterations=50).reconstruct()
    assert result.sigma_dE == pytest.approx(beam.dE.std(), rel=0.05)
    from_file = kickdrift.Tomograph(tmp_path / "run.h5", frame=24, iterations=50).reconstruct()
    np.testing.assert_allclose(from_file.image, result.image, atol=1e-5)
    with pytest.raises(kickdrift.InputError, match="give its lattice"):
        kickdrift.Tomograph(shot)
    with pytest.raises(kickdrift.InputError, match="a whole turn for each of the 25 frames"):
        kickdrift.Shot.from_profiles(records["counts"], records["turn"][1:], (0, 1))


def test_tracking_back():
    tracker = kickdrift.Tracker(LATTICE)
    beam = tracker.make_beam()
    tracker.track(beam, stop=(2, "drift"))
    before = beam.dE.copy()
    tracker.track(beam, 50)
    tracker.track_back(beam, (2, "drift"))
    assert tracker.position == (2, 2)
    np.testing.assert_allclose(beam.dE, before, atol=1e-4)


def test_random_kicks_leave_the_image_its_height(tmp_path):
    ring = {"particle": "electron", "circumference": 110.4, "momentum_compaction": 0.009}
    beam = {"particles": 5000, "distribution": {"type": "gaussian", "sigma_dt": 41e-12}}
    elements = [
        {"type": "profile", "bins": 60, "from": 0.5e-9, "to": 1.2e-9, "record_every": 4},
        {"type": "rf_kick", "harmonic": 184, "voltage": 1.4e6, "phase": np.pi},
        {"type": "synchrotron_radiation", "name": "arc", "bending_radius": 5.559},
        {"type": "drift"},
    ]
    lattice = LATTICE | {"ring": ring | {"total_energy": 2.5e9}, "beam": beam, "elements": elements}
    (tmp_path / "ring.json").write_text(json.dumps(lattice))
    program("run", tmp_path / "ring.json", "--turns", 48, "-o", tmp_path / "run.h5")
    options = ["--json", "--iterations", 1, "--particles-a-side", 1, "--set"]
    calm, excited = (
        json.loads(program("tomo", tmp_path / "run.h5", *options, f"arc.quantum_excitation={on}"))
        for on in ("false", "true")
    )
    assert excited["dE_bin"] == pytest.approx(calm["dE_bin"], rel=0.05)
