"""@kickdrift.element, against the same functions on NumPy's arrays, and against theory."""

import itertools
import json
import math
import random
import re
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

import kickdrift
from kickdrift._trace_forms import BITWISE, FORMS
from rings import DRIFT, KICK, have_gpu, sps

COLUMNS = ("dt", "dE", "x", "px", "y", "py")
DEVICE = "cuda" if have_gpu() else "cpu"


def tracker_of(*elements, variables=None, **options):
    lattice = sps(*elements, DRIFT) | {"variables": variables or {}}
    del lattice["beam"]
    lattice["ring"]["momentum"] = 26e9
    return kickdrift.Tracker(lattice, **{"device": DEVICE, "threads": 1} | options)


def beam_of(columns):
    copies = {name: values.copy() for name, values in columns.items()}
    return kickdrift.Beam(**copies, state=np.ones(len(columns["dt"]), np.int64))


def both_ways(function, columns, turn=7, **parameters):
    """The columns and who is lost, after the traced element and after the plain function."""
    tracker = tracker_of(kickdrift.element(function)(**parameters))
    traced, lost = beam_of(columns), np.zeros(len(columns["dt"]), bool)
    tracker.track(traced, start=(turn, 0), stop=(turn, 1))
    plain = SimpleNamespace(**{name: values.copy() for name, values in columns.items()})
    plain.lose = lambda condition: np.logical_or(lost, condition, out=lost)
    with np.errstate(all="ignore"):
        function(plain, tracker.reference_at((turn, 0)), **parameters)
    return vars(traced) | {"lost": traced.state <= 0}, vars(plain) | {"lost": lost}


def normal_columns(count, seed=1):
    return dict(zip(COLUMNS, np.random.default_rng(seed).normal(size=(6, count)), strict=True))


class Programs:
    """Functions of operations that round alike everywhere, with many names for the same arrays."""

    def __init__(self, seed):
        self.pick = random.Random(seed).choice
        self.names = ["a", "b", "c", "a", "b", "c", *(f"p.{name}" for name in COLUMNS)]

    def value(self, depth=2):
        if depth == 0:
            return self.pick([*self.names, "k", "t1", "2", "-0.5", "reference.turn"])
        form = self.pick(
            [
                *(f"(V {sign} V)" for sign in "+-*+-*"),
                *("V - V * V", "V / (abs(V) + 1)", "-V", "(V) ** 2", "(V) % 1.5", "(V) // 0.75"),
                *("np.where(C, V, V)", "(C) * (V)", "np.minimum(V, V)", "np.clip(V, -1, V)"),
                *("np.floor(V)", "np.sqrt(abs(V))", "np.select([C, C], [V, V], V)", "V", "V"),
            ]
        )
        return self.fill(form, depth - 1)

    def condition(self, depth):
        forms = ["V < V", "V >= V", "V == V", "(V > V) & (V <= V)", "(V != V) ^ (V < 0)"]
        forms += ["np.logical_not(V > V) | (V > 1)", "~(p.x < V)"]
        return self.fill(self.pick(forms), depth)

    def fill(self, form, depth):
        parts = {"V": self.value, "C": self.condition, "N": lambda _: self.pick(self.names)}
        return re.sub(r"\b[VCN]\b", lambda found: parts[found[0]](depth), form)

    def source(self):
        forms = ["N += V", "N -= V", "N *= V", "N = V", "N = N", "N = N", "N, N = N, N", "N += N"]
        forms += ["N = np.copy(N)", "N = +N", "p.y[:] = V", "np.add(V, p.dE, out=p.px)"]
        forms += ["N = p.x[...]", "k += V", "p.lose((p.y > 1) & (C))", "N = k", "p.dt[:] += V"]
        lines = [self.fill(self.pick(forms), self.pick([0, 1, 2])) for _ in range(8)]
        lines = ["a, b, c = p.x, k, p.px * p.dt", *lines, "p.dE = p.dE + a - b * c"]
        return "\n    ".join(["def made(p, reference, k=0.3, t1=-2.0):", *lines])


def test_random_programs_give_the_bits_of_numpy_or_are_refused():
    columns, compared, seeds = normal_columns(150), 0, 150
    for seed in range(seeds):
        source, names = Programs(seed).source(), {"np": np}
        exec(source, names)
        try:
            found, wanted = both_ways(names["made"], columns, k=0.1 * seed)
        except kickdrift.InputError as error:
            # The tracer's own comparison with NumPy must not hide a fault of the tracer.
            assert re.search("cannot trace this", str(error)), source
            continue
        compared += 1
        for name in (*COLUMNS, "lost"):
            np.testing.assert_array_equal(found[name], wanted[name], f"{name} of\n{source}")
    assert compared > seeds / 2


@pytest.mark.parametrize(
    "ufunc", [*(f for f in FORMS if f not in BITWISE), np.sinc, np.round], ids=lambda f: f.__name__
)
def test_each_function_is_numpys(ufunc):
    sizes = [0, 1e-200, 1e-9, 0.3, 0.5, 1, 1.5, 2.5, 3, 7.7, 40, np.inf, np.nan]
    a, b = np.array([*itertools.product([*sizes, *(-size for size in sizes)], repeat=2)], float).T

    def apply(p, _):
        p.dE = 1.0 * ufunc(*[p.x, p.y][: getattr(ufunc, "nin", 1)])

    columns = dict.fromkeys(COLUMNS, np.zeros(len(a))) | {"x": a, "y": b}
    found, wanted = (each["dE"] for each in both_ways(apply, columns))
    # These may give NaN, which shows, for the extremes.
    extreme = ufunc in (np.remainder, np.fmod, np.floor_divide, np.arctan2, np.hypot)
    with np.errstate(all="ignore"):
        kept = ~(extreme & np.isnan(found) & ~((abs(a / b) < 1e15) & np.isfinite(b)))
    waves = ufunc in (np.sin, np.cos, np.tan, np.sinc)
    np.testing.assert_allclose(found[kept], wanted[kept], 1e-13 if waves else 2e-15, 1e-16 * waves)


def test_waves_keep_their_phase():
    def waves(p, reference, w=3.0, phase=0.4):
        p.px = np.sin(w * p.x + phase) + np.cos(phase - p.x * w) + np.sin(p.x / w - reference.turn)
        p.py = (
            np.cos(2 * (w * (p.y - 1) / 5)) + np.sin(phase + w / (2 + p.y**2)) + np.cos(p.x - p.y)
        )
        p.dE = np.sin(p.dt * 1e30)

    found, wanted = both_ways(waves, normal_columns(99))
    for name in "px", "py":
        np.testing.assert_allclose(found[name], wanted[name], 0, 1e-14)
    assert np.isnan(found["dE"]).all()


def test_an_old_name_follows_an_array_that_changes_in_place():
    def aliased(p, _):
        same, copy = p.x, p.x.copy()
        p.x += 1
        p.px, p.py = same * 1, copy
        p.x = p.x + 1
        p.y = same

    found, _ = both_ways(aliased, dict.fromkeys(COLUMNS, np.zeros(1)))
    assert [found[name][0] for name in COLUMNS[2:]] == [2, 1, 1, 0]


def test_a_long_loop_and_parameters_with_built_in_names():
    def series(p, reference, beta=0.5, x=2, terms=(1, 2, 3), flip=True):
        total = np.zeros_like(p.dt)
        for n in range(400):
            total = total * beta + p.x * n
        p.px += total * reference.beta + np.polyval(terms, p.y) * (-x if flip else x)

    found, wanted = both_ways(series, normal_columns(9))
    np.testing.assert_array_equal(found["px"], wanted["px"])


@kickdrift.element
def knockout(p, reference, amplitude=1e-6, tune=0.33):
    p.px += amplitude * np.sin(2 * np.pi * tune * reference.turn)


def test_it_is_data_that_follows_variables_and_settings():
    made = knockout(amplitude="2 * bump", tune=np.float64(0.25), name="kicker")
    assert json.loads(json.dumps(made)) == made
    assert made["statements"] == knockout()["statements"]
    bump = {"turn": [0, 10], "value": [0, 10]}
    tracker = tracker_of(
        made, knockout(amplitude=0), knockout(amplitude=0), variables={"bump": bump}
    )
    beam = beam_of(dict.fromkeys(COLUMNS, np.zeros(1)))
    tracker.track(beam, start=(5, 0), stop=(5, 3))
    assert beam.px[0] == pytest.approx(10)
    tracker.set("kicker.parameters.tune", 0.75)
    tracker.track(beam, start=(5, 0), stop=(5, 3))
    assert beam.px[0] == pytest.approx(0, abs=1e-12)


def test_a_longitudinal_element_adds_no_column_and_joins_a_scan():
    @kickdrift.element
    def cavity(p, reference, voltage=1.0):
        p.dE += voltage * np.sin(2 * np.pi * 4620 / reference.period * p.dt)

    assert tracker_of(cavity()).columns == ("dt", "dE")
    lattice = sps(KICK, cavity(name="own"), DRIFT, particles=50) | {"turns": 3}
    members = kickdrift.Ensemble(lattice, {"own.parameters.voltage": [0, 1e5]})
    members.track()
    energies = [members.beam(member).dE for member in (0, 1)]
    lattice["elements"][1] = cavity(voltage=1e5)
    tracker = kickdrift.Tracker(lattice)
    beam = tracker.make_beam()
    tracker.track(beam, 3)
    assert np.array_equal(beam.dE, energies[1]) and not np.array_equal(*energies)


def test_random_numbers_are_keyed_and_follow_their_laws():
    @kickdrift.element(columns=["hits"])
    def gas(p, reference, chance=0.25):
        hit = p.random.uniform() < chance
        p.hits += hit
        p.px += p.random.normal(1, 2)
        p.py += p.random.normal()
        p.x += p.random.uniform(-1, 3)
        p.lose(hit & (p.x > 2))

    def tracked(count, first_id=0, turn=0, **keys):
        beam = beam_of(dict.fromkeys((*COLUMNS, "hits"), np.zeros(count)))
        beam.first_id = first_id
        tracker_of(gas(**keys)).track(beam, start=(turn, 0), stop=(turn, 1))
        return beam

    count = 40000
    beam, error = tracked(count), 4 / math.sqrt(count)
    draws = [(beam.px - 1) / 2, beam.py, (beam.x - 1) / (4 / 12**0.5)]
    draws += [(beam.hits - 0.25) / (0.25 * 0.75) ** 0.5, tracked(count, turn=1).py]
    draws += [tracked(count, seed=2).py]
    np.testing.assert_allclose(np.mean(draws, axis=1), 0, atol=error)
    np.testing.assert_allclose(np.cov(draws), np.eye(len(draws)), atol=1.5 * error)
    assert np.array_equal(beam.state <= 0, (beam.hits == 1) & (beam.x > 2))
    assert np.array_equal(tracked(300, first_id=1001).px, beam.px[1001:1301])


COUNTS, RNG, TICKS = {"calls": 0}, np.random.default_rng(1), itertools.count()


def bump_count():
    COUNTS["calls"] += 1


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("if p.x > 0: p.px += 1", "np.where"),
        ("if reference.turn > 9: p.px += 1", "with the turn"),
        ("p.px += max(p.x, 0)", "np.maximum"),
        ("p.px += (0 < p.x < 1)", "np.where"),
        ("p.px += (p.x > 0 & p.y)", "parentheses"),
        ("p.dE -= p.dE.mean()", "needs all"),
        ("p.dE -= np.std(p.dE)", "needs all"),
        ("p.dE -= np.add.reduce(p.dE)", "needs all"),
        ("p.dE -= sum(p.dE)", "needs all"),
        ("p.px[p.x > 0] += 1", "np.where"),
        ("p.px += p.x[0]", "index"),
        ("p.px += math.sin(p.x)", "np.sin"),
        ("p.px += math.sin(k)", "np.sin"),
        ("p.px += np.random.normal()", "p.random.normal"),
        ("p.px += np.random.normal(0, k, len(p.x))", "p.random.normal"),
        ("p.px += RNG.normal()", "p.random.normal"),
        ("p.px += random.random()", "p.random.normal"),
        ("p.px += np.random.default_rng().normal()", "p.random.normal"),
        ("COUNTS['calls'] += 1", "outlasts the call"),
        ("bump_count()", "outlasts the call"),
        ("p.px += next(TICKS) > 99", "outlasts the call"),
        ("kept.append(p.x)", "outlasts the call"),
        ("p.px += np.ones(64)", "array of its own"),
        ("p.px += np.asarray(p.x)", "no real array"),
        ("p.px += np.interp(p.x, [0, 1], [0, 1])", "no function like np.interp"),
        ("p.px += (p.x > 0) + (p.y > 0)", "multiply it by 1.0"),
        ("p.px += np.full_like(np.where(p.x > 0, 1, 0), 0.5)", "cut this down to int"),
        ("p.px += ~(k > 0) * p.x", "logical_not"),
        ("p.px += np.float32(0.1) * k", "double precision"),
        ("p.px += 1j", "imaginary parts"),
        ("p.px += p.delta", "delta is u / (1 + np.sqrt(1 + u))"),
        ("p.px += sum(range(k))", "must be known now"),
        ("p.pxx = 1", "did you mean px"),
        ("p.state = 0", "p.lose"),
        ("with suppress(Exception): p.px += float(p.x)", "plain number"),
    ],
)
def test_what_cannot_be_traced_is_explained_at_its_line(tmp_path, line, cure):
    file = tmp_path / "mine.py"
    file.write_text(f"def mine(p, reference, k=2):\n    p.dE += 1\n    {line}\n    p.dt += 1\n")
    names = globals() | {"kept": [], "suppress": suppress}
    exec(compile(file.read_text(), file, "exec"), names)
    with pytest.raises(kickdrift.InputError) as caught:
        kickdrift.element(names["mine"])()
    assert str(caught.value).startswith(f"{file}:3: cannot trace `{line}`")
    assert cure in str(caught.value)


@pytest.mark.parametrize(
    ("function", "cure"),
    [
        (lambda p, _: p.dE + 1, "in place"),
        (lambda p, _: None, "changes no particle"),
        (lambda p, _: setattr(p, "x", 1 + isinstance(p.x, np.ndarray)), "with real arrays"),
        (lambda p, _, sign=1: setattr(p, "x", sign * np.sign(p.x)), 'called "sign"'),
        (lambda p: None, "reference"),
        (lambda p, k=1: setattr(p, "x", k), r"\(p, reference, parameter"),
        (lambda p, reference: reference.omega, r"test_traced.py:\d+: .* has no omega, but turn"),
    ],
)
def test_a_function_of_another_kind_is_refused(function, cure):
    with pytest.raises(kickdrift.InputError, match=cure):
        kickdrift.element(function)()


def test_a_constructor_is_no_element():
    with pytest.raises(kickdrift.InputError, match=r"takes knockout\(\)"):
        tracker_of(knockout).track(beam_of(normal_columns(1)), 1)
