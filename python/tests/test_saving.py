"""Beams and run files that a script writes are those of the command."""

import json

import h5py
import numpy as np
import pytest

from installed import command
from kickdrift import InputError, RunError, Tracker
from rings import DRIFT, KICK, sps

CUT = {"type": "cut", "max_dE": 3e7}
LATTICE = sps(KICK, DRIFT, CUT, {"type": "moments", "every": 7}, particles=500) | {"turns": 60}


def contents(file):
    found = {}

    def keep(name, item):
        found[name] = {key: np.asarray(value).tolist() for key, value in item.attrs.items()}
        if isinstance(item, h5py.Dataset):
            found[name]["data"] = item[()] if item.shape == () else item[()].tobytes()

    with h5py.File(file) as opened:
        keep("/", opened)
        opened.visititems(keep)
    found["/"].pop("device_description", None)  # it says why the device was taken
    return found


def test_files_are_those_of_the_command(tmp_path):
    (tmp_path / "ring.json").write_text(json.dumps(LATTICE, default=list))
    tracker = Tracker(tmp_path / "ring.json")
    beam = tracker.make_beam()
    with tracker.record_to(tmp_path / "own.h5", beam):
        tracker.track(beam)
    for name in ("beam.csv", "beam.h5"):
        beam.save(tmp_path / f"own-{name}", tracker)
        command(
            "run", "ring.json", "--device=cpu", "-o", "run.h5", "--save-beam", name, cwd=tmp_path
        )
    assert "losses/cut/count" in contents(tmp_path / "own.h5")
    assert contents(tmp_path / "own.h5") == contents(tmp_path / "run.h5")
    assert contents(tmp_path / "own-beam.h5") == contents(tmp_path / "beam.h5")
    assert (tmp_path / "own-beam.csv").read_bytes() == (tmp_path / "beam.csv").read_bytes()


@pytest.mark.parametrize(("cause", "ending"), [(KeyboardInterrupt, "stopped"), (OSError, "failed")])
def test_a_block_that_is_left_early_keeps_its_own_records_and_losses(tmp_path, cause, ending):
    tracker = Tracker(LATTICE)
    beam = tracker.make_beam()
    tracker.track(beam, 10)
    before = (beam.state <= 0).sum()
    with pytest.raises(cause), tracker.record_to(tmp_path / "run.h5", beam):
        tracker.track(beam, 30)
        raise cause
    with h5py.File(tmp_path / "run.h5") as run:
        assert (run.attrs["ending"], run.attrs["turns"]) == (ending, 40)
        assert list(run["monitors/moments/turn"]) == [14, 21, 28, 35]
        assert 0 < run["losses/cut/count"][()].sum() == (beam.state <= 0).sum() - before
    assert before > 0


def test_misuse(tmp_path):
    tracker = Tracker(LATTICE)
    beam = tracker.make_beam()
    with pytest.raises(InputError, match="cannot write it"):
        beam.save(tmp_path / "no" / "beam.csv", tracker)
    with tracker.record_to(tmp_path / "run.h5", beam):
        with pytest.raises(RunError, match="is writing a run file"):
            tracker.make_beam()
        with (
            pytest.raises(RunError, match="is writing a run file"),
            tracker.record_to(tmp_path / "other.h5", beam),
        ):
            pass
    assert [file.name for file in tmp_path.iterdir()] == ["run.h5"]
