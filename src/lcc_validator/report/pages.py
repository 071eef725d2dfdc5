"""The HTML pages. Each is one file that loads nothing else, and in which every name stays text."""

from __future__ import annotations

import base64
import hashlib
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Mapping

import cv2
import numpy as np

from lcc_validator.errors import InputError
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.io.calibration_file import calibration_text
from lcc_validator.io.recording import Recording
from lcc_validator.report import pictures, plots
from lcc_validator.report.next_steps import NextSteps
from lcc_validator.report.result_file import RESULT, Record, figure, gist, within
from lcc_validator.verdict.result import Result

PAGE, CANDIDATE, CORRECTED = "index.html", "candidate.yaml", "corrected.yaml"
CHECK_REPORT = (PAGE, RESULT, CANDIDATE, CORRECTED)
"""The files that the report on one check may have, besides its evidence."""

_TEMPLATES = Path(__file__).with_name("templates")
_FRAMES_SHOWN = 3


def check_files(
    recording: Recording,
    stored: Calibration,
    result: Result,
    record: Record,
    facts: Mapping[str, Any],
    steps: NextSteps,
    back: tuple[str, str] | None = None,
    prefix: str = "",
) -> dict[str, bytes]:
    """The page on one check, the calibration that it judged, and the one that its findings correct that to.

    A camera of a rig has a `prefix` to the names of its files. `back` is that of `Job`.
    """
    given, mended = result.calibration, result.corrected
    files = {CANDIDATE: calibration_text(stored)}
    seen, corrections = mended.for_images(rectified=recording.rectified), []
    if mended is not given:
        files[CORRECTED], corrections = calibration_text(mended), pictures.compare(recording, [given, seen], 1)
    fits = (
        [] if result.T_camera_lidar is None else [Calibration(_as_fitted(seen.camera, result), result.T_camera_lidar)]
    )
    count = min(_FRAMES_SHOWN, result.evidence.get("views", 1)) if fits else 1
    page = render(
        "check.html",
        record=record,
        facts=facts,
        recording=recording,
        name=Path(record["recording"]).name,
        findings=result.findings,
        in_rig=bool(prefix),
        back=back,
        **steps._asdict(),
        corrected=(prefix + CORRECTED, files.get(CORRECTED, "")),
        corrections=corrections,
        curves=plots.curves(result),
        comparisons=pictures.compare(recording, [given, *fits], count),
    )
    return {prefix + PAGE: page, **{prefix + name: text.encode() for name, text in files.items()}}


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
    made.filters.update(base64=_base64, jpeg=_jpeg, gist=_gist, worded=_worded)
    made.filters.update(figure=_typeset, within=within, pixels=_pixels, moment=_moment)
    return made


def _as_fitted(camera: Camera, result: Result) -> Camera:
    """The estimate goes with the lens that the findings leave, or with a focal length that only fits better."""
    zoom = 1 + (result.estimate.unproven_zoom if result.estimate else 0.0)
    return replace(camera, fx=zoom * camera.fx, fy=zoom * camera.fy)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 82])[1].tobytes()


def _typeset(value: float | None, unit: str, sign: str = "") -> str:
    return figure(value, unit, sign).replace(" deg", "\N{DEGREE SIGN}").replace("-", "\N{MINUS SIGN}")


def _pixels(value: float) -> str:
    return f"{value:.{int(value < 10)}f} px"


def _worded(code: str) -> str:
    return code.replace("_", " ")


def _gist(record: Record) -> str:
    return gist(record, _typeset, _worded)


def _moment(time: str | None) -> str:
    return re.sub(r"T(\d\d:\d\d):\d\dZ", r" \1 UTC", time or "")
