"""Turns a function of NumPy arrays into an `expression` element. See docs/plugins.md."""

import dataclasses
import difflib
import functools
import inspect
import itertools
import json
import linecache
import math
import numbers
import re
import traceback
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType, SimpleNamespace
from typing import Any, NoReturn, overload

import numpy as np

from ._errors import InputError
from ._lattice import to_json
from ._places import Reference
from ._trace_graph import LOSS, Form, Node, compute, needed, write_statements
from ._trace_state import line_of_change, snapshot
from ._trace_values import (
    AS_A_FUNCTION,
    AS_A_PLUGIN,
    NAMES_RANDOM,
    RANDOM,
    SAMPLES,
    Trace,
    Value,
    refusal,
)

Constructor = Callable[..., dict[str, Any]]

# With these the function runs once more, on real arrays: the SPS, and each column's usual size.
REFERENCE = Reference(
    137, 3.2e-3, 938.3e6, 1.0, 6911.6, 1e6, 26.02e9, 26e9, 0.9993, 27.7, 2.3e-5, 6e-4
)
SIZES = {"dt": 1e-9, "dE": 1e7, "x": 1e-3, "px": 1e-4, "y": 1e-3, "py": 1e-4}
ANY_FORMULA = 0.7
FROM_OTHER_CODES = {
    "zeta": "zeta is -reference.beta * 299792458 * p.dt",
    "delta": "delta is u / (1 + np.sqrt(1 + u)), "
    "with u = p.dE * (2 * reference.energy + p.dE) / reference.momentum**2",
}


def _sample(seed: int, size: float) -> Any:
    """Down to tiny values, beside which a small kick shows."""
    random = np.random.default_rng(seed)
    return size * random.standard_normal(SAMPLES) * np.geomspace(1e-9, 1e2, SAMPLES).clip(max=3)


def _draw(kind: str, serial: int, first: Any, second: Any) -> Any:
    random = np.random.default_rng(serial)
    if kind == "normal":
        return first + second * random.standard_normal(SAMPLES)
    return first + (second - first) * random.random(SAMPLES)


class _Random:
    """p.random, with the names of NumPy's generators. `draw` is as _draw."""

    def __init__(self, draw: Callable[[str, int, Any, Any], Any]) -> None:
        self._draw, self._serials = draw, itertools.count()

    def normal(self, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return self._draw("normal", next(self._serials), loc, scale)

    def standard_normal(self) -> Any:
        return self.normal()

    def random(self) -> Any:
        return self.uniform()

    def uniform(self, low: Any = 0.0, high: Any = 1.0) -> Any:
        return self._draw("uniform", next(self._serials), low, high)


class _Particles:
    """The function's first argument."""

    __slots__ = "_trace", "random"
    _trace: Trace

    def __init__(self, trace: Trace, samples: Mapping[str, Any]) -> None:
        object.__setattr__(self, "_trace", trace)
        object.__setattr__(self, "random", _Random(self._draw))
        for name, sample in samples.items():
            node = Node(Form(f"p.{name}"), (), sample.copy, float, True, name)
            trace.columns[name] = Value(trace, trace.add(node))

    def _draw(self, kind: str, serial: int, *limits: Any) -> Value:
        trace, form = self._trace, Form(f"random_{kind}({{0}}, {{1}})")
        operands = tuple(map(trace.node_of, limits))
        draw = functools.partial(_draw, kind, serial)
        return Value(trace, trace.add(Node(form, operands, draw, float, True)))

    def lose(self, condition: Any) -> None:
        node = self._trace.node_of(condition)
        if node.kind is not bool:
            self._trace.refuse("p.lose takes a condition, such as abs(p.x) > 0.02")
        self._trace.add(Node(LOSS, (node,), lambda lost: lost, bool, True))

    def __len__(self) -> int:
        return len(self.dt)

    def __getattr__(self, name: str) -> Value:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._trace.columns:
            like = difflib.get_close_matches(name, self._trace.columns, 1)
            self._trace.refuse(
                f"the particles have no {name}, but {', '.join(self._trace.columns)}; "
                + (
                    "to lose some, call p.lose(condition)"
                    if name == "state"
                    else FROM_OTHER_CODES[name]
                    if name in FROM_OTHER_CODES
                    else f"did you mean {like[0]}?"
                    if like
                    else "a column of your own is listed as in @kickdrift.element(columns=[...])"
                )
            )
        return self._trace.columns[name]

    def __setattr__(self, name: str, value: Any) -> None:
        trace = self._trace
        if self.__getattr__(name) is value:
            return
        node = trace.node_of(value)
        if node.per_particle and node.kind is not float:
            trace.refuse("a column holds real numbers; multiply this by 1.0")
        trace.write(name, value if isinstance(value, Value) else Value(trace, node))


def _is_parameter(value: Any) -> bool:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return isinstance(value, str | Mapping) or (is_number and math.isfinite(value))


class _Tracing:
    """One function with one set of arguments."""

    def __init__(self, function: FunctionType, columns: list[str], given: dict[str, Any]) -> None:
        self.function, self.trace = function, Trace()
        sizes = SIZES | dict.fromkeys(columns, 1.0)
        self.samples = {name: _sample(k, size) for k, (name, size) in enumerate(sizes.items())}
        self.parameters = json.loads(to_json({k: v for k, v in given.items() if _is_parameter(v)}))
        self.plain = given | {
            name: value if isinstance(value, int | float) else ANY_FORMULA
            for name, value in self.parameters.items()
        }

    def refuse(self, reason: str, line: int | None = None) -> NoReturn:
        code = self.function.__code__
        if line:
            raise refusal(code.co_filename, line, reason)
        raise InputError(
            f"{code.co_filename}:{code.co_firstlineno}: cannot trace {code.co_name}: {reason}"
        )

    def record(self) -> list[Node]:
        trace = self.trace

        def named(name: str, sample: Any, kind: type = float) -> Value:
            return Value(trace, trace.leaf(Form(name), sample, kind))

        particles = _Particles(trace, self.samples)
        reference: dict[str, Any] = {
            name: named(f"reference.{name}", value, type(value))
            for name, value in dataclasses.asdict(REFERENCE).items()
        }
        arguments = self.plain | {name: named(name, self.plain[name]) for name in self.parameters}
        try:
            result = self.function(particles, Reference(**reference), **arguments)
        except AttributeError as missing:
            if not isinstance(missing.obj, Reference):
                raise
            place = traceback.extract_tb(missing.__traceback__)[-1]
            reason = f"the reference has no {missing.name}, but {', '.join(reference)}"
            raise refusal(place.filename, place.lineno or 0, reason) from None
        finally:
            trace.is_over = True
            if trace.failure:
                raise trace.failure from None
        if result is not None and result is not particles:
            self.refuse("it returns something; change the particles in place, as by p.dE += kick")
        return needed(trace.nodes)

    def run_on_arrays(self) -> dict[str, Any] | None:
        """The columns and "lose" afterwards, or None if the function rejects the made-up values."""
        lost = np.zeros(SAMPLES, bool)
        particles = SimpleNamespace(
            **{name: sample.copy() for name, sample in self.samples.items()},
            random=_Random(_draw),
            lose=lambda condition: np.logical_or(lost, condition, out=lost),
        )
        try:
            self.function(particles, REFERENCE, **self.plain)
        except InputError:
            raise
        except (ArithmeticError, TypeError, ValueError):
            return None
        return {name: getattr(particles, name) for name in self.samples} | {"lose": lost}

    def check(self, nodes: list[Node]) -> None:
        """A second call, on arrays, must leave nothing behind and give what the nodes give."""

        def look() -> tuple[Any, Any]:
            return snapshot(self.function, self.plain)

        before, wanted, after = look(), self.run_on_arrays(), look()
        if before != after:
            self.refuse(
                RANDOM
                if before[0] != after[0]
                else "it changes something that outlasts the call, but a traced function is not "
                f"called in each turn; count by reference.turn, or {AS_A_FUNCTION}",
                line_of_change(self.function, look, self.run_on_arrays),
            )
        if wanted is None:
            return
        values, found = compute(nodes), self.samples | {"lose": False}
        for node in filter(lambda node: node.is_statement, nodes):
            found[node.column or "lose"] = (
                values[node] if node.column else found["lose"] | values[node]
            )
        if all(np.allclose(found[name], wanted[name], 1e-9, 0, equal_nan=True) for name in found):
            return
        code = self.function.__code__
        for line in sorted({line for _, _, line in code.co_lines() if line}):
            if NAMES_RANDOM.search(linecache.getline(code.co_filename, line)):
                self.refuse(RANDOM, line)
        self.refuse(
            "called again, with real arrays, it does something else; it may not depend on "
            f"isinstance, the clock, a file or its earlier calls. Otherwise {AS_A_PLUGIN}"
        )

    def keys(self) -> dict[str, Any]:
        nodes = self.record()
        with np.errstate(all="ignore"):
            self.check(nodes)
        if not nodes:
            self.refuse("it changes no particle; assign to a column, as by p.dE += kick")
        leaves = {node.form.text for node in nodes if not node.operands}
        used = {name: value for name, value in self.parameters.items() if name in leaves}
        words = {
            word
            for node in nodes
            if node.operands and not node.column
            for word in re.findall(r"\w+", node.form.text)
        }
        for name in used:
            if name in {*words, "comment", "inf", "nan"} or not name.isascii():
                self.refuse(f'a formula cannot have a parameter called "{name}"; rename it')
        return {"statements": write_statements(nodes, used), "parameters": used}


@overload
def element(function: Callable[..., Any], /) -> Constructor: ...
@overload
def element(*, columns: Iterable[str] = ()) -> Callable[[Callable[..., Any]], Constructor]: ...
def element(function: Callable[..., Any] | None = None, /, *, columns: Iterable[str] = ()) -> Any:
    """Makes a constructor of elements from a function `f(p, reference, parameter=default, ...)`.

    The function changes `p.dt`, `p.dE`, `p.x`, `p.px`, `p.y`, `p.py` and any other `columns` with
    NumPy's element-wise functions. It may call `p.lose(condition)`, `p.random.normal(mean, rms)`
    and `p.random.uniform(low, high)`.

    The constructor takes the parameters by name, as numbers, formulas or programs, and the
    element's `name` and `seed`. It traces the function, and returns an `expression` element as a
    dict that is plain JSON. What cannot be traced raises InputError, with the file and line.
    """
    if function is None:
        return functools.partial(element, columns=columns)
    if not isinstance(function, FunctionType):
        raise InputError(
            f"@kickdrift.element takes a function made by def or lambda, not {function!r}"
        )
    own_columns = columns.split() if isinstance(columns, str) else list(columns)
    declared = list(inspect.signature(function).parameters.values())
    plain = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    if (
        len(declared) < 2
        or _is_parameter(declared[1].default)  # in the place of the reference
        or any(each.kind not in plain for each in declared[2:])
    ):
        raise InputError(f"write it as {function.__name__}(p, reference, parameter=default, ...)")
    own = [each.replace(kind=plain[1]) for each in declared[2:]]
    extras = [key for key in ("name", "seed") if all(each.name != key for each in own)]
    signature = inspect.Signature(
        [*own, *(inspect.Parameter(key, plain[1], default=None) for key in extras)]
    )

    @functools.wraps(function)
    def construct(*unnamed: Any, **given: Any) -> dict[str, Any]:
        if unnamed:
            raise InputError(
                f"a lattice takes {function.__name__}(), with any parameters given by name"
            )
        bound = signature.bind(**given)
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        keys = {key: arguments.pop(key) for key in extras}
        keys |= _Tracing(function, own_columns, arguments).keys()
        keys |= {"columns": " ".join(own_columns) or None, "comment": function.__name__}
        made = {"type": "expression"} | {
            key: value for key, value in keys.items() if value is not None
        }
        return dict(json.loads(to_json(made)))

    vars(construct)["__signature__"] = signature
    return construct
