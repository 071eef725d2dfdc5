"""The Python API: what `lcc` does, as functions that return records and print nothing."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Iterable, Iterator, Sequence, Union

from lcc_validator import pipeline
from lcc_validator.alignment.features import Extraction
from lcc_validator.alignment.grid_scorer import GridScorer
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Frame
from lcc_validator.frames.source import FrameList, PairSource
from lcc_validator.geometry.camera import Calibration, Camera
from lcc_validator.geometry.pose import AXES, T_BODY_OPTICAL
from lcc_validator.io.mask import read_mask
from lcc_validator.io.recording import Recording, Selection, calibration_or_camera, open_pooled
from lcc_validator.overlay.backend_choice import choose_backend
from lcc_validator.progress import stage
from lcc_validator.settings import Settings
from lcc_validator.verdict.refinement import Refinement
from lcc_validator.verdict.result import Result
from lcc_validator.verdict.rule import named_axes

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
        return pipeline.check(recording, stored, options_for(recording, settings, extraction, axes))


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
        return pipeline.refine(recording, stored, options_for(recording, settings, extraction), guessed=guessed)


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
    source = _listed(frames, twists)
    return pipeline.check(source, calibration, options_for(source, settings, extraction, axes))


def refine_frames(
    frames: Iterable[Frame],
    calibration: Calibration | Camera,
    *,
    twists: Iterable[Twist | None] = (),
    settings: Settings | None = None,
    extraction: Extraction | None = None,
) -> Refinement:
    """As `refine`, on frames of your own."""
    source, (stored, guessed) = _listed(frames, twists), _with_stand_in(calibration)
    return pipeline.refine(source, stored, options_for(source, settings, extraction), guessed=guessed)


def options_for(
    source: PairSource, settings: Settings | None, how: Extraction | None = None, axes: Iterable[str] | str = AXES
) -> pipeline.Options:
    """With the mask read and the back end chosen. A list is used whole."""
    settings, how = settings or Settings(), how or Extraction()
    how = replace(how, mask=read_mask(settings.image_mask)) if settings.image_mask else how
    # `auto` stays on NumPy: starting CUDA takes longer than all the scoring of one check.
    scorer = GridScorer(*choose_backend("cupy", stage)) if settings.backend == "cupy" else GridScorer()
    options = pipeline.Options(settings, named_axes(axes), how, scorer=scorer)
    if isinstance(source, Recording):
        return replace(options, settings=replace(settings, time_offset=source.time_offset_s))
    return replace(options, max_frames=len(source.pairs), all_frames=True)


def _listed(frames: Iterable[Frame], twists: Iterable[Twist | None]) -> FrameList:
    motion = iter(twists)
    return FrameList(replace(frame, twist=next(motion, None) or frame.twist) for frame in frames)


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
