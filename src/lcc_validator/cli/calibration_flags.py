"""What the verbs that read calibration files share."""

from __future__ import annotations

import argparse
from pathlib import Path

from lcc_validator.frames.readings import ANSWERS, BASELINE, DIRECTION, FRAME


def add_intrinsics_flags(parser: argparse.ArgumentParser) -> None:
    """Offer `--intrinsics` and `--camera`."""
    parser.add_argument(
        "--intrinsics",
        type=Path,
        metavar="FILE",
        help="take the camera from this file (camera_info or Kalibr YAML, or any calibration file)",
    )
    parser.add_argument(
        "--camera",
        default="",
        metavar="NAME",
        help="which camera of a file with several: KITTI's 0 to 3 (default: 2), or Kalibr's name or topic",
    )


def add_reading_flags(parser: argparse.ArgumentParser) -> None:
    """Offer the flags that state what an input may leave open."""
    add = parser.add_argument_group("readings (default: what the input says, else what the data show)").add_argument
    add("--camera-info-topic", metavar="TOPIC", default="", help="the CameraInfo that describes the images")
    add("--direction", choices=ANSWERS[DIRECTION], default="", help="which way a bare matrix maps points")
    add("--camera-frame-is", choices=ANSWERS[FRAME], default="", help="rectified if tf holds CameraInfo's R already")
    add("--baseline-in", choices=ANSWERS[BASELINE], default="", help="tf if that holds the baseline in P already")
