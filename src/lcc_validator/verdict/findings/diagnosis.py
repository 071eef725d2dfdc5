"""Describing a fitted model in findings. None of them changes a reading."""

from __future__ import annotations

from dataclasses import replace

from lcc_validator.alignment.estimate import Estimate
from lcc_validator.alignment.feature_set import FeatureSet
from lcc_validator.alignment.model import CLOCK
from lcc_validator.settings import Settings
from lcc_validator.verdict.findings.clock import clock_finding, timing_notes, with_clock_as_cause
from lcc_validator.verdict.findings.conventions import with_convention_errors
from lcc_validator.verdict.findings.lens import with_centre_as_cause, with_flat_scene, with_lens_finding
from lcc_validator.verdict.findings.quality import quality_findings
from lcc_validator.verdict.findings.scale import with_scale_as_cause
from lcc_validator.verdict.judge import axes_of
from lcc_validator.verdict.result import Candidate, Result
from lcc_validator.verdict.rule import floors


def with_findings(result: Result, candidate: Candidate, frames: FeatureSet, settings: Settings) -> Result:
    """The result on a candidate with its causes. `frames` are those that were read for the candidate."""
    if result.estimate is not None and result.T_camera_lidar is not None:
        frames, result = result.estimate.objective.frames, _with_faults(result, result.estimate, candidate, settings)
    return result.with_findings(*quality_findings(result, frames))


def _with_faults(result: Result, found: Estimate, candidate: Candidate, settings: Settings) -> Result:
    result, corrected = with_convention_errors(result.with_notes(*timing_notes(result, found)), candidate)
    result = with_lens_finding(result, found, corrected)
    if CLOCK in found.sensors.free:
        result = result.with_findings(clock_finding(found, settings))
    if corrected is candidate:
        return _with_second_causes(result, found, candidate, settings)
    # What may have two causes is the error that is left once the convention is put right.
    axes = axes_of(result, corrected.calibration.T_camera_lidar, settings)
    meant = _with_second_causes(
        replace(result, calibration=corrected.calibration, axes=axes), found, corrected, settings
    )
    return replace(result, findings=meant.findings)


def _with_second_causes(result: Result, found: Estimate, candidate: Candidate, settings: Settings) -> Result:
    if not result.findings:
        result = with_flat_scene(result, found)
    result = with_clock_as_cause(result, found, settings, exact_clock=candidate.exact_clock)
    return with_scale_as_cause(with_centre_as_cause(result, found, floors(settings)))
