"""A constructor for each installed element, source and distribution, an outsider's too.

    from kickdrift import elements

    cavity = elements.rf_kick(harmonic=4620, voltage=2e6)
    window = elements.profile(bins=128, from_=0, to=5e-9)
    help(elements.rf_kick)

Each is made from its plugin's declaration, and returns the dict that a lattice holds, in plain
JSON. A key that is a word of Python takes an underscore, as `from_` does. An unknown or missing
key raises `TypeError` at once, and the values are checked when the lattice is loaded.
"""

import os as _os
import types as _types
import typing as _typing

from . import _constructors, _lattice

_known: dict[str, _constructors.Constructor] = {}


def in_path(
    plugin_path: str | _os.PathLike[str] | _typing.Iterable[str | _os.PathLike[str]],
) -> _types.SimpleNamespace:
    """Makes constructors that include plugins which are not installed.

    Args:
        plugin_path: Folders or files of plugins, as a `Tracker` takes them.

    Returns:
        An object with a constructor for each of those plugins and of the installed ones.
    """
    return _types.SimpleNamespace(**_constructors.make_all(_lattice.joined_path(plugin_path)))


def _look_again() -> None:
    """A plugin may be built while a notebook runs."""
    _known.update(_constructors.make_all(b""))


def __dir__() -> list[str]:
    _look_again()
    return sorted(["in_path", *_known])


def __getattr__(name: str) -> _typing.Any:
    if name == "__all__":
        return __dir__()
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name not in _known:
        _look_again()
    if name not in _known:
        hint = _constructors.suggest(name, _known) or "put its folder in KICKDRIFT_PLUGIN_PATH"
        raise AttributeError(f'no plugin is called "{name}"; {hint}')
    return _known[name]
