"""NumPy's element-wise functions as formulas of an expression."""

import math
from typing import Any

import numpy as np

from ._trace_graph import ANY, ATOM, BOTH, COMPARISON, POWER, PRODUCT, SIGNED, SUM, Form, infix

LARGEST_WHOLE_POWER = 64  # which the expression multiplies out
WHOLE_POWER = Form("{0}^{1}", POWER, (ATOM, SIGNED))
WHERE = Form("where({0}, {1}, {2})")
SINC = Form(f"sinc({math.pi!r} * {{0}})", ATOM, (SIGNED,))
UNCHANGED = Form("{0}", ATOM, (ATOM,))

CONDITIONS: dict[Any, Form] = {
    np.less: infix("<", COMPARISON),
    np.less_equal: infix("<=", COMPARISON),
    np.greater: infix(">", COMPARISON),
    np.greater_equal: infix(">=", COMPARISON),
    np.equal: infix("==", COMPARISON),
    np.not_equal: infix("!=", COMPARISON),
    np.logical_and: infix("and", BOTH),
    np.logical_or: infix("or", ANY),
    np.logical_xor: Form("not({0}) != not({1})", COMPARISON),
    np.logical_not: Form("not({0})"),
    np.isnan: Form("{0} != {0}", COMPARISON, (SUM,)),
    np.isinf: Form("abs({0}) == inf", COMPARISON),
    np.isfinite: Form("abs({0}) < inf", COMPARISON),
}
BITWISE: dict[Any, Form] = {
    np.bitwise_and: CONDITIONS[np.logical_and],
    np.bitwise_or: CONDITIONS[np.logical_or],
    np.bitwise_xor: CONDITIONS[np.not_equal],
    np.invert: CONDITIONS[np.logical_not],
}

# Of whole numbers these make a whole number.
CLOSED: dict[Any, Form] = {
    np.add: infix("+", SUM),
    np.subtract: infix("-", SUM),
    np.multiply: infix("*", PRODUCT),
    np.negative: Form("-{0}", SIGNED, (POWER,)),
    np.positive: UNCHANGED,
    np.absolute: Form("abs({0})"),
    np.sign: Form("sign({0})"),
    np.square: Form("{0}^2", POWER, (ATOM,)),
    np.power: Form("pow({0}, {1})"),
    np.minimum: Form("min({0}, {1})"),
    np.maximum: Form("max({0}, {1})"),
    np.fmin: Form("where({0} != {0} or {1} < {0}, {1}, {0})", ATOM, (SUM, SUM)),
    np.fmax: Form("where({0} != {0} or {1} > {0}, {1}, {0})", ATOM, (SUM, SUM)),
    np.remainder: Form("mod({0}, {1})"),
    np.fmod: Form("sign({0}) * mod(abs({0}), abs({1}))", PRODUCT),
    np.floor_divide: Form("round(({0} - mod({0}, {1})) / {1})", ATOM, (SUM, SIGNED)),
    np.floor: Form("floor({0})"),
    np.ceil: Form("ceil({0})"),
    np.trunc: Form("where({0} < 0, ceil({0}), floor({0}))", ATOM, (SUM,)),
}

_SAME_NAME = "sqrt", "exp", "expm1", "log", "log1p", "log10", "sin", "cos", "tan"
_TO_RADIANS = Form(f"{{0}} * {math.pi / 180!r}", PRODUCT, (PRODUCT,))
_TO_DEGREES = Form(f"{{0}} * {180 / math.pi!r}", PRODUCT, (PRODUCT,))
REAL: dict[Any, Form] = {
    **{getattr(np, name): Form(f"{name}({{0}})") for name in (*_SAME_NAME, "sinh", "cosh", "tanh")},
    np.divide: infix("/", PRODUCT),
    np.reciprocal: Form("1 / {0}", PRODUCT, (SIGNED,)),
    np.fabs: Form("abs({0})"),
    np.rint: Form("round({0})"),
    np.float_power: CLOSED[np.power],
    np.exp2: Form("pow(2, {0})"),
    np.log2: Form("log({0}) / log(2)", PRODUCT),
    np.arcsin: Form("asin({0})"),
    np.arccos: Form("acos({0})"),
    np.arctan: Form("atan({0})"),
    np.arctan2: Form("atan2({0}, {1})"),
    np.hypot: Form("hypot({0}, {1})"),
    np.heaviside: Form("where({0} == 0, {1}, max(sign({0}), 0))", ATOM, (SUM, ANY)),
    np.deg2rad: _TO_RADIANS,
    np.radians: _TO_RADIANS,
    np.rad2deg: _TO_DEGREES,
    np.degrees: _TO_DEGREES,
}
FORMS = CONDITIONS | BITWISE | CLOSED | REAL


def form_of_number(number: float) -> Form:
    text = repr(number).removesuffix(".0")
    return Form(text, SIGNED if text.startswith("-") else ATOM)


def form_of_power(exponent: Form) -> Form:
    size = exponent.text.removeprefix("-")
    if size.isdigit() and 1 <= int(size) <= LARGEST_WHOLE_POWER:
        return WHOLE_POWER
    return REAL[np.sqrt] if exponent.text == "0.5" else CLOSED[np.power]
