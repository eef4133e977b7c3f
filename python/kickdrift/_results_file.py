"""Opens a file of results, and turns what goes wrong in reading it into an InputError."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ._errors import InputError
from ._plots.run import PlotError


@contextmanager
def reading(file: str | os.PathLike[str], form: str, kind: str, writers: str) -> Iterator[Any]:
    """`form` is its attribute "format". Messages call it `kind`, and name its `writers`."""
    from ._plots.opening import open_to_read

    name, cure = os.fspath(file), f"name the file of {writers}"
    if not Path(name).exists():
        raise InputError(f"{name}: no such file")
    try:
        with open_to_read(name) as opened:
            if opened.attrs.get("format") != form:
                raise InputError(f"{name}: not {kind}; {cure}")
            yield opened
    except PlotError as failure:
        raise InputError(str(failure)) from None
    except (OSError, KeyError) as failure:
        raise InputError(f"{name}: cannot read it as {kind} ({failure}); {cure}") from None
