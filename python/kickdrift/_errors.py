import inspect
import warnings


class Error(Exception):
    """The base of the errors that Kickdrift raises."""


class InputError(Error, ValueError):
    """The lattice, a file or an argument is wrong."""


class RunError(Error, RuntimeError):
    """The input was sound, but the machine, the tracking or a search failed."""


class KickdriftWarning(UserWarning):
    """Warns of something that runs, but is probably a mistake."""


def warn(text: str) -> None:
    """At the caller's line, however deep in the package it arose."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, KickdriftWarning, stacklevel=level)
