"""Lattices and tables, whatever saved them and whatever the host program's locale."""

import json
import locale
import subprocess

import numpy as np
import pytest

from rings import DRIFT, KICK, sps, tracked

DECIMAL_COMMA = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n'


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_lattice_with_a_byte_order_mark_and_a_count_in_powers_of_ten(tmp_path, encoding):
    text = json.dumps(sps(KICK, DRIFT, particles=12345), default=list).replace("12345", "1e3")
    (tmp_path / "ring.json").write_text(text, encoding)
    expected = tracked(sps(KICK, DRIFT, particles=1000))
    np.testing.assert_array_equal(tracked(tmp_path / "ring.json").dE, expected.dE)


def test_a_decimal_comma_in_the_locale_changes_nothing(tmp_path, monkeypatch):
    (tmp_path / "definition").write_text(DECIMAL_COMMA)
    # It complains of the categories that are left out, and writes the rest.
    make = ["localedef", "-c", "-i", tmp_path / "definition", tmp_path / "comma"]
    subprocess.run(make, capture_output=True, check=False)
    (tmp_path / "beam.csv").write_text("dt [ns],dE\n2.25,1234.5\n2.75,-0.5\n")
    (tmp_path / "voltage.csv").write_text("turn;value\n0;2,5\n10;1,75\n")
    voltage = {"file": str(tmp_path / "voltage.csv"), "scale": {"value": 1.5e6}}
    formula = {"type": "expression", "dE": "dE + 1.5e3 * sin(0.25e9 * dt)"}
    lattice = sps(KICK | {"voltage": voltage, "phase": 0.125}, formula, DRIFT)
    lattice["beam"] = {"file": str(tmp_path / "beam.csv")}
    expected = tracked(lattice)

    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "comma")
    except locale.Error:
        pytest.skip("localedef cannot make a locale here")
    try:
        assert locale.str(1.5) == "1,5"
        beam = tracked(lattice)
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)
    np.testing.assert_array_equal([beam.dt, beam.dE], [expected.dt, expected.dE])
