"""What `lcc refine` writes of a refinement that is made by hand."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import pytest

from lcc_validator import pipeline
from lcc_validator.cli.main import main
from lcc_validator.io.calibrations.loader import load_calibration
from lcc_validator.verdict.refinement import Refinement
from support.results import BLANK, result, write_blank

DOUBTS = (
    "x or the clock of /c\N{LATIN SMALL LETTER A WITH DIAERESIS}m",
    "a\ntime_offset: 9\r---\n" + "long " * 60,
    "kept: roll, pitch, yaw, x, y, z",
    "* json format *",
)


@pytest.mark.parametrize(("doubts", "exit_code"), [((), 0), (DOUBTS, 3)])
def test_the_file_has_the_fitted_offset_and_the_doubts(tmp_path, monkeypatch, doubts, exit_code):
    refinement = Refinement(result(), "it is right", replace(BLANK.calibration, time_offset_s=0.04), doubts=doubts)
    monkeypatch.setattr(pipeline, "refine", lambda *_, **__: refinement)
    monkeypatch.chdir(tmp_path)
    write_blank(tmp_path / "drive")
    command = "refine drive --time-offset 0.01 --output new.yaml --json new.json"

    for _ in range(2):  # The second run replaces the file only if it counts as unedited.
        assert main(command.split()) == exit_code

    assert load_calibration("new.yaml").calibration.time_offset_s == 0.04
    storage = cv2.FileStorage("new.yaml", cv2.FILE_STORAGE_READ)
    assert storage.getNode("time_offset").real() == 0.04
    text = Path("new.yaml").read_text("utf-8")
    assert text.count("\n# Doubt: ") == len(doubts) and all(f"# Doubt: {doubt}\n" in text for doubt in doubts[:1])
    assert json.loads(Path("new.json").read_text())["doubts"] == list(doubts)
