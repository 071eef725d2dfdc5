"""`--backend cupy` gives NumPy's verdict and says why, whatever is wrong with the GPU."""

import sys

import numpy as np
import pytest

from lcc_validator.alignment.grid_scorer import GridScorer
from lcc_validator.cli.main import main
from lcc_validator.compute.gpu import CupyBackend
from lcc_validator.io.folder_writer import write_folder
from support.verdicts import RIG, drive


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("guards") / "drive"
    write_folder(path, drive()[0], RIG.calibration)
    return path


def printed(capsys, *arguments):
    assert main([*map(str, arguments), "--backend", "cupy"]) == 0
    return " ".join(capsys.readouterr().out.split())


def test_a_missing_cupy_is_named(folder, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)

    assert "using NumPy: CuPy cannot run here (ModuleNotFoundError" in printed(capsys, "check", folder)


@pytest.mark.newest
def test_a_gpu_that_works_is_named(folder, capsys, stand_in):
    assert "using CuPy on" in printed(capsys, "check", folder)


@pytest.mark.newest
def test_an_error_of_cublas_costs_a_refinement_nothing(folder, tmp_path, capsys, stand_in, monkeypatch):
    def failing(*_):
        raise RuntimeError("CUBLAS_STATUS_NOT_INITIALIZED")

    monkeypatch.setattr(stand_in, "matmul", failing, raising=False)

    assert "CUBLAS_STATUS_NOT_INITIALIZED" in printed(capsys, "refine", folder, "--output", tmp_path / "new.yaml")


def test_a_gpu_that_scores_wrongly_is_given_up(stand_in):
    scorer, poses = GridScorer(CupyBackend()), np.arange(20.0)

    scores = scorer.scores(lambda some, backend: some if backend.name == "numpy" else -some, poses)

    np.testing.assert_array_equal(scores, poses)
    assert (scorer.on_gpu, scorer.remark) == (False, "using NumPy: the GPU scores poses differently")
