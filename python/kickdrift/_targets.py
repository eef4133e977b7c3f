"""What a match asks of the optics."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ._constructors import suggest
from ._display import listed
from ._errors import InputError
from ._optics_table import Optics
from ._plots.run import Array
from ._response import is_number

Name = str | Callable[[Optics], Any]

# The default tolerances, in SI units. Any other quantity has RELATIVE of its wanted value.
RELATIVE = 1e-6
ABSOLUTE = {
    name: tolerance
    for names, tolerance in {
        "tune_x tune_y phase_x phase_y": 1e-6,
        "chromaticity_x chromaticity_y": 1e-4,
        "x y": 1e-8,
        "px py momentum_compaction slip_factor": 1e-9,
        "alpha_x alpha_y": 1e-5,
        "dispersion_x dispersion_y": 1e-6,
        "dispersion_px dispersion_py": 1e-7,
    }.items()
    for name in names.split()
}
LANDMARKS = ("tune_{}", "chromaticity_{}", "{}", "dispersion_{}")


class Target(NamedTuple):
    name: Name
    read: Callable[[Optics], Any]
    low: float
    high: float
    tolerance: float
    grain: float  # the default tolerance, which the optics resolve well

    @property
    def label(self) -> str:
        return self.name if isinstance(self.name, str) else getattr(self.name, "__name__", "target")

    def is_met(self, value: float) -> bool:
        return self.low - self.tolerance <= value <= self.high + self.tolerance

    @property
    def wanted(self) -> str:
        if self.low == self.high:
            return f"{self.low:.7g}"
        if math.isinf(self.low):
            return f"at most {self.high:.7g}"
        if math.isinf(self.high):
            return f"at least {self.low:.7g}"
        return f"{self.low:.7g} to {self.high:.7g}"


def landmarks(optics: Optics) -> Array:
    """The optics of the whole ring, in units of the default tolerances."""
    names = [name.format(plane) for name in LANDMARKS for plane in "xy"]
    betas = (np.log(optics[f"beta_{plane}"]) / RELATIVE for plane in "xy")
    return np.hstack([*(optics[name] / ABSOLUTE[name] for name in names), *betas])


def _find(name: str, optics: Optics) -> tuple[str, Callable[[Optics], Any]]:
    """The quantity, and how to read it."""
    element, _, quantity = name.rpartition(".")
    figures = [key for key, value in optics.items() if isinstance(value, float)]
    columns = [key for key, value in optics.items() if isinstance(value, np.ndarray)]
    if name in figures:
        return name, lambda found: found[name]
    if name in columns:
        raise InputError(f'{name} changes round the ring; name an element, as in "ip1.{name}"')
    if not element or quantity not in columns:
        known = columns if element else figures
        hint = suggest(quantity, known) or f"there are {', '.join(known)}"
        raise InputError(
            f"{name}: the optics have no such {'column' if element else 'figure'}; {hint}"
        )
    rows: list[str] = optics["name"]
    first = element if element in rows else element.removesuffix("_1")
    if first not in rows:
        hint = suggest(element, rows) or f"there are {listed(rows)}"
        raise InputError(f'{name}: no element is called "{element}"; {hint}')
    row = rows.index(first)
    return quantity, lambda found: found[quantity][row]


def _read_range(label: Any, wanted: Any) -> tuple[float, float]:
    low, high = wanted if isinstance(wanted, tuple | list) and len(wanted) == 2 else [wanted] * 2
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    if not (is_number(low) and is_number(high) and low <= high and np.isfinite([low, high]).any()):
        raise InputError(
            f"{label}: cannot aim at {wanted!r}; give a number, or (low, high) with None for an "
            "open end"
        )
    return float(low), float(high)


def _read_target(name: Name, wanted: Any, tolerance: Any, start: Optics) -> Target:
    if not isinstance(name, str) and not callable(name):
        raise InputError(f'{name!r} is no target; give one such as "tune_x" or "ip1.beta_x"')
    quantity, read = _find(name, start) if isinstance(name, str) else ("", name)
    target = Target(name, read, 0, 0, 0, 0)
    low, high = _read_range(target.label, wanted)
    first = read(start)
    if not is_number(first) or np.isinf(first):
        cure = "this ring lacks it" if quantity else "a function must return one finite number"
        raise InputError(f"{target.label} is {first} at the start; {cure}")
    size = max(abs(end) for end in (low, high) if math.isfinite(end)) or abs(first)
    grain = ABSOLUTE.get(quantity, RELATIVE * size)
    tolerance = grain if tolerance is None else tolerance
    if not (is_number(tolerance) and 0 < tolerance < math.inf):
        raise InputError(f"{target.label}: give it a number above 0 in the tolerances")
    return Target(name, read, low, high, float(tolerance), float(grain or tolerance))


def read_targets(
    targets: Mapping[Any, Any], tolerances: Mapping[Any, float], start: Optics
) -> list[Target]:
    if not isinstance(targets, Mapping) or not targets:
        raise InputError('give the targets as a dict, such as {"tune_x": 4.2, "ip1.beta_x": 0.6}')
    if not isinstance(tolerances, Mapping):
        raise InputError('give the tolerances as a dict, such as {"tune_x": 1e-4}')
    for name in tolerances.keys() - targets.keys():
        raise InputError(f"the tolerances name {name}, which is not among the targets")
    return [_read_target(name, of, tolerances.get(name), start) for name, of in targets.items()]
