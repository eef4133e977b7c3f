"""Makes the pictures of the gallery and the tutorial again, by running those pages' listings.

python tools/gallery.py [EXAMPLE | tutorial]...
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
PICTURES = ROOT / "docs" / "gallery"
MOST_BYTES = 60_000


def save_small(source: Path, target: Path) -> None:
    """With as many colours as fit."""
    picture = Image.open(source).convert("RGB")
    for colours in (256, 192, 128, 96, 64, 48, 32):
        picture.quantize(colours, Image.Quantize.FASTOCTREE).save(target, optimize=True)
        if target.stat().st_size < MOST_BYTES:
            return
    sys.exit(f"{target}: larger than {MOST_BYTES} bytes; draw fewer panels")


def draw_examples(folder: Path, names: list[str]) -> None:
    page = (ROOT / "docs" / "gallery.md").read_text()
    (folder / "lattices").symlink_to(ROOT / "lattices")
    for name, script in re.findall(r"\(gallery/(\w+)\.png\)\s+```sh\n(.*?)```", page, re.S):
        if name in names or not names:
            (folder / "run.h5").unlink(missing_ok=True)
            subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
            save_small(folder / "run.png", PICTURES / f"{name}.png")


def draw_tutorial(folder: Path) -> None:
    page = (ROOT / "docs" / "tutorial.md").read_text().partition("\n## 2.")[2]  # after installing

    def joined(language: str) -> str:
        return "".join(re.findall(rf"```{language}\n(.*?)```", page, re.S))

    (folder / "ring.json").write_text(joined("json"))
    subprocess.run(["sh", "-ec", joined("sh")], cwd=folder, check=True)
    (folder / "study.py").write_text(joined("python"))
    subprocess.run([sys.executable, "study.py"], cwd=folder, check=True)
    for name in re.findall(r"\(gallery/tutorial_(\w+\.png)\)", page):
        save_small(folder / name, PICTURES / f"tutorial_{name}")


def main(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        draw_examples(Path(folder), names)
        if "tutorial" in names or not names:
            draw_tutorial(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
