"""Accelerator Toolbox's rings and MAD-X's sequences, against those codes."""

import json
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

from kickdrift import Beam, InputError, KickdriftWarning, Tracker, import_lattice, optics
from kickdrift.__main__ import main
from magnets import MADX_RING
from rings import need_peer

REFERENCE = Path(__file__).parents[3] / "shared" / "reference"
ENERGY, CELLS = 3e9, 16
SPREADS = np.array([[1e-4], [2e-5], [1e-4], [2e-5], [1e-4], [1e-3]])


@pytest.fixture(name="at")
def toolbox():
    return need_peer("at")


def storage_ring(at):
    angle, fine = np.pi / CELLS, {"NumIntSteps": 40}
    edges = {"EntranceAngle": 0.05, "ExitAngle": 0.08, "FullGap": 0.04, "FringeInt1": 0.5,
             "FringeInt2": 0.4, "FringeBendEntrance": 2, "FringeBendExit": 2}  # fmt: skip
    gap, dipole = at.Drift("gap", 0.6), at.Dipole("b", 2, angle, -0.02, **edges, **fine)
    cell = [
        at.Quadrupole("qf", 0.4, 1.2, FringeQuadEntrance=1, FringeQuadExit=1, **fine),
        at.Sextupole("sf", 0.2, 2, **fine), gap, dipole, gap, at.Monitor("bpm"),
        at.Quadrupole("qd", 0.4, -1.1, **fine), at.Sextupole("sd", 0.2, -3, **fine), gap, dipole,
        gap, at.RFCavity("rf", 0.2, 3e5, 5e8, 13, ENERGY),
    ]  # fmt: skip
    ring = at.Lattice(cell, energy=ENERGY, periodicity=CELLS)
    ring.set_rf_frequency()
    return ring


def assert_tracks_alike(ring, turns, tolerance, slip=0):
    start = np.asfortranarray(SPREADS * np.random.default_rng(1).normal(size=(6, 50)))
    columns = dict(zip(("x", "px", "y", "py"), start[:4].copy(), strict=True))
    beam = Beam(**columns, dE=start[4] * ENERGY, dt=start[5] / 299792458, state=np.ones(50, int))
    lattice = import_lattice(ring)
    lattice["elements"].append({"type": "quadrupole", "length": 0})  # for all six columns
    Tracker(lattice).track(beam, turns)
    theirs = ring.track(start, nturns=turns * ring.periodicity)[0][:, :, 0, -1]
    ours = np.array([beam.x, beam.px, beam.y, beam.py, beam.dE / ENERGY, beam.dt * 299792458])
    theirs[5] += turns * slip * ring.circumference
    alive = np.isfinite(theirs[0])
    np.testing.assert_array_equal(beam.state > 0, alive)
    assert abs((ours - theirs)[:, alive] / SPREADS).max() < tolerance, ring[0]
    return alive.sum()


@pytest.mark.parametrize("name", ["ring.mat", "ring.m", "ring.json"])
def test_files_have_the_optics_of_at(at, tmp_path, name):
    ring = storage_ring(at)
    ring.save(str(tmp_path / name))
    ours = optics(import_lattice(tmp_path / name), delta=0)
    ring.disable_6d()
    whole = ring.develop()
    along = whole.get_optics(at.All)[2]
    assert [ours["tune_x"], ours["tune_y"]] == pytest.approx(along.mu[-1] / 2 / np.pi, abs=1e-4)
    assert ours["momentum_compaction"] == pytest.approx(whole.mcf, rel=1e-5)
    assert ours["circumference"] == pytest.approx(ring.circumference)


def test_exact_methods_have_the_chromaticity_of_at(at):
    """Its usual bends lack terms in the curvature, and all lack that of the gradient."""
    ring = storage_ring(at).disable_6d(copy=True).develop()
    for dipole in ring["b"]:
        dipole.PassMethod, dipole.PolynomB[1] = "ExactSectorBendPass", 0
    with pytest.warns(KickdriftWarning, match="rf_on=1 turns it on"):
        ours = optics(import_lattice(ring))
    found = [ours["chromaticity_x"], ours["chromaticity_y"]]
    assert found == pytest.approx(ring.get_chrom(DPStep=1e-3), abs=0.005)


def moved(element, **moves):
    element.transform(**moves)
    return element


def single_elements(at):
    fine, kick = {"NumIntSteps": 60}, {"KickAngle": [2e-5, -3e-5]}
    faces = {"EntranceAngle": 0.04, "ExitAngle": 0.07, **fine}
    six = {"dx": 1e-4, "dy": -2e-4, "dz": 3e-4, "tilt": 1e-3, "pitch": 5e-5, "yaw": -4e-5}
    shift = np.array([1e-4, 0, -2e-4, 0, 0, 0])
    box = at.Dipole("b", 1, 0.1, 0.3, **fine, PassMethod="ExactRectangularBendPass")
    box.EntranceAngle = box.ExitAngle = 0.05
    box.X0ref, box.RefDZ = -0.008, 1e-6
    mixing = np.asfortranarray(np.eye(6) + 1e-3 * np.arange(36).reshape(6, 6))
    return [
        at.Corrector("c", 0, [1e-5, 2e-5], FieldScaling=1.1),
        at.Corrector("c", 0.4, [1e-5, 2e-5]),
        at.ThinMultipole("t", [1e-5, 0.1, 30, 1e5], [2e-5, 0.2, -50, 3e5], **kick),
        at.Multipole("m", 0.5, [0, 0.1, 30, 0], [1e-5, 0.8, 200, 1e9], MaxOrder=2, **fine, **kick),
        at.Quadrupole("q", 0.5, 0.8, PassMethod="QuadLinearPass", **kick),
        at.Quadrupole("q", 0.5, 0.8, PassMethod="ExactMultipolePass", FieldScaling=1.1, **fine),
        at.Quadrupole("q", 0.5, 0.8, PassMethod="DriftPass"),
        at.Quadrupole("q", 0.5, 0.8, T1=np.array([1e-4, 2e-5, 0, 1e-5, 0, 0]), T2=-shift, **fine),
        moved(at.Quadrupole("q", 0.5, 0.8, **fine), dx=1e-4, dy=2e-4, tilt=0.3),
        moved(at.Quadrupole("q", 0.5, 0.8, **fine), **six),
        at.Dipole("b", 1, 0.02, **faces, **kick, T1=shift, T2=-shift, FieldScaling=1.001),
        at.Dipole("b", 1, 0.02, 0.1, **faces, PassMethod="BendLinearPass", ByError=1e-3),
        moved(at.Dipole("b", 1, 0.1, **faces, PassMethod="ExactSectorBendPass"), **six),
        moved(at.Dipole("b", 1, 0.1, **faces, PassMethod="ExactSectorBendPass"), tilt_frame=1.0),
        at.Dipole("b", 1, 0.1, **faces, PassMethod="ExactSectorBendPass", gK=0.03),
        box,
        at.M66("m", mixing, Length=0.5),
        at.M66("m", m66rad=mixing, PassMethod="Matrix66RadPass"),
        at.Element("s", Length=1, K=0.3, PassMethod="SolenoidLinearPass"),
        at.RFCavity("rf", 0.3, 1e6, 299792458 / 0.6, 3, ENERGY, TimeLag=0.01, PhaseLag=0.2),
        at.RFCavity("rf", 0, 1e6, 5e8, 1, ENERGY, PassMethod="CavityPass"),
    ]


@pytest.mark.filterwarnings("ignore:Some values of PolynomB")
def test_each_element_tracks_as_in_at(at):
    for element in single_elements(at):
        ring = at.Lattice([element, at.Drift("d", 1.5)], energy=ENERGY, periodicity=1)
        assert_tracks_alike(ring, 2, 1e-3)


def test_losses_are_those_of_at(at):
    for element in [
        at.Aperture("a", [-1e-4, 2e-4, -np.inf, 1e-4]),
        at.Drift("d", 5, EApertures=[2e-4, 1e-4]),
        moved(at.Quadrupole("q", 2, -0.2, RApertures=[-1e-4, 2e-4, -1e-4, 2e-4]), dx=5e-5),
    ]:
        ring = at.Lattice([element, at.Drift("d", 1)], energy=ENERGY, periodicity=1)
        assert 10 < assert_tracks_alike(ring, 1, 1e-3) < 45


def test_a_ring_off_its_frequency_tracks_as_in_at(at):
    ring = storage_ring(at)
    ring.set_rf_frequency(df=500)
    assert_tracks_alike(ring, 20, 0.05, slip=500 / ring.rf_frequency)


def test_radiation_is_that_of_at(at):
    ring = storage_ring(at)
    for dipole in ring["b"]:
        dipole.PolynomB[1] = 0
    theirs = ring.disable_6d(copy=True).radiation_parameters()
    ring.enable_6d()
    ours = optics(import_lattice(ring))
    found = [ours[key] for key in ("energy_loss", "emittance_x", "sigma_delta", "damping_time_x")]
    expected = [theirs.U0, theirs.emittances[0], theirs.sigma_e, theirs.Tau[0]]
    assert found == pytest.approx(expected, rel=0.02, abs=0)


def test_refusals_name_the_method_or_the_package(at, monkeypatch):
    for element, message in [
        (at.Element("m", PassMethod="MatrixTijkPass"), r'"m" \(MatrixTijkPass\).*put magnets'),
        (at.Wiggler("w", 1, 0.1, 1), "--drop GWigSymplecticPass"),
        (at.Drift("d", 1, R1=2 * np.eye(6)), "no shift or rotation"),
    ]:
        with pytest.raises(InputError, match=message):
            import_lattice(at.Lattice([element], energy=ENERGY, periodicity=1))
    monkeypatch.setitem(sys.modules, "at", None)
    with pytest.raises(InputError, match="pip install accelerator-toolbox"):
        import_lattice("ring.mat")


ERRORS = """
! With RF the orbit is off momentum, and with coupling DQ1 and DQ2 are inexact.
rf, volt=0; qd, k1s=0, tilt=0; mu, ksl={0}; use, period=ring;
eoption, seed=1;
select, flag=error, class=quadrupole; select, flag=error, class=sbend;
ealign, dx:=1e-4*gauss(), dy:=1e-4*gauss(), ds:=1e-3*gauss(), dtheta:=1e-4*gauss(),
    dphi:=1e-4*gauss(), dpsi:=3e-4*gauss();
efcomp, dkn:={0, 1e-4*gauss()};
"""


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_sequence_has_the_knobs_and_errors_of_madx(tmp_path, monkeypatch):
    need_peer("xtrack"), need_peer("cpymad")
    from cpymad.madx import Madx

    monkeypatch.chdir(tmp_path)
    (tmp_path / "ring.madx").write_text(MADX_RING + ERRORS)
    monkeypatch.setattr(sys, "argv", ["kickdrift", "import", "ring.madx", "-o", "ring.json"])
    with pytest.raises(SystemExit, match="0"):
        main()
    lattice = json.loads((tmp_path / "ring.json").read_text())
    with Madx(stdout=False) as madx:
        madx.call("ring.madx")
        assert import_lattice(madx) == lattice
        madx.globals.steer = lattice["variables"]["steer"] = 5
        table, ours = madx.twiss(), optics(lattice, delta=0)
        summary, beta = table.summary, madx.sequence.ring.beam.beta
        assert [ours["tune_x"], ours["tune_y"]] == pytest.approx([summary.q1, summary.q2], abs=2e-5)
        found = [ours["chromaticity_x"], ours["chromaticity_y"]]
        assert found == pytest.approx([beta * summary.dq1, beta * summary.dq2], abs=0.02)
        assert [ours["x"][0], ours["y"][0]] == pytest.approx([table.x[0], table.y[0]], rel=0.01)
        madx.input("sb, h1=0.1; use, period=ring;")
        with pytest.raises(InputError, match="H1"):
            import_lattice(madx)


def test_a_matrix_has_the_optics_of_madx():
    need_peer("xtrack"), need_peer("cpymad")
    from cpymad.madx import Madx

    with Madx(stdout=False) as madx:
        madx.input(
            MADX_RING
            + """qd, k1s=0, tilt=0; mu, ksl={0};
            mx: matrix, l=0.1, rm12=0.1, rm34=0.1, rm21=-0.01, rm22=0.999, kick2=1e-5,
                tm216=-0.3, tm261=-0.3;
            longer: line=(4*cell, mx, 4*cell, mx); use, period=longer;"""
        )
        table, ours = madx.twiss(), optics(import_lattice(madx, line="longer"))
        summary, beta = table.summary, madx.sequence.longer.beam.beta
        assert [ours["tune_x"], ours["x"][0]] == pytest.approx([summary.q1, table.x[0]], rel=1e-4)
        assert ours["chromaticity_x"] == pytest.approx(beta * summary.dq1, abs=0.02)  # TM adds 1.3
        madx.input("mx, tm261=0; use, period=longer;")
        with pytest.raises(InputError, match="TM216 and TM261"):
            import_lattice(madx, line="longer")


def test_a_lens_with_a_token_length_does_not_radiate(at):
    """Off its axis the field of this sextupole is a thousand times the dipoles'."""
    ring = storage_ring(at)
    for dipole in ring["b"]:
        dipole.PolynomB[1] = 0
    plain = import_lattice(ring)
    ring.append(moved(at.Sextupole("thin", 1e-8, 1e6), dx=0.01))
    ring.append(at.ThinMultipole("cure", [0, 0, 0], [-1e-6, 2e-4, -0.01]))
    losses = [optics(each, fixed={"ring.radiation": "mean"})["energy_loss"]
              for each in (plain, import_lattice(ring))]  # fmt: skip
    assert losses[1] == pytest.approx(losses[0], rel=1e-6)


@pytest.mark.parametrize("case", ["at_hmba", "at_soleil"])
def test_real_rings(at, case):
    folder = Path(os.environ.get("KICKDRIFT_REFERENCE_DIR", REFERENCE), "rings", case)
    if not folder.is_dir():
        pytest.skip("the peers' cases are not there")
    facts = json.loads((folder / "case.json").read_text())
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*turned off")
        lattice = import_lattice(next(folder.glob("ring.*")))
    ours = optics(lattice, delta=0)
    for key, value in facts["optics"].items():
        tolerance = facts["optics_tolerance"][key.removesuffix("_x").removesuffix("_y")]
        assert abs(ours[key] - value) < tolerance * (value if "compaction" in key else 1), key
    lattice["ring"]["radiation"], lattice["variables"] = "mean", {"rf_on": 1}
    ours = optics(lattice)
    found = {key: ours[key] for key in facts["radiation"]}
    assert found == pytest.approx(facts["radiation"], rel=facts["radiation_tolerance"], abs=0)
