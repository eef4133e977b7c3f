"""Matched beams start in the steady state of all that cavities and wakes remember."""

from contextlib import nullcontext

import numpy as np
import pytest

import kickdrift
from kickdrift import elements
from rings import need_peer

LIGHT = 299792458.0
RING = {"particle": "electron", "circumference": 528.0, "total_energy": 3e9}
TURN = 528.0 / LIGHT * (1 + (0.51099895e6 / 3e9) ** 2 / 2)
BUCKET = TURN / 176


def resonator(shunt_impedance, frequency, quality_factor):
    return elements.resonator(
        shunt_impedance=shunt_impedance, frequency=frequency, quality_factor=quality_factor
    )


def impedance(*sources, **keys):
    return elements.impedance(name="load", profile="wall", sources=list(sources), **keys)


def passive(detuning):
    return impedance(resonator(8.25e6, 3 / BUCKET + detuning, 20800))


def main_cavity(detuning=-15508, **keys):
    return elements.beam_loading(
        name="load",
        profile="wall",
        harmonic=176,
        r_over_q=3.1e6 / 3688,
        quality_factor=3688,
        detuning=detuning,
        **keys,
    )


def ring(load, count=176, spacing=1, each=1000, window=None, **distribution):
    """3 GeV and 250 mA. The RF alone holds a bunch of 26.4 ps at 4551.7 ps."""
    window = window or {"harmonic": 176, "bins": 96, "from": 3.6e-9, "to": 5.3e-9}
    return {
        "format": 1,
        "ring": RING | {"momentum_compaction": [0.000306]},
        "beam": {
            "intensity": 2.7482e12,
            "particles": count * each,
            "bunches": {"count": count, "spacing": spacing},
            "distribution": {"type": "thermal", "sigma_dE": 1736400.0} | distribution,
        },
        "elements": [
            {"type": "profile", "name": "wall"} | window,
            load,
            elements.rf_kick(harmonic=176, voltage=1.3e6, phase=np.pi),
            elements.drift(),
            elements.synchrotron_radiation(bending_radius=19.7),
        ],
    }


def figures(beam, count, pitch):
    """The centre and the rms length of each bunch, in ps."""
    dt = beam.dt.reshape(count, -1)
    return 1e12 * (dt.mean(axis=1) - pitch * np.arange(count)), 1e12 * dt.std(axis=1)


UNSTABLE = pytest.mark.filterwarnings("ignore:.*its steady state is unstable")


@UNSTABLE
@pytest.mark.parametrize(
    ("detuning", "center", "length"),
    [(100e3, 4524.5, 47.79), (75e3, 4504.0, 93.33), (68e3, 4495.5, 158.89), (62e3, 4488.5, 238.71)],
)
def test_a_passive_cavity_gives_the_haissinski_bunch(detuning, center, length):
    """The figures solve Haissinski's equation with the resonator summed over revolution lines."""
    centers, lengths = figures(kickdrift.Tracker(ring(passive(detuning))).make_beam(), 176, BUCKET)
    assert centers.mean() == pytest.approx(center, abs=3 * length / np.sqrt(176000))
    assert lengths.mean() == pytest.approx(length, rel=0.006)


@pytest.mark.parametrize(("detuning", "length"), [(100e3, 48.87), (75e3, 96.40), (62e3, 239.99)])
def test_one_revolution_line_gives_the_bunch_of_mbtrack2s_solver(detuning, length):
    """A cavity 100 times as narrow has the same impedance there, and next to none at the others."""
    narrow = impedance(resonator(8.25e6, 3 / BUCKET + detuning / 100, 2080000))
    beam = kickdrift.Tracker(ring(narrow, count=11, spacing=16, each=16000)).make_beam()
    assert figures(beam, 11, 16 * BUCKET)[1].mean() == pytest.approx(length, rel=0.006)


def test_it_warns_of_an_even_fill_that_would_break_up():
    """The gain is that of Haissinski's equation for a shift that goes once round the ring."""
    kickdrift.Tracker(ring(passive(70e3), each=1))
    with pytest.warns(kickdrift.KickdriftWarning, match=r"unstable.* 1\.15 times as far"):
        kickdrift.Tracker(ring(passive(68e3), each=1))


@pytest.mark.parametrize(
    ("buckets", "detuning", "stays"),
    [(11, 75e3, True), (11, 66e3, False), (10, 66e3, True)],
)
def test_a_fill_stays_unless_it_is_warned_of(buckets, detuning, stays):
    lattice = ring(passive(detuning), count=buckets, spacing=16, each=400, window=FINE)
    with nullcontext() if stays else pytest.warns(match="steady state is unstable"):
        tracker = kickdrift.Tracker(lattice)
    beam = tracker.make_beam()
    start, lengths = figures(beam, buckets, 16 * BUCKET)
    tracker.track(beam, 5000)
    moved = abs(figures(beam, buckets, 16 * BUCKET)[0] - start).mean() / lengths.mean()
    assert moved < 0.3 if stays else moved > 1


def test_a_loaded_main_cavity_has_the_voltage_of_the_phasor_diagram():
    """At optimum detuning 1.1406 MV of the generator, 0.85276 rad away, make 1.3 MV."""
    window = {"harmonic": 176, "bins": 256, "from": 4e-9, "to": 6.5e-9}
    lattice = ring(main_cavity(), each=200, window=window)
    lattice["elements"][2] |= {"voltage": 1.1406e6, "phase": np.pi - 0.85276}
    tracker = kickdrift.Tracker(lattice)
    beam = tracker.make_beam()
    for _ in range(2):
        centers, lengths = figures(beam, 176, BUCKET)
        assert centers.mean() == pytest.approx(4551.7, abs=1)
        assert lengths.mean() == pytest.approx(26.4, rel=0.02)
        tracker.track(beam, 130)


def light_source():
    return {
        "format": 1,
        "ring": RING
        | {"circumference": 354.0, "total_energy": 2.75e9, "momentum_compaction": [0.000105]},
        "beam": {
            "intensity": 2.211e12,
            "particles": 200000,
            "bunches": {"count": 400},
            "distribution": {"type": "thermal", "sigma_dE": 1952900.0},
        },
        "elements": [
            {"type": "profile", "name": "wall", "harmonic": 416, "bins": 128}
            | {"from": 8.5e-10, "to": 1.75e-9},
            main_cavity(-33e3) | {"harmonic": 416, "r_over_q": 560, "quality_factor": 2500},
            main_cavity(150e3)
            | {"name": "fourth", "harmonic": 1664, "r_over_q": 120, "quality_factor": 36000},
            elements.rf_kick(harmonic=416, voltage=1754000.0, phase=2.6986),
            elements.drift(solver="linear"),
            elements.synchrotron_radiation(bending_radius=11.0),
        ],
    }


def test_a_fill_with_a_gap_starts_where_it_stays():
    tracker = kickdrift.Tracker(light_source())
    beam = tracker.make_beam()
    places = np.arange(400)
    for turns in (0, 150):
        tracker.track(beam, turns)
        found = figures(beam, 400, tracker.reference.period / 416)
        # A curve through all bunches takes out the noise of 500 particles.
        centers, lengths = (
            np.polynomial.Polynomial.fit(places, each, 4)(places[[0, 200, 399]]) for each in found
        )
        assert centers == pytest.approx([1311.2, 1281.4, 1257.2], abs=0.6)
        assert lengths == pytest.approx([16.07, 14.45, 15.88], rel=0.03)


@pytest.mark.filterwarnings("ignore:::mbtrack2")
def test_mbtrack2_keeps_a_fill_with_a_gap_as_it_is():
    """Its cavities are charged by the same particles, which then meet the same voltages."""
    peer = need_peer("mbtrack2")
    count, spacing, each, turns = 12, 26, 4000, 25
    lattice = light_source()
    lattice["beam"] |= {"particles": count * each, "bunches": {"count": count, "spacing": spacing}}
    _, main, fourth, kick, drift, radiation = lattice["elements"]
    lattice["elements"][-2:] = radiation | {"quantum_excitation": False}, drift
    tracker = kickdrift.Tracker(lattice)
    beam, energy, period = tracker.make_beam(), 2.75e9, tracker.reference.period
    pitch, loss = spacing * period / 416, 8.8463e-32 * energy**4 / 11
    machine = peer.Synchrotron(
        h=416,
        optics=peer.Optics(
            local_beta=np.ones(2), local_alpha=np.zeros(2), local_dispersion=np.zeros(4)
        ),
        particle=peer.Electron(),
        L=354.0,
        E0=energy,
        ac=0.000105,
        U0=loss,
        tau=np.full(3, energy * period / loss),
        emit=np.full(2, 1e-10),
        tune=np.full(2, 0.2),
        chro=np.zeros(2),
        sigma_0=15e-12,
        sigma_delta=7e-4,
    )
    theirs = peer.Beam(machine)
    filled = np.isin(np.arange(416), spacing * np.arange(count))
    theirs.init_beam(filled, 1.602176634e-19 * 2.211e12 / period / count, each, track_alive=False)
    for k, bunch in enumerate(theirs.not_empty):
        bunch["tau"] = beam.dt.reshape(count, -1)[k] - k * pitch
    cavities = []
    for given in (main, fourth):
        quality = given["quality_factor"]
        settings = given["r_over_q"] * quality, quality, quality, given["detuning"]
        cavities.append(
            peer.CavityResonator(machine, given["harmonic"] // 416, *settings, n_bin=25)
        )
        # Its own ways to charge a cavity take the bunches for points at 0.
        for _ in range(round(10 * cavities[-1].filling_time / period)):
            cavities[-1].track(theirs)
    for k, bunch in enumerate(theirs.not_empty):
        bunch["delta"] = beam.dE.reshape(count, -1)[k] / energy
    # Its voltage is a cosine, and leaves out the electron's sign.
    cavities[0].generator_phasor_record[:] = 1j * kick["voltage"] * np.exp(1j * kick["phase"])
    damping = peer.SynchrotronRadiation(machine, np.arange(3) < 1, qexcitation=False)
    for element in [*cavities, damping, peer.LongitudinalMap(machine)] * turns:
        element.track(theirs)
    start = figures(beam, count, pitch)[0]
    tracker.track(beam, turns)

    tau, delta = (np.array([bunch[key] for bunch in theirs.not_empty]) for key in ("tau", "delta"))
    centers, lengths = figures(beam, count, pitch)
    assert np.ptp(start) > 150  # the gap sets the bunches apart
    np.testing.assert_allclose(1e12 * tau.mean(axis=1), start, atol=0.2)
    np.testing.assert_allclose(1e12 * tau.mean(axis=1), centers, atol=0.01)
    np.testing.assert_allclose(1e12 * tau.std(axis=1), lengths, rtol=0.005)
    energies = energy * delta.mean(axis=1), beam.dE.reshape(count, -1).mean(axis=1)
    np.testing.assert_allclose(*energies, atol=turns * 3e-4 * kick["voltage"])


FINE = {"harmonic": 176, "bins": 640, "from": 3.6e-9, "to": 5.3e-9}
STILL = {"bins": 1024, "from": 3e-9, "to": 26e-9}
SLOW = resonator(2e5, 1 / BUCKET + 30e3, 2000)
LONG_TABLE = {"type": "wake_table", "time": [0, 3.5 * TURN], "wake": [3e10, 3e10]}
MEMORIES = {
    "mode": (impedance(SLOW), FINE),
    "phasor": (impedance(SLOW, sampling="points", multi_turn="phasor"), None),
    "grid": (
        impedance(
            resonator(2e4, 2e7, 200), sampling="points", multi_turn="grid", wake_length=3 * TURN
        ),
        STILL | {"bins": 256},
    ),
    "table": (impedance(LONG_TABLE), FINE),
    "cavity": (main_cavity(), None),
    "feedback": (main_cavity(feedback_gain=4), None),
    "delay": (main_cavity(feedback_gain=8, feedback_delay=440e-9), None),
    "long delay": (main_cavity(feedback_gain=2, feedback_delay=1.7 * TURN), STILL),
}


def mean_gains(lattice, turns):
    """eV that the load gives each bunch in each turn, while the beam is held still."""
    tracker = kickdrift.Tracker(lattice)
    beam = tracker.make_beam()
    dt, gains = beam.dt.copy(), []
    for _ in range(turns):
        beam.dt[:], beam.dE[:] = dt, 0
        tracker.track(beam, stop="rf_kick")
        gains.append(beam.dE.reshape(3, -1).mean(axis=1))
        beam.dt[:] = dt
        tracker.track(beam, stop=0)
    return np.array(gains)


@pytest.mark.parametrize("name", ["mode", "phasor", "grid", "table"])
def test_a_factor_scales_an_impedance_with_its_memory(name):
    load, window = MEMORIES[name]
    gains = []
    for factor in (1, {"turn": [0, 4], "value": [1, -1]}):
        lattice = ring(load | {"factor": factor}, count=3, window=window)
        lattice["beam"]["intensity"] = 1e11
        gains.append(mean_gains(lattice, 5))
    np.testing.assert_allclose(gains[1], np.linspace(1, -1, 5)[:, None] * gains[0], rtol=1e-12)


@pytest.mark.parametrize("name", MEMORIES)
def test_each_memory_starts_with_what_it_would_gather(name):
    load, window = MEMORIES[name]
    gains = {}
    for memory in ("steady", "empty"):
        lattice = ring(load, count=3, window=window, memory=memory)
        lattice["beam"]["intensity"] = 1e11
        gains[memory] = mean_gains(lattice, 12)
    steady, empty = (np.ptp(each, axis=0).max() for each in gains.values())
    assert empty > 0.05 * np.abs(gains["steady"]).max()
    assert steady < 0.01 * empty


def sparse_ring(**distribution):
    lattice = ring(passive(80e3), count=22, spacing=8, **distribution)
    lattice["elements"][1] |= {"sampling": "points"}
    return lattice


@pytest.mark.parametrize(
    ("distribution", "stays"),
    [
        ({}, True),
        ({"type": "binomial", "exponent": 1.5}, True),
        ({"type": "gaussian", "sigma_dE": None, "sigma_dt": 6e-11, "memory": "steady"}, True),
        ({"memory": "empty"}, False),
    ],
)
def test_only_a_steady_beam_stays(distribution, stays):
    lattice = sparse_ring(**distribution)
    keys = lattice["beam"]["distribution"]
    lattice["beam"]["distribution"] = {key: keys[key] for key in keys if keys[key] is not None}
    tracker = kickdrift.Tracker(lattice)
    beam = tracker.make_beam()
    center, length = (each.mean() for each in figures(beam, 22, 8 * BUCKET))
    moved = 0.0
    for _ in range(4):
        tracker.track(beam, 100)
        centers, lengths = figures(beam, 22, 8 * BUCKET)
        moved = max(moved, abs(centers.mean() - center), abs(lengths.mean() - length))
    assert moved < 0.03 * length if stays else moved > 0.3 * length


def test_threads_changes_and_checkpoints_keep_the_bits(tmp_path):
    lattice = sparse_ring()
    whole = kickdrift.Tracker(lattice, threads=1)
    expected = whole.make_beam()
    whole.track(expected, 20)

    first = kickdrift.Tracker(lattice, threads=2)
    beam = first.make_beam()
    first.set("load.sources[0].shunt_impedance", 1e6)
    first.set("load.sources[0].shunt_impedance", 8.25e6)
    first.track(beam, 10)
    first.save(tmp_path / "half", beam)
    first.track(beam, 10)
    assert np.array_equal(beam.dE, expected.dE)

    whole.track(resumed := whole.restore(tmp_path / "half"), 10)
    assert np.array_equal(resumed.dE, expected.dE)
    other = kickdrift.Tracker(sparse_ring(memory="empty"))
    other.track(resumed := other.restore(tmp_path / "half"), 10)
    assert np.array_equal(resumed.dE, expected.dE)


def test_a_beam_from_elsewhere_meets_empty_cavities():
    beams = [kickdrift.Tracker(sparse_ring()).make_beam() for _ in range(2)]
    for beam, memory in zip(beams, ("steady", "empty"), strict=True):
        kickdrift.Tracker(sparse_ring(memory=memory)).track(beam, 3)
    assert np.array_equal(beams[0].dE, beams[1].dE)


def test_it_says_where_there_is_no_steady_state():
    """On tune the beam takes 1.55 MV, and the generator has 1.3 MV less 0.364 MV to spare: 60%."""
    window = {"harmonic": 176, "bins": 128, "from": 0.0, "to": 6e-9}
    lattice = ring(main_cavity(0), count=4, spacing=44, each=10, window=window)
    with pytest.raises(kickdrift.InputError, match=r"no steady state.* beyond (5[5-9]|60)% "):
        kickdrift.Tracker(lattice)
    with pytest.raises(kickdrift.InputError, match="only a bunch that is matched"):
        kickdrift.Tracker(sparse_ring(type="gaussian", sigma_dt=5e-11, memory="steady"))


def test_it_warns_of_a_steady_state_that_no_profile_sees():
    window = {"harmonic": 176, "bins": 16, "from": 1e-9, "to": 2e-9}
    with pytest.warns(match="steady state lies outside"):
        kickdrift.Tracker(ring(main_cavity(), count=2, window=window))
