"""What a traced function gets in the place of arrays and numbers. It notes all that is done with
it, and refuses what it could not repeat as NumPy would."""

import inspect
import linecache
import operator
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from . import _trace_forms as forms
from ._errors import InputError
from ._trace_graph import Form, Node

SAMPLES = 64  # particles on which a trace is compared with NumPy
KINDS: list[type] = [bool, int, float]
LIBRARIES = "kickdrift", "numpy", "scipy", "copy", "random", "statistics"
REDUCTIONS = {"sum", "mean", "average", "std", "var", "median", "min", "max", "amin", "amax"}
REDUCTIONS |= {"any", "all", "ptp", "prod", "dot", "histogram", "count_nonzero", "cumsum", "sort"}
NAMES_RANDOM = re.compile(r"(?<![.\w])((np|numpy)\.random|random\.|\w*rng\b)")

AS_A_FUNCTION = "leave out @kickdrift.element, so that the function gets the real arrays"
AS_A_PLUGIN = f"{AS_A_FUNCTION}, or write a plugin"
COLLECTIVE = f"a traced element sees one particle at a time, and this needs all; {AS_A_PLUGIN}"
INDEXING = (
    "a traced element cannot pick particles by an index or a mask; write, for example, "
    "p.px += np.where(condition, kick, 0)"
)
RANDOM = (
    "these random numbers would be drawn only once; p.random.normal(mean, rms) and "
    "p.random.uniform(low, high) draw for each particle and turn"
)
FIXED = (
    "An argument that is True, False, None or a list is passed as it is, and so is a variable from "
    "outside the function"
)


def refusal(file: str, line: int, reason: str) -> InputError:
    text = linecache.getline(file, line).strip()
    return InputError(f"{file}:{line}: cannot trace {f'`{text}`' if text else 'this'}: {reason}")


def _users_line() -> tuple[str, int]:
    frame = inspect.currentframe()
    assert frame
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in LIBRARIES:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


class Trace:
    """The nodes of one call of a function, and the values that its columns are bound to."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.columns: dict[str, Value] = {}
        self.failure: InputError | None = None  # kept, in case the function catches it
        self.is_over = False
        self._known: dict[tuple[Any, ...], Node] = {}

    def refuse(self, reason: str) -> NoReturn:
        failure = refusal(*_users_line(), reason)
        self.failure = self.failure or failure
        raise failure

    def refuse_or_blame_random(self, reason: str) -> NoReturn:
        """For what NumPy's generators ask of their arguments too."""
        self.refuse(RANDOM if NAMES_RANDOM.search(linecache.getline(*_users_line())) else reason)

    def add(self, node: Node) -> Node:
        self.nodes.append(node)
        return node

    def once(self, key: tuple[Any, ...], node: Node) -> Node:
        if key not in self._known:
            self._known[key] = self.add(node)
        return self._known[key]

    def leaf(self, form: Form, sample: Any, kind: type) -> Node:
        return self.once((form, type(sample)), Node(form, (), lambda: sample, kind, False))

    def join(self, form: Form, compute: Callable[..., Any], kind: type, *operands: Node) -> Node:
        per_particle = any(operand.per_particle for operand in operands)
        node = Node(form, operands, compute, kind, per_particle)
        return self.once((form, compute, operands), node)

    def node_of(self, value: Any) -> Node:
        if self.is_over or (isinstance(value, Value) and value._trace is not self):
            self.refuse(f"this value was kept from an earlier call; {AS_A_PLUGIN}")
        if isinstance(value, Value):
            return value._node
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        if isinstance(value, int | float | np.bool_ | np.int64):
            kind = type(value.item() if isinstance(value, np.generic) else value)
            kind = next(each for each in KINDS if issubclass(kind, each))
            return self.leaf(forms.form_of_number(float(value)), value, kind)
        if isinstance(value, np.ndarray | list | tuple):
            self.refuse_or_blame_random(
                f"it brings in an array of its own, which belongs to no particle; {AS_A_PLUGIN}"
            )
        if isinstance(value, str):
            self.refuse(f"an argument that is a string is a formula of variables. {FIXED}")
        if isinstance(value, complex):
            self.refuse("it computes with real numbers; write out the real and imaginary parts")
        self.refuse(f"it computes with real numbers in double precision, and not with {value!r}")

    def apply(self, ufunc: np.ufunc, compute: Callable[..., Any], *arguments: Any) -> Node:
        operands = [self.node_of(argument) for argument in arguments]
        kinds, form = [operand.kind for operand in operands], forms.FORMS.get(ufunc)
        widest = max(kinds, key=KINDS.index)
        if not form:
            self.refuse(f"an expression has no function like {ufunc.__name__}; {AS_A_PLUGIN}")
        if ufunc in forms.BITWISE and widest is not bool:
            self.refuse("&, |, ^ and ~ are for conditions; put each comparison in parentheses")
        if compute is operator.invert and not operands[0].per_particle:
            self.refuse("Python's ~ makes -2 of a single True; use np.logical_not")
        if ufunc in forms.CONDITIONS or ufunc in forms.BITWISE:
            return self.join(form, compute, bool, *operands)
        takes_conditions = ufunc in (np.multiply, np.minimum, np.maximum) or (
            ufunc in (np.add, np.subtract, np.divide) and widest is not bool
        )
        if (bool in kinds and not takes_conditions) or (ufunc is np.reciprocal and widest is int):
            self.refuse(
                "NumPy does not take a condition or a whole number for a real number here; "
                "multiply it by 1.0 first"
            )
        if form is forms.CLOSED[np.power]:
            form = forms.form_of_power(operands[1].form)
        return self.join(form, compute, widest if ufunc in forms.CLOSED else float, *operands)

    def filled(self, like: Node, value: Node, kind: type) -> Node:
        """As the array `like` after [...] = value, if its items are of that kind."""
        if KINDS.index(value.kind) > KINDS.index(kind):
            self.refuse(f"NumPy would cut this down to {kind.__name__}; start from real numbers")
        if value.per_particle and not like.per_particle:
            self.refuse("a single number has no room for one of each particle; give it a new name")
        if (value.kind, value.per_particle) == (kind, like.per_particle):
            return value
        fill: Any = partial(np.full, (SAMPLES,) * like.per_particle, dtype=kind)
        return self.add(Node(forms.UNCHANGED, (value,), fill, kind, like.per_particle))

    def write(self, column: str, value: "Value") -> None:
        self.columns[column] = value
        form = Form(f"p.{column}")
        state = self.add(Node(form, (value._node,), lambda given: given, float, True, column))
        if value._node.per_particle:
            value._node = state


def _operators(ufunc: np.ufunc, compute: Callable[..., Any]) -> tuple[Any, Any, Any]:
    """The methods for a + b, b + a and a += b."""

    def plain(self: "Value", *other: Any) -> "Value":
        return Value(self._trace, self._trace.apply(ufunc, compute, self, *other))

    def reflected(self: "Value", other: Any) -> "Value":
        return Value(self._trace, self._trace.apply(ufunc, compute, other, self))

    def in_place(self: "Value", other: Any) -> "Value":
        return self._take(plain(self, other)) if self._is_array else plain(self, other)

    return plain, reflected, in_place


class Value:
    """Stands for an array, which changes in place under all its names, or for a Python number,
    which does not."""

    __slots__ = "_is_array", "_node", "_trace"

    def __init__(self, trace: Trace, node: Node, is_array: bool = False) -> None:
        self._trace, self._node = trace, node
        self._is_array = is_array or node.per_particle  # np.where makes one of single numbers too

    __add__, __radd__, __iadd__ = _operators(np.add, operator.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract, operator.sub)
    __mul__, __rmul__, __imul__ = _operators(np.multiply, operator.mul)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide, operator.truediv)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide, operator.floordiv)
    __mod__, __rmod__, __imod__ = _operators(np.remainder, operator.mod)
    __pow__, __rpow__, __ipow__ = _operators(np.power, operator.pow)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and, operator.and_)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or, operator.or_)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor, operator.xor)
    __lt__ = _operators(np.less, operator.lt)[0]
    __le__ = _operators(np.less_equal, operator.le)[0]
    __gt__ = _operators(np.greater, operator.gt)[0]
    __ge__ = _operators(np.greater_equal, operator.ge)[0]
    __eq__ = _operators(np.equal, operator.eq)[0]
    __ne__ = _operators(np.not_equal, operator.ne)[0]
    __neg__ = _operators(np.negative, operator.neg)[0]
    __pos__ = _operators(np.positive, operator.pos)[0]
    __abs__ = _operators(np.absolute, operator.abs)[0]
    __invert__ = _operators(np.invert, operator.invert)[0]

    def __repr__(self) -> str:
        return "<a traced value>"

    def _take(self, value: Any) -> "Value":
        trace = self._trace
        if not self._is_array:
            trace.refuse("a single number cannot be written into; assign to its name")
        self._node = trace.filled(self._node, trace.node_of(value), self._node.kind)
        for column in [name for name, bound in trace.columns.items() if bound is self]:
            trace.write(column, self)
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.signature:
            self._trace.refuse(INDEXING if method == "at" else COLLECTIVE)
        result = Value(self._trace, self._trace.apply(ufunc, ufunc, *inputs))
        out = options.pop("out", [None])[0]
        if options or not isinstance(out, Value | None):
            self._trace.refuse(
                "of a ufunc's options it knows only out=, with an array of the particles; "
                "for where=, use np.where"
            )
        return result if out is None else out._take(result)

    def __array_function__(self, function: Any, _types: Any, given: Any, options: Any) -> Any:
        name = function.__name__
        if function not in _FUNCTIONS:
            self._trace.refuse(
                COLLECTIVE
                if name.removeprefix("nan") in REDUCTIONS
                else f"an expression has no function like np.{name}; {AS_A_PLUGIN}"
            )
        own = _FUNCTIONS[function]
        try:
            inspect.signature(own).bind(self._trace, *given, **options)
        except TypeError:
            self._trace.refuse(
                INDEXING if function is np.where else f"it knows np.{name} only without options"
            )
        return own(self._trace, *given, **options)

    def copy(self) -> "Value":
        return Value(self._trace, self._node, self._is_array)

    __copy__ = copy

    def __deepcopy__(self, _memo: Any) -> "Value":
        return self.copy()

    def clip(self, *limits: Any, **options: Any) -> Any:
        return self.__array_function__(np.clip, (), (self, *limits), options)

    def astype(self, dtype: Any) -> "Value":
        if np.dtype(dtype) != np.float64:
            self._trace.refuse("it converts only to float; to round, use np.floor or np.trunc")
        return Value(self._trace, self._trace.filled(self._node, self._node, float), self._is_array)

    def __getitem__(self, index: Any) -> "Value":
        whole = index is ... or (isinstance(index, slice) and index == slice(None))
        if not (whole and self._node.per_particle):
            self._trace.refuse(INDEXING)
        return self

    def __setitem__(self, index: Any, value: Any) -> None:
        if self[index] is not value:
            self._take(value)

    def __bool__(self) -> NoReturn:
        self._trace.refuse(
            "`if`, `while`, `and`, `or`, `not`, min() and max() need one answer, but this differs "
            + ("between particles" if self._node.per_particle else "with the turn or a parameter")
            + "; use np.where(condition, a, b), &, |, np.minimum or np.maximum"
            + ("" if self._node.per_particle else f". {FIXED}")
        )

    def __float__(self, *_digits: Any) -> NoReturn:
        self._trace.refuse_or_blame_random(
            "this needs a plain number, which is not known before the run; use NumPy's functions, "
            "such as np.sin for math.sin and np.trunc for int"
        )

    __int__ = __complex__ = __round__ = __trunc__ = __float__

    def __index__(self) -> NoReturn:
        self._trace.refuse_or_blame_random(f"a count or an index must be known now. {FIXED}")

    def __hash__(self) -> NoReturn:
        self._trace.refuse(f"a key of a dict or a cache must be known now. {FIXED}")

    def __array__(self, *_dtype: Any, **_options: Any) -> NoReturn:
        self._trace.refuse_or_blame_random(
            "there is no real array here to convert or to index with; compute with the value itself"
        )

    def __len__(self) -> NoReturn:
        self._trace.refuse_or_blame_random(
            "the number of particles is not known here; np.zeros_like(p.dt) makes a new array"
        )

    def __iter__(self) -> NoReturn:
        self._trace.refuse(COLLECTIVE)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("shape", "size"):
            len(self)
        self._trace.refuse(
            COLLECTIVE if name in REDUCTIONS else f"a traced value has no .{name}; {AS_A_FUNCTION}"
        )


def _where(trace: Trace, condition: Any, chosen: Any, otherwise: Any, /) -> Value:
    operands = [trace.node_of(each) for each in (condition, chosen, otherwise)]
    kind = max(operands[1].kind, operands[2].kind, key=KINDS.index)
    return Value(trace, trace.join(forms.WHERE, np.where, kind, *operands), is_array=True)


def _select(trace: Trace, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = _where(trace, condition, choice, default)
    return default


def _clip(trace: Trace, a: Any, a_min: Any = None, a_max: Any = None, out: Any = None) -> Value:
    for ufunc, limit in (np.maximum, a_min), (np.minimum, a_max):
        if limit is not None:
            a = Value(trace, trace.apply(ufunc, ufunc, a, limit))
    result = Value(trace, trace.node_of(a))
    if out is not None and not isinstance(out, Value):
        trace.refuse("out= must be an array of the particles")
    return result if out is None else out._take(result)


def _full_like(trace: Trace, a: Any, fill_value: Any, dtype: Any = None) -> Value:
    like = trace.node_of(a)
    if dtype is not None and np.dtype(dtype) not in (np.float64, np.bool_):
        trace.refuse("a new array holds float or bool")
    kind = like.kind if dtype is None else float if np.dtype(dtype) == np.float64 else bool
    return Value(trace, trace.filled(like, trace.node_of(fill_value), kind), is_array=True)


def _polyval(trace: Trace, p: Any, x: Any) -> Value:
    total = Value(trace, trace.node_of(0))
    for coefficient in p:
        total = total * x + coefficient
    return total


def _sinc(trace: Trace, x: Any) -> Value:
    return Value(trace, trace.join(forms.SINC, np.sinc, float, trace.node_of(x)))


def _round(trace: Trace, a: Any) -> Value:
    node = trace.node_of(a)
    return Value(trace, node if node.kind is int else trace.apply(np.rint, np.rint, a))


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.where: _where,
    np.select: _select,
    np.clip: _clip,
    np.full_like: _full_like,
    np.zeros_like: lambda trace, a, dtype=None: _full_like(trace, a, False, dtype),
    np.ones_like: lambda trace, a, dtype=None: _full_like(trace, a, True, dtype),
    np.copy: lambda trace, a: Value(trace, trace.node_of(a), is_array=True),
    np.polyval: _polyval,
    np.sinc: _sinc,
    np.round: _round,
    np.around: _round,
}
