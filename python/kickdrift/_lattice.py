"""A lattice from Python's values."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from ._errors import InputError
from ._packages import with_packages


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise InputError(f"a lattice cannot hold {value!r}; give numbers, strings, lists and dicts")


def to_json(value: Any, key: str = "") -> str:
    """`key` is where in a lattice the value is to stand, for messages."""
    try:
        text = json.dumps(value, default=_plain)
    except InputError as failure:
        raise InputError(f"{key}: {failure}" if key else str(failure)) from None
    if "NaN" in text or "Infinity" in text:
        _check_finite(json.loads(text), key or "lattice: ")
    return text


def _check_finite(value: Any, place: str) -> None:
    if isinstance(value, float) and value - value != 0:
        raise InputError(f"{place.replace(': .', ': ')}: {value} is not a finite number")
    if isinstance(value, dict):
        for key, item in value.items():
            _check_finite(item, f"{place}.{key}")
    if isinstance(value, list):
        for index, item in enumerate(value):
            _check_finite(item, f"{place}[{index}]")


def is_flat(elements: Any) -> bool:
    """Whether each item of the list is one element."""
    return all(callable(e) or (isinstance(e, Mapping) and "type" in e) for e in elements)


def take_functions(lattice: Mapping[str, Any]) -> tuple[str, dict[int | str, Callable[..., None]]]:
    """The lattice as JSON with a marker for each Python function, and the functions by index or
    name. A marker has its function's name if no other element has."""
    elements = lattice.get("elements")
    if not isinstance(elements, list | tuple):
        return to_json(lattice), {}
    names = [
        element.get("name") if isinstance(element, Mapping) else getattr(element, "__name__", None)
        for element in elements
    ]
    plain, functions = list(elements), dict[int | str, Callable[..., None]]()
    for index, function in enumerate(elements):
        if not callable(function):
            continue
        name = names[index]
        if not (name and name.isidentifier() and names.count(name) == 1):
            name = None if is_flat(elements) and "spread" not in lattice else f"function_{index}"
        plain[index] = {"type": "marker", "stop": True} | ({"name": name} if name else {})
        functions[name or index] = function
    return to_json({**lattice, "elements": plain}), functions


def joined_path(plugin_path: Any) -> bytes:
    folders = [plugin_path] if isinstance(plugin_path, str | os.PathLike) else plugin_path
    return b":".join(map(os.fsencode, folders))


def file_of(lattice: Any) -> bytes:
    if isinstance(lattice, Mapping):
        return b"lattice"
    if not isinstance(lattice, str | bytes | os.PathLike):
        raise TypeError(
            f"give the lattice as a dict or as the name of a file, not as {type(lattice).__name__}"
        )
    return os.fsencode(lattice)


def native_arguments(
    lattice: Any, text: str | None, plugin_path: Any
) -> tuple[str | None, bytes, bytes]:
    return text, file_of(lattice), with_packages(joined_path(plugin_path))
