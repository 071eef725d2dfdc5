"""The Python API: what `lcc` does, as functions that return records and print nothing."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Iterable

from lcc_validator.alignment.features import Extraction, extract
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES
from lcc_validator.io.gathering import MAX_FRAMES, Progress, gather, gather_stereo
from lcc_validator.io.mask import read_mask
from lcc_validator.io.recording import Recording, Selection, open_recording
from lcc_validator.overlay.backend_choice import choose_backend
from lcc_validator.settings import Settings
from lcc_validator.verdict.judge import judge, with_stereo
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.rule import named_axes


def check(
    data: Path | str,
    calibration: Calibration | Path | str | None = None,
    *,
    axes: Iterable[str] | str = AXES,
    settings: Settings | None = None,
    selection: Selection | None = None,
    extraction: Extraction | None = None,
) -> Result:
    """Judge a calibration, by default the recording's own, on a bag, a KITTI drive or a folder of frames."""
    selection = selection or Selection()
    if isinstance(calibration, (Path, str)):
        selection = replace(selection, calibration_file=str(calibration))
    with open_recording(data, settings, selection) as recording:
        stored = calibration if isinstance(calibration, Calibration) else recording.calibration()
        return check_recording(recording, stored, axes=axes, settings=settings, extraction=extraction)


def check_recording(
    recording: Recording,
    calibration: Calibration,
    *,
    axes: Iterable[str] | str = AXES,
    settings: Settings | None = None,
    extraction: Extraction | None = None,
    max_frames: int = MAX_FRAMES,
    progress: Progress = lambda items, count: items,
) -> Result:
    """Judge a calibration, as stored, on a recording that is open."""
    asked, settings = named_axes(axes), settings or Settings()
    calibration = calibration.for_images(rectified=recording.rectified)
    features = gather(recording, calibration, _masked(extraction, settings), max_frames, progress)
    result = judge(features, calibration, settings, asked=asked, backend=choose_backend(settings.backend)[0])
    if result.T_camera_lidar is None:
        return result
    estimated = replace(calibration, T_camera_lidar=result.T_camera_lidar)
    return with_stereo(result, gather_stereo(recording, estimated, features))


def check_frames(
    frames: Iterable[Frame],
    calibration: Calibration,
    *,
    twists: Iterable[Twist | None] = (),
    axes: Iterable[str] | str = AXES,
    settings: Settings | None = None,
    extraction: Extraction | None = None,
) -> Result:
    """Judge a calibration on frames of your own, all of which are used. `twists` gives the LiDAR's motion in each."""
    asked, settings, motion = named_axes(axes), settings or Settings(), iter(twists)
    how = _masked(extraction, settings)
    features = [extract(frame, calibration, next(motion, None), how) for frame in frames]
    return judge(features, calibration, settings, asked=asked, backend=choose_backend(settings.backend)[0])


def _masked(extraction: Extraction | None, settings: Settings) -> Extraction:
    how = extraction or Extraction()
    return replace(how, mask=read_mask(settings.image_mask)) if settings.image_mask else how
