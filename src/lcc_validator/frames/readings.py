"""The ways in which an input may be read, where it leaves a convention open."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Mapping

from lcc_validator.geometry.camera import Calibration

# The questions that an input may leave open. They are keys in the JSON, and most are the names of flags too.
IMAGES, CAMERA_INFO, DIRECTION = "images", "camera_info_topic", "direction"
FRAME, BASELINE = "camera_frame_is", "baseline_in"

# The answers.
RAW, RECTIFIED = "raw", "rectified"
LIDAR_TO_CAMERA, CAMERA_TO_LIDAR = "lidar-to-camera", "camera-to-lidar"
IN_TF, IN_P = "tf", "P"
ANSWERS = {DIRECTION: (LIDAR_TO_CAMERA, CAMERA_TO_LIDAR), FRAME: (RAW, RECTIFIED), BASELINE: (IN_P, IN_TF)}

_PHRASES = {
    (IMAGES, RAW): "the images are raw",
    (IMAGES, RECTIFIED): "the images are rectified already",
    (DIRECTION, LIDAR_TO_CAMERA): "the matrix maps LiDAR to camera",
    (DIRECTION, CAMERA_TO_LIDAR): "the matrix maps camera to LiDAR",
    (FRAME, RAW): "the transform does not hold CameraInfo's R",
    (FRAME, RECTIFIED): "the transform holds CameraInfo's R already",
    (BASELINE, IN_P): "the transform does not hold the baseline in P",
    (BASELINE, IN_TF): "the transform holds the baseline in P already",
}


@dataclass(frozen=True, eq=False)
class Reading:
    """One answer to each open question, and the calibration, as it is stored, that follows from them."""

    calibration: Calibration
    answers: Mapping[str, str] = field(default_factory=dict)

    def answering(self, question: str, answer: str) -> Reading:
        return replace(self, answers={**self.answers, question: answer})

    def rectified(self, otherwise: bool) -> bool:
        """Whether the images are, given what holds where that is not in question."""
        return self.answers[IMAGES] == RECTIFIED if IMAGES in self.answers else otherwise

    def in_words(self, unlike: Reading | None = None) -> str:
        """Its answers, or only those in which it differs from another reading."""
        return "; ".join(
            _PHRASES.get(each, f"the camera is described by {each[1]}") for each in self._differing(unlike)
        )

    def flags(self, unlike: Reading | None = None) -> str:
        """How a user states the same answers."""
        return " ".join(_flag(*each) for each in self._differing(unlike))

    def _differing(self, unlike: Reading | None) -> list[tuple[str, str]]:
        return [each for each in self.answers.items() if unlike is None or each not in unlike.answers.items()]


def _flag(question: str, answer: str) -> str:
    if question == IMAGES:
        return "--image-is-rectified" if answer == RECTIFIED else "--no-image-is-rectified"
    return f"--{question.replace('_', '-')} {answer}"
