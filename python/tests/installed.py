"""The source tree, and the program that came with the package."""

import os
import subprocess
import sys
from pathlib import Path

import kickdrift

ROOT = Path(__file__).resolve().parents[2]
INSTALL = Path(kickdrift.__file__).parent / "install"


def command(*arguments, **options):
    """Not through `python -m kickdrift`, whose imports take longer than most commands."""
    call = [INSTALL / "bin/kickdrift", *arguments]
    options["env"] = {"KICKDRIFT_PYTHON": sys.executable, **options.get("env", os.environ)}
    done = subprocess.run(call, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
