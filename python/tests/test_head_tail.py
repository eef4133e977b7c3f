"""The smooth map, wakes between slices and the damper, against PyHEADTAIL."""

import numpy as np
import pytest

from kickdrift import Beam, InputError, PyHeadtailElement, Tracker
from rings import need_peer

c, e, m_p = 299792458.0, 1.602176634e-19, 1.67262192595e-27
CIRCUMFERENCE, GAMMA, COMPACTION, HARMONIC, VOLTAGE = 6911.56, 27.7, 1 / 17.95**2, 4620, 4e6
SPEED = c * np.sqrt(1 - GAMMA**-2)
MOMENTUM = m_p * GAMMA * SPEED  # SI
CUT, SLICES = 0.6, 60  # m
WINDOW = {"type": "slices", "bins": SLICES, "from": -CUT / SPEED, "to": CUT / SPEED}
PYHEADTAILS_WAKE = {"type": "wake", "slices": "slices", "sampling": "points", "turns": 1}
RF = [{"type": "drift", "solver": "linear", "length": CIRCUMFERENCE / 2},
      {"type": "rf_kick", "harmonic": HARMONIC, "voltage": VOLTAGE, "phase": np.pi},
      {"type": "drift", "solver": "linear", "length": CIRCUMFERENCE / 2}]  # fmt: skip


@pytest.fixture(autouse=True)
def pyheadtail():
    need_peer("PyHEADTAIL")


def lattice(*elements):
    ring = {"particle": {"mass": m_p * c**2 / e, "charge": 1}, "circumference": CIRCUMFERENCE,
            "momentum_compaction": COMPACTION, "momentum": MOMENTUM * c / e}  # fmt: skip
    return {"format": 1, "ring": ring, "elements": [*elements, *RF]}


def bunch(count=2000, intensity=1e11):
    from PyHEADTAIL.particles.particles import Particles

    random = np.random.default_rng(3)
    spreads = {"x": 2e-3, "xp": 4e-5, "y": 2e-3, "yp": 4e-5, "z": 0.12, "dp": 6e-4}
    columns = {name: random.normal(0, spread, count) for name, spread in spreads.items()}
    columns["x"] += 1e-3
    columns["y"] -= 1e-3
    return Particles(count, intensity / count, e, m_p, CIRCUMFERENCE, GAMMA, columns)


def smooth_maps(s, optics, chromaticity, detuning=(0, 0, 0)):
    from PyHEADTAIL.trackers.detuners import AmplitudeDetuning, Chromaticity
    from PyHEADTAIL.trackers.transverse_tracking import TransverseMap

    detuners = [Chromaticity(*chromaticity), AmplitudeDetuning(*MOMENTUM * np.array(detuning))]
    return list(TransverseMap(np.array(s), *map(np.array, optics), 20.13, 20.18, detuners))


def wake_field(*sources):
    from PyHEADTAIL.impedances.wakes import WakeField
    from PyHEADTAIL.particles.slicing import UniformBinSlicer

    return WakeField(UniformBinSlicer(SLICES, z_cuts=(-CUT, CUT)), *sources)


def assert_same_changes(theirs, elements, turns=1, tolerance=1e-9):
    """Of each coordinate, against the largest change of that."""
    own, other, start = bunch(), bunch(), bunch()
    ours = PyHeadtailElement(lattice(*elements), stop=len(elements))
    for _ in range(turns):
        ours.track(own)
        for element in theirs:
            element.track(other)
            other.clean_slices()
    for name in ("x", "xp", "y", "yp", "dp"):
        change = abs(getattr(other, name) - getattr(start, name)).max()
        limit = tolerance * change + 1e-13 * getattr(start, name).std()
        # PyHEADTAIL adds energy to dp to first order.
        limit += 2e-5 * change * (name == "dp")
        assert abs(getattr(own, name) - getattr(other, name)).max() <= limit, name
    assert (other.xp != start.xp).any()


def test_smooth_map():
    ends = {
        "x": ([0.5, -1, 0.5], [50, 80, 50], [2, 1, 2]),
        "y": ([0, 0.7, 0], [60, 30, 60], [0.1, 0.3, 0.1]),
    }
    theirs = smooth_maps(
        [0, 2000, CIRCUMFERENCE], ends["x"] + ends["y"], ([3, 400], [-2, 0]), (300, 200, -100)
    )
    ours = []
    for k, share in enumerate([2000 / CIRCUMFERENCE, 1 - 2000 / CIRCUMFERENCE]):
        planes = {"x": (20.13, 3, 400, 300, -100), "y": (20.18, -2, 0, -100, 200)}
        keys = ("tune", "chromaticity", "higher_chromaticity", "detuning_x", "detuning_y")
        ours.append({"type": "transverse_map", "actions": "total"})
        for plane, values in planes.items():
            ours[-1][plane] = {key: share * value for key, value in zip(keys, values, strict=True)}
            for key, value in zip(("alpha", "beta", "dispersion"), ends[plane], strict=True):
                ours[-1][plane] |= {key: value[k], f"end_{key}": value[k + 1]}
    assert_same_changes(theirs, ours, turns=20)


@pytest.mark.parametrize("quality", [0.3, 0.5, 1, 3e4])
def test_resonators_and_wall_over_several_turns(quality):
    from PyHEADTAIL.impedances import wakes

    turns = 3 if quality >= 0.5 else 1  # below that PyHEADTAIL overflows after a turn
    # Its wall goes as the root of the speed, and the length makes up for that.
    theirs = wake_field(
        wakes.ParallelHorizontalPlatesResonator(1e7 * quality, 5e8, quality, n_turns_wake=turns),
        wakes.CircularResistiveWall(
            0.02, 5000 * np.sqrt(SPEED / c), 1.4e6, 1e-12, n_turns_wake=turns
        ),
    )
    sources = [
        {"type": "transverse_resonator", "shunt_impedance": 1e7 * quality, "frequency": 5e8,
         "quality_factor": quality, "shape": "horizontal_plates"},
        {"type": "transverse_wall", "radius": 0.02, "length": 5000, "conductivity": 1.4e6},
    ]  # fmt: skip
    ours = [WINDOW, PYHEADTAILS_WAKE | {"turns": turns, "sources": sources}]
    assert_same_changes([theirs], ours, turns=5, tolerance=1e-8)


def test_headtail_table(tmp_path):
    from PyHEADTAIL.impedances.wakes import WakeTable

    columns = ["time", "dipole_y", "longitudinal", "dipole_x", "quadrupole_x", "quadrupole_y",
               "dipole_xy", "dipole_yx", "quadrupole_yx", "constant_y"]  # fmt: skip
    time = np.linspace(0, 5, 200)
    table = [time] + [np.sin(k * time) * 1e-3 ** (name == "constant_y") + (name == "longitudinal")
                      for k, name in enumerate(columns[1:], 1)]  # fmt: skip
    np.savetxt(tmp_path / "wake.dat", np.transpose(table))
    source = {"type": "headtail_table", "file": tmp_path / "wake.dat", "columns": columns}
    wake = PYHEADTAILS_WAKE | {"sources": [source]}
    # Its own slice is at a delay of 0 only to rounding, so it may get all of that wake or none.
    theirs = WakeTable(tmp_path / "wake.dat", columns)
    exact = theirs.function_longitudinal()
    theirs.function_longitudinal = lambda: lambda dt, **_: exact(np.where(abs(dt) < 1e-18, 0, dt))
    assert_same_changes([wake_field(theirs)], [WINDOW, wake])
    with pytest.raises(InputError, match=r"not known .* s behind"):
        Tracker(lattice(WINDOW, wake | {"turns": 2}) | {"beam": {"intensity": 1}})
    source["columns"] = [*columns[:-1], "constnat_y"]
    with pytest.raises(InputError, match="constnat_y"):
        Tracker(lattice(WINDOW, wake) | {"beam": {"intensity": 1}})


def test_damper():
    from PyHEADTAIL.feedback.transverse_damper import TransverseDamper

    planes = {"x": {"damping_time": 20, "phase": np.pi / 3, "beta": 50},
              "y": {"damping_time": 50, "phase": np.pi / 3, "beta": 50}}  # fmt: skip
    assert_same_changes(
        [TransverseDamper(20, 50, 60, 50)], [{"type": "transverse_damper"} | planes], 3
    )


def growth_rate(means, beta):
    amplitude = np.hypot(means[0], beta * np.array(means[1]))
    return np.polyfit(np.arange(200, len(amplitude)), np.log(amplitude[200:]), 1)[0]


def test_head_tail_growth_rate():
    from PyHEADTAIL.impedances.wakes import CircularResonator
    from PyHEADTAIL.trackers.longitudinal_tracking import RFSystems

    turns, beta, other = 700, 54.5, bunch(10000, 5e10)
    beam = Beam(x=other.x.copy(), px=other.xp.copy(), y=other.y.copy(), py=other.yp.copy(),
                zeta=other.z.copy(), delta=other.dp.copy())  # fmt: skip
    ring = [
        wake_field(CircularResonator(7e6, 1.3e9, 1)),
        *smooth_maps([0, CIRCUMFERENCE], [[0, 0], [beta, beta], [0, 0]] * 2, ([0], [-3])),
        RFSystems(
            CIRCUMFERENCE, [HARMONIC], [VOLTAGE], [0], [COMPACTION], GAMMA, charge=e, mass=m_p
        ),
    ]
    theirs = []
    for _ in range(turns):
        theirs.append((other.mean_y(), other.mean_yp()))
        for element in ring:
            element.track(other)
    source = {
        "type": "transverse_resonator",
        "shunt_impedance": 7e6,
        "frequency": 1.3e9,
        "quality_factor": 1,
    }
    planes = {
        "x": {"tune": 20.13, "beta": beta},
        "y": {"tune": 20.18, "beta": beta, "chromaticity": -3},
    }
    elements = [
        {"type": "position_monitor"},
        WINDOW,
        PYHEADTAILS_WAKE | {"sources": [source]},
        {"type": "transverse_map"} | planes,
    ]
    tracker = Tracker(lattice(*elements) | {"beam": {"intensity": 5e10}})
    tracker.track(beam, turns)
    ours = tracker.records("position_monitor")
    expected = growth_rate(np.transpose(theirs), beta)
    rate = growth_rate((ours["mean_y"], ours["mean_py"]), beta)
    print(f"growth {rate:.5g} a turn, and in PyHEADTAIL {expected:.5g}")
    assert expected * turns > 2
    assert rate == pytest.approx(expected, rel=0.03)
