class Error(Exception):
    """What the library refused or failed to do."""


class InputError(Error, ValueError):
    """The lattice, a file or an argument is wrong."""


class RunError(Error, RuntimeError):
    """The machine or the tracking failed."""


class KickdriftWarning(UserWarning):
    """Something that runs, but is probably a mistake."""
