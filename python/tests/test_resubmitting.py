"""A resumed run keeps what others have stored."""

import subprocess
import sys

import h5py
import pytest

from installed import ROOT, command

RUN = ["run", ROOT / "lattices/lhc_ramp.json", "--particles", "100", "--device", "cpu"]


def test_notes_in_a_checkpoint_go_on(tmp_path):
    command(*RUN, "--turns", "100", "--checkpoint", "saved", cwd=tmp_path)
    with h5py.File(tmp_path / "saved", "a") as saved:
        saved.attrs["note"] = "first half"
        saved["mine/numbers"] = [1, 2]
        saved["monitors/moments/sigma_dt"].attrs["fit"] = [0.5, 2]
    again = ["--checkpoint", "saved", "--resume", "saved", "-o", "run.h5"]
    command(*RUN, "--turns", "200", *again, cwd=tmp_path)
    for name in ("saved", "run.h5"):
        with h5py.File(tmp_path / name) as file:
            assert (file.attrs["note"], file.attrs["turns"]) == ("first half", 200)
            assert [*file["mine/numbers"]] == [1, 2]
            assert [*file["monitors/moments/sigma_dt"].attrs["fit"]] == [0.5, 2]


@pytest.mark.parametrize("own", [False, True])
def test_a_stopped_run_replaces_only_its_own_run_file(own, tmp_path):
    command(*RUN, "--turns", "100", "--checkpoint", "saved", "-o", "run.h5", cwd=tmp_path)
    if not own:
        command(*RUN, "--turns", "7", "-o", "run.h5", cwd=tmp_path)
    again = ["--turns", "1e9", "--checkpoint", "saved", "--resume", "saved", "-o", "run.h5"]
    call = [sys.executable, "-m", "kickdrift", *RUN, *again]
    with subprocess.Popen(call, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as job:
        assert any("Device" in line for line in job.stderr)
        job.terminate()
        job.communicate()
    assert job.returncode == 75
    assert (tmp_path / "run.h5.old").exists() != own
