"""Builds the wheel with the Autotools project, from a copy, so that the tree stays as it is."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
NEEDS = (
    "Building Kickdrift failed; see above. On Debian or Ubuntu it needs: apt-get install gcc g++ "
    "make autoconf automake libtool pkg-config libglib2.0-dev libjansson-dev libfftw3-dev "
    "libhdf5-dev zlib1g-dev python3-dev. For AlmaLinux, see docs/running.md"
)


def not_sources(folder: str, names: list[str]) -> list[str]:
    """What .gitignore lists, so that there is no second list of files to keep; and a user's
    environments and large results."""
    lines = (ROOT / ".gitignore").read_text().splitlines()
    patterns = [(line if line[:1] == "/" else f"*/{line}").rstrip("/") for line in lines if line]
    inside = Path("/", Path(folder).relative_to(ROOT))
    return [
        name
        for name in names
        if name.startswith(".")
        or Path(folder, name, "pyvenv.cfg").exists()
        or Path(folder, name).lstat().st_size > 1e7
        or any(fnmatch(str(inside / name), pattern) for pattern in patterns)
    ]


class BuildWithAutotools(build_ext):
    def run(self) -> None:
        if built := os.environ.get("KICKDRIFT_BUILT_PACKAGE"):  # by tools/wheel
            shutil.copytree(built, self.build_lib, dirs_exist_ok=True)
            return
        with tempfile.TemporaryDirectory() as folder:
            tree = Path(folder) / "kickdrift"
            shutil.copytree(ROOT, tree, symlinks=True, ignore=not_sources)
            build = tree / "build"
            build.mkdir()
            flags = os.environ.get("KICKDRIFT_CONFIGURE_FLAGS", "").split()
            steps = [
                ["autoreconf", "-i", ".."],
                # For a library in /usr/lib, Libtool adds no run path of its own.
                [
                    "../configure",
                    "--prefix=/usr",
                    f"CFLAGS={os.environ.get('CFLAGS', '-O2')}",
                    *flags,
                ],
                ["make", f"-j{os.cpu_count()}", "python", f"PYTHON={sys.executable}"],
            ]
            try:
                for step in steps:
                    subprocess.run(step, cwd=build, check=True)
            except (OSError, subprocess.CalledProcessError) as failure:
                raise SystemExit(f"{failure}\n{NEEDS}") from None
            shutil.copytree(build / "python" / "site", self.build_lib, dirs_exist_ok=True)


setup(
    version=re.findall(r"AC_INIT\(\[\w+\], \[(.*?)\]", (ROOT / "configure.ac").read_text())[0],
    ext_modules=[Extension("kickdrift._native", [], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithAutotools},
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build": {"build_base": "build-wheel"}},
)
