"""Rings of magnets against xtrack and MAD-X."""

import gzip
import json
import runpy
import subprocess
import sys
import warnings

import numpy as np
import pytest

import kickdrift
from kickdrift import InputError, KickdriftWarning, Tracker, import_lattice
from magnets import MADX_RING, difference, odd_elements, particles_for, ring, track
from rings import EXAMPLES, need_peer

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture(name="xt")
def xtrack():
    return need_peer("xtrack")


def compare(line, lattice, turns=30, size=1):
    particles = particles_for(line, 200 if size > 1 else 40, size)
    beam = track(lattice, particles, turns)
    line.track(particles, num_turns=turns)
    particles.sort(interleave_lost_particles=True)
    return beam, particles


@pytest.mark.parametrize("particle", [{}, {"mass0": 510998.95, "p0c": 2e8, "q0": -1}])
def test_thick_ring_tracks_as_in_xtrack(xt, particle):
    line = ring(xt, **particle)
    assert difference(*compare(line, import_lattice(line))) < 1e-8


def test_default_bends_are_near_the_sector_map(xt):
    line = ring(xt, usual=None)
    assert difference(*compare(line, import_lattice(line))) < 1e-5


@pytest.mark.parametrize("mode", ["thin", "thick"])
def test_slices_track_as_in_xtrack(xt, mode):
    line = ring(xt)
    kinds = (xt.Bend, xt.RBend, xt.Quadrupole, xt.Sextupole, xt.Octupole)
    line.slice_thick_elements(
        [xt.Strategy(None), xt.Strategy(xt.Uniform(2, mode=mode), element_type=xt.Cavity)]
        + [xt.Strategy(xt.Teapot(4, mode=mode), element_type=kind) for kind in kinds]
    )
    assert difference(*compare(line, import_lattice(line))) < 1e-8


def test_losses_are_where_xtrack_has_them(xt):
    line = ring(xt)
    limits = {
        "e1.1": xt.LimitRect(min_x=-0.017, max_x=0.02, max_y=0.01, shift_x=1e-3),
        "e2.2": xt.LimitEllipse(a=0.02, b=0.012, rot_s_rad=0.3),
        "e3.7": xt.LimitRectEllipse(max_x=0.011, max_y=0.02, a=0.015, b=0.017),
        "e5.7": xt.LimitRacetrack(
            min_x=-0.012, max_x=0.013, min_y=-0.015, max_y=0.016, a=0.01, b=0.012
        ),
    }
    for place, limit in limits.items():
        line.insert_element(f"limit_{place}", limit, index=line.element_names.index(place))
    lattice = import_lattice(line)
    beam, particles = compare(line, lattice, size=1.5)
    lost = particles.state <= 0
    turns, elements = beam.losses()
    np.testing.assert_array_equal(turns, np.where(lost, particles.at_turn, -1))
    names = np.array(Tracker(lattice).elements)[elements[lost]]
    assert list(names) == [line.element_names[index] for index in particles.at_element[lost]]
    assert len(set(names)) == len(limits) and not lost.all()


def test_open_limits_lose_what_xtrack_does(xt):
    limits = [
        xt.LimitRect(min_x=0),
        xt.LimitEllipse(b=0.01),
        xt.LimitRectEllipse(max_y=0.02, a=0.015),
        xt.LimitRectEllipse(max_x=0.01),
        xt.LimitRacetrack(max_x=0.01, min_y=-0.01, a=0.02, b=0.015),
        xt.LimitRacetrack(min_y=-0.01, max_y=0.01, a=0.004, b=0.004),
    ]
    for limit in limits:
        line = xt.Line([limit, xt.Drift(length=1)])
        line.particle_ref = xt.Particles(p0c=2e9)
        beam, particles = compare(line, import_lattice(line), turns=1, size=8)
        assert 0 < (particles.state > 0).sum() < 190
        np.testing.assert_array_equal(beam.state > 0, particles.state > 0, str(limit))


@pytest.mark.parametrize("delta", [None, 2e-3])
def test_optics_are_those_of_twiss(xt, delta):
    line = ring(xt)
    ours = kickdrift.optics(import_lattice(line), delta=delta)
    theirs = line.twiss() if delta is None else line.twiss4d(delta0=delta)
    for own, other, tolerance in [
        ("tune_x", "qx", 1e-8), ("tune_y", "qy", 1e-8), ("circumference", "line_length", 1e-12),
        ("chromaticity_x", "dqx", 1e-4), ("chromaticity_y", "dqy", 1e-4),
    ]:  # fmt: skip
        assert ours[own] == pytest.approx(theirs[other], abs=tolerance), own
    if delta is None:
        assert ours["synchrotron_tune"] == pytest.approx(theirs.qs, rel=1e-6)
    rows = [ours["name"].index(name) for name in line.element_names[:-5]]
    for own, other in [("x", "x"), ("y", "y"), ("s", "s"), ("beta_x", "betx"), ("beta_y", "bety"),
                       ("alpha_x", "alfx"), ("phase_y", "muy")]:  # fmt: skip
        expected = theirs[other][: len(rows)]
        assert abs(ours[own][rows] - expected).max() < 1e-6 * abs(expected).max(), own
    # Off momentum xtrack's dx is a derivative by pzeta, so take that by delta from its orbits.
    below, above = (line.twiss4d(delta0=theirs.delta[0] + step) for step in (-1e-6, 1e-6))
    # Its compaction holds on momentum only, so take that from the orbits' lengths. Where the
    # momentum is held, they leave out the detour that errors give the orbit on momentum.
    paths, central = [], line.twiss4d()
    detour = 0 if delta is None else central.zeta[0] - central.zeta[-1]
    for orbit in (below, above):
        speed = orbit.particle_on_co.rvv[0]
        paths.append(speed * (orbit.line_length - detour - (orbit.zeta[-1] - orbit.zeta[0])))
    compaction = (paths[1] - paths[0]) / 2e-6 / theirs.line_length
    assert ours["momentum_compaction"] == pytest.approx(compaction, rel=1e-5)
    for plane in "xy":
        expected = (above[plane] - below[plane])[: len(rows)] / 2e-6
        assert abs(ours[f"dispersion_{plane}"][rows] - expected).max() < 1e-5 * theirs.dx.max()


def test_every_container_gives_the_same_lattice(xt, tmp_path):
    line = ring(xt)
    expected = import_lattice(line)
    line.to_json(tmp_path / "bare.json")
    bare = json.loads((tmp_path / "bare.json").read_text())
    names = bare["element_names"]
    core = {"elements": bare["elements"], "element_names": names}
    forms = {
        "wrapped": {"line": core, "particle": bare["particle_ref"]},
        "oldest": bare | {"elements": [bare["elements"][name] for name in names]},
    }
    for name, form in forms.items():
        (tmp_path / f"{name}.json").write_bytes(gzip.compress(json.dumps(form).encode()))
    line.env.lines["ring"] = line
    line.env.new_line(name="other", components=["rf"])
    line.env.to_json(tmp_path / "environment.json")
    for name in ("bare", *forms):
        assert import_lattice(tmp_path / f"{name}.json") == expected, name
    assert import_lattice(tmp_path / "environment.json", line="ring") == expected
    with pytest.raises(InputError, match=r"--line: .*other"):
        import_lattice(tmp_path / "environment.json")


def test_what_has_no_model_is_refused_or_dropped(xt):
    line = ring(xt)
    length = line.get_length()
    line.append("coil", xt.TempRF(length=2))
    line.append("faces", xt.Bend(length=0, k0=0.05, edge_entry_angle=0.1))
    with pytest.raises(InputError) as refusal:
        import_lattice(line)
    for name in ("coil", "faces"):
        assert f'"{name}"' in str(refusal.value)
    with pytest.warns(KickdriftWarning, match="leaves out"):
        lattice = import_lattice(line, drop=["TempRF", "Bend"])
    assert Tracker(lattice).reference.circumference == pytest.approx(length + 2)


@pytest.mark.parametrize("mode", [None, "thin", "thick"])
def test_edges_and_errors_track_as_in_xtrack(xt, mode):
    """One passage of each, at a low energy and far from the axis."""
    for name, element in odd_elements(xt, mode).items():
        line = xt.Line({name: element, "gap": xt.Drift(length=1)}, [name, "gap"])
        line.particle_ref = xt.Particles(p0c=1e9)
        if mode and element.isthick:
            own = "thick" if "solenoid" in name or "device" in name else mode
            line.slice_thick_elements(
                [xt.Strategy(None), xt.Strategy(xt.Teapot(3, own), name=name)]
            )
        lattice = import_lattice(line)
        assert difference(*compare(line, lattice, turns=1, size=10)) < 1e-11, name


def test_rectangular_bend_that_is_met_at_a_slant(xt):
    line = xt.Line([xt.RBend(length_straight=2, angle=0.2, rbend_angle_diff=0.15)])
    line.particle_ref = xt.Particles(p0c=2e9)
    assert Tracker(import_lattice(line)).reference.circumference == pytest.approx(
        line.get_length(), rel=1e-13
    )


def test_chunks_around_a_wake_of_the_script(xt):
    runpy.run_path(str(EXAMPLES / "optics_with_xtrack.py"), run_name="__main__")


@pytest.fixture(name="madx")
def madx_with_ring(tmp_path, monkeypatch):
    need_peer("cpymad")
    from cpymad.madx import Madx

    monkeypatch.chdir(tmp_path)
    with Madx(stdout=False) as madx:
        madx.input(MADX_RING)
        yield madx


def chromaticities_of_ptc(madx):
    """With coupling those of MAD-X's own twiss are wrong, by 0.1 in this ring."""
    madx.input("""
        ptc_create_universe; ptc_create_layout, model=2, method=6, nst=10, exact, time=false;
        ptc_twiss, closed_orbit, icase=5, no=2, summary_table; ptc_end;
    """)
    return madx.table.ptc_twiss_summary.dq1[0], madx.table.ptc_twiss_summary.dq2[0]


@pytest.mark.parametrize("centre", ["", ", centre"])
def test_tfs_has_the_optics_of_madx(madx, centre):
    madx.input(f'twiss, file="ring.tfs"{centre}; twiss, ripken;')
    table = madx.table.twiss
    with pytest.warns(KickdriftWarning, match="inexact with coupling"):
        ours = kickdrift.optics(import_lattice("ring.tfs"), delta=0)
    assert ours["tune_x"] == pytest.approx(table.summary.q1, abs=2e-6)
    assert ours["tune_y"] == pytest.approx(table.summary.q2, abs=2e-6)
    assert ours["momentum_compaction"] == pytest.approx(table.summary.alfa, rel=1e-4)
    assert ours["beta_x"][0] == pytest.approx(table.beta11[0], rel=1e-4)
    found = ours["chromaticity_x"], ours["chromaticity_y"]
    assert found == pytest.approx(chromaticities_of_ptc(madx), abs=0.005)


def test_tfs_has_the_orbit_of_madx(madx):
    madx.input('steer = 0.1; twiss, file="ring.tfs";')
    with pytest.warns(KickdriftWarning, match="inexact with coupling"):
        table, ours = madx.table.twiss, kickdrift.optics(import_lattice("ring.tfs"))
    np.testing.assert_allclose([ours["x"][0], ours["y"][0]], [table.x[0], table.y[0]], rtol=1e-3)


def test_tfs_has_the_chromaticity_of_strong_edges(madx):
    """Linear edges miss it by over 1."""
    madx.input("""
        cf: sbend, l=1.5, angle=pi/8, k1=-0.35, e1=0.3, e2=0.2, fint=0.6, hgap=0.05;
        st: sextupole, l=0.5, k2=3; q2: quadrupole, l=0.4, k1=1.3;
        arc: line=(q2, st, d, cf, d); small: line=(16*arc);
        use, period=small; twiss, file="small.tfs";
    """)
    ours, theirs = kickdrift.optics(import_lattice("small.tfs")), madx.table.summ
    beta = madx.sequence.small.beam.beta
    assert ours["tune_y"] == pytest.approx(theirs.q2[0], abs=1e-5)
    assert ours["chromaticity_x"] == pytest.approx(theirs.dq1[0] * beta, abs=0.02)
    assert ours["chromaticity_y"] == pytest.approx(theirs.dq2[0] * beta, abs=0.02)


def test_tfs_has_the_optics_of_a_solenoid(madx):
    madx.input("""
        so: solenoid, l=0.5, ks=0.02; qu: quadrupole, l=0.5, k1=-0.48;
        half: line=(qf, sf, d, d, d, qu, d, d, d); straight: line=(5*half, so);
        use, period=straight; twiss, file="coupled.tfs";
    """)
    with warnings.catch_warnings(action="ignore"):
        ours = kickdrift.optics(import_lattice("coupled.tfs"))
    assert ours["tune_y"] == pytest.approx(madx.table.summ.q2[0], abs=1e-6)
    found = ours["chromaticity_x"], ours["chromaticity_y"]
    assert found == pytest.approx(chromaticities_of_ptc(madx), abs=1e-4)


def test_tfs_of_a_slow_beam_has_the_chromaticity_of_madx(madx):
    """So it imports with no warning, though MAD-X's figures are over a beta of 0.47."""
    madx.input("""
        qu: quadrupole, l=0.5, k1=-0.48;
        half: line=(qf, sf, d, d, d, qu, d, d, d); straight: line=(5*half);
        beam, particle=proton, pc=0.5; use, period=straight; twiss, file="slow.tfs";
    """)
    ours = kickdrift.optics(import_lattice("slow.tfs"))
    expected = madx.table.summ.dq1[0] * madx.sequence.straight.beam.beta
    assert abs(expected) > 0.1 and ours["chromaticity_x"] == pytest.approx(expected, abs=1e-4)


def test_tfs_warns_of_an_orbit_that_it_cannot_hold(madx):
    madx.input('select, flag=error, class=quadrupole; ealign, dy=1e-5; twiss, file="ring.tfs";')
    with pytest.warns(KickdriftWarning) as heard:
        import_lattice("ring.tfs")
    assert any("closed orbit" in str(w.message) and " in y" in str(w.message) for w in heard)


def test_tfs_cavity_gives_an_ion_the_energy_of_madx(madx):
    madx.input("""
        ion_rf: rfcavity, volt=0.2, lag=0.1, freq=3;
        short: sequence, l=2; ion_rf, at=1; endsequence;
        beam, sequence=short, particle=ion, mass=193.7, charge=54, pc=100; use, sequence=short;
        twiss, betx=1, bety=1, file="ion.tfs";
    """)
    gain = madx.table.twiss.pt[-1] * 100e9
    with pytest.warns(KickdriftWarning):
        tracker = Tracker(import_lattice("ion.tfs"))
    beam = kickdrift.Beam(**{name: np.zeros(1) for name in tracker.columns})
    tracker.track(beam, 1)
    assert gain > 1e5 and beam.dE[0] == pytest.approx(gain, rel=1e-9)


@pytest.mark.parametrize(
    ("shape", "sizes", "own_tilt"),
    [
        ("rectangle", "0.02, 0.004", 0),
        ("rectangle", "0.02, 0.004", 0.3),
        ("rectangle", "0, 0.004", 0),
        ("ellipse", "0, 0.008", 0),
        ("circle", "0.012", 0),
        ("rectcircle", "0, 0.008, 0.012", 0),
        ("lhcscreen", "0.009, 0.008, 0", 0),
        ("rectellipse", "0, 0, 0.016, 0.009", 0.3),
        ("rectellipse", "0.012, 0, 0, 0.009", 0),
        ("racetrack", "0.016, 0.012, 0.014, 0.009", 0.3),
        ("racetrack", "0, 0.012, 0.004, 0.004", 0),
        ("octagon", "0.016, 0.012, 0.2, 1.2", 0.3),
    ],
)
def test_tfs_aperture_loses_what_madx_does(madx, shape, sizes, own_tilt):
    madx.input(f"""
        slit: multipole, knl={{0, 1e-9}}, tilt=0.6, apertype={shape}, aperture={{{sizes}}},
            aper_offset={{0.005, 0.003}}, aper_tilt={own_tilt};
        short: sequence, l=2; slit, at=1; endsequence;
        beam, sequence=short, particle=proton, pc=100; use, sequence=short;
        select, flag=twiss, column=name, keyword, s, l, k1l, tilt, apertype, aper_1, aper_2,
            aper_3, aper_4, apoff_1, apoff_2, aper_tilt;
        twiss, betx=1, bety=1, file="slit.tfs"; track, onepass, aperture, recloss;
    """)
    x, y = np.random.default_rng(1).uniform(-0.02, 0.02, (2, 200))
    for start in zip(x, y, strict=True):
        madx.input("start, x={}, y={};".format(*start))
    madx.input("run, turns=1, maxaper={1, 1, 1, 1, 1, 1}; endtrack;")
    survivors = sorted(set(range(200)) - set(madx.table.trackloss.number - 1))
    with pytest.warns(KickdriftWarning):
        tracker = Tracker(import_lattice("slit.tfs"))
    beam = kickdrift.Beam(**{name: np.zeros(200) for name in tracker.columns})
    beam.x, beam.y, beam.state = x, y, np.ones(200, np.int64)
    tracker.track(beam, 1)
    assert 20 < len(survivors) < 180 and np.flatnonzero(beam.state > 0).tolist() == survivors


def test_import_takes_a_reference_and_tells_what_it_left_out(tmp_path):
    elements = {"w": {"__class__": "Wire", "current": 1}, "d": {"__class__": "Drift", "length": 2}}
    file = tmp_path / "line.json"
    file.write_text(json.dumps({"elements": elements, "element_names": ["w", "d"]}))
    with pytest.warns(KickdriftWarning, match='--drop Wire leaves out "w"'):
        lattice = import_lattice(file, drop="Wire", particle="proton", momentum=2e9)
    assert lattice["ring"] == {"particle": "proton", "momentum": 2e9}
    assert lattice["definitions"]["d"] == {"type": "straight", "length": 2}
    with pytest.raises(InputError, match=r'Wyre leaves out nothing.*\n.*cannot import "w"'):
        import_lattice(file, drop="Wyre")
    with pytest.raises(InputError, match="no reference particle"):
        import_lattice(file, drop="Wire")


def test_a_line_says_more_than_its_file(xt):
    edge = xt.DipoleEdge(k=0.1, e1=0.2, rot_s_rad=0.2, rot_s_rad_no_frame=0.1, shift_x=1e-3)
    lowered = xt.Multipole(knl=[0, 0.1, 5])
    lowered.order = 1
    line = xt.Line([edge, lowered, xt.Drift(length=1)])
    line.particle_ref = xt.Particles(p0c=2e9)
    assert difference(*compare(line, import_lattice(line), turns=1)) < 1e-8
    line.particle_ref = xt.Particles(p0c=2e9, charge_ratio=2, mass_ratio=1)
    with pytest.raises(InputError, match="chi of 2"):
        import_lattice(line)


def test_tfs_says_what_it_lacks(madx):
    columns = (
        "name, keyword, s, l, angle, k1l, e1, e2, h1, apertype, aper_1, aper_2, aper_3, aper_4"
    )
    madx.input(f'select, flag=twiss, column={columns}; twiss, file="few.tfs";')
    with pytest.raises(InputError, match=r'"sf" and 7 more .*needs the column K2L'):
        import_lattice("few.tfs")
    with pytest.warns(KickdriftWarning) as heard:
        lattice = import_lattice("few.tfs", drop=["sextupole", "octupole"])
    said = " ".join(str(warning.message) for warning in heard)
    assert "FINT" in said and "has the tunes" in said
    assert lattice["definitions"]["qf_aperture"] == {
        "type": "aperture",
        "radius_x": 0.06,
        "radius_y": 0.03,
    }
    assert lattice["definitions"]["qd_aperture"]["corner_y"] == 0.01


def test_program_prints_and_saves_the_same(tmp_path):
    ring_file = EXAMPLES.parent / "lattices" / "fodo_ring.json"
    call = [
        sys.executable,
        "-m",
        "kickdrift",
        "optics",
        ring_file,
        "--json",
        "-o",
        tmp_path / "t.csv",
    ]
    printed = json.loads(subprocess.run(call, capture_output=True, check=True).stdout)
    saved = np.genfromtxt(tmp_path / "t.csv", delimiter=",", names=True)
    ours = kickdrift.optics(ring_file)
    assert printed["tune_x"] == pytest.approx(ours["tune_x"], rel=1e-14)
    np.testing.assert_allclose(saved["beta_y"], ours["beta_y"], rtol=1e-11)


def test_a_function_among_cells():
    lattice = json.loads((EXAMPLES.parent / "lattices" / "fodo_ring.json").read_text())
    seen = []
    lattice["elements"][3:3] = ["gap", lambda beam, _: seen.append(beam.x.copy()), "gap"]
    tracker = Tracker(lattice)
    beam = tracker.make_beam()
    tracker.track(beam, 1)
    np.testing.assert_allclose(seen, [beam.x - 0.7 * beam.px], atol=0.01 * abs(beam.px).max())


def test_a_tapered_ring_radiates_as_in_xtrack(xt):
    """In slices, since xtrack takes all of an element's excitation at one place."""
    elements = [xt.Cavity(voltage=2e7, harmonic=60, phase=np.pi)]
    for k1 in [0.63, -0.56] * 12:
        bend = xt.RBend(length_straight=3, angle=np.pi / 12, k1=-0.005)
        elements += [xt.Quadrupole(length=0.5, k1=k1), xt.Drift(length=0.8), bend]
        elements += [xt.Drift(length=0.8)]
    line = xt.Line(elements=elements)
    line.particle_ref = xt.Particles(mass0=xt.ELECTRON_MASS_EV, q0=-1, p0c=5e9)
    line.slice_thick_elements(
        [xt.Strategy(None), xt.Strategy(xt.Uniform(20), element_type=xt.RBend)]
    )
    line.configure_radiation(model="mean")
    line.compensate_radiation_energy_loss(verbose=False)
    twiss = line.twiss(radiation_analysis=True)
    optics = kickdrift.optics(import_lattice(line))
    assert np.abs(optics["x"]).max() < 2e-5  # untapered, it is 1.5e-3 m
    assert optics["tune_x"] == pytest.approx(twiss.qx, abs=1e-4)
    assert optics["energy_loss"] == pytest.approx(twiss.energy_loss, rel=1e-3)
    times = [optics[f"damping_time_{mode}"] for mode in "xyz"]
    np.testing.assert_allclose(times, 1 / twiss.damping_constants_s, rtol=5e-3)
    assert optics["emittance_x"] == pytest.approx(twiss.eq_gemitt_x, rel=5e-3)
