"""Going back to frames that have been judged, to find their features for quite another extrinsic."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from lcc_validator.alignment.features import Extraction, Features, extract
from lcc_validator.alignment.survey import Replay
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.records import Frame
from lcc_validator.geometry.camera import Calibration
from lcc_validator.io.gathering import MAX_FRAMES, gather
from lcc_validator.io.recording import Recording


def replay_recording(recording: Recording, how: Extraction | None = None, max_frames: int = MAX_FRAMES) -> Replay:
    """For a recording that stays open. Damaged frames are not counted again."""

    def gather_again(calibration: Calibration, how: Extraction, count: int) -> list[Features]:
        skipped = recording.skipped.copy()
        features = gather(recording, calibration, how, count)
        recording.skipped = skipped
        return features

    return Replay(gather_again, how or Extraction(), max_frames)


def replay_frames(frames: Sequence[tuple[Frame, Twist | None]], how: Extraction | None = None) -> Replay:
    """For frames in memory, each with the LiDAR's motion if that is known."""

    def extract_some(calibration: Calibration, how: Extraction, count: int) -> list[Features]:
        chosen = (frames[round(place)] for place in np.linspace(0, len(frames) - 1, min(count, len(frames))).tolist())
        return [extract(frame, calibration, twist, how) for frame, twist in chosen]

    return Replay(extract_some, how or Extraction(), len(frames))
