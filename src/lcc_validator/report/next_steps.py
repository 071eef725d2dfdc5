"""What a report offers where the calibration is off."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.calibration_file import calibration_text
from lcc_validator.io.recording import Recording
from lcc_validator.settings import Settings
from lcc_validator.verdict.refinement import refined
from lcc_validator.verdict.result import Result


class NextSteps(NamedTuple):
    command: str
    refined: str
    """The text of a corrected calibration; empty if there is none to trust."""


def refined_text(result: Result, stored: Calibration, recording: Recording, settings: Settings) -> str:
    """By the rules of `lcc refine`, from the check's own estimate. That lacks only the fine fit."""
    if not result.alarms or result.estimate is None:
        return ""
    refinement = replace(refined(result, settings), stored=stored if recording.rectified else None)
    if not refinement.changed or refinement.calibration is None:
        return ""
    return calibration_text(refinement.calibration, doubts=refinement.doubts)
