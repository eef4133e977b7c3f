"""Finds out whether a call of a function changes something that outlasts it."""

import operator
import pickle
import random
import sys
import sysconfig
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

GENERATORS = np.random.Generator, np.random.RandomState, random.Random
STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def _is_the_users(module: str | None) -> bool:
    file = getattr(sys.modules.get(module or ""), "__file__", None) or ""
    is_installed = (
        file.startswith(STANDARD_LIBRARY)
        or "-packages/" in file
        or module in sys.builtin_module_names
    )
    return module == "__main__" or not is_installed


def _global_names(code: CodeType) -> list[str]:
    inner = [_global_names(each) for each in code.co_consts if isinstance(each, CodeType)]
    return [*code.co_names, *(name for names in inner for name in names)]


def _reach(function: FunctionType) -> list[Any]:
    named = [function.__globals__.get(name) for name in _global_names(function.__code__)]
    enclosed = [_contents(cell) for cell in function.__closure__ or ()]
    return [*named, *enclosed, function.__defaults__, function.__kwdefaults__, vars(function)]


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # it has no value yet
        return None


def _parts(thing: Any) -> list[Any]:
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    if isinstance(thing, list | tuple | set | deque):
        return list(thing)
    if isinstance(thing, MethodType):
        return [thing.__self__, thing.__func__]
    if isinstance(thing, FunctionType):
        return _reach(thing) if _is_the_users(thing.__module__) else []
    if isinstance(thing, ModuleType | type):
        own = _is_the_users(thing.__name__ if isinstance(thing, ModuleType) else thing.__module__)
        return [value for name, value in vars(thing).items() if own and not name.startswith("__")]
    if isinstance(thing, SimpleNamespace) or _is_the_users(type(thing).__module__):
        slots = [getattr(thing, name, None) for name in getattr(type(thing), "__slots__", ())]
        return [type(thing), getattr(thing, "__dict__", None), *slots]
    return []


def snapshot(function: FunctionType, arguments: Any) -> tuple[list[bytes], list[Any]]:
    """The states of the random generators that the function can reach, and all else that it can."""
    generators = [pickle.dumps((np.random.get_state(), random.getstate()))]
    others, waiting, seen = list[Any](), [arguments, *_reach(function)], set[int]()
    while waiting:
        thing = waiting.pop()
        if isinstance(thing, int | float | str | bytes | np.generic | None):
            others.append(repr(thing))
        elif isinstance(thing, np.ndarray):
            others.append(zlib.crc32(thing.tobytes()))
        elif isinstance(thing, GENERATORS):
            generators.append(pickle.dumps(thing))
        elif isinstance(thing, Iterator):
            others.append((repr(thing), operator.length_hint(thing)))
        elif id(thing) not in seen:
            seen.add(id(thing))
            parts = _parts(thing)
            others.append((type(thing), len(parts)))
            waiting += parts
    return generators, others


def line_of_change(function: FunctionType, look: Callable[[], Any], call: Callable[[], Any]) -> int:
    """The first of the function's lines after which `look` gives something new during `call`."""
    before, last, found = look(), function.__code__.co_firstlineno, list[int]()

    def follow(frame: FrameType, _event: str, _argument: Any) -> Any:
        nonlocal last
        if frame.f_code is not function.__code__ or found:
            return None
        if look() != before:
            found.append(last)
        last = frame.f_lineno
        return follow

    outer = sys.gettrace()
    sys.settrace(follow)
    try:
        call()
    finally:
        sys.settrace(outer)
    return found[0] if found else function.__code__.co_firstlineno
