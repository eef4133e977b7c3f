"""The source tree, and the program that came with the package."""

import subprocess
import sys
from pathlib import Path

import kickdrift

ROOT = Path(__file__).resolve().parents[2]
INSTALL = Path(kickdrift.__file__).parent / "install"


def command(*arguments, **options):
    call = [sys.executable, "-m", "kickdrift", *arguments]
    done = subprocess.run(call, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout
