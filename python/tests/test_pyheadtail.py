import copy
import runpy

import numpy as np
import pytest

from kickdrift import InputError, PyHeadtailElement
from rings import EXAMPLES, RESONATOR, need_gpu, need_peer


@pytest.fixture(name="example")
def example_names():
    need_peer("PyHEADTAIL")
    return runpy.run_path(str(EXAMPLES / "with_pyheadtail.py"))


def test_example(example):
    runpy.run_path(str(EXAMPLES / "with_pyheadtail.py"), run_name="__main__")


def test_ramp_moves_the_reference_and_damps(example):
    lattice, beam = copy.deepcopy(example["LATTICE"]), example["make_beam"]()
    energy = lattice["ring"]["total_energy"]
    lattice["ring"]["total_energy"] = {"turn": [0, 100], "value": [energy, energy + 5e7]}
    element = PyHeadtailElement(lattice)
    emittance = beam.x.std() * beam.xp.std() * beam.betagamma
    for _ in range(100):
        element.track(beam)
    assert beam.gamma == pytest.approx(example["GAMMA"] * (1 + 5e7 / energy), rel=1e-13)
    assert beam.x.std() * beam.xp.std() * beam.betagamma == pytest.approx(
        emittance, rel=1e-10, abs=0
    )
    with pytest.raises(InputError, match="in turn 100 the host's beam has momentum"):
        element.track(example["make_beam"]())


def test_wake_takes_the_beams_weight(example):
    """The mean loss to a resonator against its integral over a Gaussian spectrum."""
    window = {"type": "profile", "bins": 400, "from": -1.5e-9, "to": 1.5e-9}
    wake = {"type": "impedance", "profile": "profile", "sources": [RESONATOR]}
    lattice = example["LATTICE"] | {"elements": [window, wake, {"type": "drift"}]}
    beam = example["make_beam"]()
    before = beam.dp.copy()
    PyHeadtailElement(lattice, stop="drift").track(beam)
    frequency = np.linspace(1e6, 6e9, 6000)
    resistance = 1e5 / (1 + 100 * (frequency / 6e8 - 6e8 / frequency) ** 2)
    spectrum = np.exp(-((2 * np.pi * frequency * beam.z.std() / 299792458) ** 2))
    loss = 1.602176634e-19 * 1e11 * 2 * (resistance * spectrum).sum() * 1e6
    energy = lattice["ring"]["total_energy"]
    assert (before - beam.dp).mean() * energy == pytest.approx(loss, rel=0.01)


def test_two_bunches_need_two_elements(example):
    element, bunches = PyHeadtailElement(example["LATTICE"]), [example["make_beam"]() for _ in "ab"]
    with pytest.raises(InputError, match="each bunch its own"):
        for bunch in bunches * 2:
            element.track(bunch)


def lose_one(example, move=lambda array: array):
    lattice = copy.deepcopy(example["LATTICE"])
    lattice["elements"][0]["solver"] = "exact"
    lattice["elements"].insert(0, {"type": "rf_kick", "harmonic": 35640, "voltage": 1e7})
    beam = example["make_beam"]()
    beam.dp[3], beam.z[3] = -1 + 1e-8, 0.1
    x = np.delete(beam.x, 3)
    for name in ("id", *beam.coords_n_momenta):
        setattr(beam, name, move(getattr(beam, name)))
    PyHeadtailElement(lattice).track(beam)
    assert beam.macroparticlenumber == len(beam.z) == len(x)
    return beam, x


def test_lost_particles_leave_the_beam(example):
    beam, x = lose_one(example)
    assert beam.id[:4].tolist() == [1, 2, 3, 5]
    np.testing.assert_array_equal(beam.x, x)


def test_pycuda_beam(example):
    _, gpuarray = need_gpu("pycuda.autoprimaryctx", "pycuda.gpuarray")
    expected, _ = lose_one(example)
    beam, _ = lose_one(example, gpuarray.to_gpu)
    for name in ("id", "x", "z", "dp"):
        np.testing.assert_array_equal(getattr(beam, name).get(), getattr(expected, name))
