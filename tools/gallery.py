"""Makes the manual's pictures again, by running the listings that stand with them.

python tools/gallery.py [NAME...]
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


def main(names: list[str]) -> None:
    page = (ROOT / "docs" / "gallery.md").read_text()
    for name, script in re.findall(r"\(gallery/(\w+)\.png\)\s+```sh\n(.*?)```", page, re.S):
        if names and name not in names:
            continue
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "lattices").symlink_to(ROOT / "lattices")
            subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
            save_small(Path(folder, "run.png"), PICTURES / f"{name}.png")


if __name__ == "__main__":
    main(sys.argv[1:])
