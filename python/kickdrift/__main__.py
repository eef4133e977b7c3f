"""The commands that the package installs."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _become(program: str) -> NoReturn:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.environ.setdefault("KICKDRIFT_PYTHON", sys.executable)  # for `kickdrift plot`
    os.execv(Path(__file__).parent / "install" / "bin" / program, [program, *sys.argv[1:]])


def main() -> NoReturn:
    _become("kickdrift")


def build_plugin() -> NoReturn:
    _become("kickdrift-build-plugin")


if __name__ == "__main__":
    main()
