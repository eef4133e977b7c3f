"""MkDocs' hook, which adds the README, the Python reference and the files that pages link to."""

import ast
import os
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+")
LANGUAGES = {".py": "python", ".c": "c", ".h": "c", ".json": "json", ".sh": "sh", ".f90": "fortran"}
REFERENCE = """# Python reference

This page is made from the package's docstrings, which `help()` shows too. [Python](python.md)
explains how the parts fit together, and [the element reference](elements.md) has the parameters
that the constructors in `kickdrift.elements` take.
"""


def place_of(file: Path) -> str:
    """In the site."""
    if file == ROOT / "README.md":
        return "index.md"
    if file.is_relative_to(DOCS):
        return str(file.relative_to(DOCS))
    return str(file.relative_to(ROOT)) + ("" if file.suffix == ".md" else ".md")


def text_of(file: Path, linked: list[Path]) -> str:
    """As a page of the site. It adds the files that the page links to."""
    if file.suffix != ".md":
        language = LANGUAGES.get(file.suffix, "text")
        listing = f"````{language}\n{file.read_text()}````"
        return f"---\nsearch: {{exclude: true}}\n---\n# {file.relative_to(ROOT)}\n\n{listing}\n"

    def relink(link: re.Match[str]) -> str:
        target = (file.parent / link[0]).resolve()
        if not target.is_file():
            return link[0]  # MkDocs reports it, unless it is code that only looks like a link
        linked.append(target)
        return os.path.relpath(place_of(target), Path(place_of(file)).parent)

    return LINK.sub(relink, file.read_text())


def public_names() -> list[str]:
    package = ast.parse((ROOT / "python" / "kickdrift" / "__init__.py").read_text())
    lists = (line for line in package.body if isinstance(line, ast.Assign))
    names = next(line.value for line in lists if ast.unparse(line.targets[0]) == "__all__")
    return list(ast.literal_eval(names))


def on_files(files: Any, config: Any) -> None:
    pages, done = [ROOT / "README.md", *DOCS.glob("*.md")], set()
    while pages:
        file = pages.pop()
        if file in done or file.suffix == ".png":
            continue
        done.add(file)
        page = files.get_file_from_path(place_of(file))
        if not page:
            inclusion = InclusionLevel.NOT_IN_NAV
            files.append(
                page := File.generated(config, place_of(file), content="", inclusion=inclusion)
            )
        page.content_string = text_of(file, pages)
    entries = "".join(f"\n::: kickdrift.{name}\n" for name in public_names())
    files.append(File.generated(config, "reference.md", content=REFERENCE + entries))
