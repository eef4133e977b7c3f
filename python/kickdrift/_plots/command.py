"""The rest of `kickdrift plot`, once its options are read and the libraries are found."""

import io
import os
import sys
from pathlib import Path

import matplotlib
from matplotlib.backend_bases import FigureCanvasBase

from .drafts import drafting
from .figure import draw_file
from .run import Choice, PlotError

DONE, FAILED, BAD_INPUT = 0, 1, 2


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
        with drafting(path.resolve()) as draft:
            draft.write_bytes(picture.getvalue())
    except (OSError, RuntimeError) as failure:
        return complain(FAILED, f"{path}: cannot write it: {failure}")
    for hint in hints:
        complain(DONE, hint)
    sys.stdout.buffer.write(os.fsencode(path) + b"\n")
    return DONE
