"""Draws the comparison with BLonD: plot.py RESULTS.json FILE.png"""

import json
import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure


def draw(rows: list[dict[str, Any]], path: Path) -> None:
    devices = list(dict.fromkeys(row["device"] for row in rows))
    figure = Figure(figsize=(3.8 * len(devices) + 1.2, 3.8), layout="constrained")
    for axes, device in zip(
        figure.subplots(1, len(devices), squeeze=False)[0], devices, strict=True
    ):
        own = [row for row in rows if row["device"] == device]
        for number, name in enumerate(dict.fromkeys(row["workload"] for row in own)):
            points = [row for row in own if row["workload"] == name]
            sizes = [row["particles"] for row in points]
            for code, style, label in (
                ("kickdrift", "o-", name),
                ("blond", "x--", f"{name}, BLonD"),
            ):
                axes.loglog(
                    sizes,
                    [1e6 * row[code] for row in points],
                    style,
                    color=f"C{number}",
                    label=label,
                )
        axes.set_title(device.replace(": ", "\n"), fontsize="medium")
        axes.set(xlabel="particles", ylabel="µs a turn (lower is better)")
        axes.tick_params(axis="x", which="minor", labelbottom=False)
        axes.grid(alpha=0.3)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside right center", fontsize="small"
    )
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
