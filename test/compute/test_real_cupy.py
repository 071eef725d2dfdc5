"""Real CuPy 12, as scripts/make_venv installs it on Noetic, on a machine without a card."""

import os
import subprocess
from pathlib import Path

import pytest

from support.stub_driver import counts_on_stub, python_with_cupy

pytestmark = pytest.mark.newest  # They start a Python of their own, so one stack is enough.


@pytest.fixture(scope="module")
def counts(tmp_path_factory):
    return counts_on_stub(tmp_path_factory.mktemp("stub"))


@pytest.mark.parametrize(("frame", "most"), [("default", 20), ("every option", 30)])
def test_a_frame_is_few_launches_two_transfers_and_one_wait(counts, frame, most):
    calls = counts[frame]
    assert 10 < calls["launches"] <= most
    assert (calls["transfers"], calls["waits"], calls["compilations"]) == (2, 1, 0)


def test_a_first_start_compiles_little_and_then_only_the_lens(counts):
    assert 5 < counts["start"]["compilations"] <= 18
    assert counts["default"]["compilations_before"] == 1


def test_a_grid_of_poses_fits_a_jetson(tmp_path):
    assert all(10 < megabytes < 200 for megabytes in counts_on_stub(tmp_path, "grid.py").values())


def test_a_failed_import_names_the_missing_library(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("no library")
    script = "from lcc_validator.overlay.backend_choice import choose_backend; print(choose_backend('auto')[1])"
    paths = {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[2] / "src")}
    reason = subprocess.check_output([python_with_cupy(), "-c", script], env={**os.environ, **paths}, text=True)
    assert "Failed to import CuPy" in reason and "libcuda.so.1" in reason and reason.count("\n") == 1
