"""The files that Python writes itself. Like the library's, they appear whole and lose no work."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ._plots.drafts import drafting


@contextmanager
def replacing(file: str | os.PathLike[str], alike: bytes) -> Iterator[Path]:
    """Gives a draft to write. An older file is kept as NAME.old, unless it starts with `alike`."""
    target = Path(file).resolve()
    if target.exists() and not target.is_file():
        yield Path(file)  # a pipe or a device
        return
    with drafting(target) as draft:
        yield draft
        if target.exists() and _start_of(target, len(alike)) not in (alike, b""):
            names = (Path(f"{target}.old{n if n > 1 else ''}") for n in itertools.count(1))
            target.rename(next(name for name in names if not os.path.lexists(name)))


def _start_of(file: Path, size: int) -> bytes:
    with file.open("rb") as stream:
        return stream.read(size)
