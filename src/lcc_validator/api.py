"""The Python API: what `lcc` does, as functions that return records and print nothing."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Callable, Iterable, Iterator, Sequence, Union

from lcc_validator.alignment.features import Extraction, Features
from lcc_validator.alignment.survey import Replay
from lcc_validator.compute.backend import Backend
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Frame
from lcc_validator.frames.repeats import repeats_in
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.pose import AXES, T_BODY_OPTICAL
from lcc_validator.io.gathering import MAX_FRAMES, Progress, gather, gather_stereo
from lcc_validator.io.mask import read_mask
from lcc_validator.io.recording import Recording, Selection, calibration_or_camera, open_pooled
from lcc_validator.io.replay import replay_frames, replay_recording
from lcc_validator.overlay.backend_choice import choose_backend
from lcc_validator.settings import Settings
from lcc_validator.verdict.findings.diagnosis import diagnose, was_read_anew
from lcc_validator.verdict.findings.frozen import frozen_in
from lcc_validator.verdict.first_guess import find_mounting
from lcc_validator.verdict.judge import axes_of, judge, with_stereo
from lcc_validator.verdict.refinement import Refinement, refined
from lcc_validator.verdict.result import Finding, Result
from lcc_validator.verdict.rule import named_axes, none_judged

_NO_MOUNTING = (
    "no mounting lines the edges up clearly better than others do",
    "Record more views with poles, corners and markings in good light, or give a guess within 10 deg and 30 cm.",
)

Data = Union[Path, str, Sequence[Union[Path, str]]]
"""A bag, a KITTI drive or a folder of frames; or a list of them from one rig, which are pooled."""


def check(
    data: Data,
    calibration: Calibration | Path | str | None = None,
    *,
    axes: Iterable[str] | str = AXES,
    settings: Settings | None = None,
    selection: Selection | None = None,
    extraction: Extraction | None = None,
) -> Result:
    """Judge a calibration, by default the recording's own."""
    with _opened(data, calibration, settings, selection) as recording:
        stored = calibration if isinstance(calibration, Calibration) else recording.calibration()
        return check_recording(recording, stored, axes=axes, settings=settings, extraction=extraction)


def refine(
    data: Data,
    calibration: Calibration | Camera | Path | str | None = None,
    *,
    settings: Settings | None = None,
    selection: Selection | None = None,
    extraction: Extraction | None = None,
) -> Refinement:
    """Correct a calibration, by default the recording's own. For a camera alone, the mounting is searched for."""
    with _opened(data, calibration, settings, selection) as recording:
        if isinstance(calibration, (Calibration, Camera)):
            stored, guessed = _with_stand_in(calibration)
            stored = stored.under_time_offset(recording.time_offset_s)
        else:
            stored, guessed = calibration_or_camera(recording)
        return refine_recording(recording, stored, guessed=guessed, settings=settings, extraction=extraction)


def check_frames(
    frames: Iterable[Frame],
    calibration: Calibration,
    *,
    twists: Iterable[Twist | None] = (),
    axes: Iterable[str] | str = AXES,
    settings: Settings | None = None,
    extraction: Extraction | None = None,
) -> Result:
    """Judge a calibration on frames of your own. `twists` gives the LiDAR's motion in each."""
    asked, settings = named_axes(axes), settings or Settings()
    replay, frozen = _own_frames(frames, twists, _masked(extraction, settings))
    result = _diagnosed(replay.features(calibration), replay, calibration, asked, settings, rectified=False)
    return _with_findings(result, frozen)


def refine_frames(
    frames: Iterable[Frame],
    calibration: Calibration | Camera,
    *,
    twists: Iterable[Twist | None] = (),
    settings: Settings | None = None,
    extraction: Extraction | None = None,
) -> Refinement:
    """As `refine`, on frames of your own."""
    settings = settings or Settings()
    replay, frozen = _own_frames(frames, twists, replace(_masked(extraction, settings), fine=True))

    def checked(candidate: Calibration) -> Result:
        result = _diagnosed(replay.features(candidate), replay, candidate, AXES, settings, rectified=False)
        return _with_findings(result, frozen)

    return _refinement(checked, replay, *_with_stand_in(calibration), settings, rectified=False)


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
    asked, settings = named_axes(axes), replace(settings or Settings(), time_offset=recording.time_offset_s)
    how, for_images = _masked(extraction, settings), calibration.for_images(rectified=recording.rectified)
    features, replay = (
        gather(recording, for_images, how, max_frames, progress),
        replay_recording(recording, how, max_frames),
    )
    result = _diagnosed(features, replay, calibration, asked, settings, rectified=recording.rectified)
    timeline = [(pair.clouds[0].arrival, pair.repeats) for pair in recording.pairs]
    result = _with_findings(result, frozen_in(timeline, recording.topics))
    if result.T_camera_lidar is None or was_read_anew(result):
        return result
    estimated = replace(for_images, T_camera_lidar=result.T_camera_lidar)
    return with_stereo(result, gather_stereo(recording, estimated, features))


def refine_recording(
    recording: Recording,
    calibration: Calibration,
    *,
    guessed: bool = True,
    settings: Settings | None = None,
    extraction: Extraction | None = None,
    max_frames: int = MAX_FRAMES,
    progress: Progress = lambda items, count: items,
) -> Refinement:
    """Correct a calibration, as stored, on a recording that is open. Unless `guessed`, its extrinsic means nothing."""
    settings = settings or Settings()
    how = replace(_masked(extraction, settings), fine=True)

    def checked(candidate: Calibration) -> Result:
        return check_recording(
            recording, candidate, settings=settings, extraction=how, max_frames=max_frames, progress=progress
        )

    replay = replay_recording(recording, how, max_frames)
    return _refinement(checked, replay, calibration, guessed, settings, rectified=recording.rectified)


def _own_frames(
    frames: Iterable[Frame], twists: Iterable[Twist | None], how: Extraction
) -> tuple[Replay, list[Finding]]:
    """The frames in which neither sensor repeats itself, and the findings for one that froze."""
    frames, motion = list(frames), iter(twists)
    moving, repeats = [(frame, next(motion, None)) for frame in frames], repeats_in(frames)
    replay = replay_frames([each for each, repeated in zip(moving, repeats) if not repeated], how)
    return replay, frozen_in([(frame.cloud.stamp, repeated) for frame, repeated in zip(frames, repeats)], {})


def _with_findings(result: Result, findings: Sequence[Finding]) -> Result:
    return replace(result, findings=(*findings, *result.findings))


def _diagnosed(
    features: Sequence[Features],
    replay: Replay,
    stored: Calibration,
    asked: tuple[str, ...],
    settings: Settings,
    *,
    rectified: bool,
) -> Result:
    backend = _backend(settings)
    result = judge(features, stored.for_images(rectified=rectified), settings, asked=asked, backend=backend)
    return diagnose(result, features, settings, stored=stored, rectified=rectified, replay=replay, backend=backend)


def _refinement(
    checked: Callable[[Calibration], Result],
    replay: Replay,
    stored: Calibration,
    guessed: bool,
    settings: Settings,
    *,
    rectified: bool,
) -> Refinement:
    """Where nothing stands out near the given extrinsic, the usual mountings are searched."""
    given = stored.for_images(rectified=rectified)
    result = checked(stored) if guessed else None
    if result is None or result.T_camera_lidar is None:
        mounting = find_mounting(replay, given.camera, _backend(settings))
        found = None if mounting is None else checked(stored.with_extrinsic(mounting, rectified=rectified))
        if found is not None and found.T_camera_lidar is not None:
            result = replace(found, calibration=given, axes=axes_of(found, given.T_camera_lidar, settings))
    refinement = refined(result or Result(given, none_judged(*_NO_MOUNTING)), settings)
    return replace(refinement, stored=stored if rectified else None, guessed=guessed)


@contextmanager
def _opened(
    data: Data, calibration: object, settings: Settings | None, selection: Selection | None
) -> Iterator[Recording]:
    settings, selection = settings or Settings(), selection or Selection()
    if isinstance(calibration, (Calibration, Camera)):  # No file's time offset goes with it, only its own.
        if isinstance(calibration, Calibration) and selection.use_file_time_offset and not settings.time_offset:
            settings = replace(settings, time_offset=calibration.time_offset_s)
        selection = replace(selection, use_file_time_offset=False)
    if isinstance(calibration, (Path, str)):
        selection = replace(selection, calibration_file=str(calibration))
    with open_pooled([data] if isinstance(data, (Path, str)) else data, settings, selection) as recording:
        yield recording


def _with_stand_in(given: Calibration | Camera) -> tuple[Calibration, bool]:
    return (given, True) if isinstance(given, Calibration) else (Calibration(given, T_BODY_OPTICAL.T), False)


def _backend(settings: Settings) -> Backend:
    """`auto` stays on NumPy: starting CUDA takes longer than all the scoring of one check."""
    return choose_backend("numpy" if settings.backend == "auto" else settings.backend)[0]


def _masked(extraction: Extraction | None, settings: Settings) -> Extraction:
    how = extraction or Extraction()
    return replace(how, mask=read_mask(settings.image_mask)) if settings.image_mask else how
