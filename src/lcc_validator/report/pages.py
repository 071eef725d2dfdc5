"""The HTML pages. Each is one file that loads nothing else, and in which every name stays text."""

from __future__ import annotations

import base64
import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Mapping

from lcc_validator.errors import InputError
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.calibration_file import calibration_text
from lcc_validator.io.recording import Recording
from lcc_validator.report import pictures, plots
from lcc_validator.report.result_file import Record, figure, gist
from lcc_validator.verdict.result import Finding, Result

PAGE, CANDIDATE = "index.html", "candidate.yaml"

_TEMPLATES = Path(__file__).with_name("templates")
_FRAMES_SHOWN = 3


@dataclass(frozen=True)
class _Correction:
    file: str
    text: str
    comparisons: list[pictures.Comparison]


def check_files(
    recording: Recording, stored: Calibration, result: Result, record: Record, facts: Mapping[str, Any]
) -> dict[str, bytes]:
    """The page on one check, the calibration that it judged, and each one that a finding corrects it to."""
    candidate, corrections = result.calibration, []
    files = {CANDIDATE: calibration_text(stored)}
    for finding in result.findings:
        correction = _correction(recording, candidate, finding, files)
        corrections.append(correction)
        files.update({correction.file: correction.text} if correction else {})
    fit = _best_fit(result, recording.rectified)
    page = render(
        "check.html",
        record=record,
        facts=facts,
        recording=recording,
        name=Path(record["recording"]).name,
        findings=list(zip(result.findings, corrections)),
        curves=plots.curves(result),
        has_fit=fit is not None,
        comparisons=pictures.compare(recording, [candidate, fit] if fit else [candidate], _FRAMES_SHOWN if fit else 1),
    )
    return {PAGE: page, **{name: text.encode() for name, text in files.items()}}


def render(template: str, **values: Any) -> bytes:
    # A file name that is not UTF-8 arrives with surrogates.
    return str(environment().get_template(template).render(values)).encode("utf-8", "backslashreplace")


@lru_cache(maxsize=1)
def environment() -> Any:
    """Jinja, set up. Call it early to learn before a long check that it is missing."""
    try:
        import jinja2
    except ImportError as error:
        raise InputError("a report needs Jinja: apt install python3-jinja2, or pip install jinja2") from error
    loader = jinja2.FileSystemLoader(str(_TEMPLATES))
    made = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    script = (_TEMPLATES / "slider.js").read_text("utf-8")
    made.globals.update(script=script, script_hash=_base64(hashlib.sha256(script.encode()).digest()))
    made.filters.update(base64=_base64, gist=gist, figure=_typeset, moment=_moment)
    return made


def _best_fit(result: Result, rectified: bool) -> Calibration | None:
    """The estimate goes with the lens that the findings leave."""
    if result.T_camera_lidar is None:
        return None
    stages = [result.calibration, *(finding.calibration for finding in result.findings if finding.calibration)]
    return Calibration(stages[-1].for_images(rectified=rectified).camera, result.T_camera_lidar)


def _correction(
    recording: Recording, candidate: Calibration, finding: Finding, taken: Mapping[str, str]
) -> _Correction | None:
    if finding.calibration is None:
        return None
    stem = "corrected_" + re.sub(r"\W", "_", finding.code)
    file = f"{stem}.yaml" if f"{stem}.yaml" not in taken else f"{stem}_{len(taken)}.yaml"
    corrected = finding.calibration.for_images(rectified=recording.rectified)
    comparisons = pictures.compare(recording, [candidate, corrected], 1)
    return _Correction(file, calibration_text(finding.calibration), comparisons)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _typeset(value: float | None, unit: str, sign: str = "") -> str:
    return figure(value, unit, sign).replace(" deg", "\N{DEGREE SIGN}").replace("-", "\N{MINUS SIGN}")


def _moment(time: str | None) -> str:
    return re.sub(r"T(\d\d:\d\d):\d\dZ", r" \1 UTC", time or "")
