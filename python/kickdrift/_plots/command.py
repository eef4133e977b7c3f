"""The rest of `kickdrift plot`, once its options are read and the libraries are found."""

import contextlib
import glob
import io
import os
import secrets
import shutil
import sys
import time
from pathlib import Path

import matplotlib
from matplotlib.backend_bases import FigureCanvasBase

from .figure import draw_file
from .run import Choice, PlotError

DONE, FAILED, BAD_INPUT = 0, 1, 2
STALE_SECONDS = 60  # a draft lasts only for one write


def complain(status: int, message: str) -> int:
    print(f"kickdrift: {message}", file=sys.stderr)
    return status


def check_output(output: Path, file: Path) -> str:
    """Returns the picture's format."""
    kind, target = output.suffix[1:].lower(), output.resolve()
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise PlotError(f"-o {output}: no format of pictures; name a .png, .pdf or .svg file")
    if target == file.resolve():
        raise PlotError(f"{output}: the picture would replace its input; name another file")
    if target.exists() and not target.is_file():
        raise PlotError(f"{output}: not a regular file; name one")
    if not all(os.access(path, os.W_OK) for path in (target.parent, *[target] * target.exists())):
        raise PlotError(f"{output}: cannot write it; check that its folder is there, and yours")
    return kind


def write_whole(target: Path, contents: bytes) -> None:
    for stale in target.parent.glob(f"{glob.escape(target.name)}.part-{'[0-9a-f]' * 6}"):
        with contextlib.suppress(OSError):
            if time.time() - stale.stat().st_mtime > STALE_SECONDS:
                stale.unlink()
    draft = target.with_name(f"{target.name}.part-{secrets.token_hex(3)}")
    try:
        with draft.open("xb") as stream:
            stream.write(contents)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def main(file: str, output: str, turn: str, bunch: str, member: str, *panels: str) -> int:
    matplotlib.use("agg")
    choice = Choice(*(int(text) if text else None for text in (turn, bunch, member)))
    picture = io.BytesIO()
    try:
        path = Path(output or os.path.splitext(file)[0] + ".png")  # noqa: PTH122
        kind = check_output(path, Path(file))
        figure, hints = draw_file(file, panels, choice)
    except PlotError as failure:
        return complain(BAD_INPUT, str(failure))
    try:
        figure.savefig(picture, format=kind)
        write_whole(path.resolve(), picture.getvalue())
    except (OSError, RuntimeError) as failure:
        return complain(FAILED, f"{path}: cannot write it: {failure}")
    for hint in hints:
        complain(DONE, hint)
    sys.stdout.buffer.write(os.fsencode(path) + b"\n")
    return DONE
