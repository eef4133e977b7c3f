"""Files that appear whole or not at all, as the library's do."""

import glob
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

STALE_SECONDS = 60  # for which nothing was written to a draft


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """Gives a draft to write, which then takes the place of `target`."""
    for stale in target.parent.glob(f"{glob.escape(target.name)}.part-{'[0-9a-f]' * 6}"):
        with suppress(OSError):
            if time.time() - stale.stat().st_mtime > STALE_SECONDS:
                stale.unlink()
    draft = target.with_name(f"{target.name}.part-{secrets.token_hex(3)}")
    stream = draft.open("xb")
    try:
        with stream:
            yield draft
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
