"""Cavities under their loops, and the filters of beam control, against theory."""

import re

import numpy as np
import pytest

import kickdrift
from kickdrift import elements
from rings import need_peer
from test_steady_fill import BUCKET, TURN, figures, ring

CHARGE = 1.602176634e-19
LHC = {
    "particle": "proton",
    "circumference": 26658.883,
    "momentum": 450e9,
    "gamma_transition": 55.76,
}
SPS = {
    "particle": "proton",
    "circumference": 6911.56,
    "momentum": 25.92e9,
    "gamma_transition": 17.95,
}
MAIN = {"harmonic": 176, "r_over_q": 3.1e6 / 3688, "quality_factor": 3688}
COLD = {"harmonic": 35640, "r_over_q": 45, "quality_factor": 2e4}
LINE = {"harmonic": 4620, "shunt_impedance": 485.2e3, "filling_time": 461.9e-9}


def cavity(**keys):
    return elements.cavity_control(name="load", profile="wall", record_every=1, **keys)


def bench(machine, keys, turns, voltage=1e6, intensity=1, every=1, **rf):
    """The records and the period, with a charge amid one bin in one turn of `every`."""
    lattice = {
        "format": 1,
        "ring": machine,
        "beam": {"intensity": intensity},
        "elements": [
            {"type": "profile", "name": "wall", "bins": 64, "from": 0, "to": 2.4e-9},
            cavity(**keys),
            elements.rf_kick(harmonic=keys["harmonic"], voltage=voltage, **rf),
            elements.drift(),
        ],
    }
    tracker = kickdrift.Tracker(lattice)
    beam = kickdrift.Beam(dt=np.zeros(1), dE=np.zeros(1))
    for turn in range(turns):
        beam.dt[:], beam.dE[:] = -1e-9 if turn % every else 1.21875e-9, 0
        tracker.track(beam, 1)
    return tracker.records("load"), tracker.reference.period


def without_beam(machine, keys, turns, voltage, **rf):
    return bench(machine, keys, turns, voltage, **rf)[0]


def envelope(records):
    return records["amplitude"] * np.exp(1j * records["phase"])


def lines_of(voltage, lines):
    """Of the last four turns, under a window that keeps other lines out."""
    voltage = np.ravel(voltage[-4:])
    window = 1 - np.cos(2 * np.pi * np.arange(len(voltage)) / len(voltage))
    return np.fft.fft(window * voltage, norm="forward")[np.round(4 * lines).astype(int)]


def impedance_seen(machine, keys, lines, turns=300):
    """|Z| at so many revolution frequencies from the RF, from a charge in every other turn."""
    records, period = bench(machine, keys, turns, intensity=1e11, every=2)
    voltage = np.abs(lines_of(envelope(records) - 1e6, lines))
    return voltage / (1e11 * CHARGE / period), 2j * np.pi * lines / period, period


@pytest.mark.filterwarnings("ignore:.*(outside|unstable)")
@pytest.mark.parametrize(
    ("loops", "expected"),
    [
        ({}, [256.2, 222.0]),
        ({"gain": 18}, [47.7, 47.9]),
        ({"gain": 18, "comb": {"gain": 180, "advance": 0}}, [4.53, 68.3]),
    ],
)
def test_the_loops_lower_the_impedance(loops, expected):
    """The comb is unstable far from these lines, so it is read before that shows."""
    keys = COLD | {"delay": 650e-9} | loops
    found, _, _ = impedance_seen(LHC, keys, np.array([3, 3.5]), 16)
    assert found / 1e3 == pytest.approx(expected, rel=0.003)


@pytest.mark.filterwarnings("ignore:.*outside")
def test_a_comb_lowers_it_on_the_lines_and_raises_it_between():
    keys = COLD | {"gain": 18, "delay": 650e-9, "comb": {"gain": 50, "bandwidth": 1e5}}
    found, s, period = impedance_seen(LHC, keys, np.array([-7, 0.5, 1, 3, 3.5, 20]), 400)
    corner = 2 * np.pi * 1e5
    comb = 50 / 16 / (np.exp(s * period) - 15 / 16) * np.exp(s / corner) / (1 + s / corner)
    inverse = 1 + s * period * 2e4 / (np.pi * 35640) + 18 * np.exp(-s * 650e-9) + comb
    assert found == pytest.approx(np.abs(9e5 / inverse), rel=0.01)


@pytest.mark.filterwarnings("ignore:.*(outside|runaway)")
def test_a_comb_grows_as_its_warning_says():
    keys = COLD | {"gain": 18, "delay": 650e-9, "comb": {"gain": 60, "advance": 0}}
    with pytest.warns(match="comb: it is unstable") as caught:
        records = without_beam(LHC, keys, 201, {"turn": [1, 1], "value": [1e6, 1.0001e6]})
    said = float(re.search(r"up to (\S+)", str(caught[0].message))[1])
    swing = np.abs(envelope(records) - 1.0001e6).max(axis=1)
    assert (swing[200] / swing[150]) ** (1 / 50) == pytest.approx(said, abs=0.005)


@pytest.mark.filterwarnings("ignore:.*outside")
@pytest.mark.parametrize("gain", [0, 5])
def test_a_comb_round_a_travelling_wave_follows_its_formula(gain):
    lines = np.array([-60, -20.5, -3, 0, 0.5, 3, 10, 25, 40.5, 57])
    keys = LINE | {"detuning": 3e5, "comb": {"gain": gain, "retention": 0.875}}
    found, s, period = impedance_seen(SPS, keys, lines, 100)
    x = (s.imag - 2 * np.pi * 3e5) * LINE["filling_time"]
    square = np.sinc(x / (2 * np.pi)) ** 2
    free = LINE["shunt_impedance"] * (square - 2j * (x - np.sin(x)) / x**2)
    comb = gain * 0.125 / (np.exp(s * period) - 0.875)
    expected = np.abs(free / (1 + comb * square))
    assert found[np.abs(lines) < 30] == pytest.approx(expected[np.abs(lines) < 30], rel=0.015)
    assert found == pytest.approx(expected, rel=0.05)


@pytest.mark.filterwarnings("ignore:.*outside")
def test_a_feed_forward_follows_its_formula():
    """It lowers the impedance on the revolution lines, and raises it between them."""
    lines = np.array([-40, -20, -3, 0, 0.5, 3, 10, 25, 40])
    found, s, period = impedance_seen(SPS, LINE | {"detuning": 3e5, "feed_forward": 0.9}, lines, 6)
    x = (s.imag - 2 * np.pi * 3e5) * LINE["filling_time"]
    response = np.sinc(x / (2 * np.pi))
    free = response**2 - 2j * (x - np.sin(x)) / x**2
    fed = response * (response - 2j * np.sin(x / 2) * (7 - 4 * response) / 9)
    # The charge is at the start of its cell, and the drive fills all of that.
    fed *= np.exp(-s * period - 1j * x / 20)
    assert found / LINE["shunt_impedance"] == pytest.approx(np.abs(free - 0.9 * fed), abs=0.02)

    keys = COLD | {"detuning": 5e3, "feed_forward": 0.9, "gain": 0, "delay": 650e-9}
    found, s, period = impedance_seen(LHC, keys, np.array([0, 0.5, 1]), 20)
    decay = np.pi * 35640 / (period * 2e4)
    rate = s + decay - 2j * np.pi * 5e3
    fed = np.exp(-s * period - rate * 650e-9 / 16)
    assert found == pytest.approx(np.abs(9e5 * decay / rate * (1 - 0.9 * fed)), rel=0.005)


@pytest.mark.filterwarnings("ignore:.*(outside|limit)")
def test_cells_at_once_give_what_they_give_in_order():
    """A direct loop, even of no gain, makes each cell wait for the one before."""
    keys = LINE | {"detuning": 3e5, "comb": {"gain": 5}, "feed_forward": 1, "max_power": 2.9e5}
    at_once, in_order = (
        bench(SPS, keys | more, 10, intensity=1e12)[0] for more in ({}, {"gain": 0, "delay": 1e-6})
    )
    assert 0 < at_once["clipped"][-1] < 1
    assert envelope(at_once) == pytest.approx(envelope(in_order), rel=1e-12)


def test_a_travelling_wave_kicks_as_its_wake_does():
    dt = (np.arange(40)[:, None] * 5 / 200.265e6 + np.linspace(2e-9, 3e-9, 50)).ravel()
    source = elements.travelling_wave(
        shunt_impedance=485.2e3, frequency=200.5e6, filling_time=461.9e-9
    )
    window = {"type": "profile", "name": "wall", "bins": 20000, "from": 0, "to": 1e-6}
    lattice = {
        "format": 1,
        "ring": SPS,
        "beam": {"intensity": 4e12},
        "elements": [
            window,
            elements.impedance(profile="wall", sources=[source], sampling="points"),
            elements.rf_kick(harmonic=4620, voltage=0),
            elements.drift(),
        ],
    }
    beams = [kickdrift.Beam(dt=dt.copy(), dE=0 * dt) for _ in range(2)]
    tracker = kickdrift.Tracker(lattice)
    tracker.track(beams[0], 1)
    lattice["elements"][1] = cavity(**LINE, detuning=200.5e6 - 4620 / tracker.reference.period)
    kickdrift.Tracker(lattice).track(beams[1], 1)
    assert beams[1].dE == pytest.approx(beams[0].dE, abs=0.003 * np.abs(beams[0].dE).max())


@pytest.mark.parametrize(
    ("line", "gain", "expected"), [(25, 0, 0.4053 - 0.6366j), (50, 0, -0.3183j), (50, 5, -0.3183j)]
)
def test_a_travelling_wave_has_its_impedance_at_pi_and_two_pi(line, gain, expected):
    """At 2 pi the generator has no effect, so a loop changes nothing."""
    detuning = line / 25 * (25 / 23.0696e-6 - 0.5 / LINE["filling_time"])
    keys = LINE | {"detuning": detuning, "comb": {"gain": gain, "retention": 0.875}}
    records, period = bench(SPS, keys, 20, intensity=1e11)
    wave = np.exp(-2j * np.pi * line * records["dt"][-1] / period)
    voltage = np.mean(-1j * (envelope(records)[-1] - 1e6) * wave)
    current = 2e11 * CHARGE / period * np.exp(-2j * np.pi * (4620 + line) * 1.21875e-9 / period)
    assert -voltage / current / LINE["shunt_impedance"] == pytest.approx(expected, abs=0.008)


@pytest.mark.parametrize(("x", "response"), [(0, 1), (np.pi, 2 / np.pi)])
def test_a_travelling_wave_takes_the_power_of_its_formula(x, response):
    keys = LINE | {"detuning": x / (2 * np.pi * LINE["filling_time"])}
    records = without_beam(SPS, keys, 1, 1.970e6 * response)
    assert records["mean_power"] == pytest.approx(1e6, rel=1e-3)


@pytest.mark.filterwarnings("ignore:.*unstable")
@pytest.mark.parametrize(("delay", "limit"), [(440.3e-9, 42.55), (440.3e-9 + TURN, 9.03)])
def test_the_gain_has_the_limit_of_its_delay(delay, limit):
    machine = ring(None)["ring"]
    step = {"turn": [1, 1], "value": [1e6, 1.01e6]}
    for factor in (0.98, 1.02):
        records = without_beam(machine, MAIN | {"gain": factor * limit, "delay": delay}, 200, step)
        swing = np.abs(records["amplitude"] - 1.01e6)
        assert (swing[150:].max() > swing[20:70].max()) == (factor > 1)


def test_amplitude_and_phase_settle_at_their_own_rates():
    """After a step the slow root of (1 + G + s/alpha) s + G_i is left, near -G_i/(1 + G)."""
    loops = {"gain": 1, "integral_gain": 2000, "phase_gain": 3, "phase_integral_gain": 2000}
    step = {"turn": [1, 1], "value": [1e6, 1.01e6]}
    jump = {"turn": [1, 1], "value": [0, 0.01]}
    records = without_beam(
        ring(None)["ring"], MAIN | loops | {"delay": 4e-7}, 401, step, phase=jump
    )
    error = envelope(records).mean(axis=1) - 1.01e6
    decay = np.pi / BUCKET / 3688
    for part, gain in ((error.real, 1), (error.imag, 3)):
        rate = np.log(part[400] / part[200]) / (200 * TURN)
        assert rate == pytest.approx(np.roots([1 / decay, 1 + gain, 2000]).max(), rel=0.002)


def test_the_limit_on_power_holds_and_winds_nothing_up():
    keys = COLD | {"gain": 18, "integral_gain": 1e5, "delay": 650e-9, "max_power": 3e5}
    with pytest.warns(match="max_power.*reached this limit"):
        records = without_beam(LHC, keys, 40, {"turn": [30, 30], "value": [2e6, 1e6]})
    assert records["power"].max() == pytest.approx(3e5)
    assert records["amplitude"][29] == pytest.approx(1.4697e6, rel=1e-4)
    assert records["clipped"][[29, 39]].tolist() == [1, 0]
    assert records["amplitude"][32] == pytest.approx(1e6, rel=1e-3)


def loaded_ring(turns, shift=0.0, current=0.25, **keys):
    distribution = keys.pop("distribution", {})
    lattice = ring(
        cavity(**MAIN, coupling=4.5, **keys), count=16, spacing=11, each=200, **distribution
    )
    lattice["beam"]["intensity"] *= current / 0.25
    tracker = kickdrift.Tracker(lattice)
    beam = tracker.make_beam()
    beam.dt[:] += shift
    tracker.track(beam, turns)
    return tracker.records("load"), beam


@pytest.mark.parametrize(
    ("keys", "detuning", "power"),
    [({"tuner": {"rate": 0}}, -15508, 148.13e3), ({"gain": 5, "delay": 4e-7}, 0, 257.26e3)],
)
def test_the_set_voltage_is_held_under_beam(keys, detuning, power):
    records, beam = loaded_ring(100, **keys)
    assert envelope(records).mean(axis=1) == pytest.approx(1.3e6, rel=2e-3)
    assert records["detuning"] == pytest.approx(detuning, abs=15)
    assert records["mean_power"] == pytest.approx(power, rel=0.003)
    assert figures(beam, 16, 11 * BUCKET)[0].mean() == pytest.approx(4551.7, abs=2)


def test_a_steady_state_beyond_the_limit_on_power_is_refused():
    with pytest.raises(kickdrift.InputError, match=r"no steady state.* up to 1\.48\d*e\+05 W"):
        loaded_ring(0, tuner={"rate": 0}, max_power=1.4e5)
    records, _ = loaded_ring(5, tuner={"rate": 0}, max_power=1.5e5)
    assert not records["clipped"].any()


def test_a_fixed_generator_gives_robinsons_dipole_mode():
    """665.0 Hz, and 142.2/s on top of the radiation's U/(E T)."""
    records, _ = loaded_ring(2500, 6e-11, tuner={"rate": 0})
    phase = records["phase"].mean(axis=1)[100::100]
    terms = np.column_stack([phase[1:-1], phase[:-2], np.ones(len(phase) - 2)])
    a, b, _ = np.linalg.lstsq(terms, phase[2:], rcond=None)[0]
    s = np.log(np.roots([1, -a, -b])[0]) / (100 * TURN)
    assert abs(s.imag) / (2 * np.pi) == pytest.approx(665.0, rel=0.01)
    assert -s.real == pytest.approx(142.2 + 363.73e3 / (3e9 * TURN), rel=0.1)


@pytest.mark.filterwarnings("ignore:.*(outside|bucket)")
@pytest.mark.parametrize("factor", [0.96, 1.04])
def test_a_fixed_generator_holds_the_beam_up_to_robinsons_limit(factor):
    records, _ = loaded_ring(2500, -2e-12, factor * 0.4063, detuning=-15508)
    assert (np.abs(records["phase"]).max() > 0.1) == (factor > 1)


def test_the_tuner_goes_from_zero_to_the_optimum_under_a_live_beam():
    loops = {"gain": 20, "integral_gain": 1e5, "delay": 4e-7, "tuner": {"rate": 1500}}
    records, _ = loaded_ring(3000, distribution={"memory": "empty"}, **loops)
    assert records["detuning"][0] == 0
    assert records["detuning"][-1000:].mean() == pytest.approx(-15508, rel=0.005)


def still_train(machine, keys, memory, turns, count=30):
    """A train that is put back after each turn."""
    window = {
        "type": "profile",
        "name": "wall",
        "harmonic": keys["harmonic"],
        "bins": 32,
        "from": 0,
    }
    period = machine["circumference"] / 299792458 / keys["harmonic"]
    lattice = {
        "format": 1,
        "ring": machine,
        "beam": {
            "intensity": 1e11 * count,
            "particles": 2000 * count,
            "bunches": {"count": count, "spacing": 10},
            "distribution": {
                "type": "binomial",
                "exponent": 1.5,
                "sigma_dt": period / 12,
                "memory": memory,
            },
        },
        "elements": [
            window | {"to": period},
            cavity(**keys),
            elements.rf_kick(harmonic=keys["harmonic"], voltage=3e6),
            elements.drift(name="arc"),
        ],
    }
    tracker = kickdrift.Tracker(lattice)
    beam = tracker.make_beam()
    dt = beam.dt.copy()
    for _ in range(turns):
        beam.dt[:], beam.dE[:] = dt, 0
        tracker.track(beam, 1)
    return tracker.records("load")


FAST = {"gain": 18, "integral_gain": 1e5, "delay": 650e-9}
STATIONS = {
    "apart": (LHC, COLD | FAST | {"phase_gain": 4, "detuning": -3e3}),
    "comb": (
        LHC,
        COLD
        | FAST
        | {"comb": {"gain": 100, "bandwidth": 2e5}, "tuner": {"rate": 50, "aim": "half"}},
    ),
    "fed": (LHC, COLD | FAST | {"feed_forward": 0.5}),
    "fed line": (SPS, LINE | {"detuning": 3e5, "comb": {"gain": 3}, "feed_forward": 0.5}),
    "line": (
        SPS,
        LINE | {"detuning": 3e5, "integral_gain": 1e4, "delay": 1e-6, "comb": {"gain": 10}},
    ),
}


@pytest.mark.parametrize("name", STATIONS)
def test_the_loops_start_in_their_steady_state(name):
    steady, empty = (still_train(*STATIONS[name], memory, 8) for memory in ("steady", "empty"))
    moved = [np.abs(envelope(each) - envelope(each)[0]).max() for each in (steady, empty)]
    assert moved[0] < 0.02 * moved[1]
    assert envelope(steady)[0].mean() == pytest.approx(3e6, rel=1e-5)
    assert np.ptp(steady["detuning"]) <= 1e-3 * np.abs(steady["detuning"][0])


def test_the_tuner_settles_on_the_optimum_at_its_rate():
    records, period = bench(LHC, COLD | FAST | {"tuner": {"rate": 100}}, 201, intensity=1e13)
    frequency = 35640 / period
    # The voltage is a sine, and tan(psi) = -R Im(I_b/v).
    current = 2e13 * CHARGE / period * np.cos(2 * np.pi * frequency * 1.21875e-9)
    optimum = 45 * current * frequency / 2e6
    left = 1 - records["detuning"][[100, 200]] / optimum
    assert left == pytest.approx(np.exp(-100 * period * np.array([100, 200])), rel=0.03)


@pytest.mark.parametrize("keys", [COLD | {"detuning": 2e3}, LINE | {"detuning": 1e6}])
def test_the_drive_follows_an_rf_that_is_off_its_harmonic(keys):
    """To the generator a higher frequency is a lower detuning."""
    machine = SPS if "filling_time" in keys else LHC
    shifted = without_beam(machine, keys, 5, 1e6, frequency_offset=1e3)
    plain = without_beam(machine, keys | {"detuning": keys["detuning"] - 1e3}, 5, 1e6)
    assert envelope(shifted) == pytest.approx(1e6, rel=1e-6)
    assert shifted["mean_power"] == pytest.approx(plain["mean_power"], rel=1e-5)


def steered_ring(station):
    machine, keys = STATIONS[station]
    period = machine["circumference"] / 299792458 / keys["harmonic"]
    return {
        "format": 1,
        "ring": machine,
        "beam": {
            "intensity": 1e12,
            "particles": 8000,
            "bunches": {"count": 8, "spacing": 10},
            "distribution": {"type": "binomial", "exponent": 1.5, "sigma_dt": period / 12},
        },
        "elements": [
            {
                "type": "profile",
                "name": "wall",
                "harmonic": keys["harmonic"],
                "bins": 32,
                "from": 0,
                "to": period,
            },
            elements.beam_control(
                name="loops",
                profile="wall",
                phase_gain=500,
                phase_filter={"poles": [5, 2000], "zeros": [0]},
            ),
            cavity(**keys),
            elements.rf_kick(harmonic=keys["harmonic"], voltage=3e6, loop="loops"),
            elements.drift(),
        ],
    }


@pytest.mark.parametrize("station", ["comb", "line"])
def test_threads_checkpoints_and_ensembles_keep_the_bits(station, tmp_path):
    lattice = steered_ring(station)
    whole = kickdrift.Tracker(lattice, threads=1)
    expected = whole.make_beam()
    whole.track(expected, 12)

    first = kickdrift.Tracker(lattice, threads=2)
    first.track(beam := first.make_beam(), 7)
    first.save(tmp_path / "half", beam)
    second = kickdrift.Tracker(lattice, threads=3)
    second.track(resumed := second.restore(tmp_path / "half"), 5)
    assert np.array_equal(resumed.dE, expected.dE)

    gains = [1, STATIONS[station][1]["comb"]["gain"]]
    power = kickdrift.scan(lattice, {"load.comb.gain": gains}, fixed={"turns": 12})["load/power"]
    assert np.array_equal(power[1], whole.records("load")["power"])
    assert not np.array_equal(power[0], power[1])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (COLD | {"filling_time": 1e-7}, "give either"),
        (COLD | {"gain": 1}, "delay.*missing"),
        (COLD | {"gain": 1, "delay": 1e-15}, "out of proportion"),
        (COLD | {"comb": {"gain": 1, "advance": 1e-4}}, "too little of a turn"),
        (LINE | {"tuner": {"rate": 1}}, "tuner.*has none"),
    ],
)
def test_it_refuses_what_makes_no_cavity(keys, message):
    with pytest.raises(kickdrift.InputError, match=message):
        bench(LHC, keys, 0)


def blond_parts(machine, harmonic, voltage, dt, intensity, buckets):
    """A station, and the profile of those particles, with eight bins in each of so many buckets."""
    from blond.beam.beam import Beam, Proton
    from blond.beam.profile import CutOptions, Profile
    from blond.input_parameters.rf_parameters import RFStation
    from blond.input_parameters.ring import Ring

    compaction = machine["gamma_transition"] ** -2
    peer = Ring(machine["circumference"], compaction, machine["momentum"], Proton(), 1)
    station = RFStation(peer, [harmonic], [voltage], [0])
    beam = Beam(peer, len(dt), intensity)
    beam.dt[:] = dt
    profile = Profile(beam, CutOptions(0, buckets * station.t_rf[0, 0], 8 * buckets))
    profile.track()
    return station, profile


def bucket_of(machine, harmonic):
    speed = 299792458 / np.hypot(1, 938.27208816e6 / machine["momentum"])
    return machine["circumference"] / speed / harmonic


def train_transient(machine, keys, dt, intensity, buckets, turns):
    """The times of the cells, and the voltage that a train which stands still leaves in them."""
    to = buckets * bucket_of(machine, keys["harmonic"])
    window = {"type": "profile", "name": "wall", "bins": 8 * buckets, "from": 0, "to": to}
    kick = elements.rf_kick(harmonic=keys["harmonic"], voltage=1e6)
    line = [window, cavity(**keys), kick, elements.drift()]
    tracker = kickdrift.Tracker(
        {"format": 1, "ring": machine, "beam": {"intensity": intensity}, "elements": line}
    )
    for _ in range(turns):
        tracker.track(kickdrift.Beam(dt=dt.copy(), dE=0 * dt), 1)
    records = tracker.records("load")
    return records["dt"][-1], np.abs(envelope(records)[-1] - 1e6)


def blond_loop(dt, intensity, combs, turns):
    """The voltage in each ten buckets of BLonD's LHC loop, with its slow paths taken out."""
    from blond.llrf.cavity_feedback import LHCCavityLoop, LHCCavityLoopCommissioning

    station, profile = blond_parts(LHC, 35640, 1e-3, dt, intensity, 2100)
    paths = LHCCavityLoopCommissioning(
        G_d=0, G_o=3, tau_a=1e3, tau_o=1e3, open_otfb=not combs, open_tuner=True
    )
    loop = LHCCavityLoop(
        station, profile, 1, station.omega_rf[0, 0] / (2 * np.pi), n_pretrack=1, RFFB=paths
    )
    for _ in range(turns):
        loop.track()
    return loop.V_ANT_COARSE[-3564:].copy()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("combs", [False, True])
def test_a_train_meets_the_transient_of_blonds_loop(combs):
    """BLonD's comb has a FIR filter as well, which rounds the edges."""
    need_peer("blond")
    bucket = bucket_of(LHC, 35640)
    dt = bucket * (10 * np.arange(200) + 0.5625)
    expected = np.abs(blond_loop(dt, 2e13, combs, 3))
    keys = COLD | {"gain": 18, "delay": 650e-9}
    keys |= {"comb": {"gain": 54, "advance": 1472e-9}} if combs else {}
    found = np.interp(10 * bucket * np.arange(3564), *train_transient(LHC, keys, dt, 2e13, 2100, 3))
    assert found[5:300] == pytest.approx(expected[5:300], abs=0.04 * expected.max())
    assert found[120:160] == pytest.approx(expected[120:160], rel=0.01)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("combs", [False, True])
def test_the_impedance_is_that_of_blonds_lhc_loop(combs):
    """With all its filters, whose slow paths make 1%."""
    need_peer("blond")
    from blond.llrf.cavity_feedback import LHCCavityLoop, LHCCavityLoopCommissioning

    bucket, lines, turns = bucket_of(LHC, 35640), np.array([3, 3.5]), 14 if combs else 6
    station, profile = blond_parts(LHC, 35640, 1e-3, [5.5625 * bucket], 1e11, 40)
    paths = LHCCavityLoopCommissioning(open_otfb=not combs, open_tuner=True)
    loop = LHCCavityLoop(station, profile, 1, 1 / bucket, n_pretrack=1, RFFB=paths)
    counts, voltage = profile.n_macroparticles.copy(), []
    for turn in range(turns):
        profile.n_macroparticles[:] = counts * (turn % 2 == 0)
        loop.track()
        voltage.append(loop.V_ANT_COARSE[-3564:].copy())
    keys = COLD | {"gain": 18, "delay": 650e-9}
    keys |= {"comb": {"gain": 180, "advance": 1472e-9}} if combs else {}
    found, _, period = impedance_seen(LHC, keys, lines, turns)
    expected = np.abs(lines_of(voltage, lines)) / (1e11 * CHARGE / period)
    assert found == pytest.approx(expected, rel=0.02)


def blond_line(dt, turns, gain, feeds):
    """What a train leaves in one of BLonD's short SPS cavities, as the mean over nine buckets."""
    from blond.llrf.cavity_feedback import SPSCavityLoopCommissioning, SPSOneTurnFeedback

    station, profile = blond_parts(SPS, 4620, 1e-3, dt, 7e12, 900)
    # Its feed-forward looks for the station under a name that it does not set.
    mended = type("Mended", (SPSOneTurnFeedback,), {"rfstation": station})
    paths = SPSCavityLoopCommissioning(open_ff=not feeds)
    loop = mended(station, profile, 3, 1, 1, G_llrf=gain, a_comb=7 / 8, commissioning=paths)
    for _ in range(turns):
        loop.track()
    return np.convolve(np.abs(loop.V_ANT_COARSE[-4620:]), np.ones(9) / 9, "same")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("turns", "gain", "feeds", "tolerance"), [(1, 0, 0, 0.005), (30, 5, 0, 0.015), (3, 0, 1, 0.05)]
)
def test_a_train_settles_as_in_blonds_sps_loop(turns, gain, feeds, tolerance):
    """To that share of the voltage without loops. BLonD's comb sees the generator a turn later than
    the beam, so only the ends agree, and its feed-forward has other taps."""
    need_peer("blond")
    bucket = bucket_of(SPS, 4620)
    dt = bucket * (500 + 5 * np.arange(72) + 0.5625)
    keys = LINE | {"detuning": 200.03766667e6 - 1 / bucket, "feed_forward": feeds}
    keys |= {"comb": {"gain": gain, "retention": 7 / 8}}
    times, found = train_transient(SPS, keys, dt, 7e12, 900, turns)
    centers = bucket * (np.arange(4620) + 0.5)
    expected = np.interp(times, centers, blond_line(dt, turns, gain, feeds))
    assert found == pytest.approx(expected, abs=tolerance * 6e5)


def controlled(turns, **keys):
    """The records of the loops on one particle, 0.05 rad from the centre of its bucket."""
    window = {"type": "profile", "name": "wall", "bins": 4096, "from": 1.1e-9, "to": 1.4e-9}
    loops = elements.beam_control(name="loops", profile="wall", record_every=1, **keys)
    kick = elements.rf_kick(harmonic=35640, voltage=6e6, loop="loops")
    tracker = kickdrift.Tracker(
        {
            "format": 1,
            "ring": LHC,
            "beam": {"intensity": 1},
            "elements": [window, loops, kick, elements.drift()],
        }
    )
    period = tracker.reference.period
    dt = period / 35640 * (0.5 + 0.05 / (2 * np.pi)) + np.linspace(-1e-12, 1e-12, 101)
    tracker.track(kickdrift.Beam(dt=dt, dE=0 * dt), turns)
    return tracker.records("loops"), period


def test_a_lead_lag_in_the_synchro_loop_gives_the_roots_of_theory():
    pole = 201.96 / (2 * np.pi)
    lead = {"poles": [pole], "zeros": [pole / 2.4957]}
    records, period = controlled(
        1200, phase_gain=200, synchro_gain=20 * 2.4957, synchro_filter=lead, synchro_offset=0.05
    )
    rows = np.lib.stride_tricks.sliding_window_view(records["phase_shift"][10::30] - 0.05, 5)
    factors = np.linalg.lstsq(rows[:, :4], -rows[:, 4], rcond=None)[0]
    roots = np.sort_complex(np.log(np.roots([1, *factors[::-1]])) / (30 * period))
    assert roots == pytest.approx([-248.3, -93 - 319j, -93 + 319j, -17.65], rel=0.03)


def test_an_integrator_and_a_low_pass_shape_the_correction():
    """The filter's input is recorded, so its output can be worked out apart."""
    records, period = controlled(
        300, phase_gain=200, phase_filter={"poles": [0, 300], "zeros": [10]}
    )
    time = period * np.arange(0, 299.005, 0.01)
    error, step = np.interp(time, time[::100], records["phase_error"]), time[1]
    integral = error + 20 * np.pi * step * np.cumsum(error)
    growth = np.exp(600 * np.pi * time)
    smooth = ((integral[0] + np.cumsum(integral * np.gradient(growth))) / growth)[::100]
    assert records["frequency_shift"] == pytest.approx(-200 * smooth / (2 * np.pi), abs=5e-3)
    with pytest.raises(kickdrift.InputError, match="give that pole a zero"):
        controlled(1, phase_gain=200, phase_filter={"poles": [0]})
