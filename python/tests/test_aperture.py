"""The dynamic aperture in Python and in pictures. tests/ensembles/apertures.c has the theory."""

import json

import matplotlib
import numpy as np
import pytest
import xarray

import kickdrift
from installed import command

matplotlib.use("agg")

RING = {
    "format": 1,
    "ring": {"particle": "proton", "circumference": 100, "gamma_transition": 5, "momentum": 1e9},
    "turns": 128,
    "elements": [
        {"type": "multipole", "name": "lens", "normal": [0, 0, 1]},
        {
            "type": "transverse_map",
            "x": {"tune": 0.28, "beta": 10, "chromaticity": 2},
            "y": {"tune": 0.31, "beta": 10},
        },
        {"type": "drift"},
    ],
}
SMALL = {"angles": 5, "steps": 16}


def test_the_aperture_falls_as_one_over_the_sextupole():
    found = kickdrift.dynamic_aperture(RING, {"lens.normal[2]": [1, 4]}, steps=128, angles=3)
    assert found["aperture"].dims == ("lens.normal[2]", "angle")
    np.testing.assert_allclose(*(found["x_low"] * found["lens.normal[2]"]).values, rtol=0.03)


def test_a_tracker_brings_its_settings():
    tracker = kickdrift.Tracker(RING)
    tracker.set("lens.normal[2]", 4)
    wanted = kickdrift.dynamic_aperture(RING, fixed={"lens.normal[2]": 4}, **SMALL)
    xarray.testing.assert_identical(kickdrift.dynamic_aperture(tracker, **SMALL), wanted)
    with pytest.raises(TypeError, match="name of a file, not as Tracker"):
        kickdrift.scan(tracker, {"lens.normal[2]": [1, 4]})


def test_the_command_gives_the_same_and_both_are_drawn(tmp_path):
    (tmp_path / "ring.json").write_text(json.dumps(RING))
    options = "--angles 5 --steps 16 --frequency-map --at * --vary delta=0,0.01 -o found.h5"
    command("dynamic-aperture", "ring.json", *options.split(), cwd=tmp_path)
    found = kickdrift.dynamic_aperture(
        RING, {"delta": [0, 0.01]}, frequency_map=True, at="*", **SMALL
    )
    xarray.testing.assert_identical(found, kickdrift.read_aperture(tmp_path / "found.h5"))
    first = found["tune_x"].isel(angle=0, step=0)
    np.testing.assert_allclose(first, [0.28, 0.30], atol=1e-3)

    figure = kickdrift.plot(tmp_path / "found.h5", member=1)
    titles = [axes.get_title("left") for axes in figure.axes]
    assert {"Frequency map, member 1", "Momentum acceptance", "Dynamic aperture"} <= {*titles}
    line = kickdrift.plot(found.sel(delta=0.01), "boundary").axes[0].lines[0]
    assert line.get_xdata()[0] == pytest.approx(1e3 * found["x_high"].values[1])
    matplotlib.pyplot.close("all")


def test_a_line_that_the_other_plane_drives_is_no_tune():
    """On the horizontal rays a skew octupole shakes y at the tune of x, and hides its own."""
    lens = {"type": "multipole", "name": "lens", "skew": [0, 0, 0, 0]}
    ring = RING | {"turns": 512, "elements": [lens, *RING["elements"][1:]]}
    options = {"angles": 3, "steps": 2, "reach": 0.01, "frequency_map": True}
    with pytest.warns(kickdrift.KickdriftWarning, match="no particle is lost"):
        found = kickdrift.dynamic_aperture(ring, {"lens.skew[3]": [-25, 25]}, **options)
    np.testing.assert_allclose(found["tune_y"], 0.31, atol=1e-3)


def test_a_ring_that_is_not_stable_has_none():
    with pytest.warns(kickdrift.KickdriftWarning, match="not stable"):
        found = kickdrift.dynamic_aperture(RING, fixed={"lens.normal[1]": 1}, **SMALL)
    assert found["aperture_mean"] == 0
    assert kickdrift.plot(found).axes
    matplotlib.pyplot.close("all")
