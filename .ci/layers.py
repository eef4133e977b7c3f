#!/usr/bin/env python3
"""Checks that no folder uses one above it, by its includes and by the functions that it calls, and
that the core stays small. docs/architecture.md has the picture."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_CORE_LINES = 10000

# Beside its own folder, include/ and core/support. A name stands for the folders in it too.
SYNTAX = ["formats/formula", "formats/table"]
LATTICE = [*SYNTAX, "core/lattice"]
PLAN = [*LATTICE, "core/model", "core/plan"]
CORE = [*PLAN, "core/tracker"]
MAY_USE = {
    "core/support": [],
    "formats/formula": [],
    "formats/table": [],
    "core/lattice": SYNTAX,
    "core/model": LATTICE,
    "core/plan": PLAN,
    "core/tracker": PLAN,
    "backends/common": PLAN,
    "backends": [*PLAN, "backends/common"],
    "physics": [*PLAN, "physics", "backends/common", "backends/cpu"],
    "formats": [*CORE, "formats"],
    "library": [*CORE, "backends", "physics", "formats", "library"],
    "tomography": ["formats", "tomography", "backends/cuda/context.h", "library/devices.h"],
    "cli": ["formats", "cli"],
    "python": ["python"],
    "plugins": ["plugins"],
}
# These are clients too, and may call the public API wherever it is defined.
CLIENTS = ("formats", "tomography", "cli", "python")


def lies_in(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def may_use(user: str, used: str) -> bool:
    row = next(folder for folder in MAY_USE if lies_in(user, folder))
    support = [] if row == "plugins" else ["core/support"]
    return any(lies_in(used, each) for each in [str(Path(user).parent), *support, *MAY_USE[row]])


def read_sources() -> dict[str, str]:
    return {
        str(file.relative_to(ROOT)): re.sub(r"/\*.*?\*/", "", file.read_text(), flags=re.DOTALL)
        for folder in MAY_USE
        for file in (ROOT / folder).rglob("*")
        if file.suffix in (".c", ".h", ".cu", ".cuh")
    }


def find_faults(sources: dict[str, str]) -> list[str]:
    headers = "".join(file.read_text() for file in (ROOT / "include").rglob("*.h"))
    public = set(re.findall(r"\b(kd_\w+)\(", headers))
    homes = {
        name: file
        for file, text in sources.items()
        if file.endswith(".c")
        for name in re.findall(r"^(?!static)\w[^\n(;]*\b(kd_\w+)\([^;{]*\)\n\{", text, re.MULTILINE)
    }
    faults = []
    for file, text in sources.items():
        for name in re.findall(r'#include "(.*?)"', text):
            beside = (ROOT / file).parent / name
            used = str(beside.resolve().relative_to(ROOT)) if beside.exists() else name
            if used in sources and not may_use(file, used):
                faults.append(f"{file} includes {used}")
        client = file.startswith(CLIENTS) and not file.startswith(tuple(SYNTAX))
        code = re.sub(r'"(\\.|[^"\n])*"', "", text)
        for name in sorted(set(re.findall(r"\bkd_\w+", code)) & homes.keys()):
            home = homes[name]
            allowed = may_use(file, home) or may_use(file, home.removesuffix("c") + "h")
            if not allowed and not (client and name in public):
                faults.append(f"{file} calls {name} of {home}")
    return faults


def main() -> None:
    faults = find_faults(read_sources())
    lines = sum(len(file.read_text().splitlines()) for file in (ROOT / "core").rglob("*.[ch]"))
    if lines > MOST_CORE_LINES:
        faults.append(f"core/ has {lines} lines, and may have {MOST_CORE_LINES}")
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
