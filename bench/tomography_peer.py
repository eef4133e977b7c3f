"""Times longitudinal-tomography as shots.c times Kickdrift, and prints one line of JSON.

tomography_peer.py INPUT.dat DEVICE PRECISION REPEATS IMAGE
"""

import json
import statistics
import sys
import time
from typing import Any

import longitudinal_tomography
import numpy as np
from longitudinal_tomography.utils import tomo_run


def main(file: str, device: str, precision: str, repeats: str, image_file: str) -> None:
    # Its kernels are compiled and its context is made here, and not timed.
    if device == "cuda":
        longitudinal_tomography.use_gpu()
    if precision == "single":
        longitudinal_tomography.set_single_precision()
    seconds = []
    image: Any = None
    for _ in range(1 + int(repeats)):
        start = time.perf_counter()
        image = tomo_run.run(file)[2]
        image = image.get() if hasattr(image, "get") else image
        seconds.append(time.perf_counter() - start)
    np.asarray(image, np.float64).tofile(image_file)
    print(json.dumps({"first": seconds[0], "whole": statistics.median(seconds[1:] or seconds)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
